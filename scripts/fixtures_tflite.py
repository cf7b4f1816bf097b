"""Write the TFLite files of `crates/thalweg/tests/tflite` that have signatures, loops, and foreign operators."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tflite_models import Operator, Subgraph, Tensor, serialise

TARGET = Path(__file__).resolve().parent.parent / "crates/thalweg/tests/tflite"


def converted(module: tf.Module, signatures: dict[str, Any]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(module, folder, signatures)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder, list(signatures))
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
        return bytes(converter.convert())


def with_signatures() -> bytes:
    module, vector = tf.Module(), tf.TensorSpec([None])
    module.total = tf.Variable(5.0)
    blend = tf.function(lambda x, y: {"sum": x + y, "gap": x - y}).get_concrete_function(vector, vector)
    count = tf.function(lambda step: {"total": module.total.assign_add(step)}).get_concrete_function(tf.TensorSpec([]))
    content = converted(module, {"blend": blend, "count": count})
    if tf.lite.Interpreter(model_content=content).get_input_details()[0]["name"] != "blend_y:0":
        raise SystemExit(
            "the tests need a first subgraph whose inputs are not sorted, and the converter's order varies"
        )
    return content


def with_flex() -> bytes:
    spell = tf.function(lambda x: {"text": tf.strings.as_string(tf.roll(tf.math.cumprod(x), 1, 0), precision=1)})
    return converted(tf.Module(), {"serving_default": spell.get_concrete_function(tf.TensorSpec([3], name="x"))})


def recurrent() -> bytes:
    """Its loops read and write lists. LiteRT's answer goes beside it."""
    keras.utils.set_random_seed(0)
    layers = [keras.layers.LSTM(4, return_sequences=True), keras.layers.GRU(3, return_sequences=True)]
    model = keras.Sequential([keras.Input((6, 5), batch_size=2, name="x"), *layers])
    with tempfile.TemporaryDirectory() as folder:
        model.export(folder, verbose=False, input_signature=[tf.TensorSpec((2, 6, 5), name="x")])
        content = bytes(tf.lite.TFLiteConverter.from_saved_model(folder, ["serving_default"]).convert())
    x = np.random.default_rng(0).normal(size=(2, 6, 5)).astype(np.float32)
    np.savez(TARGET / "recurrent.npz", x=x, **tf.lite.Interpreter(model_content=content).get_signature_runner()(x=x))
    return content


def main() -> None:
    unknown = Operator("Meander", [Tensor("float32", (1,), fed=np.ones(1))], [Tensor("float32")], b"")
    files = {"signatures": with_signatures(), "flex": with_flex(), "custom": serialise([Subgraph([unknown])])}
    for name, content in (files | {"recurrent": recurrent()}).items():
        (TARGET / f"{name}.tflite").write_bytes(content)


if __name__ == "__main__":
    main()
