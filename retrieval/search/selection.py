"""Naming the documents that a write acts on, by id or by filter."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from retrieval.base.arrays import mask_of
from retrieval.errors import InvalidInput
from retrieval.search.parser.filters import passing
from retrieval.search.parser.names import Slip, refuse_slips
from retrieval.search.view import Index
from retrieval.writes.edits import Choice, Chosen

Ids = str | int | Iterable[str | int]


def listed(ids: Ids) -> list[str]:
    return [str(id) for id in ([ids] if isinstance(ids, str | int | np.integer) else ids)]


def choice(
    index: Index, ids: Ids | None, filter: Mapping[str, Any] | None, new_labels: Iterable[str] = ()
) -> Choice:
    if (ids is None) == (filter is None):
        raise InvalidInput("Name the documents either by id or by a filter.")
    if ids is not None:
        named = listed(ids)
        return lambda: Chosen("id", named, [])
    if not filter:
        raise InvalidInput(
            'An empty filter matches everything. If that is meant, use {"id": {"$exists": true}}.'
        )

    def choose() -> Chosen:
        warnings: list[str] = []
        view = index.view()
        docs = np.flatnonzero(passing(view, filter, warnings)).tolist()
        refuse_slips(view, warnings, new_labels)
        return Chosen("key", docs, [one for one in warnings if not isinstance(one, Slip)])

    # This does the long part of catching up and loading columns, before other writers are shut out.
    choose()
    return choose


def with_copies(index: Index, choose: Choice) -> Choice:
    def widened() -> Chosen:
        chosen, view = choose(), index.view()
        docs = view.doc_ids(chosen.wanted) if chosen.by == "id" else np.array(chosen.wanted, dtype=np.int64)
        named = mask_of(docs[docs >= 0], view.doc_limit)
        return chosen._replace(
            copies=tuple(np.flatnonzero(view.searcher.copies().certain.spread(named) & ~named).tolist())
        )

    widened()
    return widened
