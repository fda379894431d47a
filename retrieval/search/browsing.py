"""Documents without ranking, in the order in which their texts arrived."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from retrieval.arrays import Keys
from retrieval.documents import Json
from retrieval.errors import InvalidInput
from retrieval.index.view import View
from retrieval.limits import limits
from retrieval.search.facets import facets
from retrieval.search.filters import matching
from retrieval.search.requests import Page


def passing(view: View, filter: Mapping[str, Any] | None, warnings: list[str]) -> Keys:
    return np.flatnonzero(matching(view, filter or {}, warnings))


def page(view: View, request: Page) -> Json:
    """Nothing is ranked, so any offset is cheap and only the page's size is limited."""
    if request.limit > limits().window:
        raise InvalidInput(
            f"limit may be at most {limits().window:,}. Use export to get all.", "window_too_large"
        )
    warnings: list[str] = []
    keys = passing(view, request.filter, warnings)
    found = view.fetch(keys[min(request.offset, len(keys)) :][: request.limit])
    reply = {"documents": [document.to_json() for document in found], "total": len(keys)}
    return reply | facets(view, request.facets, keys, warnings) | {"warnings": warnings}
