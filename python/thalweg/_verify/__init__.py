"""Running a model in Thalweg and in TensorFlow, and finding where they part."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from thalweg import _native, _values
from thalweg._model import Model, PathLike, Signature, Source, TensorSpec, load
from thalweg._values import Array
from thalweg._verify.report import Culprit, Report, error_between
from thalweg.errors import InvalidArgumentError, UnavailableError, UnimplementedError, UnknownError


class Ask(Protocol):
    def __call__(self, method: str, *arguments: object) -> Any: ...  # noqa: ANN401


def verify(
    model: Model | PathLike,
    inputs: Mapping[str, object] | None = None,
    *,
    signature: str | None = None,
    tolerance: float = 1e-4,
    case: PathLike | None = None,
    seconds: float = 1,
    python: PathLike | None = None,
) -> Report:
    """Runs a SavedModel, GraphDef or meta graph in both, and compares the results. Only verify a model that you trust.

    Args:
        inputs: By key. A required input that is left out is random, with 1 for each open size.
        tolerance: The largest error that passes, relative to an output's largest value.
        case: A folder for a graph of the first node that differs, with its inputs and TensorFlow's answer.
        seconds: How long to time each for.
        python: The interpreter that has TensorFlow. The default is this one.
    """
    source = (model if isinstance(model, Model) else load(model))._source
    kind, file, checkpoint = _native.Options(*source.options).locate(source.path)
    if kind not in ("SavedModel", "GraphDef", "MetaGraph"):
        raise UnimplementedError(f"{source.path} is not a SavedModel, GraphDef or meta graph that TensorFlow can open")
    # Both sides start afresh, as earlier runs may have changed the model's variables.
    ours = Model(Source(source.path, source.options))
    called = ours.signature(signature)
    feeds, names = _feeds(called, inputs or {}), [spec.name for spec in called.outputs.values()]
    with tempfile.TemporaryDirectory() as scratch, _tensorflow(python or sys.executable) as ask:
        ask("open", kind, file, checkpoint, source.options.tags, Path(scratch))
        ask("start", feeds, source.options.threads or 0)
        expected = ask("run", names)
        errors = dict(zip(called.outputs, _errors(ours, feeds, expected, names), strict=True))
        report = Report(errors, tolerance, _time(ours, feeds, names, seconds), ask("time", names, seconds), None)
        if report.passed:
            return report
        options = source.options._replace(checkpoint=checkpoint, allow_read=[*source.options.allow_read, file.parent])
        differing = [called.outputs[key].name for key, error in errors.items() if error > tolerance]
        while True:
            node, op, error = _first_difference(ours, ask, feeds, differing, tolerance)
            if (opened := ask("open_up", node)) is None:
                return replace(report, culprit=Culprit(node, op, error, _write_case(ask, node, case)))
            ours = Model(Source(opened, options))


@contextmanager
def _tensorflow(python: PathLike) -> Iterator[Ask]:
    command = [os.fspath(python), "-P", str(Path(__file__).with_name("oracle.py"))]
    environment = {"TF_CPP_MIN_LOG_LEVEL": "2", "TF_ENABLE_ONEDNN_OPTS": "0", "CUDA_VISIBLE_DEVICES": ""} | os.environ
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, env=environment)
        questions, answers = process.stdin, process.stdout
        assert questions and answers

        def ask(method: str, *arguments: object) -> Any:  # noqa: ANN401
            try:
                pickle.dump((method, arguments), questions)
                questions.flush()
                has_failed, answer = pickle.load(answers)
            except (BrokenPipeError, EOFError):
                log.seek(0)
                cause = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise UnavailableError(f"TensorFlow's process ended: {cause}\n  try: pip install tensorflow") from None
            if has_failed:
                raise UnknownError(f"TensorFlow failed: {answer}")
            return answer

        try:
            yield ask
        finally:
            process.kill()
            with suppress(BrokenPipeError):
                process.communicate()


def _feeds(signature: Signature, inputs: Mapping[str, object]) -> dict[str, Array]:
    given, random, feeds = _values.split(dict(inputs), signature.inputs), np.random.default_rng(0), {}
    if unknown := given.keys() - signature.inputs.keys():
        raise InvalidArgumentError(f"there is no input {min(unknown)!a} in {signature!r}")
    for key, spec in signature.inputs.items():
        if key in given or not spec.is_optional and spec.name not in feeds:
            dtype = "float32" if spec.dtype == "bfloat16" else spec.dtype.removeprefix("q")
            shape, flat = _values.convert(given[key] if key in given else _noise(spec, dtype, random), dtype, key)
            feeds[spec.name] = np.asarray(flat, object if dtype == "string" else None).reshape(shape)
    return feeds


def _noise(spec: TensorSpec, dtype: str, random: np.random.Generator) -> Array:
    """Floats lie in [0, 1), and integers are 0 or 1, as they are often indices or masks."""
    if spec.shape is None:
        raise InvalidArgumentError(f"the model does not say what shape the input {spec.key!a} has, so give it a value")
    shape = [1 if size is None else size for size in spec.shape]
    if dtype == "string":
        return random.choice(["river", "bed", "a long reach"], shape)
    return random.random(shape) if np.dtype(dtype).kind in "fc" else random.integers(0, 2, shape).astype(dtype)


def _errors(ours: Model, feeds: dict[str, Array], expected: dict[str, Array], names: list[str]) -> list[float]:
    return [error_between(got, expected[name]) for name, got in zip(names, ours.run(names, feeds), strict=True)]


def _time(ours: Model, feeds: dict[str, Array], names: list[str], seconds: float) -> float:
    times, total = list[float](), 0.0
    while total < seconds or len(times) < 3:
        began = time.perf_counter()
        ours.run(names, feeds)
        times.append(time.perf_counter() - began)
        total += times[-1]
    return float(np.median(times))


def _first_difference(
    ours: Model, ask: Ask, feeds: dict[str, Array], differing: list[str], tolerance: float
) -> tuple[str, str, float]:
    steps = ask("steps", differing)
    expected = ask("run", [name for *_, outputs in steps for name in outputs])
    errors = dict(zip(expected, _errors(ours, feeds, expected, list(expected)), strict=True))
    # A tensor that is only rounding noise differs too, so a suspect must reach an output through tensors that differ.
    suspects, first = {name for name in differing if errors.get(name, 0) > tolerance}, None
    nodes = {name.rpartition(":")[0] for name in suspects}
    for node, op, sources, outputs in reversed(steps):
        if node in nodes:
            if (error := max((errors.get(name, 0) for name in outputs if name in suspects), default=0)) > tolerance:
                first = node, op, error
            behind = [name for name in sources if errors.get(name, np.inf) > tolerance]
            suspects.update(behind)
            nodes.update(name.rpartition(":")[0] for name in behind)
    if first:
        return first

    # Fetching every tensor keeps ops from being fused, which can hide the fault. So go back one tensor at a time.
    def alone(name: str) -> float:
        return _errors(ours, feeds, expected, [name])[0] if name in expected else 0

    by_node, tensor = {node: (op, sources) for node, op, sources, _ in steps}, differing[0]
    while True:
        node = tensor.rpartition(":")[0]
        op, sources = by_node[node]
        if (source := next((name for name in sources if alone(name) > tolerance), None)) is None:
            return node, op, alone(tensor)
        tensor = source


def _write_case(ask: Ask, node: str, case: PathLike | None) -> Path | None:
    if case is None or (isolated := ask("isolate", node)) is None:
        return None
    (graph, inputs), folder = isolated, Path(case)
    outputs = next(outputs for name, *_, outputs in ask("steps", [f"{node}:0"]) if name == node)
    expected = {f"node:{name.rpartition(':')[2]}": value for name, value in ask("run", outputs).items()}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "graph.pbtxt").write_text(graph, "utf-8")
    for name, arrays in ("inputs", inputs), ("expected", expected):
        np.savez(folder / name, **{key: x.astype("S") if x.dtype == object else x for key, x in arrays.items()})
    return folder
