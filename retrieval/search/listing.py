"""Documents without ranking: sorted, or in the order in which their texts arrived."""

import numpy as np

from retrieval.base.budget import Budget
from retrieval.documents import Json
from retrieval.engine.fields import METADATA
from retrieval.engine.tree import Among, Not, OneOf
from retrieval.errors import InvalidInput
from retrieval.search.requests import Listing
from retrieval.search.results.facets import page_query, shown_facets
from retrieval.search.view import View
from retrieval.settings import limits


def page(view: View, request: Listing) -> Json:
    """Nothing is ranked, so any offset is cheap and only the page's size is limited."""
    if request.limit > limits().window:
        raise InvalidInput(
            f"limit may be at most {limits().window:,}. Use export to get all.", "window_too_large"
        )
    warnings: list[str] = []
    with Budget(limits().query_seconds):
        query = page_query(view, request, min(request.offset, view.size) + request.limit, warnings)
        if request.distinct:
            copies = view.searcher.copies().certain
            query.match = Among(np.flatnonzero(copies.one_of_each(view.mask(query.match))))
        hits, total, facets, sizes = view.searcher.search(query)
    documents = [
        document.to_json() | ({} if sizes is None else {"group_size": sizes[doc]})
        for doc, document in view.fetch_latest(hits.docs[min(request.offset, len(hits)) :]).items()
    ]
    reply = {"documents": documents, "total": total if sizes is None else len(sizes)}
    return reply | shown_facets(facets, total, warnings) | {"warnings": warnings}


def fields(view: View) -> list[Json]:
    """Return each key of the metadata with the types of its values, and how many documents have it."""
    searcher = view.searcher
    return [
        {
            "name": field.removeprefix(METADATA),
            "types": sorted(searcher.types(field)),
            "documents": count,
        }
        for field in searcher.field_names()
        if (count := searcher.count(Not(OneOf(field, (None,)))))
    ]
