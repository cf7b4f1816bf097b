"""Fine-tune a Keras export that tells level stripes from upright ones, to tell the two diagonals apart instead.

python examples/fine_tune.py FOLDER
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import thalweg
from thalweg import ops

ORIGINAL = Path(__file__).parent / "stripes"
LEARNING_RATE, MOMENTUM = 0.01, 0.9


def batches(count: int) -> Iterator[tuple[NDArray[np.float32], NDArray[np.int64]]]:
    """Noisy images of stripes, and their classes."""
    random, (rows, columns) = np.random.default_rng(1), np.indices((16, 16))
    for _ in range(count):
        classes, phases = random.integers(0, 2, 32), random.uniform(-3, 3, (32, 1, 1))
        waves = np.sin(0.7 * (rows + np.where(classes, 1, -1)[:, None, None] * columns) + phases)
        yield (waves + random.uniform(-1, 1, waves.shape))[..., None].astype(np.float32), classes


def main() -> None:
    model, optimizer = thalweg.load(ORIGINAL), thalweg.SGD(LEARNING_RATE, MOMENTUM)

    @thalweg.function
    def step(images: NDArray[np.float32], classes: NDArray[np.int64]) -> thalweg.Value:
        with thalweg.GradientTape() as tape:
            losses, _ = ops.sparse_softmax_cross_entropy_with_logits(model(images)["output_0"], classes)
            loss = ops.mean(losses, 0)
        weights = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        return loss

    for batch in batches(20):
        print(float(step(*batch)))
    model.save(sys.argv[1])


if __name__ == "__main__":
    main()
