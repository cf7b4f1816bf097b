"""Write a graph of small functions, each beside its gradients by `tf.gradients`, for `crates/grad/tests`.

A case has inputs `x`, `x_1` and so on, a scalar `y`, and for each input an `expected`. The node `order` says up to
which order finite differences can check it: 0 at a kink or in single precision, and 1 if
TensorFlow has no second derivative.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

import numpy as np
import tensorflow as tf

TARGET = Path(__file__).resolve().parent.parent / "crates/grad/tests/gradients/answers.pb"
RANDOM = np.random.default_rng(0)
raw, linalg, special = tf.raw_ops, tf.linalg, tf.math.special
# A tensor or an array, or a nest of them.
Tensors = Any


@dataclass
class Case:
    function: Callable[..., Any]
    inputs: list[Any]
    order: int = 2
    # The function is then given handles, named `variable` and so on, and the gradients are by those.
    takes_variables: bool = False


def smooth(function: Callable[..., Any], *shapes: tuple[int, ...], order: int = 2) -> Case:
    """At a random place between 0.2 and 0.9, where nearly every function is defined."""
    return Case(function, [RANDOM.uniform(0.2, 0.9, shape) for shape in shapes], order)


def single(function: Callable[..., Any], *shapes: tuple[int, ...]) -> Case:
    return Case(function, [RANDOM.uniform(0.2, 0.9, shape).astype(np.float32) for shape in shapes], 0)


def kinked(function: Callable[..., Any], *inputs: Tensors) -> Case:
    return Case(function, [np.array(values, np.float64) for values in inputs], 0)


def in_complex(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *xs: function(*(tf.complex(x, tf.cos(7 * x)) for x in xs))


def elementwise() -> dict[str, Case]:
    unary = "Neg Abs Square Reciprocal Sqrt Rsqrt Tanh Sigmoid Exp Expm1 Log Log1p Sin Cos Tan Asin Acos Atan Sinh Cosh"
    unary += " Asinh Atanh Erf Erfc Erfinv Ndtri Lgamma Digamma Dawsn Expint FresnelCos FresnelSin Spence"
    unary += " BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e"
    unary += " BesselY0 BesselY1"
    binary = "AddV2 Sub Mul MulNoNan RealDiv DivNoNan Pow Maximum Minimum SquaredDifference Xlogy Xlog1py Xdivy Atan2"
    cases = {op: smooth(lambda x, op=op: getattr(raw, op)(x=x), (3,)) for op in unary.split()}
    cases |= {op: smooth(lambda x, y, op=op: getattr(raw, op)(x=x, y=y), (2, 1), (3,)) for op in binary.split()}
    for name in (
        "relu",
        "relu6",
        "leaky_relu",
        "elu",
        "selu",
        "silu",
        "softplus",
        "softsign",
        "softmax",
        "log_softmax",
    ):
        cases[name] = smooth(lambda x, name=name: getattr(tf.nn, name)(4 * x - 2), (2, 3))
    for name in ("tanh", "sqrt", "rsqrt", "exp", "sin", "square", "reciprocal", "abs", "angle", "conj"):
        cases[f"complex_{name}"] = smooth(in_complex(getattr(tf.math, name)), (3,))
    return cases | {
        "acosh": smooth(lambda x: tf.acosh(x + 1), (3,)),
        "complex_arithmetic": smooth(in_complex(lambda x, y: x * y + x / y + x**y), (2, 1), (3,)),
        "igamma": smooth(lambda a, x: tf.math.igamma(a, x) * tf.math.igammac(a, 9 * x), (2, 1), (3,), order=1),
        "zeta": smooth(lambda x: tf.math.zeta(np.float64(3), x) + tf.math.polygamma(np.float64(2), x), (3,)),
        "betainc": smooth(lambda x: tf.math.betainc(np.float64(2), np.float64(3), x), (3,)),
        "select": smooth(lambda x, y: tf.where(x > y, x, 2 * y), (2, 1), (3,)),
        "relu_at_zero": kinked(lambda x: [tf.nn.relu(x), tf.maximum(x, 0), tf.abs(x), tf.nn.relu6(x)], [0, 6]),
        "clip_at_bounds": kinked(
            lambda x, y: raw.ClipByValue(t=x, clip_value_min=y, clip_value_max=2 * y), [0, 1, 2], 1
        ),
        "powers_of_zero": kinked(tf.pow, [0, 0, -2], [1, 2, 2]),
        "stopped": kinked(lambda x: x * tf.stop_gradient(x) + tf.floor(x), [1.5, 2]),
    }


def reductions() -> dict[str, Case]:
    ids = [0, 0, 2, 2]
    cases = {}
    for name in ("sum", "mean", "prod", "max", "min"):
        cases[f"reduce_{name}"] = smooth(partial(getattr(tf, f"reduce_{name}"), axis=[0, -1]), (2, 3, 2))
        cases[f"segment_{name}"] = smooth(
            partial(getattr(tf.math, f"segment_{name}"), segment_ids=ids), (4, 2), order=1
        )
    return cases | {
        "norm": smooth(lambda x: tf.math.reduce_euclidean_norm(x, 1), (2, 3)),
        "scans": smooth(lambda x: [tf.cumsum(x, 1, True), tf.math.cumprod(x, reverse=True)], (2, 3)),
        "log_sum_exp": smooth(lambda x: tf.math.cumulative_logsumexp(x, 1), (2, 3), order=1),
        "dropped_segment": smooth(lambda x: tf.math.unsorted_segment_sum(x, [1, -1, 1], 3), (3, 2)),
        "top_k": smooth(lambda x: tf.math.top_k(x, 2)[0], (2, 4)),
        "tied_extremes": kinked(lambda x: [tf.reduce_max(x), tf.math.segment_min(x, ids)], [3, 3, 1, 3]),
        "zero_factors": kinked(
            lambda x: [tf.reduce_prod(x[2:]), tf.math.unsorted_segment_prod(x, ids, 3)], [0, 0, 0, 3]
        ),
    }


def movement() -> dict[str, Case]:
    places = [[1, 0], [0, 2], [1, 0]]
    return {
        "slices": smooth(lambda x: [x[::-1, None, 1], tf.slice(x, [1, 1], [-1, 2])], (2, 3)),
        "joins": smooth(lambda x, y: [tf.concat([x, y], -1), tf.stack(tf.split(y, 2, 1))], (2, 3), (2, 2)),
        "pads": smooth(lambda x: [tf.pad(x, [[1, 0], [2, 1]], mode) for mode in ("CONSTANT", "REFLECT")], (2, 3)),
        "reorders": smooth(lambda x: [tf.tile(tf.transpose(x), [2, 3]), tf.roll(x, 1, 1), tf.reverse(x, [0])], (2, 3)),
        "rows": smooth(lambda x: [tf.gather(x, [[2], [0]]), tf.gather(x, [2, 2])], (3, 2)),
        "batch_gather": smooth(lambda x: tf.gather(x, [[1, 1], [0, 1]], axis=2, batch_dims=1), (2, 3, 2, 2)),
        "scatters": smooth(lambda x, y: tf.tensor_scatter_nd_add(x, places, y * tf.gather_nd(x, places)), (2, 3), (3,)),
        "stitch": smooth(lambda x: tf.dynamic_stitch([[2, 0], [0]], tf.dynamic_partition(x, [0, 1, 0], 2)), (3, 2)),
        "diagonals": smooth(lambda x: linalg.diag(linalg.diag_part(x, k=(-1, 1)), k=(0, 2)), (3, 3)),
    }


def layers() -> dict[str, Case]:
    image, boxes = (1, 4, 5, 2), [0, 0]
    transform = {"transforms": [[1.1, 0.1, 0.3, 0, 0.9, 0.2, 0, 0]], "output_shape": [3, 3], "fill_value": 0}

    def batch_norm(x: Tensors, scale: Tensors, training: bool) -> Tensors:
        mean = None if training else tf.constant([0.1, 0.2])
        y = tf.compat.v1.nn.fused_batch_norm(x, scale, scale, mean, mean, is_training=training)[0]
        return [y, *tf.gradients(tf.sin(y), [x, scale])]

    return {
        "convolution": smooth(lambda x, w: tf.nn.conv2d(x, w, 2, "SAME"), image, (2, 3, 2, 2)),
        "transposed": smooth(lambda x, w: tf.nn.conv2d_transpose(x, w, [1, 8, 9, 1], 2, "SAME"), image, (3, 3, 1, 2)),
        "depthwise": smooth(lambda x, w: tf.nn.depthwise_conv2d(x, w, [1] * 4, "VALID"), image, (2, 2, 2, 2)),
        "pools": smooth(lambda x: [tf.nn.max_pool2d(x, 2, 2, "SAME"), tf.nn.avg_pool2d(x, 3, 2, "SAME")], image),
        "patches": smooth(lambda x: tf.image.extract_patches(x, [1, 2, 2, 1], [1, 2, 1, 1], [1] * 4, "SAME"), image),
        "bias": smooth(tf.nn.bias_add, (2, 3), (3,)),
        "cross_entropy": smooth(lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits([2, 0], x), (2, 3)),
        "soft_labels": smooth(lambda x: tf.nn.softmax_cross_entropy_with_logits(np.eye(2, 3) / 2 + 1 / 6, x), (2, 3)),
        "training_batch_norm": single(lambda x, scale: batch_norm(x, scale, True), image, (2,)),
        "frozen_batch_norm": single(lambda x, scale: batch_norm(x, scale, False), image, (2,)),
        "crops": single(lambda x, y: tf.image.crop_and_resize(x, y, boxes, [3, 1]), image, (2, 4)),
        "warp": single(
            lambda x: raw.ImageProjectiveTransformV3(images=x, interpolation="BILINEAR", **transform), image
        ),
        "colour": single(lambda x: tf.image.rgb_to_hsv(tf.image.adjust_contrast(x, 0.7)), (1, 2, 2, 3)),
        "fake_quantize": single(lambda x, y: raw.FakeQuantWithMinMaxVars(inputs=x, min=-y, max=y), (6,), ()),
        "ctc": single(lambda x: tf.compat.v1.nn.ctc_loss(tf.sparse.from_dense([[1, 2]]), x, [4]), (4, 1, 4)),
    }


def definite(x: Tensors) -> Tensors:
    return tf.matmul(x, x, adjoint_b=True) + tf.eye(3, dtype=x.dtype)


def algebra() -> dict[str, Case]:
    square, sides = (2, 3, 3), (2, 3, 2)
    equations = ("...ij,jk->...ki", "iij,k->j", "a...,...a->...")
    shapes = (((2, 2, 3), (3, 2)), ((2, 2, 3), (2,)), ((2, 1, 3), (2, 1, 2)))

    def svd(x: Tensors, full: bool = False) -> Tensors:
        s, u, v = linalg.svd(x, full_matrices=full)
        return [s, u * u, v * v]

    return {
        **{
            f"einsum_{at}": smooth(lambda x, y, at=at: raw.Einsum(inputs=[x, y], equation=equations[at]), *shapes[at])
            for at in range(len(equations))
        },
        "products": smooth(lambda x, y: tf.matmul(x, y, True, True), (3, 2), (2, 3)),
        "complex_products": smooth(in_complex(lambda x, y: tf.matmul(x, y, adjoint_a=True)), square, (3, 2)),
        "inverse": smooth(
            lambda x: [linalg.inv(definite(x) + x, adjoint=True), linalg.det(x), linalg.slogdet(x)[1]], square
        ),
        "solve": smooth(lambda x, y: linalg.solve(definite(x) + x, y, adjoint=True), square, sides),
        "triangular_solve": smooth(lambda x, y: linalg.triangular_solve(x + 1, y, lower=False), (3, 3), sides),
        "banded_solve": smooth(lambda x, y: linalg.banded_triangular_solve(x + 1, y), (2, 3), (3, 2), order=1),
        "tall_least_squares": smooth(lambda x, y: linalg.lstsq(x, y, 0.1), (4, 2), (4, 1)),
        "wide_least_squares": smooth(lambda x, y: raw.MatrixSolveLs(matrix=x, rhs=y, l2_regularizer=0), (2, 4), (2, 1)),
        "cholesky": smooth(lambda x: linalg.cholesky(definite(x)), square),
        "square_root": smooth(lambda x: linalg.sqrtm(definite(x) + x), square),
        "tall_qr": smooth(lambda x: [factor * factor for factor in linalg.qr(x)], (4, 2)),
        "wide_qr": smooth(in_complex(lambda x: [factor * factor for factor in linalg.qr(x)]), (2, 4)),
        "self_adjoint_eigen": smooth(lambda x: [part * part for part in linalg.eigh(x)], square),
        "eigenvalues": smooth(lambda x: tf.reduce_sum(tf.exp(linalg.eigvals(x))), (3, 3), order=1),
        "svd": smooth(svd, (4, 2)),
        "full_svd": smooth(lambda x: svd(x, full=True), (2, 3)),
        "complex_svd": smooth(in_complex(lambda x: tf.matmul(*linalg.svd(x)[1:], adjoint_b=True)), (3, 2), order=1),
        "tridiagonal": smooth(
            lambda x, y: linalg.tridiagonal_solve(x + np.array([[0], [3], [0]]), linalg.tridiagonal_matmul(x, y)),
            (3, 4),
            (4, 2),
        ),
        "fourier": smooth(in_complex(lambda x: tf.signal.ifft(tf.signal.fft2d(x) ** 2)), (2, 3)),
        "real_fourier": smooth(lambda x: tf.signal.irfft2d(tf.signal.rfft2d(x) ** 2, [2, 5]), (2, 5)),
    }


def sparse_and_ragged() -> dict[str, Case]:
    def sparse(values: Tensors) -> tf.SparseTensor:
        return tf.SparseTensor([[0, 0], [0, 2], [2, 1]], values, [3, 3])

    def ragged(values: Tensors) -> tf.RaggedTensor:
        return tf.RaggedTensor.from_row_splits(values, [0, 2, 2, 3], validate=False)

    def encoded(values: Tensors) -> Tensors:
        rows = raw.RaggedTensorToVariant(rt_nested_splits=[[0, 2, 2, 3]], rt_dense_values=values, batched_input=True)
        attrs = {"input_ragged_rank": 0, "output_ragged_rank": 1, "Tvalues": values.dtype, "Tsplits": tf.int32}
        return raw.RaggedTensorFromVariant(encoded_ragged=rows, **attrs)[1]

    return {
        "sparse_product": smooth(lambda x, y: tf.sparse.sparse_dense_matmul(sparse(x), y, True), (3,), (3, 2)),
        "sparse_scaled": smooth(lambda x, y: tf.sparse.reduce_sum(sparse(x) * y / y[:1], 1), (3,), (3,), order=1),
        "sparse_softmax": smooth(lambda x: tf.sparse.softmax(sparse(x)).values, (3,), order=1),
        "sparse_sum": smooth(lambda x: tf.sparse.add(sparse(x), tf.sparse.transpose(sparse(x))).values, (3,), order=1),
        "sparse_rows": smooth(lambda x, y: tf.sparse.fill_empty_rows(sparse(x), y)[0].values, (3,), (), order=1),
        "sparse_slice": smooth(lambda x: tf.sparse.slice(sparse(x), [0, 1], [3, 2]).values, (3,), order=1),
        "sparse_to_dense": smooth(lambda x, y: tf.sparse.to_dense(sparse(x), y), (3,), ()),
        "sparse_segments": smooth(lambda x: tf.sparse.segment_sqrt_n(x, [2, 0, 2], [0, 0, 1]), (3, 2), order=1),
        "ragged": smooth(lambda x, y: tf.gather(ragged(x), [2, 0, 0]).to_tensor(y), (3, 2), (2,)),
        "ragged_variant": smooth(encoded, (3, 2), order=1),
    }


def recurrence(inputs: Tensors, weights: Tensors) -> Tensors:
    """A loop over a list, with a branch and a call in its body."""
    # In TensorFlow 1's loops, TensorFlow cannot differentiate a call.
    called = tf.function if tf.compat.v1.control_flow_v2_enabled() else partial
    cell = called(lambda state, x: tf.tanh(linalg.matvec(weights, state) + x))
    steps = tf.TensorArray(inputs.dtype, 3).unstack(inputs)

    def body(at: Tensors, state: Tensors, states: Tensors) -> Tensors:
        state = tf.cond(tf.equal(at, 1), lambda: state * tf.exp(state), lambda: cell(state, steps.read(at)))
        return at + 1, state, states.write(at, state)

    return tf.while_loop(lambda at, *_: at < 3, body, (0, inputs[0], tf.TensorArray(inputs.dtype, 3)))[2].stack()


def repeated(step: Callable[..., Any], count: Tensors, *start: Tensors) -> Tensors:
    return tf.while_loop(lambda at, *_: at < count, lambda at, *xs: (at + 1, *step(*xs)), (0, *start))[1:]


def old_branches(x: Tensors) -> Tensors:
    outputs = []
    for condition in (x[0] > 0, x[0] < 0):
        otherwise, then = raw.Switch(data=x, pred=condition)
        outputs.append(raw.Merge(inputs=[tf.sin(then), otherwise * otherwise])[0])
    return outputs


def in_tensorflow_1(function: Callable[..., Any]) -> Callable[..., Any]:
    """With loops and branches of `Enter`, `Switch` and their kin."""

    def built(*inputs: Tensors) -> Tensors:
        tf.compat.v1.disable_control_flow_v2()
        outputs = function(*inputs)
        tf.compat.v1.enable_control_flow_v2()
        return outputs

    return built


def nested_loops(x: Tensors, y: Tensors) -> Tensors:
    return repeated(lambda a: repeated(lambda b: [tf.sin(b) * y], 2, a), 3, x)


def branches_in_loop(x: Tensors, y: Tensors) -> Tensors:
    def step(at: Tensors, state: Tensors) -> Tensors:
        is_late = at > 0
        first = tf.cond(is_late, lambda: tf.cond(at > 1, lambda: state * y, lambda: tf.sin(state)), lambda: y)
        return at + 1, tf.cond(is_late, lambda: first + state, lambda: first * state)

    return tf.while_loop(lambda at, _: at < 3, step, (0, x))[1]


def loop_in_branch(x: Tensors, y: Tensors) -> Tensors:
    return tf.cond(x[0] > 0, lambda: repeated(lambda a: [tf.sin(a) * y], 2, x)[0], lambda: x)


def stored(x: tf.Tensor) -> tf.Tensor:
    handle = raw.VarHandleOp(dtype=x.dtype, shape=x.shape, shared_name=x.op.name)
    with tf.control_dependencies([raw.AssignVariableOp(resource=handle, value=x)]):
        return tf.identity(handle, "variable")


def embedding_loop(table: tf.Tensor, weights: tf.Tensor) -> Tensors:
    """One variable is gathered from in a branch of a loop, and the other is read in a call."""
    layer = tf.function(lambda x: tf.sin(x * raw.ReadVariableOp(resource=weights, dtype=x.dtype)))

    def row(at: Tensors) -> tf.Tensor:
        return raw.ResourceGather(resource=table, indices=at, dtype=tf.float64)

    def body(at: tf.Tensor, state: tf.Tensor) -> Tensors:
        return at + 1, tf.cond(at > 0, lambda: state * row(at), lambda: layer(state))

    return tf.while_loop(lambda at, _: at < 3, body, (0, row(2)))[1]


def control() -> dict[str, Case]:
    def choice(x: Tensors, y: Tensors) -> Tensors:
        return [
            tf.switch_case(tf.constant(at), [lambda: x * tf.sin(y), lambda: tf.exp(x), lambda: y]) for at in range(3)
        ]

    def arrays(x: Tensors) -> Tensors:
        handle, flow = raw.TensorArrayV3(size=2, dtype=x.dtype, clear_after_read=False)
        flow = raw.TensorArrayScatterV3(handle=handle, indices=[1, 0], value=x, flow_in=flow)
        return [raw.TensorArrayReadV3(handle=handle, index=at, flow_in=flow, dtype=x.dtype) for at in (0, 1, 1)]

    return {
        "call": smooth(tf.function(lambda x, y: [tf.exp(x * y), x, tf.gather(y, [1, 1])]), (2,), (2,)),
        "case": smooth(choice, (2,), (2,)),
        "recurrence": smooth(recurrence, (3, 2), (2, 2)),
        "swapping_loop": smooth(lambda x, y: repeated(lambda a, b: (-b, tf.sin(a * b)), 4, x, y)[0], (2,), (2,)),
        "empty_loop": smooth(lambda x, y: repeated(lambda a: [a * y], 0, x * y), (2,), (2,)),
        "nested_loops": smooth(nested_loops, (2,), ()),
        "variables": replace(smooth(embedding_loop, (4, 2), (2,)), takes_variables=True),
        "old_branches": smooth(old_branches, (2,), order=1),
        "old_arrays": smooth(arrays, (2, 2), order=1),
        "old_recurrence": smooth(in_tensorflow_1(recurrence), (3, 2), (2, 2), order=1),
        "old_nested_loops": smooth(in_tensorflow_1(nested_loops), (2,), ()),
        "old_branches_in_loop": smooth(in_tensorflow_1(branches_in_loop), (2,), (2,)),
        "old_loop_in_branch": smooth(in_tensorflow_1(loop_in_branch), (2,), (2,), order=1),
    }


def scalar(outputs: Tensors) -> tf.Tensor:
    """A sum in which every element of every output has its own weight, and a curvature."""
    parts = [[tf.math.real(y), tf.math.imag(y)] if y.dtype.is_complex else [y] for y in tf.nest.flatten(outputs)]
    flat = tf.concat([tf.reshape(part, [-1]) for part in tf.nest.flatten(parts)], 0)
    return tf.reduce_sum(tf.sin(flat / 4 + tf.cast(tf.range(tf.size(flat)), flat.dtype)), name="y")


def build(case: Case) -> tuple[list[tf.Tensor], tf.Tensor]:
    inputs = [tf.constant(values, name="x") for values in case.inputs]
    inputs = [stored(x) for x in inputs] if case.takes_variables else inputs
    return inputs, scalar(case.function(*inputs))


def gradients(case: Case) -> list[Any]:
    """In a graph of their own, as taking them rewrites calls and loops."""
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        inputs, y = build(case)
        if any(op.type in ("TensorArrayV3", "Exit") for op in y.graph.get_operations()):
            tf.compat.v1.disable_control_flow_v2()
        found = tf.gradients(y, inputs)
        tf.compat.v1.enable_control_flow_v2()
        return list(session.run([tf.convert_to_tensor(gradient) for gradient in found]))


def main() -> None:
    tf.compat.v1.experimental.output_all_intermediates(False)
    cases = elementwise() | reductions() | movement() | layers() | algebra() | sparse_and_ragged() | control()
    with tf.Graph().as_default() as graph:
        for name, case in cases.items():
            with tf.name_scope(name):
                build(case)
                tf.constant(case.order, name="order")
                for gradient in gradients(case):
                    tf.constant(gradient, name="expected")
    TARGET.write_bytes(graph.as_graph_def().SerializeToString(deterministic=True))


if __name__ == "__main__":
    main()
