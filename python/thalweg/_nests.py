"""Tuples, lists and dicts of things, taken apart and put together again."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

#: A nest without some of its leaves: a container's type with its keys and parts, or None with a leaf that stayed.
Skeleton = tuple[Any, ...]
HOLE: Skeleton = ()


def split(nest: object, is_taken: Callable[[object], bool] = lambda _: True) -> tuple[list[Any], Skeleton]:
    """The leaves that are taken, in order, and the rest. A skeleton can be hashed if its leaves can."""
    taken = []

    def visit(part: object) -> Skeleton:
        if isinstance(part, Mapping):
            return dict, tuple(part), tuple(map(visit, part.values()))
        if isinstance(part, tuple | list):
            return type(part), None, tuple(map(visit, part))
        if not is_taken(part):
            # 1, 1.0 and True are equal, and may trace differently.
            return None, type(part), part
        taken.append(part)
        return HOLE

    return taken, visit(nest)


def join(leaves: Iterable[object], skeleton: Skeleton) -> Any:  # noqa: ANN401
    """Undoes :func:`split`."""
    return _filled(skeleton, iter(leaves))


def _filled(skeleton: Skeleton, leaves: Iterator[object]) -> object:
    if not skeleton:
        return next(leaves)
    kind, keys, parts = skeleton
    if kind is None:
        return parts
    parts = [_filled(part, leaves) for part in parts]
    if kind is dict:
        return dict(zip(keys, parts, strict=True))
    return kind(*parts) if hasattr(kind, "_fields") else kind(parts)
