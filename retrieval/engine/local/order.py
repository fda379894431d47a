"""Putting matches in order: by score, by their fields, and one for each value of a field."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from retrieval.base.arrays import Array, Mask, mask_of
from retrieval.engine.columns import signed
from retrieval.engine.protocol import DECIMALS, Hits

if TYPE_CHECKING:
    from retrieval.engine.local.searcher import LocalSearcher

_LAST = np.iinfo(np.int32).max


def followed_by(head: Hits, rest: Hits) -> Hits:
    """Return some hits, and then the others in their own order, never scoring above the first."""
    if not len(head):
        return rest
    tail = rest[~np.isin(rest.docs, head.docs)]
    scores = np.minimum(tail.scores, head.scores[-1])
    return Hits(np.concatenate([head.docs, tail.docs]), np.concatenate([head.scores, scores]))


def sorted_by(searcher: "LocalSearcher", hits: Hits, fields: Sequence[str]) -> Hits:
    """The sort is stable, so ties stay in the order of their scores."""
    places = [
        sign * hits.scores.round(DECIMALS) if name == "_score" else _places(searcher, name, sign)[hits.docs]
        for name, sign in map(signed, fields)
    ]
    return hits[np.lexsort(places[::-1])] if places else hits


def first_by_field(searcher: "LocalSearcher", among: Mask, field: str, count: int) -> Mask:
    """Return the documents that can be among the first `count` of a sort, so that only those need ranking."""
    (name, sign), docs = signed(field), np.flatnonzero(among)
    if name == "_score" or not 0 < count < len(docs):
        return among
    places = _places(searcher, name, sign)[docs]
    return mask_of(docs[places <= np.partition(places, count - 1)[count - 1]], len(among))


def _places(searcher: "LocalSearcher", name: str, sign: int) -> Array:
    """Return each doc id's. Of a list, the item that would come first counts. Missing values come last either way."""

    def by_doc() -> Array:
        column = searcher.titles() if name == "title" else searcher.column(name)
        places = np.full(column.size, _LAST, dtype=np.int32)
        np.minimum.at(places, column.docs, sign * column.ranks[column.numbers])
        return places

    return searcher.remembered(("order", name, sign), by_doc)
