"""Use exported models as their manual says: on several devices, for training, from tfcompile's files, and from C++."""

from __future__ import annotations

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from exported import BACK_ENDS, Library, Module, shape_flags

FLOAT = "type: DT_FLOAT"
X, W = np.arange(32, dtype="f").reshape(8, 4) / 8, np.arange(16, dtype="f").reshape(4, 4) - 5


def node(name: str, op: str, *inputs: str, **attrs: str) -> str:
    typed = {"dtype" if op in ("Placeholder", "Const", "VarHandleOp", "ReadVariableOp") else "T": FLOAT} | attrs
    entries = " ".join(f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in typed.items())
    return f'node {{ name: "{name}" op: "{op}" input: {list(inputs)} {entries} }}\n'


def sharding(kind: int, tiles: tuple[int, ...] = (), devices: tuple[int, ...] = (), has_copies: bool = False) -> str:
    """An xla.OpSharding whose numbers are all below 128."""
    encoded = [8, kind, 26, len(tiles), *tiles, 34, len(devices), *devices, 48, has_copies]
    return 's: "' + "".join(f"\\{byte:03o}" for byte in encoded) + '"'


class Uses:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program, self.folder = program, folder

    def place(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def graph(self, *nodes: str) -> Path:
        (file := self.place() / "graph.pbtxt").write_text("".join(nodes))
        return file

    def sharded_products(self) -> None:
        rows, whole = np.split(X, 4), [X] * 4
        blocks = [block for half in np.split(X, 2) for block in np.split(half, 2, axis=1)]
        for annotation, flags, pieces in [
            (sharding(3, (4, 1), (0, 1, 2, 3)), [], rows),
            (sharding(3, (4, 1), (3, 1, 0, 2)), [], [rows[at] for at in (2, 1, 3, 0)]),
            (sharding(3, (2, 2), (0, 2, 1, 3)), [], [blocks[at] for at in (0, 2, 1, 3)]),
            (sharding(3, (2, 1, 2), (0, 1, 2, 3), has_copies=True), [], [X[:4], X[:4], X[4:], X[4:]]),
            (sharding(0), ["--partitions=4"], whole),
            (sharding(1, devices=(2,)), ["--partitions=4"], whole),
            (None, ["--partitions=4", "--shard=x=1"], np.split(X, 4, axis=1)),
        ]:
            for op in ("XlaSharding", "Identity"):
                marked = node("marked", op, "x", **({"_XlaSharding": annotation} if annotation else {}))
                model = self.graph(
                    node("x", "Placeholder"), node("w", "Placeholder"), marked, node("y", "MatMul", "marked", "w")
                )
                module = Module(self.program, model, self.place(), shape_flags({"x": X, "w": W}) + flags)
                assert len(module.devices) == 4
                assert_allclose(module.on_devices({"x": pieces, "w": [W] * 4})["y"], [X @ W] * 4)

    def replicated_sums(self) -> None:
        groups = "tensor { dtype: DT_INT32 tensor_shape { dim { size: 1 } dim { size: 2 } } int_val: [0, 1] }"
        model = self.graph(
            node("metadata", "TPUReplicateMetadata", num_replicas="i: 2"),
            node("a", "Placeholder"),
            node("b", "Placeholder"),
            node("own", "TPUReplicatedInput", "a", "b", N="i: 2"),
            node("groups", "Const", dtype="type: DT_INT32", value=groups),
            node("sum", "CrossReplicaSum", "own", "groups", "^metadata"),
            node("share", "Sub", "sum", "own"),
            node("out", "TPUReplicatedOutput", "share", num_replicas="i: 2"),
        )
        shapes, pieces = shape_flags({"a": W, "b": W}), {"a": [W, 10 * W]}
        both = Module(self.program, model, self.place(), [*shapes, "--output=out:0", "--output=out:1", "--output=sum"])
        outputs = both.on_devices(pieces)
        assert list(outputs) == ["out:0", "sum"]
        assert_array_equal(list(outputs.values()), [[10 * W, W], [11 * W, 11 * W]])
        second = Module(self.program, model, self.place(), [*shapes, "--output=out:1"])
        assert_array_equal(second.on_devices(pieces)["out:1"], [W, W])

    def training_steps(self) -> None:
        """One step down the gradient of half the squared error of `x w`."""
        model = self.graph(
            node("x", "Placeholder"),
            node("w", "VarHandleOp", shared_name='s: "w"', shape="shape { dim { size: 4 } dim { size: 4 } }"),
            node("read", "ReadVariableOp", "w"),
            node("y", "MatMul", "x", "read"),
            node("gradient", "MatMul", "x", "y", transpose_a="b: true"),
            node("rate", "Const", value="tensor { dtype: DT_FLOAT float_val: 0.005 }"),
            node("train", "ResourceApplyGradientDescent", "w", "rate", "gradient"),
        )
        flags, updated = [*shape_flags({"x": X}), "--output=train", "--variables"], W - 0.005 * X.T @ X @ W
        for back_end in ("xla", "c"):
            exported = BACK_ENDS[back_end](self.program, model, folder := self.place(), flags)
            assert_allclose(exported({"x": X, "w": W})["w"], updated, atol=1e-4)
        (folder / "train.cc").write_text(
            '#include <algorithm>\n#include <cstdio>\n#include "model.hpp"\n'
            "int main() { model_model model;"
            " std::fill_n(model.input_x(), 32, 1.f); std::fill_n(model.input_w(), 16, 1.f);"
            ' return model.run() || model.run() || std::printf("%f", model.input_w()[0]) < 0; }'
        )
        flags = ["-std=c++11", "-Wall", "-Wextra", "-Werror", "train.cc", "libmodel.a", "-o", "train"]
        subprocess.run(["c++", *flags], cwd=folder, check=True)
        assert_allclose(float(subprocess.check_output(folder / "train")), (1 - 0.005 * 32) ** 2, atol=1e-5)

    def tfcompile_graphs(self, source: Path) -> None:
        for graph, config, sums in [
            ("tfadd", "tfadd", [30]),
            ("tfunknownop", "tfunknownop", [30]),
            ("tfunknownop", "tfunknownop2", [30, 310]),
            ("tfunknownop", "tfunknownop3", [30, 310]),
        ]:
            flags = [f"--config={source}/test_graph_{config}.config.pbtxt"]
            library = Library(self.program, source / f"test_graph_{graph}.pbtxt", self.place(), flags)
            inputs = {
                slot.key: np.array([value], "i") for slot, value in zip(library.inputs, (10, 20, 300), strict=False)
            }
            assert [output.item() for output in library(inputs).values()] == sums


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, required=True)
    parser.add_argument("--conformance", type=Path, required=True)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        uses = Uses(args.program, Path(folder))
        uses.tfcompile_graphs(args.conformance / "wild/open-only/aot")
        uses.training_steps()
        uses.replicated_sums()
        uses.sharded_products()
    print("Every use gives the right answers.")


if __name__ == "__main__":
    main()
