"""Call each TFLite model of the conformance data that keeps a state twice, and compare both calls with LiteRT's."""

from __future__ import annotations

import argparse
import csv
import importlib
import sys
from pathlib import Path

import numpy as np
import thalweg


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conformance", required=True, help="the folder that holds check_tflite.py")
    sys.path.insert(0, parser.parse_args().conformance)
    checker = importlib.import_module("check_tflite")
    checked = failed = 0
    for row in csv.DictReader((checker.MODELS / "index.tsv").read_text().splitlines(), delimiter="\t"):
        folder: Path = checker.MODELS / row["model"]
        expected, gap = np.load(folder / "expected.npz"), max(float(row["reference_gap"]), float(row["xnnpack_gap"]))
        if "second_0" not in expected:
            continue
        # Each of these has one input and one output, so no order matters.
        model, (value,) = thalweg.load(folder / "model.tflite"), np.load(folder / "inputs.npz").values()
        for call in ("output_0", "second_0"):
            (got,) = model(value).values()
            if problem := checker.difference(np.asarray(got), expected[call], gap):
                failed += 1
                print(f"{row['model']}, {call}: {problem}")
        checked += 1
    print(f"{checked} models with state, {failed} wrong calls")
    return int(failed > 0 or checked == 0)


if __name__ == "__main__":
    sys.exit(main())
