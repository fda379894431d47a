"""Each document's place on a map."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import Field

from retrieval.base.arrays import Array, DocIds
from retrieval.base.requests import Request
from retrieval.documents import Json
from retrieval.engine.tree import HasVector, all_of
from retrieval.errors import InvalidInput
from retrieval.search.parser.filters import parse_filter
from retrieval.search.view import View
from retrieval.spaces.space import MAPS

_AXES_SAMPLE = 2000


class MapRequest(Request):
    space: str = Field("map", max_length=64)
    """`map`, `lsa`, or a stored space, which is shown by its two principal components."""
    filter: dict[str, Any] | None = None
    limit: int = Field(200_000, ge=1, le=2_000_000)
    """Past this many documents, a seeded sample is given."""


def points(view: View, request: MapRequest) -> Json:
    """Parallel lists, which for 100,000 points are far smaller and quicker than an object each."""
    warnings: list[str] = []
    match = parse_filter(view, request.filter, warnings)
    table, flattened = _plane(view, request.space)
    docs = view.docs(all_of(match, HasVector(table)))
    total = len(docs)
    if total > request.limit:
        chosen = np.sort(np.random.default_rng(0).choice(total, request.limit, replace=False))
        docs = docs[chosen]
    blocks = np.array_split(docs, len(docs) // _AXES_SAMPLE + 1)
    places = np.concatenate([flattened(view.vectors(table, block)) for block in blocks]).astype(np.float64)
    labels, column = defaultdict(list), view.searcher.values("labels", docs)
    for doc, number in zip(column.docs.tolist(), column.places.tolist(), strict=True):
        labels[doc].append(column.values[number])
    digits = 4 - int(np.floor(np.log10(np.abs(places).max(initial=1e-6))))
    return {
        "space": request.space,
        "model": view.version,
        "total": total,
        "ids": view.ids(docs),
        "labels": [labels[doc] for doc in docs.tolist()],
        "topics": _topics(view, docs).tolist(),
        "x": places[:, 0].round(digits).tolist(),
        "y": places[:, 1].round(digits).tolist(),
        "warnings": warnings,
    }


def _plane(view: View, space: str) -> tuple[str, Callable[[Array], Array]]:
    """Return the space that has the points, and what gives each of its vectors two coordinates."""
    if space in MAPS:
        view.trained("The map")
        return MAPS[space], np.asarray
    if space not in view.stored:
        known = ", ".join([*MAPS, *view.stored])
        raise InvalidInput(f"space: There is no map of {space!r}. Use one of: {known}.", "invalid_parameter")
    # The axes are those of the whole collection, so that a filter moves no point.
    held = view.docs(HasVector(space))
    centre, axes = view.remembered(
        ("axes", space), lambda: _principal_axes(view.vectors(space, held[:: len(held) // _AXES_SAMPLE + 1]))
    )
    return space, lambda rows: (rows - centre) @ axes


def _principal_axes(rows: Array) -> tuple[Array, Array]:
    centre = rows.sum(axis=0) / max(len(rows), 1)
    axes = np.zeros((rows.shape[1], 2), dtype=np.float32)
    leading = np.linalg.svd(rows - centre, full_matrices=False).Vh[:2]
    axes[:, : len(leading)] = leading.T
    return centre, axes


def _topics(view: View, docs: DocIds) -> DocIds:
    """Without a model, every point is of the one topic 0."""
    return view.model.topics.assign(view.vectors("topic", docs)) if view.model else np.zeros_like(docs)
