from __future__ import annotations

from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from thalweg._values import Array


@dataclass(frozen=True)
class Culprit:
    """The first node whose result differs. Its name is prefixed with those of the calls that it is inside."""

    node: str
    op: str
    error: float
    case: Path | None


@dataclass(frozen=True)
class Report:
    """What :func:`verify` found. ``errors`` has each output's largest error, relative to the size of its values."""

    errors: dict[str, float]
    tolerance: float
    thalweg_seconds: float
    tensorflow_seconds: float
    culprit: Culprit | None

    @property
    def passed(self) -> bool:
        return all(error <= self.tolerance for error in self.errors.values())

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        lines = [
            f"{'ok     ' if e <= self.tolerance else 'DIFFERS'}  error {e:.1e}  {key!a}"
            for key, e in self.errors.items()
        ]
        ours, theirs = self.thalweg_seconds, self.tensorflow_seconds
        lines.append(
            f"Thalweg {ours * 1e3:.3g} ms, TensorFlow {theirs * 1e3:.3g} ms: {theirs / ours:.2f} times as fast"
        )
        if self.culprit:
            node, op, error, case = astuple(self.culprit)
            lines.append(f"the first node that differs is {node!a} ({op!a}), with an error of {error:.1e}")
            if case:
                lines.append(f"to reproduce it: thalweg verify {case}/graph.pbtxt --input {case}/inputs.npz")
        return "\n".join(lines)


def error_between(ours: Array, theirs: Array) -> float:
    """For floats, the largest difference over TensorFlow's largest value. Anything else is 0 or infinite."""
    if ours.shape != theirs.shape or ours.dtype != theirs.dtype:
        return np.inf
    if theirs.dtype.kind not in "fc":
        return 0.0 if np.array_equal(ours, theirs) else np.inf
    is_finite = np.isfinite(theirs)
    if (
        not np.array_equal(ours[~is_finite], theirs[~is_finite], equal_nan=True)
        or not np.isfinite(ours[is_finite]).all()
    ):
        return np.inf
    wide = theirs[is_finite].astype(np.result_type(theirs, float))
    return float(np.abs(ours[is_finite] - wide).max(initial=0) / (np.abs(wide).max(initial=0) or 1))
