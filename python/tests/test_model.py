import html
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import thalweg
from thalweg import errors

FIXTURES, STORED = Path("crates/thalweg/tests/fixtures"), Path("crates/thalweg/tests/stored")


def check_answer(model, case):
    outputs = model(**np.load(f"{case}.inputs.npz"))
    for key, expected in np.load(f"{case}.expected.npz").items():
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(outputs[key], expected, rtol=1e-4, atol=1e-5)
        else:
            assert outputs[key].tolist() == expected.tolist()


def test_signatures_and_tensors_give_tensorflows_answers():
    check_answer(thalweg.load(FIXTURES / "transformer", threads=2), FIXTURES / "transformer_3x7")
    model = thalweg.load(str(FIXTURES / "signatures"), tags="serve")
    assert model.signatures["look_up"](words=["bank", "sea"])["ids"].tolist() == [2, -1]
    scale = model.signature("scale")
    assert scale([1])["scaled"] == 3 and scale({"x": [1]}, factor=5)["scaled"] == 5
    assert model.run(
        [scale.outputs["negated"].name], {scale.inputs["x"].name: [2], scale.inputs["factor"].name: 1}
    ) == [-2]
    assert "\n  look_up(words: string[?]) -> {ids: int64[?], words: string[?]}\n" in repr(model)


def test_a_failure_has_tensorflows_code_and_names_the_node():
    with pytest.raises(errors.NotFoundError, match="absent"):
        thalweg.load("absent")
    with pytest.raises(errors.NotFoundError, match="look_up"):
        thalweg.load(FIXTURES / "signatures")(x=[1])
    with pytest.raises(errors.InvalidArgumentError, match=r"inputs: +points +float32\[\?, 2\]"):
        thalweg.load("examples/spirals")(point=[[1, 2]])
    with pytest.raises(errors.InvalidArgumentError) as failure:
        thalweg.load(FIXTURES / "pictures.pb")(png=[b"no image"])
    copy = pickle.loads(pickle.dumps(failure.value))
    assert copy.error_code == 3 and copy.nodes[0].startswith("body/") and copy.nodes[0] in str(copy)


@pytest.fixture
def endless(tmp_path):
    of = "attr { key: 'T' value { type: DT_BOOL } }"
    (tmp_path / "endless.pbtxt").write_text(f"""
        node {{ name: 'x' op: 'Placeholder' attr {{ key: 'dtype' value {{ type: DT_BOOL }} }} }}
        node {{ name: 'enter' op: 'Enter' input: 'x' {of} attr {{ key: 'frame_name' value {{ s: 'f' }} }} }}
        node {{ name: 'merge' op: 'Merge' input: ['enter', 'next'] {of} attr {{ key: 'N' value {{ i: 2 }} }} }}
        node {{ name: 'again' op: 'LoopCond' input: 'merge' }}
        node {{ name: 'switch' op: 'Switch' input: ['merge', 'again'] {of} }}
        node {{ name: 'next' op: 'NextIteration' input: 'switch:1' {of} }}
        node {{ name: 'y' op: 'Exit' input: 'switch' {of} }}""")
    return tmp_path


def test_a_run_lets_other_threads_go_on_and_ctrl_c_stops_it(endless):
    # A shell's background jobs start with this signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    model = thalweg.load(endless, deadline=60)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        model(True)
    assert model(False) == {"y": False}
    with pytest.raises(errors.DeadlineExceededError):
        thalweg.load(endless, deadline=0.05)(True)


@pytest.mark.parametrize(
    ("name", "case"),
    [
        *((name, "rivers") for name in ["hub_module", "hub_module.zip", "checkpoint_v1_sharded", "checkpoint_v2"]),
        *((name, name) for name in ["chunked", "tfjs_float32"]),
    ],
)
def test_a_pickle_holds_the_models_files(tmp_path, name, case):
    copy = tmp_path / "copy"
    copy.mkdir()
    (shutil.copy if name.endswith("zip") else shutil.copytree)(STORED / name, copy / name)
    pickled = pickle.dumps(thalweg.load(copy / name).signature())
    shutil.rmtree(copy)
    check_answer(pickle.loads(pickle.dumps(pickle.loads(pickled))), STORED / case)


def test_a_pickled_model_runs_in_another_process_after_its_folder_is_deleted(tmp_path):
    pickled = pickle.dumps(thalweg.load(shutil.copytree("examples/spirals", tmp_path / "model")))
    shutil.rmtree(tmp_path / "model")
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer)([[0, -0.5]])['arm'])"
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", script], input=pickled, env=environment) == b"[1]\n"
    assert list(tmp_path.iterdir()) == []


def test_a_pickle_holds_nothing_that_the_model_may_not_read(tmp_path):
    folder = shutil.copytree(FIXTURES / "signatures", tmp_path / "model")
    (tmp_path / "note").write_text("mine alone")
    (folder / "assets/link").symlink_to(tmp_path / "note")
    assert b"mine alone" not in pickle.dumps(thalweg.load(folder))


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_model_survives_a_fork():
    model, points = thalweg.load("examples/spirals", threads=4), np.tile(np.float32([0, -0.5]), (50_000, 1))
    assert model(points)["arm"].all()
    if (child := os.fork()) == 0:
        is_right = model(points)["arm"].all()
        del model
        os._exit(0 if is_right else 1)
    assert os.waitpid(child, 0)[1] == 0 and model(points)["arm"].all()


def test_the_package_has_the_program():
    command = [sys.executable, "-m", "thalweg", "run", "examples/spirals", "--output", "arm", "--json", "--input"]
    assert subprocess.check_output([*command, "[[0,-0.5]]"]) == b'{"arm":[1]}\n'
    assert subprocess.run([*command, "1"], capture_output=True).returncode == 1


def test_a_notebook_shows_the_viewer_in_a_frame():
    frame = thalweg.load("examples/spirals")._repr_html_()
    assert frame.startswith('<iframe sandbox="allow-scripts"') and frame.count("<") == 2
    assert all(text in html.unescape(frame) for text in ['"op":"ArgMax"', '"cluster":0', '"histogram":'])
