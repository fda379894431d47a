"""Listing the groups of copies."""

from itertools import pairwise
from typing import Any

import numpy as np
from pydantic import Field

from retrieval.base.arrays import mask_of
from retrieval.base.requests import Request
from retrieval.documents import Json, Stored
from retrieval.search.parser.filters import passing
from retrieval.search.requests import Id
from retrieval.search.view import View
from retrieval.writes.edits import not_found


class DuplicatesRequest(Request):
    limit: int = Field(1000, ge=0, le=100_000)
    offset: int = Field(0, ge=0)
    filter: dict[str, Any] | None = None
    """Only groups of which a document passes."""
    id: Id | None = None
    """Only the group of this document."""


def duplicates(view: View, request: DuplicatesRequest) -> Json:
    warnings: list[str] = []
    groups, among = view.searcher.copies(), passing(view, request.filter, warnings)
    if request.id is not None:
        if (key := view.doc_ids([request.id]))[0] < 0:
            raise not_found(request.id)
        among = among & mask_of(key, len(among))
    is_listed = groups.spread(among)[groups.keys]
    keys = groups.keys[is_listed]
    starts = np.unique(groups.firsts[is_listed], return_index=True)[1].tolist()
    bounds = [*starts, len(keys)][request.offset : request.offset + request.limit + 1]
    spans = [keys[start:end] for start, end in pairwise(bounds)]
    certain = dict(zip(groups.certain.keys.tolist(), groups.certain.firsts.tolist(), strict=True))
    listed = [_group(found, certain) for span in spans if (found := list(view.fetch_latest(span).values()))]
    extra = len(keys) - len({certain.get(key, key) for key in keys.tolist()})
    return {"groups": listed, "total": len(starts), "copies": extra, "warnings": warnings}


def _group(documents: list[Stored], certain: dict[int, int]) -> Json:
    return {
        "ids": [one.id for one in documents],
        "titles": [one.title or one.text[:200] for one in documents],
        "exact": len({one.digest for one in documents}) == 1,
        "certain": len({certain.get(one.key, one.key) for one in documents}) == 1,
    }
