"""Export the benchmark's models that have no strings, check their answers, and time the C against the run time."""

from __future__ import annotations

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from exported import BACK_ENDS, Arrays, Library, shape_flags, thalweg

MODELS = [
    "basic_pitch",
    "efficientnet_b0",
    "forces",
    "lstm",
    "minilm",
    "mlp",
    "mobilenet_v2",
    "resnet50",
    "resnet50_b8",
]
MAX_SMALL_LIBRARY_BYTES = 100_000
MAX_BUILD_SECONDS = 60


def samples(file: Path) -> list[Arrays]:
    """The arrays of a file whose names are `SAMPLE/KEY`."""
    arrays = np.load(file)
    numbers = sorted({name.split("/")[0] for name in arrays})
    return [{name.split("/", 1)[1]: arrays[name] for name in arrays if name.startswith(f"{at}/")} for at in numbers]


def milliseconds(library: Library, inputs: Arrays, seconds: float) -> float:
    """The median of a run's time."""
    (arguments, _outputs), run = library.bind(inputs), library.library.model_run
    times, end = list[float](), time.perf_counter() + seconds
    while len(times) < 5 or time.perf_counter() < end:
        start = time.perf_counter()
        run(*arguments)
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("back_end", choices=BACK_ENDS)
    parser.add_argument("names", nargs="*", default=MODELS)
    parser.add_argument("--program", type=Path, required=True)
    parser.add_argument("--models", type=Path, default=Path.home() / ".cache/thalweg/bench")
    parser.add_argument("--flag", dest="flags", action="append", default=[], help="one more flag for the program")
    parser.add_argument("--samples", type=int, help="how many of each model's inputs to try [default: all]")
    parser.add_argument("--seconds", type=float, default=0, help="how long to time each library, and the run time")
    parser.add_argument("--max-ratio", type=float, default=np.inf, help="of the libraries' time to the run time's")
    args = parser.parse_args()
    problems, ratios = [], []
    for name in args.names:
        source = args.models / name
        facts, model = json.loads((source / "model.json").read_text()), source / "saved_model"
        inputs, expected = (samples(source / f"{side}.npz")[: args.samples] for side in ("inputs", "expected"))
        with tempfile.TemporaryDirectory() as folder:
            start, flags = time.monotonic(), shape_flags(inputs[0]) + args.flags
            exported = BACK_ENDS[args.back_end](args.program, model, Path(folder), flags)
            took, pairs = time.monotonic() - start, list(zip(map(exported, inputs), expected, strict=True))
            error = np.max(
                [np.abs(got[key] - it).max() / np.abs(it).max() for got, want in pairs for key, it in want.items()]
            )
            line = f"{name:16} built in {took:4.1f} s, off by {error:.1e}"
            if not error <= facts["tolerance"]:
                problems.append(f"{name} is wrong")
            if isinstance(exported, Library):
                size = exported.archive.stat().st_size
                line += f", {size:11,} bytes"
                if name == "mlp" and size >= MAX_SMALL_LIBRARY_BYTES or took > MAX_BUILD_SECONDS:
                    problems.append(f"{name} is too large, or too slow to build")
            if isinstance(exported, Library) and args.seconds:
                np.savez(file := Path(folder) / "inputs.npz", allow_pickle=False, **inputs[0])
                report = thalweg(
                    args.program, "bench", model, "-i", file, "--threads=1", f"--seconds={args.seconds}", "--json"
                )
                ours, theirs = (
                    milliseconds(exported, inputs[0], args.seconds),
                    1e3 * json.loads(report)["latency_seconds"]["p50"],
                )
                ratios.append(ours / theirs)
                line += f", {ours:8.3g} ms against {theirs:8.3g}: {ratios[-1]:.2f}"
        print(line, flush=True)
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"The libraries take {mean:.2f} of the run time's time, by geometric mean.")
        problems += ["the libraries are too slow"] * (mean > args.max_ratio)
    sys.exit("; ".join(problems) or None)


if __name__ == "__main__":
    main()
