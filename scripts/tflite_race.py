"""Measure Thalweg against LiteRT and TensorFlow's converter on the benchmark's models. See docs/tflite.md.

speed     Thalweg and LiteRT with XNNPACK run the same files, which TensorFlow's converter made.
export    LiteRT runs Thalweg's files and the converter's.
quantize  The errors of both converters' int8 files, from the same calibration data.
"""

from __future__ import annotations

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

FLOATS = ("mlp", "mobilenet_v2", "efficientnet_b0", "resnet50", "minilm", "lstm", "basic_pitch")
INTEGERS = ("mobilenet_v2", "efficientnet_b0", "resnet50")
CALIBRATION_IMAGES, TEST_IMAGES = 16, 16
MIN_SPEED_UP, MAX_SLOWDOWN, MAX_ERROR_RATIO = 1.2, 1.1, 1.1
Array = np.ndarray[Any, Any]
# A model of the benchmark, from its `common.py`.
Model = Any


def images(seed: int, count: int) -> Array:
    rng = np.random.default_rng(seed)
    return np.concatenate([importlib.import_module("models").images(rng, 1) for _ in range(count)]).astype(np.float32)


@dataclass
class Race:
    cli: str
    work: Path
    threads: int
    rounds: int
    seconds: float

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        """A file that takes long to make, and is kept."""
        if not (self.work / name).exists():
            make(self.work / name)
        return self.work / name

    def calibration(self) -> Path:
        return self.made("calibration.npy", lambda path: np.save(path, images(1, CALIBRATION_IMAGES)))

    def theirs(self, model: Model, is_integer: bool = False) -> Path:
        def convert(path: Path) -> None:
            converting = importlib.import_module("convert")
            if not is_integer:
                return converting.to_tflite(model, path)  # type: ignore[no-any-return]
            converter = converting.tf.lite.TFLiteConverter.from_saved_model(converting.static(model), [model.signature])
            converter.optimizations = [converting.tf.lite.Optimize.DEFAULT]
            converter.representative_dataset = lambda: ([image[None]] for image in np.load(self.calibration()))
            path.write_bytes(converter.convert())

        raced: Path = model.converted / "model.tflite"
        if raced.exists() and not is_integer:
            return raced
        return self.made(f"{model.name}_{'int8' if is_integer else 'float'}.tflite", convert)

    def ours(self, model: Model, *flags: str) -> Path:
        path = self.work / f"{model.name}_thalweg{'_int8' if flags else ''}.tflite"
        shapes = [f"--shape={key}={','.join(map(str, shape))}" for key, shape in model.shapes.items()]
        subprocess.run([self.cli, "convert", model.saved_model, path, *shapes, *flags], check=True)
        return path

    def in_litert(self, model: Model, file: Path) -> float:
        interpreter = Interpreter(str(file), num_threads=self.threads)
        runner = interpreter.get_signature_runner(model.signature)
        feeds = [(runner.get_input_details()[key]["index"], value) for key, value in model.inputs(0).items()]
        # The interpreter refuses to run while a runner is alive.
        del runner
        interpreter.allocate_tensors()
        times, end = list[float](), time.perf_counter() + self.seconds
        while len(times) < 5 or time.perf_counter() < end:
            for index, value in feeds:
                interpreter.set_tensor(index, value)
            began = time.perf_counter()
            interpreter.invoke()
            times.append(time.perf_counter() - began)
        return statistics.median(times)

    def in_thalweg(self, model: Model, file: Path) -> float:
        np.savez(self.work / "inputs.npz", **model.inputs(0))
        command = [self.cli, "bench", str(file), "--json", f"--threads={self.threads}", f"--seconds={self.seconds}"]
        report = subprocess.run([*command, "--input", self.work / "inputs.npz"], check=True, stdout=subprocess.PIPE)
        return float(json.loads(report.stdout)["latency_seconds"]["p50"])

    def compare(self, label: str, ours: Callable[[], float], theirs: Callable[[], float]) -> float:
        """How many times as long theirs takes: the median over short rounds, within which the machine drifts little."""
        times = np.array([[ours(), theirs()] for _ in range(self.rounds)])
        (own, other), ratio = np.median(times, axis=0), float(np.median(times[:, 1] / times[:, 0]))
        print(f"{label:24} ours {own * 1e3:9.4f} ms   theirs {other * 1e3:9.4f} ms   {ratio:5.2f}x", flush=True)
        return ratio

    def speed(self, models: list[Model]) -> bool:
        files = [(model, False) for model in models] + [(model, True) for model in models if model.name in INTEGERS]
        ratios = []
        for model, is_integer in files:
            file, label = self.theirs(model, is_integer), f"{model.name} {'int8' if is_integer else 'float'}"
            ratios.append(
                self.compare(label, partial(self.in_thalweg, model, file), partial(self.in_litert, model, file))
            )
        print(f"Thalweg is {statistics.geometric_mean(ratios):.2f} times as fast as LiteRT by geometric mean")
        return statistics.geometric_mean(ratios) >= MIN_SPEED_UP

    def export(self, models: list[Model]) -> bool:
        holds, common = True, importlib.import_module("common")
        for model in models:
            files = self.ours(model), self.theirs(model)
            runner = Interpreter(str(files[0])).get_signature_runner(model.signature)
            error = max(common.error(runner(**model.inputs(at)), model.expected(at)) for at in range(common.SAMPLES))
            ratio = self.compare(f"{model.name} {error:.0e}", *(partial(self.in_litert, model, file) for file in files))
            holds &= error <= model.tolerance and 1 / ratio <= MAX_SLOWDOWN
        return holds

    def quantize(self, models: list[Model]) -> bool:
        holds, tests = True, np.load(self.made("tests.npy", lambda path: np.save(path, images(2, TEST_IMAGES))))
        for model in (model for model in models if model.name in INTEGERS):
            ours = self.ours(model, "--quantize=int8", f"--calibrate={self.calibration()}")
            runners = (
                Interpreter(str(file)).get_signature_runner()
                for file in (self.theirs(model), ours, self.theirs(model, True))
            )
            exact, *rough = (np.array([run(image=image[None])["output_0"] for image in tests]) for run in runners)
            own, other = (float(np.linalg.norm(outputs - exact) / np.linalg.norm(exact)) for outputs in rough)
            print(f"{model.name:24} error: ours {own:.4f}   theirs {other:.4f}   {own / other:.2f} of it", flush=True)
            holds &= own <= MAX_ERROR_RATIO * other
        return holds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=("speed", "export", "quantize"))
    parser.add_argument("--bench", required=True, help="the folder that holds race.py, whose models.py has been run")
    parser.add_argument("--cli", required=True, help="a release build of the thalweg program")
    parser.add_argument("--work", type=Path, required=True, help="where converted files are kept")
    parser.add_argument("--models", nargs="+", default=FLOATS)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", type=float, default=0.2, help="of each engine in each round")
    args = parser.parse_args()

    sys.path.insert(0, args.bench)
    common = importlib.import_module("common")
    os.makedirs(args.work, exist_ok=True)
    race = Race(args.cli, args.work, args.threads, args.rounds, args.seconds)
    models = [common.Model(common.DEFAULT_DIR / name) for name in args.models]
    missed = [part for part in args.parts if not getattr(race, part)(models)]
    print(f"Short of the goal: {', '.join(missed)}" if missed else "Every goal is met.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
