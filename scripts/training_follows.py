"""Check that the training examples' losses follow TensorFlow's, and that TensorFlow loads what Thalweg saves.

It takes the folder of a build that has the `thalweg` program and the example `train_convnet`.
"""

from __future__ import annotations

import os
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

import keras
import numpy as np
import tensorflow as tf
import thalweg
from numpy.typing import ArrayLike, NDArray

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "crates/thalweg/tests/fixtures"
TOLERANCE = 1e-4
Batch = tuple[NDArray[np.float32], NDArray[np.int64]]


def compare(what: str, ours: ArrayLike, theirs: ArrayLike) -> None:
    np.testing.assert_allclose(np.asarray(ours), np.asarray(theirs), TOLERANCE, TOLERANCE / 10, err_msg=what)
    print(f"{what}: at most {np.abs(np.subtract(ours, theirs)).max():.1e} apart")


def printed(*command: object) -> list[str]:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout.split()


def train(
    logits: Callable[..., tf.Tensor], weights: Sequence[tf.Variable], optimizer: keras.Optimizer, data: Iterable[Batch]
) -> list[float]:
    losses = []
    for images, classes in data:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(classes, logits(images)))
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        losses.append(float(loss))
    return losses


def compare_answers(what: str, folder: Path, inputs: dict[str, Any], signature: str = "serving_default") -> None:
    theirs = tf.saved_model.load(str(folder), tags=[] if (folder / "tfhub_module.pb").exists() else None)
    answers = theirs.signatures[signature](**{key: tf.constant(value) for key, value in inputs.items()})
    for key, ours in thalweg.load(folder).signatures[signature](**inputs).items():
        if ours.dtype.kind == "f":
            compare(f"{what}, {key} as loaded", ours, answers[key])
        else:
            np.testing.assert_array_equal(ours, answers[key])


class Random:
    """The generator of the example in Rust."""

    state = 1

    def draw(self, *shape: int) -> NDArray[np.float32]:
        def one() -> float:
            self.state = (self.state * 1_664_525 + 1_013_904_223) % 2**32
            return (self.state >> 8) / 2**23 - 1

        return np.array([one() for _ in np.ndindex(shape)], np.float32).reshape(shape)

    def batch(self) -> Batch:
        classes, directions = np.arange(32) % 4, np.array([[1, 0], [0, 1], [0.7, 0.7], [0.7, -0.7]])
        waves = np.tensordot(directions[classes], np.indices((16, 16)), 1)
        images = [np.sin(wave + 3 * self.draw(1)) + self.draw(16, 16) for wave in waves]
        return np.array(images, np.float32)[..., None], classes


def from_scratch(build: Path, folder: Path) -> None:
    ours, random = list(map(float, printed(build / "examples/train_convnet", folder))), Random()
    shapes = (3, 3, 1, 8), (3, 3, 8, 16), (256, 4)
    kernels = [tf.Variable(random.draw(*shape) * np.float32(6 / np.prod(shape[:-1])) ** 0.5) for shape in shapes]
    biases = [tf.Variable(tf.zeros(shape[-1])) for shape in shapes]

    def logits(x: tf.Tensor) -> tf.Tensor:
        for kernel, bias in zip(kernels[:2], biases[:2], strict=True):
            x = tf.nn.max_pool2d(tf.nn.relu(tf.nn.conv2d(x, kernel, 1, "SAME") + bias), 2, 2, "VALID")
        return tf.reshape(x, [-1, 256]) @ kernels[2] + biases[2]

    theirs = train(logits, kernels + biases, keras.optimizers.Adam(0.003), (random.batch() for _ in range(20)))
    compare(f"from scratch, 20 losses from {ours[0]:.3f} to {ours[-1]:.3f}", ours, theirs)
    images = random.batch()[0]
    compare_answers("from scratch", folder, {"images": images})
    compare("from scratch, as trained", thalweg.load(folder)(images)["probabilities"], tf.nn.softmax(logits(images)))
    assert len(tf.saved_model.load(str(folder)).variables) == 6


def fine_tuned(folder: Path) -> None:
    script = ROOT / "examples/fine_tune.py"
    ours, example = list(map(float, printed(sys.executable, script, folder))), runpy.run_path(str(script))
    model = tf.saved_model.load(str(example["ORIGINAL"]))
    weights = model.signatures["serving_default"].trainable_variables
    optimizer = keras.optimizers.SGD(example["LEARNING_RATE"], example["MOMENTUM"])
    theirs = train(model.serve, weights, optimizer, example["batches"](20))
    compare(f"fine-tuned, 20 losses from {ours[0]:.3f} to {ours[-1]:.3f}", ours, theirs)
    images = next(example["batches"](1))[0]
    compare_answers("fine-tuned", folder, {"images": images})
    saved = tf.saved_model.load(str(folder))
    compare("fine-tuned, through its objects", saved.serve(images), model.serve(images))


def other_saves(build: Path, folder: Path) -> None:
    inputs = dict(np.load(FIXTURES / "recurrent.inputs.npz"))
    for output in "state", "custom":
        printed(build / "thalweg", "grad", FIXTURES / "recurrent", "--of", output, "--by", "start", "--out", folder)
        compare_answers(f"the gradient of {output}", folder, inputs, "gradient")
    stored = FIXTURES.parent / "stored"
    for name in "checkpoint_v1", "checkpoint_v2_sharded", "checkpoint_without_saver", "hub_module":
        model = thalweg.load(stored / name)
        for variable in model.trainable_variables:
            variable.assign(variable * 0.5)
        model.save(folder / name)
        signature, inputs = model.signature(), dict(np.load(stored / "rivers.inputs.npz"))
        compare_answers(name, folder / name, {key: inputs[key] for key in signature.inputs}, signature.key)


def main() -> None:
    tf.get_logger().setLevel("ERROR")
    with tempfile.TemporaryDirectory() as scratch:
        from_scratch(Path(sys.argv[1]), Path(scratch, "from_scratch"))
        fine_tuned(Path(scratch, "fine_tuned"))
        other_saves(Path(sys.argv[1]), Path(scratch, "others"))


if __name__ == "__main__":
    main()
