from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, overload

import numpy as np
from numpy.typing import DTypeLike

from thalweg import _native, _values
from thalweg._computing import Arithmetic, Operand, Value, Variable, conformed, dtype_name, native_value, variable_of
from thalweg._values import Array
from thalweg.errors import InvalidArgumentError

PathLike = str | os.PathLike[str]
Precision = Literal["f32", "bf16"]


@dataclass(frozen=True)
class TensorSpec:
    """An input or output. ``None`` in its shape is an open size, and a shape of ``None`` is an open rank."""

    key: str
    name: str
    dtype: str
    shape: tuple[int | None, ...] | None
    is_optional: bool

    def __str__(self) -> str:
        sizes = "..." if self.shape is None else ", ".join("?" if size is None else str(size) for size in self.shape)
        return f"{self.dtype}[{sizes}]"


@dataclass(frozen=True)
class Node:
    """A node of the graph, or of the function that it names. Its attributes are text, with defaults filled in."""

    name: str
    op: str
    function: str | None
    inputs: list[str]
    attrs: dict[str, str]


class Options(NamedTuple):
    threads: int | None
    precision: Precision | None
    tags: list[str] | None
    checkpoint: Path | None
    allow_read: list[Path]
    allow_write: list[Path]
    deadline: float | None
    memory_cap: int | None


def _spec(fields: tuple[str, str, str, list[int | None] | None, bool]) -> TensorSpec:
    key, name, dtype, shape, is_optional = fields
    return TensorSpec(key, name, dtype, None if shape is None else tuple(shape), is_optional)


class Source:
    """The native model and where it came from, which a model and its signatures share."""

    def __init__(self, path: Path, options: Options) -> None:
        self.path, self.options = path, options
        self.native = _native.Model(path, _native.Options(*options))

    def __reduce__(self) -> tuple[Callable[..., Source], tuple[object, ...]]:
        from thalweg import _parcel

        return _parcel.unpack, (_parcel.pack(self.path, self.options),)


class Traced(Source):
    """The source of a model that no file holds."""

    def __init__(self, native: _native.Model) -> None:
        self.path, self.native = Path("<traced>"), native

    def __reduce__(self) -> tuple[Callable[..., Source], tuple[object, ...]]:
        raise TypeError("a traced model cannot be pickled: save it, and load that")


class Signature:
    """One way to call a model. ``inputs`` and ``outputs`` give a :class:`TensorSpec` by key."""

    def __init__(self, source: Source, key: str, inputs: Iterable[TensorSpec], outputs: Iterable[TensorSpec]) -> None:
        self.key, self._source, self._call = key, source, source.native.call
        self.inputs: Mapping[str, TensorSpec] = MappingProxyType({spec.key: spec for spec in inputs})
        self.outputs: Mapping[str, TensorSpec] = MappingProxyType({spec.key: spec for spec in outputs})
        self._gives_parts = any("." in key for key in self.outputs)

    def __call__(self, value: object = None, /, **inputs: object) -> dict[str, Any]:
        """Runs it on inputs by key, and gives arrays by key. The only input needs no key.

        Under a tape, in a traced function, or if an input is a value, it gives values.
        """
        if value is not None:
            inputs = self._named(value) | inputs
        for given in inputs.values():
            if type(given) is not np.ndarray:
                inputs = _values.split(inputs, self.inputs)
                if any(isinstance(part, Arithmetic) for part in inputs.values()):
                    return self._on_values(inputs)
                break
        if _native.is_observed():
            return self._on_values(inputs)
        outputs = self._call(self.key, inputs)
        return _values.join(outputs) if self._gives_parts else outputs

    def _on_values(self, inputs: dict[str, object]) -> dict[str, Any]:
        def value(key: str, given: object) -> _native.Value:
            return conformed(given, self.inputs[key].dtype) if key in self.inputs else native_value(given)

        outputs = self._source.native.apply(self.key, [(key, value(key, given)) for key, given in inputs.items()])
        return {key: Value(output) for key, output in outputs}

    def _named(self, value: object) -> dict[str, object]:
        if isinstance(value, Mapping):
            return dict(value)
        required = [key for key, spec in self.inputs.items() if not spec.is_optional] or list(self.inputs)
        if len(required) != 1:
            raise InvalidArgumentError(f"a value needs one of the keys of {self!r}")
        return {required[0]: value}

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(f"{s.key}: {s}" for s in side.values()) for side in (self.inputs, self.outputs))
        line = f"{self.key}({inputs}) -> {{{outputs}}}"
        return line if line.isprintable() else ascii(line)

    def __reduce__(self) -> tuple[Callable[..., Signature], tuple[object, ...]]:
        return Model.signature, (Model(self._source), self.key)


