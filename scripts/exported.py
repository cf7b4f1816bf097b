"""Export a model with the `thalweg` program, and run the result: as C through ctypes, in XLA or in LiteRT."""

from __future__ import annotations

import ctypes
import multiprocessing
import os
import re
import subprocess
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

DEVICES = 4
DRIVER = Path(__file__).resolve().parent.parent / "crates/export/tests/driver.c"
MLIR_TYPES = {"i1": "bool", "bf16": "bfloat16", "complex<f32>": "complex64", "complex<f64>": "complex128"}
Arrays = dict[str, np.ndarray]


class Refused(Exception):
    """The program would not export the model."""


class Failed(Exception):
    """The library returned a status code."""


@dataclass
class Slot:
    key: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    def zeros(self) -> np.ndarray:
        return np.zeros(self.shape, self.dtype)


def numpy_type(name: str) -> np.dtype[Any]:
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name.removeprefix("q"))


def shape_flags(inputs: Mapping[str, np.ndarray]) -> list[str]:
    return [f"--shape={key}={','.join(map(str, array.shape))}" for key, array in inputs.items()]


def thalweg(program: Path, *arguments: str | Path) -> str:
    done = subprocess.run([program, *arguments], capture_output=True, text=True, check=False)
    if done.returncode == 1 and "INTERNAL" not in done.stderr and "failed, with" not in done.stderr:
        raise Refused(done.stderr)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


