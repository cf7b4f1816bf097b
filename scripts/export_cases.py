"""Export conformance cases with each feed as a run-time input, and compare their answers in C, XLA or LiteRT."""

from __future__ import annotations

import argparse
import importlib
import random
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from exported import BACK_ENDS, Arrays, Failed, Refused, numpy_type, shape_flags

# The outcomes. Only a case that gives values counts as passed.
PASSED, FAILS_ALIKE, REFUSED, UNCHECKED, DIFFERS, WRONG = OUTCOMES = (
    "passed",
    "fails as TensorFlow does",
    "refused",
    "lacks TensorFlow's error, as the format has no checks",
    "differs for a listed reason",
    "WRONG",
)


def judge(
    case: dict[str, Any], source: Path, folder: Path, cases: ModuleType, args: argparse.Namespace
) -> tuple[str, str]:
    """Each step is an export of its own. Variables are lifted, and pass from one step to the next."""
    model, variables = folder / "graph.pb", Arrays()
    if graph := cases.graph_def(case, source.parent):
        model.write_bytes(graph)
    else:
        model = source.parent / case["saved_model"]
    for number, step in enumerate(case["steps"]):
        tensors = {name: cases.decode(value) for name, value in step.get("feeds", {}).items()}
        feeds = {
            name: it.array if it.dtype == "string" else it.array.view(numpy_type(it.dtype))
            for name, it in tensors.items()
        }
        fetches = step.get("fetches", [])
        flags = shape_flags(feeds) + [f"--output={name}" for name in fetches + step.get("targets", [])] + args.flags
        if "tags" in case:
            flags.append(f"--tags={','.join(case['tags'])}")
        if graph and len(case["steps"]) > 1:
            flags.append("--variables")
        try:
            exported = BACK_ENDS[args.back_end](args.program, model, folder / str(number), flags)
            wanted = [slot for slot in exported.inputs if slot.key not in feeds]
            if any(slot.key in variables and variables[slot.key].shape != slot.shape for slot in wanted):
                return REFUSED, "a variable changes its shape"
            outputs = exported({slot.key: slot.zeros() for slot in wanted} | variables | feeds)
        except Refused as refusal:
            reason = " ".join(str(refusal).split())
            return FAILS_ALIKE if "error" in step and "INVALID_ARGUMENT" in reason else REFUSED, reason
        except Failed as status:
            return FAILS_ALIKE if "error" in step else WRONG, f"status {status}"
        if "error" in step:
            if any(slot.key not in variables for slot in wanted):
                return REFUSED, "an input that the case leaves out is an argument"
            return WRONG if args.back_end == "c" else UNCHECKED, f"expected {step['error']}"
        for name, record in zip(fetches, step["expect"], strict=True):
            want, got = cases.decode(record), outputs[name]
            dtype = want.dtype if got.dtype == numpy_type(want.dtype) else got.dtype.name
            got = cases.Tensor(dtype, got.view(np.uint16) if dtype == "bfloat16" else got)
            if problem := cases.compare(got, want, case.get("rtol", 0), case.get("atol", 0)):
                return WRONG, f"{name}: {problem}"
        variables |= {slot.key: outputs[slot.key] for slot in wanted if slot.key in outputs}
    return PASSED, ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("back_end", choices=BACK_ENDS)
    parser.add_argument("cases", nargs="+", type=Path, help="case files, or folders of them")
    parser.add_argument("--program", type=Path, required=True)
    parser.add_argument("--conformance", type=Path, required=True)
    parser.add_argument("--flag", dest="flags", action="append", default=[], help="one more flag for the program")
    parser.add_argument("--until", type=int, help="go through a seeded shuffle until this many have passed")
    parser.add_argument("--min", type=int, default=0, help="the fewest that must pass")
    parser.add_argument("--id", default="", help="a pattern that the id of a case must hold")
    parser.add_argument("--differences", type=Path, help="lines of an id, a tab and why its answer differs")
    parser.add_argument("--verbose", "-v", action="store_true", help="list the refusals too")
    args = parser.parse_args()
    sys.path.insert(0, str(args.conformance))
    cases = importlib.import_module("cases")
    lines = args.differences.read_text().splitlines() if args.differences else []
    listed = dict(line.split("\t") for line in lines if line and not line.startswith("#"))
    entries = [(file, it) for file in cases.find(args.cases) for it in cases.read(file) if re.search(args.id, it["id"])]
    random.Random(0).shuffle(entries)
    counts, without_feeds = Counter[str](), 0
    # A library that is loaded cannot be replaced, so each has a folder with a new name.
    for file, case in entries:
        with tempfile.TemporaryDirectory() as folder:
            try:
                outcome, detail = judge(case, file, Path(folder), cases, args)
            except Exception as error:
                outcome, detail = WRONG, " ".join(repr(error).split())[:600]
        if outcome == WRONG and case["id"] in listed:
            outcome, detail = DIFFERS, listed[case["id"]]
        if outcome == WRONG or args.verbose and outcome != PASSED:
            print(f"{outcome}\t{case['id']}\t{detail}", flush=True)
        counts[outcome] += 1
        without_feeds += outcome == PASSED and not any(step.get("feeds") for step in case["steps"])
        if counts[PASSED] == args.until:
            break
    print(f"Of {counts.total()} cases:", *(f"{counts[it]:6} {it}" for it in OUTCOMES if counts[it]), sep="\n")
    print(f"{without_feeds} of those that passed have no feed.")
    sys.exit(counts[WRONG] > 0 or counts[PASSED] < max(args.min, args.until or 0))


if __name__ == "__main__":
    main()
