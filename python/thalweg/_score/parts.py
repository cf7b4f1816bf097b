"""Parquet files, a row group at a time. Scoring a part twice leaves the same files, so a lost worker does no harm."""

from __future__ import annotations

import json
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from thalweg._model import Signature
from thalweg._score.batches import Recipe, results
from thalweg.errors import DataLossError, InvalidArgumentError, NotFoundError


class Part(NamedTuple):
    number: int
    file: str
    group: int
    first_row: int
    rows: int


class Counts(NamedTuple):
    """How many rows have results, and how many are among the rejects."""

    scored: int
    rejected: int


def files_in(paths: Iterable[Path]) -> list[Path]:
    files = []
    for path in paths:
        # Writers keep their marks and drafts under names that start like this.
        below = (file for file in path.rglob("*") if not any(p[0] in "._" for p in file.relative_to(path).parts))
        found = sorted(filter(Path.is_file, below if path.is_dir() else [path]))
        if not found:
            raise NotFoundError(f"there are no files at {path}")
        files += found
    return files


def metadata_of(file: Path) -> pq.FileMetaData:
    try:
        return pq.read_metadata(file)
    except pa.ArrowInvalid as cause:
        raise DataLossError(f"{file}: {cause}") from None


def parts_of(files: Iterable[Path], signature: Signature, recipe: Recipe) -> Iterator[Part]:
    number = 0
    for file in files:
        metadata, first_row = metadata_of(file), 0
        recipe.check(signature, metadata.schema.to_arrow_schema().names, str(file))
        for group in range(metadata.num_row_groups):
            rows = metadata.row_group(group).num_rows
            yield Part(number, str(file), group, first_row, rows)
            number, first_row = number + 1, first_row + rows


def score_part(signature: Signature, recipe: Recipe, part: Part, staging: Path) -> Counts:
    """Puts the part's results in ``staging/results`` and its rejects in ``staging/rejects``, each once it is whole."""
    drafts = {kind: staging / f"{uuid.uuid4()}.{kind}" for kind in ("results", "rejects")}
    scored, start, writer = 0, part.first_row, None
    with ExitStack() as files:
        rejects, source = (
            files.enter_context(drafts["rejects"].open("w")),
            files.enter_context(pq.ParquetFile(part.file)),
        )

        def reject(row: int, cause: str) -> None:
            if not recipe.keeps_going:
                raise InvalidArgumentError(f"{part.file}, row {row}: {cause}")
            print(json.dumps({"file": part.file, "row": row, "error": cause}), file=rejects)

        for batch in source.iter_batches(
            recipe.batch_size, [part.group], list({*recipe.keys, *recipe.columns.values()})
        ):
            if tables := list(results(signature, recipe, batch, start, reject)):
                table = pa.concat_tables(tables)
                writer = writer or files.enter_context(pq.ParquetWriter(drafts["results"], table.schema))
                writer.write_table(table)
                scored += len(table)
            start += len(batch)
    for kind, draft in drafts.items():
        if draft.exists():
            draft.replace(staging / kind / f"part-{part.number:08}.{'parquet' if kind == 'results' else 'jsonl'}")
    return Counts(scored, part.rows - scored)
