"""Values and variables, and the ops on them."""

from __future__ import annotations

import functools
import keyword
import operator
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from thalweg import _native
from thalweg._values import Array

#: For Python's own numbers of each kind: the dtype that holds them, and the one that they take if nothing decides.
NUMBERS = {"i": ("int64", "int32"), "u": ("uint64", "uint64"), "f": ("float64", "float32")}
NUMBERS["c"] = "complex128", "complex128"


def dtype_name(dtype: DTypeLike) -> str:
    """Names pass as they are, since NumPy lacks some of TensorFlow's."""
    if isinstance(dtype, str):
        return dtype
    found = np.dtype(dtype)
    return "string" if found.kind in "OSU" else found.name


def native_operand(given: object) -> _native.Value | _native.Variable | _native.Numbers:
    if isinstance(given, Value | Variable):
        return given._native
    if isinstance(given, list | tuple) and _holds_values(given):
        return first("Pack", given, axis=0)._native
    array = np.asarray(given, object if _holds_text(given) else None)
    if isinstance(given, int | float | complex | list | tuple | range) and not isinstance(given, np.generic):
        kind = "i" if array.size == 0 else array.dtype.kind
        if kind in NUMBERS:
            return _native.Numbers(array, *NUMBERS[kind])
    return _native.Value(array, dtype_name(array.dtype))


def _holds_values(given: object) -> bool:
    return any(map(_holds_values, given)) if isinstance(given, list | tuple) else isinstance(given, Value | Variable)


def _holds_text(given: object) -> bool:
    """NumPy's own strings would lose their trailing zeros."""
    return _holds_text(given[0]) if isinstance(given, list | tuple) and given else isinstance(given, str | bytes)


def native_value(given: object) -> _native.Value:
    return given._native if isinstance(given, Value) else _native.value_of(native_operand(given))


def constant(given: ArrayLike, dtype: DTypeLike | None = None) -> Value:
    """A value with these elements. An array keeps its dtype, and Python's numbers are ``int32`` or ``float32``."""
    return Value(native_value(given) if dtype is None else _native.Value(given, dtype_name(dtype)))


_described = functools.cache(_native.describe_op)


def call(op: str, given: dict[str, Any]) -> Any:  # noqa: ANN401
    """Runs an op on inputs and attributes by name, and gives a value or a list for each of its outputs."""
    (inputs, outputs, kinds), lengths, attrs = _described(op), {}, []
    arguments = []
    for name, length in inputs:
        argument = given[f"{name}_" if keyword.iskeyword(name) else name]
        arguments.append([native_operand(member) for member in (argument if length else [argument])])
        lengths[length] = len(arguments[-1])
    for name, kind in kinds:
        value = given.get(f"{name}_" if keyword.iskeyword(name) else name)
        # A shape of None is one of any rank.
        if value is not None or (kind == "shape" and name in given):
            values: list[Any] = list(value or ()) if kind.startswith("list") else [value]
            attrs.append((name, kind, list(map(dtype_name, values)) if "type" in kind else values))
            lengths[name] = values[0] if kind == "int" else len(values)
    results = map(Value, _native.call_op(op, arguments, attrs))
    grouped = [[next(results) for _ in range(lengths.get(n, 0))] if n else next(results) for _, n in outputs]
    return grouped[0] if len(grouped) == 1 else tuple(grouped) or None


def first(op: str, *inputs: object, **attrs: object) -> Value:
    """The output of an op that has one."""
    result: Value = call(op, dict(zip((name for name, _ in _described(op)[0]), inputs, strict=True)) | attrs)
    return result


def _binary(op: str, is_reflected: bool = False) -> Callable[[Arithmetic, Operand], Value]:
    def method(self: Arithmetic, other: Operand) -> Value:
        return first(op, other, self) if is_reflected else first(op, self, other)

    return method


def _true_quotient(a: object, b: object, dtype: str) -> Value:
    if "int" in dtype:
        a, b = (first("Cast", x, DstT="float64") if isinstance(x, Arithmetic | np.ndarray) else x for x in (a, b))
    return first("RealDiv", a, b)


