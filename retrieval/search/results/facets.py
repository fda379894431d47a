"""How often each value of a field occurs among some documents."""

from collections.abc import Sequence

import numpy as np

from retrieval.base.arrays import Array, Mask
from retrieval.documents import Json
from retrieval.index.columns import Column
from retrieval.index.snapshot import TOPIC_FIELDS, Snapshot
from retrieval.search.parser.filters import warn_if_missing
from retrieval.search.results.histograms import histogram

MOST_VALUES = 200


def value_counts(
    snapshot: Snapshot, field: str, among: Mask, most: int | None = None
) -> tuple[list[Json], int]:
    """Return the commonest values with their counts, and how many values there are."""
    column = snapshot.column(field)
    return _commonest(column, column.counts(among), most)


def _commonest(column: Column, counts: Array, most: int | None) -> tuple[list[Json], int]:
    counts = counts * ~column.among([{}])
    held = np.flatnonzero(counts)
    best = held[np.lexsort((column.ranks[held], -counts[held]))[:most]]
    values = column.values
    found = zip(best.tolist(), counts[best].tolist(), strict=True)
    return [{"value": values[number][1], "count": count} for number, count in found], len(held)


def facets(snapshot: Snapshot, fields: Sequence[str], among: Mask, warnings: list[str]) -> Json:
    """Return the part of a reply that gives the counts and the size of the set they are over."""
    if not fields:
        return {}
    found, histograms, keys = {}, {}, np.flatnonzero(among)
    for field in fields:
        warn_if_missing(snapshot, field, warnings)
        column = snapshot.column(field)
        pairs = column.pairs_of(among, keys)
        counts = np.bincount(column.numbers.take(pairs), minlength=len(column.values))
        found[field], distinct = _commonest(column, counts, MOST_VALUES)
        if field not in ("topic", *TOPIC_FIELDS) and (own := histogram(column, pairs, counts)):
            histograms[field] = own
        if distinct > MOST_VALUES and field in histograms:
            found[field] = histograms[field]["buckets"]
        elif distinct > MOST_VALUES:
            warnings.append(f"{field!r} has {distinct:,} values; the commonest {MOST_VALUES} are listed.")
    reply = {"facets": found, "facets_over": len(keys)}
    return reply | ({"histograms": histograms} if histograms else {})
