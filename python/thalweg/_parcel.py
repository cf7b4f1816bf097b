"""A model's files as one value, to pickle or to send to another machine."""

from __future__ import annotations

import glob
import json
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from thalweg import _native
from thalweg._model import Options, Source


class Parcel(NamedTuple):
    files: dict[str, bytes]
    graph: str
    checkpoint: str | None
    options: Options


def pack(path: Path, options: Options) -> Parcel:
    kind, graph, prefix = _native.Options(*options).locate(path)
    allowed = [folder.resolve() for folder in (graph.parent, *options.allow_read, *options.allow_write)]
    names = {f"model/{file.relative_to(graph.parent).as_posix()}": file for file in _companions(kind, graph)}
    # A link among the assets must not carry off a file that the model itself may not read.
    names = {name: file for name, file in names.items() if any(map(file.resolve().is_relative_to, allowed))}
    names[f"model/{graph.name}"] = graph
    checkpoint = None
    if prefix is not None:
        stem = prefix.name.partition("-?????")[0]
        for ending in "", ".index", ".data-?????-of-?????", "-?????-of-?????":
            names |= {f"checkpoint/{file.name}": file for file in prefix.parent.glob(glob.escape(stem) + ending)}
        checkpoint = f"checkpoint/{stem}"
    files = {name: file.read_bytes() for name, file in names.items() if file.is_file()}
    return Parcel(files, f"model/{graph.name}", checkpoint, options)


def _companions(kind: str, graph: Path) -> Iterator[Path]:
    if kind == "TfJs":
        groups = json.loads(graph.read_bytes()).get("weightsManifest", [])
        yield from (graph.parent / name for group in groups for name in group["paths"] if ".." not in Path(name).parts)
    elif kind not in ("Archive", "GraphDef"):
        yield graph.parent / "tfhub_module.pb"
        yield from graph.parent.glob("assets/**/*")


def unpack(parcel: Parcel) -> Source:
    """The files stay for as long as the model does, as a run may read its assets."""
    folder, process = Path(tempfile.mkdtemp(prefix="thalweg-")), os.getpid()

    def remove() -> None:
        if os.getpid() == process:
            shutil.rmtree(folder, ignore_errors=True)

    try:
        for name, content in parcel.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        checkpoint = None if parcel.checkpoint is None else folder / parcel.checkpoint
        source = Source(folder / parcel.graph, parcel.options._replace(checkpoint=checkpoint))
    except BaseException:
        remove()
        raise
    weakref.finalize(source, remove)
    return source
