"""Documents without ranking: sorted, or in the order in which their texts arrived."""

from retrieval.documents import Json
from retrieval.errors import InvalidInput
from retrieval.index.ranked import Ranked
from retrieval.index.snapshot import Snapshot
from retrieval.search.parser.matching import passing
from retrieval.search.requests import Listing
from retrieval.search.results.facets import facets
from retrieval.search.results.order import grouped_by, sorted_by
from retrieval.settings import limits


def page(snapshot: Snapshot, request: Listing) -> Json:
    """Nothing is ranked, so any offset is cheap and only the page's size is limited."""
    if request.limit > limits().window:
        raise InvalidInput(
            f"limit may be at most {limits().window:,}. Use export to get all.", "window_too_large"
        )
    warnings: list[str] = []
    among = passing(snapshot, request.filter, warnings)
    among = snapshot.copies.one_of_each(among) if request.distinct else among
    listed, sizes = sorted_by(snapshot, Ranked.unscored(among), request.sort, warnings), None
    if request.group_by is not None:
        listed, sizes = grouped_by(snapshot, listed, request.group_by, warnings)
    start = min(request.offset, len(listed))
    found = snapshot.fetch_latest(listed.keys[start : start + request.limit])
    documents = [
        document.to_json() | ({} if sizes is None else {"group_size": sizes[key]})
        for key, document in found.items()
    ]
    reply = {"documents": documents, "total": len(listed)}
    return reply | facets(snapshot, request.facets, among, warnings) | {"warnings": warnings}
