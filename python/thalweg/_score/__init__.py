"""A model's results for every row of a table or of Parquet files."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

try:
    import pyarrow as pa
    from tqdm import tqdm
except ImportError as cause:
    raise ImportError(f"scoring needs the extra thalweg[score], or thalweg[ray] for a cluster: {cause}") from cause

from thalweg._model import Model, PathLike, Signature, load
from thalweg._score.batches import Recipe, results
from thalweg._score.parts import Counts, files_in, metadata_of, parts_of, score_part
from thalweg.errors import AlreadyExistsError, InvalidArgumentError


def score(
    model: Model | PathLike,
    data: object,
    output: PathLike | None = None,
    *,
    signature: str | None = None,
    keys: str | Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    batch_size: int = 1024,
    rejects: PathLike | None = None,
    ray: str | None = None,
) -> Any:  # noqa: ANN401
    """Runs a model on each row. A table or a frame gives one of its kind, and files give counts of their rows.

    Args:
        data: An Arrow table, a pandas frame, or one or more paths of Parquet files or of folders of them.
        output: For files, a new folder for the results. It appears only once it is complete.
        keys: Columns to copy to the results.
        columns: The column of each input whose key is not its column's name.
        rejects: A file for the bad rows, as JSON Lines. Without it, the first bad row stops the job.
        ray: The address of a Ray cluster to score files on. Every node must see them, and ``output``, at those paths.
    """
    model = model if isinstance(model, Model) else load(model)
    called = model.signature(signature)
    if batch_size < 1:
        raise InvalidArgumentError(f"a batch cannot have {batch_size} rows")

    def recipe_for(names: Sequence[str]) -> Recipe:
        if unknown := (columns or {}).keys() - called.inputs.keys():
            raise InvalidArgumentError(f"there is no input {min(unknown)!a} in {called!r}")
        own = {key: key for key, spec in called.inputs.items() if key in names or not spec.is_optional}
        carried = [keys] if isinstance(keys, str) else list(keys)
        return Recipe(called.key, carried, own | dict(columns or {}), batch_size, rejects is not None)

    paths = [data] if isinstance(data, str | os.PathLike) else data
    if isinstance(paths, list | tuple):
        if output is None:
            raise InvalidArgumentError("the results of files need a folder: give output")
        files = files_in(Path(path).absolute() for path in paths)
        recipe = recipe_for(metadata_of(files[0]).schema.to_arrow_schema().names if files else [])
        with _replacing(rejects) as rejected:
            return _score_files(model, recipe, files, Path(output).absolute(), rejected, ray)
    if output is not None or ray is not None:
        raise InvalidArgumentError("output and ray are for Parquet files, and a table is scored in memory")
    frame: Any = data if hasattr(data, "iloc") else None
    recipe = recipe_for(names := list(frame.columns) if frame is not None else pa.table(data).column_names)
    recipe.check(called, names, "the table")
    needed = list({*recipe.keys, *recipe.columns.values()})
    table = pa.table(data) if frame is None else pa.Table.from_pandas(frame[needed], preserve_index=False)
    with _replacing(rejects) as rejected:
        scored, left_out = _score_table(called, recipe, table, rejected)
    return scored if frame is None else scored.to_pandas().set_axis(frame.index.delete(left_out))


@contextmanager
def _replacing(path: PathLike | None) -> Iterator[IO[str] | None]:
    """A draft that takes the file's place if all goes well."""
    if path is None:
        yield None
        return
    with tempfile.TemporaryDirectory(prefix=".", dir=Path(path).parent) as folder:
        with Path(folder, "draft").open("w") as draft:
            yield draft
        Path(folder, "draft").replace(path)


def _score_table(
    called: Signature, recipe: Recipe, table: pa.Table, rejected: IO[str] | None
) -> tuple[pa.Table, list[int]]:
    tables, left_out, start = list[pa.Table](), list[int](), 0

    def reject(row: int, cause: str) -> None:
        if rejected is None:
            raise InvalidArgumentError(f"row {row}: {cause}")
        print(json.dumps({"row": row, "error": cause}), file=rejected)
        left_out.append(row)

    with tqdm(total=len(table), unit="row", disable=None, delay=1) as bar:
        for batch in filter(len, table.to_batches(recipe.batch_size)):
            tables += results(called, recipe, batch, start, reject)
            start += len(batch)
            bar.update(len(batch))
    nothing = {key: table[key][:0] for key in recipe.keys} | {key: pa.nulls(0) for key in called.outputs}
    return pa.concat_tables(tables) if tables else pa.table(nothing), left_out


def _score_files(
    model: Model, recipe: Recipe, files: list[Path], output: Path, rejected: IO[str] | None, address: str | None
) -> Counts:
    if output.exists() and any(output.iterdir()):
        raise AlreadyExistsError(f"{output} is not empty, and results go only to a new folder")
    called = model.signatures[recipe.signature]
    parts, total = list(parts_of(files, called, recipe)), Counts(0, 0)
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=output.parent, ignore_cleanup_errors=True) as folder:
        staging = Path(folder)
        for kind in "results", "rejects":
            (staging / kind).mkdir()
        done: Iterable[Counts] = (score_part(called, recipe, part, staging) for part in parts)
        if address is not None and parts:
            from thalweg._score import cluster

            done = cluster.score_parts(address, model, recipe, parts, staging)
        with tqdm(total=sum(part.rows for part in parts), unit="row", disable=None) as bar:
            for counts in done:
                total = Counts(total.scored + counts.scored, total.rejected + counts.rejected)
                bar.update(sum(counts))
        for listing in sorted((staging / "rejects").iterdir()):
            if rejected:
                with listing.open() as lines:
                    shutil.copyfileobj(lines, rejected)
        (staging / "results").replace(output)
    return total