class Model:
    """A loaded model; see :func:`load`. Any number of threads may call it at once.

    ``signatures`` gives each :class:`Signature` by key. A model that has none is given ``serving_default``, with its
    likely inputs and outputs.
    """

    def __init__(self, source: Source) -> None:
        self._source, self._native = source, source.native
        signatures = (Signature(source, key, map(_spec, a), map(_spec, b)) for key, a, b in self._native.signatures())
        self.signatures: Mapping[str, Signature] = MappingProxyType({found.key: found for found in signatures})
        self._default: Signature | None = None

    def signature(self, key: str | None = None) -> Signature:
        """The signature with this key. Without one: ``serving_default``, ``default`` or the only signature."""
        return self.signatures[self._native.signature_key(key)]

    def __call__(self, value: object = None, /, **inputs: object) -> dict[str, Any]:
        """Calls the default signature."""
        if self._default is None:
            self._default = self.signature()
        return self._default(value, **inputs)

    @overload
    def run(self, fetches: str, feeds: Mapping[str, object] = ..., targets: Sequence[str] = ...) -> Array: ...
    @overload
    def run(
        self, fetches: list[str] | tuple[str, ...], feeds: Mapping[str, object] = ..., targets: Sequence[str] = ...
    ) -> list[Array]: ...
    def run(
        self, fetches: Sequence[str], feeds: Mapping[str, object] = MappingProxyType({}), targets: Sequence[str] = ()
    ) -> Array | list[Array]:
        """Feeds and fetches any tensors, named ``node:index``. The nodes in ``targets`` run for their effects."""
        arrays = self._native.run(list(feeds.items()), [fetches] if isinstance(fetches, str) else fetches, targets)
        return arrays[0] if isinstance(fetches, str) else arrays

    @functools.cached_property
    def variables(self) -> Mapping[str, Variable]:
        """The variables by name. Assigning to one changes what the model computes and what it saves."""
        return MappingProxyType({found.name: found for found in map(variable_of, self._native.variables())})

    @property
    def trainable_variables(self) -> list[Variable]:
        """The weights, without counters and moving averages."""
        return [variable for variable in self.variables.values() if variable.trainable]

    def save(self, folder: PathLike) -> None:
        """Writes a SavedModel that has the variables as they are now, and all else that the original held.

        A model that is in the folder is replaced in one step: whatever happens, the old or the new one is there, whole.
        """
        self._native.save(Path(folder))

    def spec(self, name: str) -> TensorSpec:
        """The dtype of any tensor of the graph, and its shape if it is a placeholder."""
        return _spec(self._native.spec(name))

    def find(self, conditions: str) -> list[Node]:
        """The nodes that meet all the conditions, such as ``"op=Conv2D,name~^block1,attr.T!=float32"``."""
        return [Node(*fields) for fields in self._native.find(conditions)]

    def _repr_html_(self) -> str:
        """A notebook shows the viewer, in a frame that keeps the two pages' scripts and styles apart."""
        import html

        page = html.escape(self._native.view(self._source.path.name))
        return (
            f'<iframe sandbox="allow-scripts" style="width: 100%; height: 640px; border: 0" srcdoc="{page}"></iframe>'
        )

    def __repr__(self) -> str:
        return "\n  ".join([f"<thalweg.Model {str(self._source.path)!r}", *map(repr, self.signatures.values())]) + ">"

    def __reduce__(self) -> tuple[Callable[..., Model], tuple[object, ...]]:
        return Model, (self._source,)


def load(
    path: PathLike,
    *,
    threads: int | None = None,
    precision: Precision | None = None,
    tags: str | Iterable[str] | None = None,
    checkpoint: PathLike | None = None,
    allow_read: PathLike | Iterable[PathLike] = (),
    allow_write: PathLike | Iterable[PathLike] = (),
    deadline: float | None = None,
    memory_cap: int | None = None,
) -> Model:
    """Loads a SavedModel, GraphDef, ``.meta`` file, TF1 Hub module, TF.js model or TFLite file, archived or not.

    Args:
        threads: How many compute. The default is one for each core, and 1 starts none.
        precision: With ``bf16``, products round their operands to bfloat16 if the CPU can multiply those.
        tags: Those of a SavedModel's graph. The default is ``serve``, or those of the only graph.
        checkpoint: The prefix or folder to restore from, in place of the model's own.
        allow_read: Folders that the model may read, besides its own.
        allow_write: Folders that it may write. By default it writes nothing.
        deadline: The seconds that loading, or any one run, may take.
        memory_cap: The bytes that the tensors of any one run may need at once.
    """
    tag_list = None if tags is None else list(filter(None, tags.split(",")) if isinstance(tags, str) else tags)
    prefix = None if checkpoint is None else Path(checkpoint).absolute()
    limits = _folders(allow_read), _folders(allow_write), deadline, memory_cap
    return Model(Source(Path(path).absolute(), Options(threads, precision, tag_list, prefix, *limits)))


def _folders(given: PathLike | Iterable[PathLike]) -> list[Path]:
    return [Path(folder).absolute() for folder in ([given] if isinstance(given, str | os.PathLike) else given)]


def trace(body: Callable[..., Mapping[str, Operand]], /, **inputs: tuple[DTypeLike, Sequence[int | None]]) -> Model:
    """A model whose signature ``serving_default`` does what ``body`` does, and that shares the variables it reads.

    Each input is a dtype and a shape, with None for an open size. ``body`` takes them by key, and gives a dict.
    """

    def named(values: list[_native.Value]) -> list[tuple[str, _native.Value]]:
        outputs = body(**dict(zip(inputs, map(Value, values), strict=True)))
        if not isinstance(outputs, Mapping):
            raise TypeError(f"a model gives a dict of outputs, not {type(outputs).__name__}")
        return [(key, native_value(output)) for key, output in outputs.items()]

    specs = [(key, dtype_name(dtype), list(shape)) for key, (dtype, shape) in inputs.items()]
    return Model(Traced(_native.Model.trace(specs, named)))


def configure(
    *,
    threads: int | None = None,
    precision: Precision | None = None,
    allow_read: PathLike | Iterable[PathLike] = (),
    allow_write: PathLike | Iterable[PathLike] = (),
    deadline: float | None = None,
    memory_cap: int | None = None,
) -> None:
    """Sets the options, as :func:`load` has them, that ops on values and functions traced from now on run with."""
    options = threads, precision, None, None, _folders(allow_read), _folders(allow_write), deadline, memory_cap
    _native.configure(_native.Options(*options))
