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
        if (doc := view.doc_ids([request.id]))[0] < 0:
            raise not_found(request.id)
        among = among & mask_of(doc, len(among))
    is_listed = groups.spread(among)[groups.docs]
    docs = groups.docs[is_listed]
    starts = np.unique(groups.firsts[is_listed], return_index=True)[1].tolist()
    bounds = [*starts, len(docs)][request.offset : request.offset + request.limit + 1]
    spans = [docs[start:end] for start, end in pairwise(bounds)]
    certain = dict(zip(groups.certain.docs.tolist(), groups.certain.firsts.tolist(), strict=True))
    listed = [_group(found, certain) for span in spans if (found := list(view.fetch_latest(span).values()))]
    extra = len(docs) - len({certain.get(doc, doc) for doc in docs.tolist()})
    return {"groups": listed, "total": len(starts), "copies": extra, "warnings": warnings}


def _group(documents: list[Stored], certain: dict[int, int]) -> Json:
    return {
        "ids": [one.id for one in documents],
        "titles": [one.title or one.text[:200] for one in documents],
        "exact": len({one.digest for one in documents}) == 1,
        "certain": len({certain.get(one.doc_id, one.doc_id) for one in documents}) == 1,
    }
