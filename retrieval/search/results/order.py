"""Sorting matches by their fields, and keeping one for each value of a field."""

from collections.abc import Sequence

import numpy as np

from retrieval.base.arrays import Array
from retrieval.index.ranked import Ranked
from retrieval.index.snapshot import Snapshot
from retrieval.search.parser.filters import warn_if_missing

_LAST = np.iinfo(np.int32).max


def sorted_by(snapshot: Snapshot, ranked: Ranked, fields: Sequence[str], warnings: list[str]) -> Ranked:
    """The sort is stable, so ties stay in the order of their scores."""
    if not fields:
        return ranked
    places = [_places(snapshot, ranked, field, warnings) for field in fields]
    return ranked[np.lexsort(places[::-1])]


def _places(snapshot: Snapshot, ranked: Ranked, field: str, warnings: list[str]) -> Array:
    name, sign = (field[1:], -1) if field.startswith("-") else (field.removeprefix("+"), 1)
    if name == "_score" or (name == "score" and not len(snapshot.column(name).keys)):
        return sign * ranked.scores
    if name != "title":
        warn_if_missing(snapshot, name, warnings)

    def by_key() -> Array:
        """Of a list, the item that would come first counts. Missing values come last either way."""
        column = snapshot.titles() if name == "title" else snapshot.column(name)
        places = np.full(column.size, _LAST, dtype=np.int32)
        np.minimum.at(places, column.keys, sign * column.ranks[column.numbers])
        return places

    return np.asarray(snapshot.remembered(("order", name, sign), by_key)[ranked.keys])


def grouped_by(
    snapshot: Snapshot, ranked: Ranked, field: str, warnings: list[str]
) -> tuple[Ranked, dict[int, int]]:
    """Return the first match of each value, and how many have it. A match without a value stands alone."""
    warn_if_missing(snapshot, field, warnings)
    column = snapshot.column(field)
    groups = -1 - np.arange(column.size)
    plain = np.array([kind != "other" for kind, _ in column.values], dtype=bool)[column.numbers]
    # Assigned backwards, so that a list goes by its first item.
    groups[column.keys[plain][::-1]] = column.numbers[plain][::-1]
    _, firsts, sizes = np.unique(groups[ranked.keys], return_index=True, return_counts=True)
    return ranked[np.sort(firsts)], dict(zip(ranked.keys[firsts].tolist(), sizes.tolist(), strict=True))
