"""Write the Keras export in examples/stripes, and the models with gradients in crates/thalweg/tests/fixtures."""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from typing import Any

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

import keras
import numpy as np
import tensorflow as tf

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "crates/thalweg/tests/fixtures"
RANDOM = np.random.default_rng(0)


def stripes() -> None:
    """It tells level stripes from upright ones."""
    keras.utils.set_random_seed(0)
    classes, phases = RANDOM.integers(0, 2, 1024), RANDOM.uniform(-3, 3, (1024, 1, 1))
    waves = np.sin(np.indices((16, 16))[classes] + phases)
    images = (waves + RANDOM.uniform(-1, 1, waves.shape))[..., None].astype(np.float32)
    layers = [keras.layers.Conv2D(8, 3, padding="same", use_bias=False), keras.layers.BatchNormalization(momentum=0.8)]
    layers += [keras.layers.ReLU(), keras.layers.MaxPool2D(), keras.layers.Conv2D(16, 3, activation="silu")]
    layers += [keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(2)]
    model = keras.Sequential([keras.Input((16, 16, 1), name="images"), *layers], name="stripes")
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(images, classes, epochs=2, verbose=0)
    shutil.rmtree(ROOT / "examples/stripes", ignore_errors=True)
    model.export(str(ROOT / "examples/stripes"), verbose=False)


def picture() -> None:
    """Level stripes, for that model."""
    pixels = (127.5 + 127.5 * np.sin(np.indices((16, 16))[0]))[..., None].astype(np.uint8)
    (ROOT / "examples/stripes.png").write_bytes(tf.io.encode_png(pixels).numpy())


def recurrent() -> None:
    """A lookup, a loop with a branch in it, a counter, and two custom gradients, one of which reads a variable."""
    model = tf.Module()
    model.table = tf.Variable(RANDOM.normal(size=(6, 3)), name="table")
    model.kernel = tf.Variable(RANDOM.normal(size=(3, 3)), name="kernel")
    model.limit = tf.Variable(np.float64(0.5), trainable=False, name="limit")
    model.calls = tf.Variable(0, trainable=False, name="calls")

    def sharpened(x: tf.Tensor, ignored: tf.Tensor) -> tuple[tf.Tensor, Any]:
        grown = tf.exp(x)
        return tf.round(grown), lambda dy: (dy * grown * x, None)

    def limited(x: tf.Tensor) -> tuple[tf.Tensor, Any]:
        return tf.identity(x), lambda dy: dy * model.limit

    def step(at: tf.Tensor, state: tf.Tensor, rows: tf.Tensor) -> tuple[tf.Tensor, ...]:
        mixed = tf.linalg.matvec(model.kernel, state) + rows[at]
        return at + 1, tf.cond(at % 2 == 0, lambda: tf.sin(mixed), lambda: mixed * state * model.limit), rows

    def serve(ids: tf.Tensor, start: tf.Tensor) -> dict[str, tf.Tensor]:
        model.calls.assign_add(1)
        _, state, _ = tf.while_loop(lambda at, *_: at < tf.size(ids), step, (0, start, tf.gather(model.table, ids)))
        custom = tf.custom_gradient(sharpened)(state, start) + tf.custom_gradient(limited)(start)
        return {"state": state, "custom": custom}

    specs = tf.TensorSpec([None], tf.int32, "ids"), tf.TensorSpec([3], tf.float64, "start")
    shutil.rmtree(FIXTURES / "recurrent", ignore_errors=True)
    model.serve = tf.function(serve, specs)
    tf.saved_model.save(model, str(FIXTURES / "recurrent"), model.serve)

    inputs = {"ids": tf.constant([4, 1, 4]), "start": tf.constant(RANDOM.normal(size=3))}
    expected: dict[str, tf.Tensor] = {}
    sources = {"start": inputs["start"], "table": model.table, "kernel": model.kernel}
    for output in "state", "custom":
        with tf.GradientTape() as tape:
            tape.watch(inputs["start"])
            value = serve(**inputs)[output]
        expected |= {f"{output}/{key}": tf.convert_to_tensor(it) for key, it in tape.gradient(value, sources).items()}
    np.savez(FIXTURES / "recurrent.inputs.npz", **inputs)
    np.savez(FIXTURES / "recurrent.gradients.npz", **expected)


if __name__ == "__main__":
    stripes()
    picture()
    recurrent()
