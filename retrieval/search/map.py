"""Each document's place on a map."""

from collections import defaultdict
from typing import Any

import numpy as np
from pydantic import Field

from retrieval.base.arrays import Array, Keys, Mask
from retrieval.base.requests import Request
from retrieval.documents import Json
from retrieval.errors import InvalidInput
from retrieval.index.snapshot import Snapshot
from retrieval.index.vectors.reader import CodeReader
from retrieval.search.parser.matching import passing
from retrieval.spaces.space import MAPS, WHOLE

_AXES_SAMPLE = 2000


class MapRequest(Request):
    space: str = Field("map", max_length=64)
    """`map`, `lsa`, or a stored space, which is shown by its two principal components."""
    filter: dict[str, Any] | None = None
    limit: int = Field(200_000, ge=1, le=2_000_000)
    """Past this many documents, a seeded sample is given."""


def points(snapshot: Snapshot, request: MapRequest) -> Json:
    """Parallel lists, which for 100,000 points are far smaller and quicker than an object each."""
    warnings: list[str] = []
    keys, places = _places(snapshot, request.space, passing(snapshot, request.filter, warnings))
    total = len(keys)
    if total > request.limit:
        chosen = np.sort(np.random.default_rng(0).choice(total, request.limit, replace=False))
        keys, places = keys[chosen], places[chosen]
    ids, places = snapshot.ids(keys), places.astype(np.float64)
    labels, column = defaultdict(list), snapshot.column("labels")
    for key, number in zip(column.keys.tolist(), column.numbers.tolist(), strict=True):
        labels[key].append(column.values[number][1])
    digits = 4 - int(np.floor(np.log10(np.abs(places).max(initial=1e-6))))
    return {
        "space": request.space,
        "model": snapshot.model,
        "total": total,
        "ids": ids,
        "labels": [labels[key] for key in keys.tolist()],
        "topics": _topics(snapshot.vectors, keys).tolist(),
        "x": places[:, 0].round(digits).tolist(),
        "y": places[:, 1].round(digits).tolist(),
        "warnings": warnings,
    }


def _places(snapshot: Snapshot, space: str, allowed: Mask) -> tuple[Keys, Array]:
    if space in MAPS:
        return snapshot.trained("The map").every(MAPS[space], allowed)
    if space not in snapshot.stored:
        known = ", ".join([*MAPS, *snapshot.stored])
        raise InvalidInput(f"space: There is no map of {space!r}. Use one of: {known}.", "invalid_parameter")
    reader = snapshot.stored[space]
    # The axes are those of the whole collection, so that a filter moves no point.
    held = np.flatnonzero(reader.holding(WHOLE, None))
    centre, axes = snapshot.remembered(
        ("axes", space), lambda: _principal_axes(reader.lookup(WHOLE, held[:: len(held) // _AXES_SAMPLE + 1]))
    )
    keys = held[allowed[held]]
    blocks = np.array_split(keys, len(keys) // _AXES_SAMPLE + 1)
    return keys, np.concatenate([(reader.lookup(WHOLE, block) - centre) @ axes for block in blocks])


def _principal_axes(rows: Array) -> tuple[Array, Array]:
    centre = rows.sum(axis=0) / max(len(rows), 1)
    axes = np.zeros((rows.shape[1], 2), dtype=np.float32)
    leading = np.linalg.svd(rows - centre, full_matrices=False).Vh[:2]
    axes[:, : len(leading)] = leading.T
    return centre, axes


def _topics(codes: CodeReader | None, keys: Keys) -> Keys:
    """Without a model, every point is of the one topic 0."""
    return codes.model.topics.assign(codes.lookup("topic", keys)) if codes else np.zeros_like(keys)