class Arithmetic:
    """The operators of values and variables. ``==`` compares the objects, and ``ops.equal`` their elements."""

    __slots__ = ()
    # An array on the left of an operator then leaves it to us.
    __array_ufunc__ = None

    @property
    def dtype(self) -> str:
        raise NotImplementedError

    @property
    def shape(self) -> tuple[int, ...]:
        raise NotImplementedError

    def numpy(self) -> Array:
        raise NotImplementedError

    __add__, __radd__ = _binary("AddV2"), _binary("AddV2", True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", True)
    __floordiv__, __rfloordiv__ = _binary("FloorDiv"), _binary("FloorDiv", True)
    __mod__, __rmod__ = _binary("FloorMod"), _binary("FloorMod", True)
    __pow__, __rpow__ = _binary("Pow"), _binary("Pow", True)
    __matmul__, __rmatmul__ = _binary("BatchMatMulV2"), _binary("BatchMatMulV2", True)
    __and__, __or__ = _binary("LogicalAnd"), _binary("LogicalOr")
    __lt__, __le__ = _binary("Less"), _binary("LessEqual")
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterEqual")

    def __truediv__(self, other: Operand) -> Value:
        return _true_quotient(self, other, self.dtype)

    def __rtruediv__(self, other: Operand) -> Value:
        return _true_quotient(other, self, self.dtype)

    def __neg__(self) -> Value:
        return first("Neg", self)

    def __invert__(self) -> Value:
        return first("LogicalNot", self)

    def __abs__(self) -> Value:
        real = {"complex64": "float32", "complex128": "float64"}.get(self.dtype)
        return first("Abs", self) if real is None else first("ComplexAbs", self, Tout=real)

    def __getitem__(self, index: object) -> Value:
        """NumPy's basic indexing, or one array of indices along the first axis."""
        if isinstance(index, Arithmetic | np.ndarray | list):
            if isinstance(self, Variable):
                return first("ResourceGather", self, index, dtype=self.dtype)
            return first("GatherV2", self, index, 0)
        masks = dict.fromkeys(["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"], 0)
        bounds: list[tuple[object, object, object]] = []
        for axis, part in enumerate(index if isinstance(index, tuple) else (index,)):
            if isinstance(part, slice):
                masks["begin_mask"] |= (part.start is None) << axis
                masks["end_mask"] |= (part.stop is None) << axis
                start, stop, step = (bound if bound is not None else 1 for bound in (part.start, part.stop, part.step))
                bounds.append((start, stop, step))
            elif part is None or part is Ellipsis:
                masks["new_axis_mask" if part is None else "ellipsis_mask"] |= 1 << axis
                bounds.append((0, 0, 1))
            else:
                masks["shrink_axis_mask"] |= 1 << axis
                position = part if isinstance(part, Arithmetic) else operator.index(part)
                bounds.append((position, position + 1, 1))
        return first("StridedSlice", self, *([bound[at] for bound in bounds] for at in range(3)), **masks)

    def __iter__(self) -> Iterator[Value]:
        if not self.shape:
            raise TypeError("a scalar has no rows")
        return (self[row] for row in range(self.shape[0]))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self.numpy(), dtype)

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __int__(self) -> int:
        return int(self.numpy().item())

    def __float__(self) -> float:
        return float(self.numpy().item())


class Value(Arithmetic):
    """What ops take and give: a tensor, or while a function is being traced, a tensor to come. See :func:`constant`."""

    __slots__ = ("_native",)

    def __init__(self, native: _native.Value) -> None:
        self._native = native

    @property
    def dtype(self) -> str:
        """The type of the elements, by name."""
        return self._native.dtype()

    @property
    def shape(self) -> tuple[int, ...]:
        """A function that asks this of a traced value is traced again for other shapes, which ``ops.shape`` avoids."""
        return tuple(self._native.shape())

    def numpy(self) -> Array:
        """The elements, as a new array."""
        return self._native.numpy()

    def __repr__(self) -> str:
        return f"<thalweg.Value {self._native!r}>"


class Variable(Arithmetic):
    """A tensor that can be assigned to, of one dtype and shape."""

    __slots__ = ("_dtype", "_native", "name", "trainable")

    def __init__(self, initial: Operand, dtype: DTypeLike | None = None, name: str = "variable") -> None:
        self._adopt(_native.Variable(name, constant(initial, dtype)._native))

    def _adopt(self, native: _native.Variable) -> Variable:
        self._native = native
        self.name, self._dtype, self.trainable = native.declaration()
        return self

    @property
    def dtype(self) -> str:
        """The type of the elements, by name."""
        return self._dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis."""
        return tuple(self._native.current().shape())

    def numpy(self) -> Array:
        """The elements that it has now, as a new array."""
        return self._native.current().numpy()

    def read(self) -> Value:
        """Its elements as a value, which no later assignment changes."""
        return Value(native_value(self))

    def assign(self, value: Operand) -> None:
        """Replaces the elements by others of the same shape. An array is converted to the variable's dtype."""
        self._native.assign(conformed(value, self.dtype), False)

    def assign_add(self, change: Operand) -> None:
        """Adds to the elements in one step, so that the additions of several threads all count."""
        self._native.assign(conformed(change, self.dtype), True)

    def __repr__(self) -> str:
        return f"<thalweg.Variable {self.name!a} {self.dtype}>"


def variable_of(native: _native.Variable) -> Variable:
    return Variable.__new__(Variable)._adopt(native)


def conformed(given: object, dtype: str) -> _native.Value:
    """Anything but a value or a variable is converted, as a model's inputs are."""
    return native_value(given) if _holds_values(given) else _native.Value(given, dtype)


Operand: TypeAlias = Arithmetic | ArrayLike | list[Any] | tuple[Any, ...]
