"""A user of the Python package, who must never have to change a line. See docs/testing.md."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import thalweg
from thalweg import compat as tf
from thalweg import ops

HERE = Path(__file__).resolve().parent
SPIRALS, POINTS = HERE.parents[1] / "examples/spirals", [[0, 0.5], [0, -0.5]]


def test_runs_a_model(tmp_path):
    limits = {"allow_read": tmp_path, "allow_write": [tmp_path], "deadline": 600, "memory_cap": 1 << 30}
    checkpoint = SPIRALS / "variables/variables"
    model = thalweg.load(SPIRALS, threads=1, precision="f32", tags="serve", checkpoint=checkpoint, **limits)
    signature = model.signatures["serving_default"]
    assert isinstance(model, thalweg.Model) and isinstance(signature, thalweg.Signature)
    assert model.signature().key == "serving_default" and list(signature.outputs) == ["arm", "probabilities"]
    spec = signature.inputs["points"]
    assert (spec.key, spec.name, spec.dtype) == ("points", "serving_default_points:0", "float32")
    assert (spec.shape, spec.is_optional, model.spec(spec.name).dtype) == ((None, 2), False, "float32")
    for outputs in model(POINTS), model(points=POINTS), signature({"points": POINTS}):
        assert outputs["arm"].tolist() == [0, 1]
    assert model.run([signature.outputs["arm"].name], {spec.name: POINTS}, targets=[])[0].tolist() == [0, 1]
    assert pickle.loads(pickle.dumps(model))(POINTS)["arm"].tolist() == [0, 1]
    node = model.find("op=MatMul,name=MatMul")[0]
    assert (node.name, node.op, len(node.inputs), node.attrs["T"]) == ("MatMul", "MatMul", 2, "float32")
    assert node.function and thalweg.__version__


def test_catches_errors():
    with pytest.raises(thalweg.errors.NotFoundError) as caught:
        thalweg.load(SPIRALS / "absent")
    error = caught.value
    assert isinstance(error, thalweg.errors.OpError) and (error.error_code, error.nodes) == (5, ())
    assert "absent" in error.message


def test_scores_a_table_and_stands_in_for_tensorflow():
    table = pa.table({"id": [7, 8], "xy": POINTS})
    scored = thalweg.score(SPIRALS, table, signature=None, keys="id", columns={"points": "xy"}, batch_size=1)
    assert scored.select(["id", "arm"]).to_pydict() == {"id": [7, 8], "arm": [0, 1]}
    serve = tf.saved_model.load(str(SPIRALS)).signatures["serving_default"]
    assert serve(tf.constant(POINTS))["arm"].numpy().tolist() == [0, 1]
    assert thalweg.Ragged.from_lists([[1], []]).to_list() == [[1], []]
    assert thalweg.Sparse(indices=[[0]], values=[5], dense_shape=[2]).values == [5]


def test_computes_and_differentiates():
    @thalweg.custom_gradient
    def rounded(x):
        return ops.round(x), lambda seed: seed

    @thalweg.function
    def grown(x):
        (large,) = thalweg.while_loop(lambda x: x < 10, lambda x: [x * 2], [x])
        return thalweg.cond(large > 11, lambda: -large, lambda: large)

    x = thalweg.constant(3, dtype="float32")
    with thalweg.GradientTape() as tape:
        tape.watch(x)
        y = rounded(x) ** 2 * 2 - x / 2 + 1
    assert isinstance(y, thalweg.Value) and (y.dtype, y.shape, y.numpy()) == ("float32", (), 17.5)
    assert (float(tape.gradient(y, x)), float(grown(x))) == (11.5, -12)
    assert ops.mat_mul(POINTS, POINTS, transpose_b=True)[0].numpy().tolist() == [0.25, -0.25]


def test_trains_and_saves(tmp_path):
    scale, optimizer = thalweg.Variable(2.0, name="scale"), thalweg.SGD(learning_rate=0.25, momentum=0)
    model = thalweg.trace(lambda x: {"y": x * scale}, x=(np.float32, []))
    optimizer.minimize(lambda: model(x=4)["y"], model.trainable_variables)
    optimizer.learning_rate.assign(1)
    optimizer.apply_gradients([(scale.read(), scale)])
    scale.assign_add(5)
    thalweg.Adam(learning_rate=0).minimize(lambda: scale * scale, [scale])
    model.save(tmp_path)
    loaded = thalweg.load(tmp_path)
    assert loaded.variables["scale"].numpy() == 5 and loaded(x=2)["y"] == 10


def test_has_the_program_compile_for_cpp(tmp_path):
    flags = ["--shape=x=1,3", "--shape=y=1,1", "--output=train", "--output=loss", "--variables", "--name=step", "--out"]
    program = [sys.executable, "-m", "thalweg"]
    subprocess.run([*program, "compile", SPIRALS.with_name("regression.pbtxt"), *flags, tmp_path], check=True)
    subprocess.run(
        ["c++", "-std=c++11", "-I.", HERE / "header.cpp", "libstep.a", "-o", "user"], cwd=tmp_path, check=True
    )
    assert subprocess.run(tmp_path / "user").returncode == 0
