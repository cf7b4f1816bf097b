"""Time a traced training step against TensorFlow's tf.function, with and without XLA. It needs a quiet machine.

All three are called from Python on NumPy arrays, give the loss as a number, use Adam, and may use every core. They take
turns, and each figure is the median of a contender's turns.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
import thalweg
from thalweg import ops

Step = Callable[[Any, Any], Any]


class Network(NamedTuple):
    """A kernel of rank 4 is a convolution that a 2 by 2 pool follows. Each layer has a bias, and all but one a ReLU."""

    batch: tuple[int, ...]
    kernels: list[tuple[int, ...]]


NETWORKS = {
    "mlp": Network((64, 784), [(784, 256), (256, 128), (128, 10)]),
    "convnet": Network((64, 28, 28, 1), [(3, 3, 1, 16), (3, 3, 16, 32), (7 * 7 * 32, 64), (64, 10)]),
}


def initial(network: Network) -> list[Any]:
    random = np.random.default_rng(0)
    pairs = [
        (random.normal(0, (2 / np.prod(shape[:-1])) ** 0.5, shape), np.zeros(shape[-1])) for shape in network.kernels
    ]
    return [array.astype(np.float32) for pair in pairs for array in pair]


def in_thalweg(network: Network) -> Step:
    weights, optimizer = [thalweg.Variable(array) for array in initial(network)], thalweg.Adam()

    def loss(x: thalweg.Value, classes: thalweg.Value) -> thalweg.Value:
        for kernel, bias in zip(weights[::2], weights[1::2], strict=True):
            if len(kernel.shape) == 4:
                x = ops.relu(ops.bias_add(ops.conv2d(x, kernel, [1, 1, 1, 1], "SAME"), bias))
                x = ops.max_pool(x, [1, 2, 2, 1], [1, 2, 2, 1], "VALID")
            else:
                x = ops.bias_add(ops.mat_mul(ops.reshape(x, [-1, kernel.shape[0]]), kernel), bias)
                x = x if bias is weights[-1] else ops.relu(x)
        return ops.mean(ops.sparse_softmax_cross_entropy_with_logits(x, classes)[0], 0)

    return thalweg.function(lambda x, classes: optimizer.minimize(lambda: loss(x, classes), weights))


def in_tensorflow(network: Network, jit_compile: bool) -> Step:
    weights, optimizer = [tf.Variable(array) for array in initial(network)], keras.optimizers.Adam()
    optimizer.build(weights)

    def step(x: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            for kernel, bias in zip(weights[::2], weights[1::2], strict=True):
                if len(kernel.shape) == 4:
                    x = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, kernel, 1, "SAME"), bias))
                    x = tf.nn.max_pool2d(x, 2, 2, "VALID")
                else:
                    x = tf.nn.bias_add(tf.reshape(x, [-1, kernel.shape[0]]) @ kernel, bias)
                    x = x if bias is weights[-1] else tf.nn.relu(x)
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(classes, x))
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        return loss

    compiled: Step = tf.function(step, jit_compile=jit_compile)
    return compiled


def race(network: Network, turns: int, seconds: float) -> list[float]:
    """The milliseconds of a step in Thalweg, in tf.function and with XLA."""
    random = np.random.default_rng(1)
    # Fresh labels keep the gradients from dying away to subnormal numbers, which would time those instead.
    images = [random.normal(size=network.batch).astype(np.float32) for _ in range(8)]
    batches = [(images[at % 8], random.integers(0, 10, network.batch[0])) for at in range(509)]
    steps = [in_thalweg(network), in_tensorflow(network, False), in_tensorflow(network, True)]
    losses = [[float(step(*batch)) for batch in batches[:5]] for step in steps]
    np.testing.assert_allclose(losses[1:], losses[:1] * 2, rtol=1e-3)

    def turn(step: Step) -> float:
        # The last contender's threads are given time to stop spinning.
        time.sleep(0.05)
        began, count = time.perf_counter(), 0
        while time.perf_counter() - began < seconds:
            float(step(*batches[random.integers(len(batches))]))
            count += 1
        return (time.perf_counter() - began) / count * 1000

    return [statistics.median(times) for times in zip(*([turn(s) for s in steps] for _ in range(turns)), strict=True)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=0.5, help="of one turn")
    parser.add_argument("--min", type=float, default=1.5, help="the least speed-up over tf.function that passes")
    args, ratios = parser.parse_args(), []
    print(
        "| Step | Thalweg, ms | `tf.function`, ms | Speed-up | `jit_compile=True`, ms | Speed-up |\n"
        + "| --- " * 6
        + "|"
    )
    for name, network in NETWORKS.items():
        ours, plain, jitted = race(network, args.turns, args.seconds)
        print(f"| {name} | {ours:.3f} | {plain:.3f} | {plain / ours:.2f} | {jitted:.3f} | {jitted / ours:.2f} |")
        ratios.append(plain / ours)
    return int(min(ratios) < args.min)


if __name__ == "__main__":
    sys.exit(main())
