"""Scoring parts on Ray Data, with a pool of actors that each load the model once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import ray

from thalweg import _parcel
from thalweg._model import Model
from thalweg._score.batches import Recipe
from thalweg._score.parts import Counts, Part, score_part
from thalweg.errors import FailedPreconditionError, OpError, _of_code


class Scorer:
    def __init__(self, shipped: list[Any], recipe: Recipe, staging: Path) -> None:
        self.signature = Model(_parcel.unpack(ray.get(shipped[0]))).signatures[recipe.signature]
        self.recipe, self.staging = recipe, staging

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        """A model's failure is a result, so that it reaches the caller as it was raised."""
        part = Part(**{field: row[field] for field in Part._fields})
        try:
            if not self.staging.is_dir():
                raise FailedPreconditionError(f"every node needs the same {self.staging.parent}, and one lacks it")
            return score_part(self.signature, self.recipe, part, self.staging)._asdict() | {"code": 0, "error": ""}
        except OpError as error:
            return {"scored": 0, "rejected": 0, "code": error.error_code, "error": error.message}


def score_parts(address: str, model: Model, recipe: Recipe, parts: Sequence[Part], staging: Path) -> Iterator[Counts]:
    is_our_connection = not ray.is_initialized()
    if is_our_connection:
        ray.init(address)
    try:
        source = model._source
        threads = source.options.threads or 1
        actors = sum(int(node["Resources"].get("CPU", 0)) // threads for node in ray.nodes() if node["Alive"])
        if not actors:
            raise FailedPreconditionError(f"no node of the cluster has the {threads} CPUs that an actor needs")
        parcel = _parcel.pack(source.path, source.options._replace(threads=threads))
        scored = ray.data.from_items([part._asdict() for part in parts], override_num_blocks=len(parts)).map(
            Scorer,
            # In a list, the reference is passed as it is, and the model crosses to each node once.
            fn_constructor_args=([ray.put(parcel)], recipe, staging),
            compute=ray.data.ActorPoolStrategy(size=min(actors, len(parts))),
            num_cpus=threads,
        )
        for batch in scored.iter_batches(batch_size=None, batch_format="pyarrow"):
            for outcome in batch.to_pylist():
                if outcome["code"]:
                    raise _of_code(outcome["code"], outcome["error"], ())
                yield Counts(outcome["scored"], outcome["rejected"])
    finally:
        if is_our_connection:
            ray.shutdown()
