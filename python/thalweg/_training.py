"""Tracing, gradients and optimizers."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ParamSpec, Self, TypeVar

import numpy as np

from thalweg import _native, _nests
from thalweg._computing import Arithmetic, Operand, Value, Variable, first, native_operand, native_value, variable_of
from thalweg.errors import FailedPreconditionError, InvalidArgumentError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
#: Tuples, lists and dicts of values, to any depth.
Nest = Any
#: A function keeps its traces for this many ways of calling it.
MAX_VARIANTS = 64


def _is_tensor(leaf: object) -> bool:
    return isinstance(leaf, Value | np.ndarray | np.generic)


def _results(nest: Nest) -> tuple[list[_native.Value], _nests.Skeleton]:
    leaves, skeleton = _nests.split(nest, lambda leaf: isinstance(leaf, Variable) or _is_tensor(leaf))
    return list(map(native_value, leaves)), skeleton


def _values(nest: Nest) -> tuple[list[_native.Value], _nests.Skeleton]:
    leaves, skeleton = _nests.split(nest, lambda leaf: leaf is not None)
    return list(map(native_value, leaves)), skeleton


def _nested(values: Iterable[_native.Value], skeleton: _nests.Skeleton) -> Nest:
    return _nests.join(map(Value, values), skeleton)


def function(body: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Traces a function into a graph, and compiles that.

    Values and arrays among its arguments, within any tuples, lists and dicts, become the graph's inputs. The function
    runs once for each set of their dtypes and of its other arguments, and not for a new batch size unless it asks for a
    ``shape``. Each call then does what its ops did. Under a tape, or within another such function, it is simply called.
    """
    traces_for = functools.lru_cache(MAX_VARIANTS)(lambda _: _native.Traces())

    @functools.wraps(body)
    def compiled(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        inputs, skeleton = _nests.split((args, kwargs), _is_tensor)

        def traced(values: list[_native.Value]) -> tuple[list[_native.Value], _nests.Skeleton]:
            positional, named = _nested(values, skeleton)
            return _results(body(*positional, **named))

        result: Result = _nested(*traces_for(skeleton).call(list(map(native_value, inputs)), traced))
        return result

    return compiled


def cond(condition: Operand, then: Callable[[], Nest], otherwise: Callable[[], Nest]) -> Nest:
    """Gives what ``then`` does if the condition is true, and else what ``otherwise`` does. A trace takes in both."""
    skeletons = []

    def branch(body: Callable[[], Nest], _: list[_native.Value]) -> list[_native.Value]:
        values, skeleton = _values(body())
        skeletons.append(skeleton)
        if skeleton != skeletons[0]:
            raise InvalidArgumentError("the branches give results that are nested differently")
        return values

    branches = (functools.partial(branch, body) for body in (then, otherwise))
    return _nested(_native.cond(native_operand(condition), *branches), skeletons[0])


def while_loop(condition: Callable[..., Operand], body: Callable[..., Sequence[Nest]], initial: Sequence[Nest]) -> Nest:
    """Replaces the values by the tuple that ``body`` gives for them, for as long as ``condition`` is true of them."""
    start, skeleton = _values(tuple(initial))

    def step(values: list[_native.Value]) -> list[_native.Value]:
        given = body(*_nested(values, skeleton))
        results, nesting = _values(tuple(given) if isinstance(given, tuple | list) else (given,))
        if nesting != skeleton:
            raise InvalidArgumentError("the loop's body gives values that are nested unlike those that it takes")
        return results

    results = _native.while_loop(start, lambda values: native_value(condition(*_nested(values, skeleton))), step)
    return _nested(results, skeleton)


def custom_gradient(body: Callable[..., tuple[Nest, Callable[..., Nest]]]) -> Callable[..., Nest]:
    """For a function that gives its results and also a function from the gradients by those to those by its arguments.

    That one gives a gradient, or None, for each positional argument. No gradient passes to anything else.
    """

    @functools.wraps(body)
    def marked(*args: Operand, **kwargs: object) -> Nest:
        inputs = [Value(native_value(argument)) for argument in args]
        results, backward = body(*inputs, **kwargs)
        outputs, skeleton = _values(results)

        def gradients(seeds: list[_native.Value]) -> list[_native.Value]:
            given = backward(*map(Value, seeds))
            listed = given if isinstance(given, tuple | list) else [given]
            if len(listed) != len(inputs):
                raise InvalidArgumentError(f"a custom gradient gives {len(listed)} results for {len(inputs)} arguments")
            pairs = zip(listed, inputs, strict=True)
            return [native_value(first("ZerosLike", x) if found is None else found) for found, x in pairs]

        return _nested(_native.custom_gradient([x._native for x in inputs], outputs, gradients), skeleton)

    return marked


class GradientTape:
    """Records this thread's ops within a ``with`` block, and gives their gradients any number of times.

    It follows every variable, and the values that it is told to watch. A tape records the gradients of the tapes within
    it, which gives derivatives of any order.
    """

    def __init__(self) -> None:
        self._native: _native.Tape | None = None

    def __enter__(self) -> Self:
        if self._native is not None:
            raise FailedPreconditionError("a tape records one block")
        self._native = _native.Tape()
        return self

    def __exit__(self, *_: object) -> None:
        self._started().stop()

    def _started(self) -> _native.Tape:
        if self._native is None:
            raise FailedPreconditionError("a tape starts to record in a with block")
        return self._native

    def watch(self, values: Nest) -> None:
        """Follows these values through the ops that come after this."""
        for value in _sources(values)[0]:
            if isinstance(value, Value):
                self._started().watch(value._native)

    def gradient(self, target: Value, sources: Nest) -> Nest:
        """The gradient of the sum of ``target`` by each source, nested as they are, or None where it has none."""
        leaves, skeleton = _sources(sources)
        found = self._started().gradient(native_value(target), list(map(native_operand, leaves)))
        return _nests.join((None if gradient is None else Value(gradient) for gradient in found), skeleton)


def _sources(nest: Nest) -> tuple[list[Arithmetic], _nests.Skeleton]:
    is_collection = isinstance(nest, Iterable) and not isinstance(nest, Arithmetic | np.ndarray | tuple)
    leaves, skeleton = _nests.split(list(nest) if is_collection and not hasattr(nest, "keys") else nest)
    for leaf in leaves:
        if not isinstance(leaf, Arithmetic):
            raise TypeError(f"a tape follows values and variables, not {type(leaf).__name__}: see thalweg.constant")
    return leaves, skeleton


class Optimizer:
    """Updates variables from their gradients, by the formulas of Keras. Each update is one loop, in place.

    ``learning_rate`` is a variable. Assigning to it needs no new trace.
    """

    def __init__(self, native: _native.Optimizer) -> None:
        self._native, self._learning_rate = native, variable_of(native.learning_rate())

    @property
    def learning_rate(self) -> Variable:
        return self._learning_rate

    def apply_gradients(self, pairs: Iterable[tuple[Value | None, Variable]]) -> None:
        """Takes one step. A variable whose gradient is None stays as it is."""
        self._native.apply([(None if found is None else native_value(found), x._native) for found, x in pairs])

    def minimize(self, loss: Callable[[], Value], variables: Iterable[Variable]) -> Value:
        """Computes the loss under a tape, takes one step down its gradient, and gives the loss from before that."""
        variables = list(variables)
        with GradientTape() as tape:
            value = loss()
        gradients = tape.gradient(value, variables)
        # The tape holds the variables' elements, which would have to be copied.
        del tape
        self.apply_gradients(zip(gradients, variables, strict=True))
        return value


class SGD(Optimizer):
    """Gradient descent. Without momentum, the gradient of a lookup changes only the rows that were looked up."""

    def __init__(self, learning_rate: float = 0.01, momentum: float = 0.0) -> None:
        super().__init__(_native.Optimizer.sgd(learning_rate, momentum))


class Adam(Optimizer):
    """Adam, with the defaults of Keras."""

    def __init__(
        self, learning_rate: float = 0.001, beta_1: float = 0.9, beta_2: float = 0.999, epsilon: float = 1e-7
    ) -> None:
        super().__init__(_native.Optimizer.adam(learning_rate, beta_1, beta_2, epsilon))
