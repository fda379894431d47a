"""How often each value of a field occurs among some documents."""

from collections.abc import Sequence

import numpy as np

from retrieval.arrays import Mask
from retrieval.documents import Json
from retrieval.index.view import View
from retrieval.search.filters import warn_if_unheld

MOST_VALUES = 200


def value_counts(view: View, field: str, among: Mask) -> list[Json]:
    """The commonest first."""
    column = view.column(field)
    counts = column.counts(among)
    held = [number for number in np.flatnonzero(counts).tolist() if column.values[number][0] != "other"]
    held.sort(key=lambda number: (-counts[number], column.values[number]))
    return [{"value": column.values[number][1], "count": int(counts[number])} for number in held]


def facets(view: View, fields: Sequence[str], among: Mask, warnings: list[str]) -> dict[str, list[Json]]:
    found = {}
    for field in fields:
        warn_if_unheld(view, field, view.column(field), warnings)
        values = value_counts(view, field, among)
        if len(values) > MOST_VALUES:
            warnings.append(f"{field!r} has {len(values):,} values; the commonest {MOST_VALUES} are listed.")
        found[field] = values[:MOST_VALUES]
    return found
