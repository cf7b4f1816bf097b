"""Small TFLite files written operator by operator, and what LiteRT makes of them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

Array = np.ndarray[Any, Any]
# LiteRT's default kernels, which give the answers; its reference kernels; and XNNPACK.
DEFAULT = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
REFERENCE = OpResolverType.BUILTIN_REF
XNNPACK = OpResolverType.AUTO


@dataclass(eq=False)
class Tensor:
    """With `data` it is a constant, with `fed` an input, and with neither a result or a state."""

    dtype: str
    shape: tuple[int, ...] = ()
    scale: Any = None
    zero: Any = 0
    axis: int = 0
    data: Array | None = None
    fed: Array | None = None
    is_state: bool = False
    # Other fields of the schema's tensor, such as its sparsity.
    extra: dict[str, Any] = field(default_factory=dict)


@dataclass
class Operator:
    """`options` is the name of a table of the schema and its fields, or the bytes of a custom operator's."""

    name: str
    inputs: list[Tensor | None]
    outputs: list[Tensor]
    options: tuple[str, dict[str, Any]] | bytes | None = None
    intermediates: list[Tensor] = field(default_factory=list)


@dataclass
class Subgraph:
    """By default the inputs are the tensors that are fed, and the outputs those of the last operator."""

    operators: list[Operator]
    inputs: list[Tensor] | None = None
    outputs: list[Tensor] | None = None

    def tensors(self) -> list[Tensor]:
        used = [t for op in self.operators for t in [*op.inputs, *op.outputs, *op.intermediates]]
        return list(dict.fromkeys(t for t in [*(self.inputs or []), *used, *(self.outputs or [])] if t))

    def fed(self) -> list[Tensor]:
        return [t for t in self.tensors() if t.fed is not None] if self.inputs is None else self.inputs


def stored(value: Array) -> Array:
    """A constant's bytes. Strings follow their count and their offsets."""
    if value.dtype.kind != "S":
        return np.frombuffer(value.tobytes(), np.uint8)
    texts = value.reshape(-1).tolist()
    offsets = np.cumsum([4 * (len(texts) + 2), *map(len, texts)])
    return np.frombuffer(np.array([len(texts), *offsets], np.int32).tobytes() + b"".join(texts), np.uint8)


def _tensor(tensor: Tensor, name: str, model: schema.ModelT) -> object:
    result = schema.TensorT()
    result.name, result.shape, result.isVariable = name, list(tensor.shape), tensor.is_state
    result.type = getattr(schema.TensorType, tensor.dtype.upper())
    if tensor.data is not None:
        result.buffer = len(model.buffers)
        model.buffers.append(schema.BufferT())
        model.buffers[-1].data = stored(tensor.data)
    if tensor.scale is not None:
        result.quantization = schema.QuantizationParametersT()
        result.quantization.scale = np.atleast_1d(tensor.scale).astype(np.float32)
        result.quantization.zeroPoint = np.full(np.size(tensor.scale), tensor.zero, np.int64)
        result.quantization.quantizedDimension = tensor.axis
    vars(result).update(tensor.extra)
    return result


def _operator(operator: Operator, tensors: list[Tensor], model: schema.ModelT) -> object:
    code, result = schema.OperatorCodeT(), schema.OperatorT()
    code.builtinCode = getattr(schema.BuiltinOperator, operator.name, schema.BuiltinOperator.CUSTOM)
    code.deprecatedBuiltinCode = min(code.builtinCode, 127)
    code.version = 2 if operator.name == "BROADCAST_TO" else 1
    result.opcodeIndex = len(model.operatorCodes)
    model.operatorCodes.append(code)
    result.inputs, result.outputs, result.intermediates = (
        [tensors.index(t) if t else -1 for t in listed]
        for listed in (operator.inputs, operator.outputs, operator.intermediates)
    )
    if isinstance(operator.options, bytes):
        code.customCode, result.customOptions = operator.name, np.frombuffer(operator.options, np.uint8)
    elif operator.options:
        table, fields = operator.options
        options = getattr(schema, f"{table}OptionsT")(**fields)
        if hasattr(schema.BuiltinOptions, f"{table}Options"):
            result.builtinOptionsType = getattr(schema.BuiltinOptions, f"{table}Options")
            result.builtinOptions = options
        else:
            result.builtinOptions2Type = getattr(schema.BuiltinOptions2, f"{table}Options")
            result.builtinOptions2 = options
    return result


def serialise(subgraphs: list[Subgraph]) -> bytes:
    model = schema.ModelT()
    model.version, model.buffers, model.operatorCodes, model.subgraphs = 3, [schema.BufferT()], [], []
    for subgraph in subgraphs:
        result, tensors = schema.SubGraphT(), subgraph.tensors()
        outputs = subgraph.operators[-1].outputs if subgraph.outputs is None else subgraph.outputs
        result.tensors = [_tensor(tensor, f"t{at}", model) for at, tensor in enumerate(tensors)]
        result.operators = [_operator(operator, tensors, model) for operator in subgraph.operators]
        result.inputs, result.outputs = ([tensors.index(t) for t in listed] for listed in (subgraph.fed(), outputs))
        model.subgraphs.append(result)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def answers(
    content: bytes, inputs: list[Array], calls: int = 1, kernels: OpResolverType = DEFAULT
) -> list[list[Array]]:
    """The outputs of the first subgraph, for each of several calls with the same inputs."""
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=kernels, num_threads=1)
    for detail, value in zip(interpreter.get_input_details(), inputs, strict=True):
        if tuple(detail["shape"]) != value.shape:
            interpreter.resize_tensor_input(detail["index"], value.shape)
    interpreter.allocate_tensors()
    results = []
    for _ in range(calls):
        for detail, value in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(detail["index"], value)
        interpreter.invoke()
        results.append([interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()])
    return results
