"""Write small TFLite files for each operator and form of it, beside LiteRT's answers, for `crates/thalweg/tests`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from numpy.typing import ArrayLike

from tflite_models import Array, Operator, Subgraph, Tensor, answers, serialise

TARGET = Path(__file__).resolve().parent.parent / "crates/thalweg/tests/tflite/answers.npz"
RANDOM = np.random.default_rng(0)
LEVELS = ("int8", "uint8", "int16")
KINDS = ("float32", *LEVELS)
SAME, VALID = 0, 1
NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)
# A name, and the subgraphs or the only operator. A name that ends in "~" may be a level away from LiteRT's answer.
Cases = Iterator[tuple[str, Operator | list[Subgraph]]]


def values(dtype: str, shape: tuple[int, ...]) -> Array:
    if dtype.startswith("float"):
        return RANDOM.normal(size=shape).astype(dtype)
    if dtype == "bool":
        return np.asarray(RANDOM.random(shape) < 0.5)
    bound = np.iinfo(dtype if dtype in LEVELS else "int8")
    return RANDOM.integers(bound.min + 1, bound.max, shape, endpoint=True).astype(dtype)


def result(dtype: str = "float32", span: float = 4.0, shape: tuple[int, ...] = ()) -> Tensor:
    """If it is quantized, its levels cover about `span` on either side of zero."""
    if dtype not in LEVELS:
        return Tensor(dtype, shape)
    zero = {"int8": -9, "uint8": 121, "int16": 0}[dtype]
    return Tensor(dtype, shape, span / (32767 if dtype == "int16" else 127) * RANDOM.uniform(0.9, 1.1), zero)


def fed(dtype: str, *shape: int) -> Tensor:
    return replace(result(dtype, shape=shape), fed=values(dtype, shape))


def given(value: ArrayLike, dtype: str = "int32") -> Tensor:
    return Tensor(dtype, np.shape(value), fed=np.asarray(value, dtype))


def const(value: ArrayLike, dtype: str = "int32") -> Tensor:
    return Tensor(dtype, np.shape(value), data=np.asarray(value, dtype))


def like(tensor: Tensor) -> Tensor:
    return Tensor(tensor.dtype, (), tensor.scale, tensor.zero)


def weights(dtype: str, *shape: int, axis: int | None = None) -> Tensor:
    if dtype == "float32":
        return const(values(dtype, shape) * 0.4, dtype)
    scale = RANDOM.uniform(0.3, 0.6, () if axis is None else shape[axis]) / (32767 if dtype == "int16" else 127)
    return Tensor(dtype, shape, np.float32(scale), 133 * (dtype == "uint8"), axis or 0, data=values(dtype, shape))


def bias(x: Tensor, filters: Tensor, count: int, dtype: str = "int32") -> Tensor:
    if x.dtype == "float32":
        return weights("float32", count)
    scale = np.float32(x.scale) * filters.scale
    return Tensor(dtype, (count,), scale, data=(RANDOM.normal(size=count) / scale).astype(dtype))


def state(tensor: Tensor) -> Tensor:
    return replace(tensor, is_state=True)


def products() -> Cases:
    forms = [("float32", "float32", False, ""), ("float32", "int8", False, ""), ("float32", "int8", True, "")]
    forms += [("int8", "int8", False, "int32"), ("int8", "int8", True, "int32"), ("uint8", "uint8", False, "int32")]
    forms += [("int16", "int8", True, "int64"), ("int16", "int8", True, "int32")]
    for kind, stored, by_channel, wide in forms:
        name = f"{kind}_{stored}_{by_channel}_{wide}"
        first, last = (0, 3) if by_channel else (None, None)
        slides = [(SAME, 2, 1, RELU6), (VALID, 1, 2, NONE)]
        for padding, stride, dilation, activation in slides:
            window = {"padding": padding, "strideW": stride, "strideH": 1, "fusedActivationFunction": activation}
            dilated = window | {"dilationWFactor": dilation, "dilationHFactor": 1}
            x, w = fed(kind, 2, 4, 6, 3), weights(stored, 5, 2, 3, 3, axis=first)
            yield (
                f"conv_{name}_{stride}",
                Operator("CONV_2D", [x, w, bias(x, w, 5, wide)], [result(kind, 9)], ("Conv2D", dilated)),
            )
            if (kind, wide) != ("int16", "int32") and (by_channel or kind == stored):
                w, options = weights(stored, 1, 3, 3, 3 * stride, axis=last), dilated | {"depthMultiplier": stride}
                inputs = [x, w, bias(x, w, 3 * stride, wide)]
                yield (
                    f"depthwise_{name}_{stride}",
                    Operator("DEPTHWISE_CONV_2D", list(inputs), [result(kind, 6)], ("DepthwiseConv2D", options)),
                )
            if by_channel or kind == stored:
                w, shape = (
                    weights(stored, 2, 3, 3, 3, axis=first),
                    const([2, 4, 11, 2] if padding == SAME else [2, 6, 8, 2]),
                )
                yield (
                    f"transposed_{name}_{stride}" + "~" * (kind != "float32"),
                    Operator(
                        "TRANSPOSE_CONV",
                        [shape, w, x, bias(x, w, 2, wide)],
                        [result(kind, 9)],
                        ("TransposeConv", window),
                    ),
                )
        for flag in (False, True):
            x, w = fed(kind, 2, 3, 10), weights(stored, 7, 10, axis=first)
            options = {"keepNumDims": flag, "asymmetricQuantizeInputs": flag, "fusedActivationFunction": RELU * flag}
            yield (
                f"dense_{name}_{flag}",
                Operator(
                    "FULLY_CONNECTED", [x, w, bias(x, w, 7, wide)], [result(kind, 6)], ("FullyConnected", options)
                ),
            )
    for kind in ("float32", "int8"):
        x, w = fed(kind, 1, 3, 3, 6), weights(kind, 4, 2, 2, 3)
        yield (
            f"grouped_{kind}",
            Operator("CONV_2D", [x, w, bias(x, w, 4)], [result(kind, 9)], ("Conv2D", {"strideW": 1, "strideH": 1})),
        )
        x, w = fed(kind, 4, 6), weights(kind, 3, 12)
        yield (
            f"dense_without_bias_{kind}",
            Operator("FULLY_CONNECTED", [x, w, None], [result(kind, 6)], ("FullyConnected", {})),
        )
    for kind, flag in product(("float32", "int8", "int16"), (False, True)):
        operands = [fed(kind, 2, 1, 4, 4), fed(kind, 3, 4, 4)]
        yield (
            f"matmul_{kind}_{flag}",
            Operator(
                "BATCH_MATMUL", list(operands), [result(kind, 30)], ("BatchMatMul", {"adjX": flag, "adjY": not flag})
            ),
        )
    for sizes in ((5, 3), (2, 5, 3)):
        operands = [fed("float32", 2, 4, 5), weights("int8", *sizes)]
        yield (
            f"matmul_hybrid_{len(sizes)}",
            Operator("BATCH_MATMUL", list(operands), [result()], ("BatchMatMul", {"asymmetricQuantizeInputs": True})),
        )
    steps = {"strideD": 1, "strideH": 2, "strideW": 1}
    x, w, b = fed("float32", 1, 3, 4, 3, 2), weights("float32", 2, 2, 3, 2, 2), weights("float32", 2)
    yield "conv_3d", Operator("CONV_3D", [x, w, b], [result()], ("Conv3D", steps))
    yield (
        "transposed_3d",
        Operator("CONV_3D_TRANSPOSE", [const([1, 3, 8, 3, 2]), w, x, b], [result()], ("Conv3D", steps)),
    )


def functions() -> Cases:
    forms = {
        "RELU": KINDS,
        "RELU6": KINDS,
        "RELU_N1_TO_1": KINDS[:3],
        "RELU_0_TO_1": KINDS[:3],
        "HARD_SWISH": KINDS[:3],
    }
    forms |= {"ABS": ("int8", "int16"), "EXP": ("float32", "int8", "int16"), "GELU": KINDS, "LEAKY_RELU": KINDS}
    options: dict[str, Any] = {"GELU": ("Gelu", {"approximate": True}), "LEAKY_RELU": ("LeakyRelu", {"alpha": 0.3})}
    for name, kinds in forms.items():
        for kind in kinds:
            is_near = kind == "int16" and name in ("EXP", "GELU", "ABS")
            yield (
                f"{name}_{kind}" + "~" * is_near,
                Operator(name, [fed(kind, 200)], [result(kind, 5)], options.get(name)),
            )
    yield "GELU_exact", Operator("GELU", [fed("float32", 20)], [result()], ("Gelu", {}))
    for name, kind in product(("RSQRT", "LOG", "SQRT"), ("int8", "int16")):
        x = fed(kind, 100)
        x.fed = RANDOM.integers(np.iinfo(kind).max // 9, np.iinfo(kind).max, 100).astype(kind)
        yield f"{name}_{kind}~", Operator(name, [x], [result(kind, 2)])
    shares = {"int8": (1 / 256, -128), "uint8": (1 / 256, 0), "int16": (1 / 32768, 0), "float32": (None, 0)}
    for kind, (scale, zero) in shares.items():
        near, share = "~" * (kind == "int16"), Tensor(kind, (), scale, zero)
        yield f"logistic_{kind}{near}", Operator("LOGISTIC", [fed(kind, 200)], [share])
        signed = Tensor(kind, (), scale if kind == "int16" or not scale else 1 / 128, 128 * (kind == "uint8"))
        yield f"tanh_{kind}{near}", Operator("TANH", [fed(kind, 200)], [signed])
        yield f"softmax_{kind}", Operator("SOFTMAX", [fed(kind, 9, 7)], [share], ("Softmax", {"beta": 0.7}))
        if kind != "int16":
            yield f"l2_normalisation_{kind}~", Operator("L2_NORMALIZATION", [fed(kind, 3, 7)], [signed], ("L2Norm", {}))
    yield "log_softmax~", Operator("LOG_SOFTMAX", [fed("int8", 3, 7)], [Tensor("int8", (), 1 / 16, 127)])
    for source, target in [*product(KINDS, LEVELS), ("int16", "int32"), ("int32", "int16")]:
        x, y = replace(fed(source, 100), scale=None if source == "float32" else 0.013), result(target, 3)
        if (source, target) != ("int16", "uint8"):
            yield f"quantize_{source}_{target}", Operator("QUANTIZE", [x], [replace(y, scale=y.scale or 0.001)])
    for kind in (*LEVELS, "float16"):
        yield f"dequantize_{kind}", Operator("DEQUANTIZE", [fed(kind, 9)], [result()])
    yield "dequantize_by_channel", Operator("DEQUANTIZE", [weights("int8", 2, 3, 2, axis=1)], [result()])
    x, gate = fed("int8", 300), Tensor("int8", (), 1 / 256, -128)
    yield (
        "swish",
        [Subgraph([Operator("LOGISTIC", [x], [gate]), Operator("MUL", [x, gate], [result("int8")], ("Mul", {}))])],
    )


def pairs() -> Cases:
    for kind, name, (shape, activation) in product(
        KINDS, ("Add", "Sub", "Mul"), (((3, 99), NONE), ((99,), RELU_N1_TO_1))
    ):
        operands, options = [fed(kind, 3, 99), fed(kind, *shape)], (name, {"fusedActivationFunction": activation})
        yield f"{name}_{kind}_{activation}", Operator(name.upper(), list(operands), [result(kind, 7)], options)
    yield (
        "add_int32",
        Operator(
            "ADD", [fed("int32", 9), fed("int32", 9)], [result("int32")], ("Add", {"fusedActivationFunction": RELU6})
        ),
    )
    for kind in KINDS[:3]:
        yield f"prelu_{kind}", Operator("PRELU", [fed(kind, 2, 9, 5), weights(kind, 1, 5)], [result(kind)])
        yield f"less_{kind}", Operator("LESS", [fed(kind, 40), fed(kind, 40)], [Tensor("bool")])
    yield (
        "squared_difference",
        Operator("SQUARED_DIFFERENCE", [fed("int8", 9, 9), fed("int8", 9)], [result("int8", 40)]),
    )


def windows() -> Cases:
    pool = {"strideW": 2, "strideH": 1, "filterWidth": 3, "filterHeight": 2}
    for kind in KINDS:
        x = fed(kind, 2, 4, 5, 5)
        for name, activation in product(("AVERAGE", "MAX"), (NONE, RELU_N1_TO_1)):
            options = pool | {"padding": activation // 2, "fusedActivationFunction": activation}
            yield f"{name}_pool_{kind}_{activation}", Operator(f"{name}_POOL_2D", [x], [like(x)], ("Pool2D", options))
        for name, axes, keeps in (
            ("MEAN", [1, 2], True),
            ("MEAN", [2, 1], False),
            ("MEAN", [3, -1], True),
            ("SUM", [0, 2], False),
        ):
            y = result(kind, 2 if name == "MEAN" else 20)
            yield f"{name}_{kind}_{axes[0]}", Operator(name, [x, const(axes)], [y], ("Reducer", {"keepDims": keeps}))
        for flag in ("alignCorners", "halfPixelCenters"):
            near = "~" * (kind == "uint8")
            yield (
                f"bilinear_{kind}_{flag}{near}",
                Operator("RESIZE_BILINEAR", [x, const([7, 3])], [like(x)], ("ResizeBilinear", {flag: True})),
            )
    x = fed("float32", 1, 3, 4, 5)
    yield "l2_pool", Operator("L2_POOL_2D", [x], [result()], ("Pool2D", pool))
    response = {"radius": 1, "bias": 0.5, "alpha": 0.3, "beta": 0.7}
    yield (
        "local_response",
        Operator("LOCAL_RESPONSE_NORMALIZATION", [x], [result()], ("LocalResponseNormalization", response)),
    )
    x, w = fed("int8", 1, 4, 4, 3), weights("int8", 4, 3, 3, 3)
    padded = like(x)
    pad = Operator("PAD", [x, const([[0, 0], [0, 1], [2, 1], [0, 0]])], [padded])
    conv = Operator(
        "CONV_2D", [padded, w, bias(x, w, 4)], [result("int8", 9)], ("Conv2D", {"strideW": 2, "strideH": 1})
    )
    yield "padded_conv", [Subgraph([pad, conv])]


def movements() -> Cases:
    x, floats = fed("int8", 1, 3, 4, 2), fed("float32", 4, 5)
    yield "space_to_batch", Operator("SPACE_TO_BATCH_ND", [x, const([2, 2]), const([[1, 0], [0, 2]])], [like(x)])
    yield (
        "nearest",
        Operator(
            "RESIZE_NEAREST_NEIGHBOR",
            [x, const([5, 7])],
            [like(x)],
            ("ResizeNearestNeighbor", {"halfPixelCenters": True}),
        ),
    )
    yield "reshape_by_option", Operator("RESHAPE", [x], [like(x)], ("Reshape", {"newShape": [-1, 6]}))
    yield (
        "mirror_pad",
        Operator("MIRROR_PAD", [floats, const([[1, 2], [0, 1]])], [result()], ("MirrorPad", {"mode": 1})),
    )
    yield (
        "concatenation~",
        Operator(
            "CONCATENATION",
            [fed("uint8", 2, 3), fed("uint8", 2, 4)],
            [result("uint8")],
            ("Concatenation", {"axis": -1}),
        ),
    )
    bounds = [const([1, 1]), const([2, 3]), const([1, 2])]
    yield (
        "slice_by_offset",
        Operator("STRIDED_SLICE", [floats, *bounds], [result()], ("StridedSlice", {"offset": True})),
    )
    for name, update in (("block", (2, 3)), ("rows", (2, 5))):
        yield (
            f"update_{name}",
            Operator("DYNAMIC_UPDATE_SLICE", [floats, fed("float32", *update), given([1, 4])], [result()]),
        )
    yield "dilate", Operator("DILATE", [floats, const([2, 3]), const(7, "float32")], [result()], ("Dilate", {}))
    for name, table in (
        ("floats", weights("float32", 5, 3)),
        ("bytes", weights("int8", 5, 3)),
        ("rows", weights("int8", 5, 3, axis=0)),
    ):
        yield f"embedding_{name}", Operator("EMBEDDING_LOOKUP", [given([4, 0, 4]), table], [result()])
    yield (
        "fake_quant",
        Operator("FAKE_QUANT", [floats], [result()], ("FakeQuant", {"min": -1.0, "max": 2.0, "numBits": 5})),
    )
    yield (
        "strings",
        Operator(
            "GATHER",
            [Tensor("string", (3,), data=np.array([b"a", b"", b"river"])), given([2, 1])],
            [Tensor("string")],
            ("Gather", {}),
        ),
    )
    nibbles = Tensor("int4", (2, 3), 0.5, data=np.array([0x8F, 0x70, 0x29], np.uint8))
    yield "four_bits", Operator("DEQUANTIZE", [nibbles], [result()])

    def level(size: int, segments: list[int] | None = None, indices: list[int] | None = None) -> object:
        stored = [schema.Int32VectorT(segments), schema.Uint8VectorT(indices)]
        return (
            schema.DimensionMetadataT(1, size, 1, stored[0], 3, stored[1])
            if segments
            else schema.DimensionMetadataT(0, size)
        )

    sparsity = schema.SparsityParametersT([0, 1, 2], [1], [level(3), level(3, [0, 2, 2, 3], [0, 2, 1]), level(2)])
    sparse = Tensor("float32", (3, 6), data=values("float32", (6,)), extra={"sparsity": sparsity})
    yield "sparse_blocks", Operator("DENSIFY", [sparse], [result()])


def lstm_tensors(x: Tensor, stored: str, batch: int, has_input_gate: bool, is_elaborate: bool) -> list[Tensor | None]:
    """Inputs 1 to 23. An elaborate layer has peepholes, a projection and layer normalisation."""
    is_float, cells, first = x.dtype == "float32", 4, int(not has_input_gate)
    gates = [None] * first + [weights(stored, cells, x.shape[-1]) for _ in range(first, 4)]
    recurrent = [None] * first + [weights(stored, cells, cells) for _ in range(first, 4)]
    vector = stored if is_float else "int16"
    peepholes = [weights(vector, cells) if is_elaborate and gate >= first else None for gate in range(3)]
    norms = [weights("float32" if is_float else "int16", cells) if is_elaborate and w else None for w in gates]
    biases = [
        bias(replace(x, scale=2**-10) if norm else x, norm or w, cells) if w else None
        for w, norm in zip(gates, norms, strict=True)
    ]
    projection = [weights(stored, cells, cells), weights("float32", cells) if is_float else const([9, -70, 0, 300])]
    hidden = Tensor(x.dtype, (batch, cells), None if is_float else 1 / 150, 5)
    cell = Tensor("float32" if is_float else "int16", (batch, cells), None if is_float else 2**-11)
    return [
        *gates,
        *recurrent,
        *peepholes,
        *biases,
        *(projection if is_elaborate else [None, None]),
        state(hidden),
        state(cell),
        *norms,
    ]


def recurrences() -> Cases:
    forms = (("float32", "float32"), ("float32", "int8"), ("int8", "int8"))
    for (kind, stored), has_input_gate, is_elaborate in product(forms, (True, False), (False, True)):
        options = {
            "fusedActivationFunction": TANH,
            "cellClip": 0.9,
            "projClip": 0.4,
            "asymmetricQuantizeInputs": has_input_gate,
        }
        for name, x, batch, table in (
            ("LSTM", fed(kind, 3, 5), 3, ("LSTM", options)),
            (
                "UNIDIRECTIONAL_SEQUENCE_LSTM",
                fed(kind, 3, 4, 5),
                3 + is_elaborate,
                ("UnidirectionalSequenceLSTM", options | {"timeMajor": is_elaborate}),
            ),
        ):
            tensors = lstm_tensors(x, stored, batch, has_input_gate, is_elaborate)
            inner = [Tensor("int16", (0,), 2**-12) for _ in range(4)] + [Tensor("int8", (0,), 1 / 150, 5)]
            y = like(tensors[17] or x)
            near = "~" * (kind == "int8" and is_elaborate)
            yield (
                f"{name}_{kind}_{stored}_{has_input_gate}_{is_elaborate}{near}",
                Operator(name, [x, *tensors], [y], table, inner if kind == "int8" else []),
            )
    for stored, flag in product(("float32", "int8"), (False, True)):
        x, options = fed("float32", 2, 2, 5), {"fusedActivationFunction": TANH, "timeMajor": flag}
        outputs, both = [result() for _ in range(2 - flag)], options | {"mergeOutputs": flag}
        forward, backward = (lstm_tensors(x, stored, 2, True, False) for _ in range(2))
        auxiliary = [fed("float32", 2, 2, 3), *(weights(stored, 4, 3) for _ in range(8))] if flag else [None] * 9
        inputs = [x, *forward[:17], *backward[:17], *forward[17:19], *backward[17:19], *auxiliary]
        yield (
            f"bidirectional_lstm_{stored}_{flag}",
            Operator("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, outputs, ("BidirectionalSequenceLSTM", both)),
        )
        one, other = (
            [weights(stored, 3, 5), weights(stored, 3, 3), weights("float32", 3), state(Tensor("float32", (2, 3)))]
            for _ in range(2)
        )
        yield (
            f"sequence_rnn_{stored}_{flag}",
            Operator("UNIDIRECTIONAL_SEQUENCE_RNN", [x, *one], [result()], ("SequenceRNN", options)),
        )
        # LiteRT crashes on merged outputs with quantized weights.
        if stored == "float32" or not flag:
            yield (
                f"bidirectional_rnn_{stored}_{flag}",
                Operator(
                    "BIDIRECTIONAL_SEQUENCE_RNN",
                    [x, *one, *other, None, None, None],
                    outputs,
                    ("BidirectionalSequenceRNN", both),
                ),
            )
        x, options = fed("float32", 2, 5), {"fusedActivationFunction": RELU, "asymmetricQuantizeInputs": flag}
        yield f"rnn_{stored}_{flag}", Operator("RNN", [x, *one], [result()], ("RNN", options))
        inputs = [
            x,
            weights(stored, 6, 5),
            weights(stored, 6, 4),
            weights("float32", 3),
            state(Tensor("float32", (2, 24))),
        ]
        yield f"svdf_{stored}_{flag}", Operator("SVDF", inputs, [result()], ("SVDF", options | {"rank": 2}))
    memory, ages = Tensor("int16", (2, 24), 0.01, is_state=True), weights("int16", 6, 4)
    inputs = [fed("int8", 2, 5), weights("int8", 6, 5), ages, bias(memory, ages, 3), memory]
    yield (
        "svdf_int8",
        Operator("SVDF", inputs, [result("int8")], ("SVDF", {"rank": 2, "fusedActivationFunction": RELU})),
    )
    inputs = [
        fed("float32", 2, 3),
        fed("float32", 2, 2),
        weights("float32", 8, 5),
        weights("float32", 8),
        fed("float32", 2, 2),
    ]
    yield (
        "basic_lstm",
        Operator(
            "LSTM", inputs, [result() for _ in range(4)], ("LSTM", {"kernelType": 1, "fusedActivationFunction": TANH})
        ),
    )


def function(name: str, *constants: Tensor, dtype: str = "float32", shape: tuple[int, ...] = ()) -> Subgraph:
    """A subgraph of one operator, whose two operands are its inputs and then these."""
    inputs = [Tensor("float32", shape) for _ in range(2 - len(constants))]
    return Subgraph([Operator(name, [*inputs, *constants], [Tensor(dtype, shape)])], inputs)


def calls() -> Cases:
    x, two = given([1.5], "float32"), const([2.0], "float32")
    double, raise_by_two = function("MUL", two, shape=(1,)), function("ADD", two, shape=(1,))
    for truth in (False, True):
        branch = Operator(
            "IF",
            [given([truth], "bool"), x],
            [result(shape=(1,))],
            ("If", {"thenSubgraphIndex": 1, "elseSubgraphIndex": 2}),
        )
        yield f"if_{truth}", [Subgraph([branch]), double, raise_by_two]
    case = Operator(
        "STABLEHLO_CASE", [given(7), x], [result(shape=(1,))], ("StablehloCase", {"branchSubgraphIndices": [1, 2]})
    )
    yield "case", [Subgraph([case]), double, raise_by_two]
    loop = Operator("WHILE", [x], [result(shape=(1,))], ("While", {"condSubgraphIndex": 1, "bodySubgraphIndex": 2}))
    yield "while", [Subgraph([loop]), function("LESS", const([40], "float32"), dtype="bool", shape=(1,)), double]
    composite = Operator(
        "STABLEHLO_COMPOSITE",
        [x],
        [result(shape=(1,))],
        ("StableHLOComposite", {"name": "twice", "decompositionSubgraphIndex": 1, "compositeAttributes": []}),
    )
    yield "composite", [Subgraph([composite]), double]

    handle, old, new = Tensor("resource"), result(shape=(1,)), result(shape=(1,))
    once, declare = (
        Operator("CALL_ONCE", [], [], ("CallOnce", {"initSubgraphIndex": 1})),
        Operator("VAR_HANDLE", [], [handle], ("VarHandle", {"sharedName": "total", "container": ""})),
    )
    steps = [
        Operator("READ_VARIABLE", [handle], [old]),
        Operator("ADD", [old, x], [new]),
        Operator("ASSIGN_VARIABLE", [handle, new], []),
    ]
    yield (
        "variable",
        [
            Subgraph([once, declare, *steps], outputs=[old]),
            Subgraph([declare, Operator("ASSIGN_VARIABLE", [handle, two], [])]),
        ],
    )
    handle, found, size = Tensor("resource", (1,)), Tensor("string"), Tensor("int64")
    declare = Operator("HASHTABLE", [], [handle], ("Hashtable", {"tableId": 3, "keyDtype": 4, "valueDtype": 5}))
    words, unknown = (Tensor("string", (len(texts),), data=np.array(texts)) for texts in ([b"ford", b"weir"], [b"?"]))
    steps = [
        Operator("HASHTABLE_FIND", [handle, given([8, 1], "int64"), unknown], [found]),
        Operator("HASHTABLE_SIZE", [handle], [size]),
    ]
    yield (
        "table",
        [
            Subgraph([once, declare, *steps], outputs=[found, size]),
            Subgraph([declare, Operator("HASHTABLE_IMPORT", [handle, const([5, 8], "int64"), words], [])]),
        ],
    )


def from_jax() -> Cases:
    x, indices = fed("float32", 4, 5, 3), given([[3, 1], [0, 3]], "int64")
    margins = {"edgePaddingLow": [1, -2, 0], "edgePaddingHigh": [-1, 2, 0], "interiorPadding": [0, 1, 2]}
    yield "hlo_pad", Operator("STABLEHLO_PAD", [x, const(7, "float32")], [result()], ("StablehloPad", margins))
    axes = {
        "offsetDims": [1, 2],
        "collapsedSliceDims": [0],
        "startIndexMap": [0, 1],
        "indexVectorDim": 1,
        "sliceSizes": [1, 3, 2],
    }
    yield "hlo_gather", Operator("STABLEHLO_GATHER", [x, indices], [result(shape=(2, 3, 2))], ("StablehloGather", axes))
    axes = {
        "updateWindowDims": [1, 2],
        "insertedWindowDims": [0],
        "scatterDimsToOperandDims": [0, 1],
        "indexVectorDim": 1,
        "updateComputationSubgraphIndex": 1,
    }
    scatter = Operator(
        "STABLEHLO_SCATTER", [x, indices, fed("float32", 2, 2, 3)], [result()], ("StablehloScatter", axes)
    )
    yield "hlo_scatter", [Subgraph([scatter]), function("STABLEHLO_ADD")]
    axes = {
        "windowDimensions": [2, 3, 1],
        "windowStrides": [1, 2, 1],
        "baseDilations": [1, 1, 2],
        "windowDilations": [2, 1, 1],
        "padding": [1, 0, 1, 1, 0, 0],
        "bodySubgraphIndex": 1,
    }
    window = Operator("STABLEHLO_REDUCE_WINDOW", [x, const(-9, "float32")], [result()], ("StablehloReduceWindow", axes))
    yield "hlo_reduce_window", [Subgraph([window]), function("STABLEHLO_MAXIMUM")]


def detections() -> Cases:
    anchors = const(RANDOM.uniform(0.3, 0.7, (12, 4)), "float32")
    options = {"max_detections": 5, "max_classes_per_detection": 1, "num_classes": 3, "nms_iou_threshold": 0.4}
    options |= {"nms_score_threshold": 0.1, "y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
    for kind, is_regular in (("float32", False), ("float32", True), ("uint8", True)):
        inputs = [
            fed(kind, 1, 12, 4),
            fed(kind, 1, 12, 4),
            anchors
            if kind == "float32"
            else Tensor(kind, (12, 4), 0.01, data=RANDOM.integers(30, 70, (12, 4)).astype(kind)),
        ]
        stored = bytes(
            flexbuffers.Dumps(options | {"use_regular_nms": is_regular, "max_detections": 5 if is_regular else 2})
        )
        yield (
            f"detection_{kind}_{is_regular}",
            Operator("TFLite_Detection_PostProcess", list(inputs), [result() for _ in range(4)], stored),
        )
    corners = given(np.sort(RANDOM.random((8, 2, 2)), 1).reshape(8, 4), "float32")
    limits = [const(7), const(0.2, "float32"), const(-0.5, "float32")]
    yield (
        "suppression",
        Operator("NON_MAX_SUPPRESSION_V4", [corners, fed("float32", 8), *limits], [Tensor("int32"), Tensor("int32")]),
    )
    stored = bytes(flexbuffers.Dumps({"window_size": 8, "stride": 4, "magnitude_squared": True}))
    yield "spectrogram", Operator("AudioSpectrogram", [fed("float32", 20, 1)], [result()], stored)


def main() -> None:
    arrays: dict[str, Any] = {}
    for family in (products, functions, pairs, windows, movements, recurrences, calls, from_jax, detections):
        for name, case in family():
            subgraphs = [Subgraph([case])] if isinstance(case, Operator) else case
            content, inputs = serialise(subgraphs), [t.fed for t in subgraphs[0].fed() if t.fed is not None]
            first, second = answers(content, inputs, calls=2)
            has_state = any(not np.array_equal(*pair) for pair in zip(first, second, strict=True))
            for role, listed in (
                ("model", [np.frombuffer(content, np.uint8)]),
                ("input", inputs),
                ("first", first),
                ("second", second * has_state),
            ):
                for at, array in enumerate(listed):
                    arrays[f"{name}/{role}/{at}"] = array.astype("S") if array.dtype == object else array
    TARGET.parent.mkdir(exist_ok=True)
    np.savez_compressed(TARGET, **arrays)


if __name__ == "__main__":
    main()
