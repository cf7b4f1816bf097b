"""Convert conformance cases with TensorFlow's converter, and compare Thalweg's answers on those files with LiteRT's.

Where LiteRT's answer is not TensorFlow's, either will do.
"""

from __future__ import annotations

import argparse
import importlib
import os
import random
import re
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from exported import Arrays, Refused, in_child, thalweg

PASSED, SKIPPED, WRONG = "passed", "not converted, or not run by LiteRT", "WRONG"


def convert_and_run(graph: bytes, feeds: Arrays, fetches: list[str], folder: Path) -> Arrays:
    """LiteRT's outputs by position. The file and its inputs are left in the folder."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())

    def body(*values: object) -> object:
        stored = tf.compat.v1.GraphDef.FromString(graph)
        return tf.graph_util.import_graph_def(stored, dict(zip(feeds, values, strict=True)), fetches, name="")

    specs = [tf.TensorSpec(value.shape, value.dtype, f"input_{at}") for at, value in enumerate(feeds.values())]
    function = tf.function(body, autograph=False).get_concrete_function(*specs)
    (folder / "model.tflite").write_bytes(tf.lite.TFLiteConverter.from_concrete_functions([function]).convert())
    interpreter = Interpreter(str(folder / "model.tflite"), num_threads=1)
    interpreter.allocate_tensors()
    for details, value in zip(interpreter.get_input_details(), feeds.values(), strict=True):
        interpreter.set_tensor(details["index"], value)
    interpreter.invoke()
    np.savez(folder / "inputs.npz", *feeds.values())
    return {str(at): interpreter.get_tensor(it["index"]) for at, it in enumerate(interpreter.get_output_details())}


def judge(case: dict[str, Any], source: Path, folder: Path, program: Path) -> tuple[str, str]:
    cases, (step,) = importlib.import_module("cases"), case["steps"]
    feeds = {name: cases.decode(value) for name, value in step["feeds"].items()}
    recorded = [cases.decode(value) for value in step["expect"]]
    if any(tensor.dtype != tensor.array.dtype.name for tensor in [*feeds.values(), *recorded]):
        return SKIPPED, "NumPy lacks a type"
    arrays = {name: tensor.array for name, tensor in feeds.items()}
    try:
        theirs = in_child(
            partial(convert_and_run, cases.graph_def(case, source.parent), arrays, step["fetches"], folder)
        )
    except Exception as error:
        return SKIPPED, type(error).__name__
    try:
        thalweg(program, "run", folder / "model.tflite", "--input", folder / "inputs.npz", "--save", folder / "out.npz")
    except (Refused, RuntimeError) as error:
        return WRONG, " ".join(str(error).split())
    for got, want, original in zip(np.load(folder / "out.npz").values(), theirs.values(), recorded, strict=True):
        ours, answers = cases.Tensor(got.dtype.name, got), (cases.Tensor(want.dtype.name, want), original)
        problems = [cases.compare(ours, answer, case.get("rtol", 0), case.get("atol", 0)) for answer in answers]
        if all(problems):
            return WRONG, f"by LiteRT, {problems[0]}; by TensorFlow, {problems[1]}"
    return PASSED, ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path, help="case files, or folders of them")
    parser.add_argument("--program", type=Path, required=True)
    parser.add_argument("--conformance", type=Path, required=True)
    parser.add_argument("--until", type=int, help="go through a seeded shuffle until this many have been converted")
    parser.add_argument("--id", default="", help="a pattern that the id of a case must hold")
    args = parser.parse_args()
    sys.path.insert(0, str(args.conformance))
    cases = importlib.import_module("cases")
    entries = [(file, it) for file in cases.find(args.cases) for it in cases.read(file)]
    random.Random(0).shuffle(entries)
    counts = Counter[str]()
    for file, case in entries:
        is_plain = len(case["steps"]) == 1 and not cases.expects_error(case) and "saved_model" not in case
        if is_plain and case["steps"][0].get("feeds") and re.search(args.id, case["id"]):
            with tempfile.TemporaryDirectory() as folder:
                outcome, detail = judge(case, file, Path(folder), args.program)
            counts[outcome] += 1
            if outcome == WRONG:
                print(f"{outcome}\t{case['id']}\t{detail}", flush=True)
        if counts[PASSED] + counts[WRONG] == args.until:
            break
    print(f"Of {counts.total()} cases:", *(f"{count:6} {outcome}" for outcome, count in counts.items()), sep="\n")
    sys.exit(counts[WRONG] > 0 or counts[PASSED] < (args.until or 1))


if __name__ == "__main__":
    main()
