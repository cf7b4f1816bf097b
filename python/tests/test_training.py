import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest

import thalweg
from thalweg import errors, ops

RECURRENT = "crates/thalweg/tests/fixtures/recurrent"


@pytest.fixture(params=["eager", "traced"])
def mode(request):
    return thalweg.function if request.param == "traced" else lambda body: body


def test_operators_and_indexing_are_numpys(mode):
    def formula(x, y):
        picked = x[1:, ::-1][..., None, 0] + x[-1, 1] + x[[1, 0]][0, :1]
        return [(2 - x) ** 2 / y @ np.eye(3), -abs(x) // 2 % 3, (x < 2) | ~(y >= x), picked, 7 / y]

    x, y = np.arange(6.0).reshape(2, 3), np.array([1.0, 2.0, 4.0])
    for got, want in zip(mode(formula)(thalweg.constant(x), thalweg.constant(y)), formula(x, y), strict=True):
        np.testing.assert_array_equal(got.numpy(), want, strict=True)


def test_pythons_numbers_adapt_and_arrays_do_not():
    half = thalweg.constant([1, 2], "float16")
    assert [(half * 0.5).dtype, thalweg.constant(1).dtype, thalweg.constant([1.5]).dtype] == [
        "float16",
        "int32",
        "float32",
    ]
    assert float(thalweg.constant(1) / 2) == 0.5
    assert ops.string_join([["a", "b"], b"\0"]).numpy().tolist() == [b"a\0", b"b\0"]
    with pytest.raises(errors.InvalidArgumentError, match="must be float16, not float64"):
        half + np.ones(2)


def test_ops_take_attributes_and_group_their_outputs():
    parts = ops.split(0, [1, 2, 3, 4], num_split=2)
    values, indices = ops.top_k_v2(ops.concat_v2(parts[::-1], 0), 1, index_type=np.int64)
    assert (len(parts), int(values), int(indices), indices.dtype) == (2, 4, 1, "int64")
    assert ops.ensure_shape([[1.0]], [None, 1]).shape == (1, 1)
    assert [size.numpy().tolist() for size in ops.shape_n([[1], [1, 2]])] == [[1], [2]]
    with pytest.raises(TypeError, match="transpose_a"):
        ops.mat_mul([[1.0]], [[1.0]], transpose_a="yes")


def test_every_function_has_the_parameters_of_its_op():
    functions = [found for name, found in vars(ops).items() if inspect.isfunction(found) and name != "_call"]
    assert len(functions) > 700
    for function in functions:
        inputs, _, attrs = thalweg._native.describe_op(function.__code__.co_consts[-1])
        names = [name.removesuffix("_") for name in inspect.signature(function).parameters]
        assert names[: len(inputs)] == [name for name, _ in inputs] and set(names[len(inputs) :]) <= set(dict(attrs))


def test_a_function_keeps_nests_and_is_traced_for_each_of_its_other_arguments():
    traces = []

    @thalweg.function
    def scaled(batch, by=2):
        traces.append(by)
        return {"sum": (batch["a"] + batch["b"][0]) * by, "by": (by, None)}

    for size, by in (1, 2), (5, 2), (5, 3), (2, 2):
        result = scaled({"a": np.ones(size), "b": [np.ones(size)]}, by=by)
        assert (result["sum"].numpy().tolist(), result["by"]) == ([2 * by] * size, (by, None))
    assert traces == [2, 3]


def test_tapes_nest_through_loops_branches_and_custom_gradients(mode):
    @thalweg.custom_gradient
    def times(x, y):
        return ops.stop_gradient(x * y), lambda seed: (seed * y, seed * x)

    def derivatives(x):
        def step(count, power):
            return count + 1, thalweg.cond(count < 3, lambda: times(power, x), lambda: power)

        with thalweg.GradientTape() as outer:
            outer.watch(x)
            with thalweg.GradientTape() as inner:
                inner.watch(x)
                _, fourth = thalweg.while_loop(lambda count, _: count < 5, step, (0, x))
            slope = inner.gradient(fourth, x)
        return fourth, slope, outer.gradient(slope, {"x": x})["x"]

    assert list(map(float, mode(derivatives)(thalweg.constant(2.0)))) == [16, 32, 48]


def test_what_a_callback_raises_comes_out_as_it_is(mode):
    @thalweg.custom_gradient
    def broken(x):
        return x, lambda _: 1 / 0

    def slope(x):
        with thalweg.GradientTape() as tape:
            y = broken(x)
        return tape.gradient(y, x)

    with pytest.raises(ZeroDivisionError):
        mode(slope)(thalweg.Variable(1.0))
    with pytest.raises(errors.FailedPreconditionError, match="no elements"):
        thalweg.function(lambda x: x if x > 0 else -x)(np.float32(1))


def test_a_models_gradients_are_tensorflows(mode):
    model, inputs = thalweg.load(RECURRENT), np.load(f"{RECURRENT}.inputs.npz")

    def gradients(ids, start):
        with thalweg.GradientTape() as tape:
            custom = model(ids=ids, start=start)["custom"]
        return tape.gradient(custom, model.variables)

    found, expected = mode(gradients)(**inputs), np.load(f"{RECURRENT}.gradients.npz")
    assert [variable.name for variable in model.trainable_variables] == ["kernel", "table"] and found["calls"] is None
    for name in "kernel", "table":
        np.testing.assert_allclose(found[name].numpy(), expected[f"custom/{name}"], 1e-12)
    assert isinstance(model(**inputs)["state"], np.ndarray)


def test_a_line_is_fitted_traced_and_saved(mode, tmp_path):
    slope, optimizer = thalweg.Variable(0.0, name="slope"), thalweg.Adam(0.5)
    step = mode(lambda x: optimizer.minimize(lambda: ops.l2_loss(slope * x - 3 * x), [slope]))
    for _ in range(150):
        step(np.ones(4, np.float32))
    model = thalweg.trace(lambda x: {"y": slope * x}, x=("float32", [None]))
    model.save(tmp_path)
    assert thalweg.load(tmp_path)([2])["y"] == pytest.approx([6], abs=0.01)
    assert list(thalweg.load(tmp_path).variables) == ["slope"]
    with pytest.raises(TypeError, match="save it"):
        pickle.dumps(model)


def test_the_example_learns(tmp_path):
    printed = subprocess.run(
        [sys.executable, "examples/fine_tune.py", tmp_path], check=True, capture_output=True
    ).stdout
    losses = list(map(float, printed.split()))
    assert len(losses) == 20 and losses[-1] < losses[0] / 2
    before, after = (thalweg.load(folder).trainable_variables for folder in ("examples/stripes", tmp_path))
    assert before and all((a.numpy() != b.numpy()).any() for a, b in zip(before, after, strict=True))
