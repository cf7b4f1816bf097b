"""Export ordinary Keras models with Thalweg: LiteRT must run the .tflite files, and TensorFlow the frozen graphs."""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from google.protobuf import text_format
from keras import layers

from exported import Failed, Refused, run_in_litert, shape_flags, thalweg

ACTIVATIONS = """celu elu exponential gelu glu hard_shrink hard_sigmoid hard_silu hard_tanh leaky_relu log_sigmoid
log_softmax mish relu relu6 selu sigmoid silu soft_shrink softmax softplus softsign sparse_plus squareplus tanh
tanh_shrink"""
IMAGE, SEQUENCE = (2, 9, 8, 4), (2, 6, 4)
TOLERANCE, MAX_QUANTIZED_ERROR = 1e-4, {"float16": 0.005, "weights": 0.05, "int8": 0.15}


def fake_quant(limit: float) -> object:
    return layers.Lambda(lambda x: tf.quantization.fake_quant_with_min_max_vars(x, -limit, limit))


def models() -> Iterator[tuple[str, tuple[int, ...], list[Any]]]:
    """A name, the input's shape, and layers."""
    for name in ACTIVATIONS.split():
        yield name, IMAGE, [layers.Conv2D(6, 3, activation=name)]
    yield "gelu by tanh", SEQUENCE, [layers.Dense(6, lambda x: keras.activations.gelu(x, approximate=True))]
    yield "PReLU", IMAGE, [layers.Conv2D(6, 1), layers.PReLU(shared_axes=[1, 2])]
    for padding in ("same", "valid"):
        yield f"transposed {padding}", IMAGE, [layers.Conv2DTranspose(5, 3, 2, padding, activation="relu")]
        yield f"separable {padding}", IMAGE, [layers.SeparableConv2D(5, 3, 2, padding, depth_multiplier=2)]
        yield f"pools {padding}", IMAGE, [layers.MaxPool2D(3, 1, padding), layers.AveragePooling2D(3, 2, padding)]
        yield (
            f"3-D {padding}",
            (1, 4, 5, 6, 2),
            [layers.Conv3D(3, 2, padding=padding), layers.MaxPool3D(padding=padding)],
        )
    for method in ("nearest", "bilinear", "bicubic"):
        yield f"upsampling {method}", IMAGE, [layers.Conv2D(3, 1), layers.UpSampling2D(2, interpolation=method)]
    yield "groups", IMAGE, [layers.ZeroPadding2D(), layers.Conv2D(6, 3, groups=2), layers.Cropping2D(1)]
    yield (
        "dilated",
        IMAGE,
        [layers.Conv2D(6, 3, dilation_rate=2, padding="same"), layers.DepthwiseConv2D(2, dilation_rate=2)],
    )
    yield (
        "classifier",
        IMAGE,
        [
            layers.Rescaling(0.5, 1),
            layers.Conv2D(8, 3, 2),
            layers.BatchNormalization(),
            layers.ReLU(6),
            layers.GlobalAveragePooling2D(),
            layers.Dense(5, "softmax"),
        ],
    )
    yield "norms", IMAGE, [layers.GroupNormalization(2), layers.Flatten(), layers.Dense(7), layers.LayerNormalization()]
    yield (
        "causal",
        SEQUENCE,
        [layers.Conv1D(5, 3, padding="causal"), layers.Conv1DTranspose(3, 2, 2), layers.GlobalMaxPool1D()],
    )
    yield "recurrent", SEQUENCE, [layers.Bidirectional(layers.LSTM(5, return_sequences=True)), layers.GRU(3)]
    yield "FakeQuant", IMAGE, [fake_quant(3.0), layers.Conv2D(6, 3), fake_quant(2.0), layers.Conv2D(3, 1)]


def run_frozen(file: Path, x: np.ndarray) -> np.ndarray:
    graph = tf.compat.v1.GraphDef()
    graph.ParseFromString(file.read_bytes()) if file.suffix == ".pb" else text_format.Parse(file.read_text(), graph)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(graph, name="")
        return np.asarray(session.run("y:0", {"x:0": x}))


def check(name: str, shape: tuple[int, ...], stack: list[Any], program: Path, folder: Path) -> bool:
    rng, model = np.random.default_rng(0), keras.Sequential([keras.Input(shape[1:]), *stack])
    for weight in model.weights:
        if len(weight.shape) != 4 and "kernel" not in weight.name:
            weight.assign(weight + rng.uniform(0, 0.3, weight.shape))
    serve = tf.function(lambda x: {"y": model(x)}, input_signature=[tf.TensorSpec((None, *shape[1:]), name="x")])
    module = tf.Module()
    module.weights = [variable.value for variable in model.variables]
    tf.saved_model.save(module, folder / "model", serve)
    data = rng.normal(size=(20, *shape)).astype(np.float32)
    np.save(folder / "data.npy", data)
    x, want = data[0], serve(data[0])["y"].numpy()

    def converted(file: str, *flags: str) -> Path:
        thalweg(program, "convert", folder / "model", folder / file, *flags)
        return folder / file

    def in_litert(file: str, *flags: str) -> np.ndarray:
        return run_in_litert(converted(file, *shape_flags({"x": x}), *flags), {"x": x})["y"]

    results = {"float32": in_litert("float.tflite")}
    results |= {ending: run_frozen(converted(f"frozen.{ending}"), x) for ending in ("pb", "pbtxt")}
    for scheme in MAX_QUANTIZED_ERROR:
        results[scheme] = in_litert(f"{scheme}.tflite", f"--quantize={scheme}", f"--calibrate={folder / 'data.npy'}")
    errors = {key: np.linalg.norm(got - want) / np.linalg.norm(want) for key, got in results.items()}
    holds = all(
        results[key].shape == want.shape and it <= MAX_QUANTIZED_ERROR.get(key, TOLERANCE) for key, it in errors.items()
    )
    operators = [it["op_name"] for it in Interpreter(str(folder / "float.tflite"))._get_ops_details()]
    print(
        "ok" if holds else "WRONG",
        name,
        *(f"{key} {it:.0e}" for key, it in errors.items()),
        " ".join(operators[:8]),
        sep="\t",
    )
    return holds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="[default: all]")
    parser.add_argument("--program", type=Path, required=True)
    args, failures = parser.parse_args(), 0
    keras.utils.set_random_seed(0)
    for name, shape, stack in (it for it in models() if not args.names or it[0] in args.names):
        with tempfile.TemporaryDirectory() as folder:
            try:
                failures += not check(name, shape, stack, args.program, Path(folder))
            except (Refused, Failed, RuntimeError, ValueError, tf.errors.OpError) as error:
                print("WRONG", name, " ".join(str(error).split())[:500], sep="\t")
                failures += 1
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