class Library:
    """What `thalweg compile` makes, linked with nothing but libm."""

    def __init__(self, program: Path, model: Path, folder: Path, flags: Sequence[str]) -> None:
        thalweg(program, "compile", model, "--out", folder, "--name", "model", *flags)
        self.archive, shared = folder / "libmodel.a", folder / "model.so"
        whole = ["-Wl,--whole-archive", str(self.archive), "-Wl,--no-whole-archive"]
        subprocess.run(["cc", "-shared", "-Wl,--no-undefined", *whole, "-lm", "-o", shared], check=True)
        self.library = ctypes.CDLL(str(shared))
        self.library.model_scratch_bytes.restype = ctypes.c_size_t
        self.inputs, self.outputs = slots_of_header(folder / "model.h")
        # Nothing may depend on what the scratch memory held before.
        self.scratch = np.full(self.library.model_scratch_bytes() + 64, 0xFF, np.uint8)

    def bind(self, inputs: Mapping[str, np.ndarray]) -> tuple[tuple[Any, ...], Arrays]:
        """The arguments of `model_run`, and the arrays that it fills."""
        self.given = [np.ascontiguousarray(inputs[slot.key]) for slot in self.inputs]
        outputs = {slot.key: slot.zeros() for slot in self.outputs}
        lists = (self.given, list(outputs.values()))
        pointers = [(ctypes.c_void_p * len(arrays))(*(it.ctypes.data for it in arrays)) for arrays in lists]
        return (*pointers, ctypes.c_void_p(-(-self.scratch.ctypes.data // 64) * 64)), outputs

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> Arrays:
        arguments, outputs = self.bind(inputs)
        if status := self.library.model_run(*arguments):
            raise Failed(status)
        return outputs


class Driven:
    """The same library in a program of its own, which may be for another machine or have sanitizers.

    EXPORT_LINKER is the compiler that links it, with any flags, and EXPORT_RUNNER what runs it, if anything.
    """

    def __init__(self, program: Path, model: Path, folder: Path, flags: Sequence[str]) -> None:
        thalweg(program, "compile", model, "--out", folder, "--name", "model", *flags)
        self.folder, (self.inputs, self.outputs) = folder, slots_of_header(folder / "model.h")
        link = [*os.environ.get("EXPORT_LINKER", "cc").split(), "-I.", str(DRIVER), "libmodel.a", "-lm", "-o", "driver"]
        subprocess.run(link, cwd=folder, check=True)

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> Arrays:
        command = [*os.environ.get("EXPORT_RUNNER", "").split(), "./driver"]
        for at, slot in enumerate(self.inputs):
            (self.folder / f"in{at}").write_bytes(inputs[slot.key].tobytes())
            command.append(f"in{at}")
        for at, slot in enumerate(self.outputs):
            command += [f"out{at}", str(slot.zeros().nbytes)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        if done.stderr or done.returncode < 0:
            raise RuntimeError(done.stderr)
        if done.returncode:
            raise Failed(done.returncode)
        files = ((slot, self.folder / f"out{at}") for at, slot in enumerate(self.outputs))
        return {slot.key: np.frombuffer(file.read_bytes(), slot.dtype).reshape(slot.shape) for slot, file in files}


def slots_of_header(header: Path) -> tuple[list[Slot], list[Slot]]:
    def slot(key: str, dtype: str, shape: str) -> Slot:
        key = re.sub(r"\\(\d{3})", lambda escape: chr(int(escape[1], 8)), key)
        return Slot(key, numpy_type(dtype), tuple(map(int, re.findall(r"\d+", shape))))

    found = re.findall(r'/\* "(.*)": (\w+)\[(.*)\].*\n#define MODEL_(IN|OUT)PUT_', header.read_text())
    inputs, outputs = ([slot(*facts) for *facts, side in found if side == wanted] for wanted in ("IN", "OUT"))
    return inputs, outputs


class Module:
    """What `thalweg convert` makes, compiled by XLA for the CPU."""

    def __init__(self, program: Path, model: Path, folder: Path, flags: Sequence[str]) -> None:
        os.environ.update(JAX_PLATFORMS="cpu", JAX_ENABLE_X64="1")
        os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={DEVICES}"
        import jax
        from jaxlib.xla_client import CompileOptions

        folder.mkdir(parents=True, exist_ok=True)
        thalweg(program, "convert", model, folder / "model.mlir", *flags)
        self.text = (folder / "model.mlir").read_text()
        signature = self.text[self.text.index("@main(") :].split("\n", 1)[0]
        self.inputs, self.outputs = map(slots_of_signature, signature.split(") -> ("))
        options = CompileOptions()
        options.num_partitions, options.num_replicas = map(int, re.findall(r"= (\d+) : i32", self.text[:200]))
        build = options.executable_build_options
        build.use_spmd_partitioning = build.use_shardy_partitioner = options.num_partitions > 1
        self.devices = jax.devices()[: options.num_partitions * options.num_replicas]
        self.executable = self.devices[0].client.compile_and_load(self.text, self.devices, options)

    def on_devices(self, pieces: Mapping[str, Sequence[np.ndarray]]) -> dict[str, list[np.ndarray]]:
        """Takes each device's piece of each input, and gives each device's piece of each output."""
        import jax

        rows = jax.NamedSharding(jax.sharding.Mesh(self.devices, "devices"), jax.P())
        arguments = []
        for slot in self.inputs:
            placed = [
                jax.device_put(piece, device) for piece, device in zip(pieces[slot.key], self.devices, strict=True)
            ]
            arguments.append(jax.make_array_from_single_device_arrays(placed[0].shape, rows, placed))
        results = self.executable.execute_sharded(arguments).disassemble_into_single_device_arrays()
        return {slot.key: [np.asarray(it) for it in result] for slot, result in zip(self.outputs, results, strict=True)}

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> Arrays:
        outputs = self.on_devices({key: [array] * len(self.devices) for key, array in inputs.items()})
        return {key: pieces[0] for key, pieces in outputs.items()}


def slots_of_signature(text: str) -> list[Slot]:
    def slot(shape: str, element: str, key: str) -> Slot:
        name = MLIR_TYPES.get(element) or re.sub("^f", "float", re.sub("^(u?)i", r"\1int", element))
        key = re.sub(r"\\(..)", lambda escape: chr(int(escape[1], 16)), key)
        return Slot(key, numpy_type(name), tuple(map(int, shape.split("x")[:-1])))

    return [slot(*facts) for facts in re.findall(r'tensor<((?:\d+x)*)(\S+)> \{.*?thalweg\.key = "([^"]*)"', text)]


@cache
def child() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("fork"))


def in_child(job: Callable[[], Arrays]) -> Arrays:
    """LiteRT and TensorFlow's converter end the process on some models."""
    try:
        return child().submit(job).result()
    except BrokenExecutor:
        child.cache_clear()
        raise Failed("the process ended") from None


def run_in_litert(file: Path, inputs: Mapping[str, np.ndarray]) -> Arrays:
    from ai_edge_litert.interpreter import Interpreter

    runner = Interpreter(str(file), num_threads=1).get_signature_runner()
    try:
        return dict(runner(**{key: inputs[key] for key in runner.get_input_details()}))
    except RuntimeError as error:
        raise Failed(" ".join(str(error).split())[:300]) from None


class Tflite:
    """What `thalweg convert` makes, in LiteRT with XNNPACK. Variables are constants."""

    def __init__(self, program: Path, model: Path, folder: Path, flags: Sequence[str]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.file, self.inputs = folder / "model.tflite", list[Slot]()
        thalweg(program, "convert", model, self.file, *flags)

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> Arrays:
        return in_child(partial(run_in_litert, self.file, inputs))


BACK_ENDS: dict[str, type[Library | Driven | Module | Tflite]] = {
    "c": Library,
    "driver": Driven,
    "xla": Module,
    "litert": Tflite,
}
