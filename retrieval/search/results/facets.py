"""What a request can ask of a set of matches besides their scores: an order by fields, groups, and counts of values."""

from collections.abc import Mapping, Sequence

from retrieval.documents import Json
from retrieval.engine.protocol import Facet, Query
from retrieval.search.parser.filters import parse_filter, warn_if_missing
from retrieval.search.requests import Page
from retrieval.search.view import View

MOST_VALUES = 200


def page_query(view: View, page: Page, count: int | None, warnings: list[str]) -> Query:
    match = parse_filter(view, page.filter, warnings)
    for field in (*page.facets, *([] if page.group_by is None else [page.group_by])):
        warn_if_missing(view, field, warnings)
    sort = checked_sort(view, page.sort, warnings)
    return Query(
        match, count=count, sort=sort, group_by=page.group_by, facets=page.facets, facet_size=MOST_VALUES
    )


def checked_sort(view: View, fields: Sequence[str], warnings: list[str]) -> list[str]:
    """`score` is the hit's own, unless the metadata has a field of that name."""
    checked = []
    for field in fields:
        sign, name = ("-", field[1:]) if field.startswith("-") else ("", field.removeprefix("+"))
        if name == "score" and not view.searcher.types(name):
            name = "_score"
        if name not in ("_score", "title"):
            warn_if_missing(view, name, warnings)
        checked.append(sign + name if sign or not name.startswith(("-", "+")) else f"+{name}")
    return checked


def shown_facets(facets: Mapping[str, Facet], total: int, warnings: list[str]) -> Json:
    """Return the part of a reply that gives the counts, and the size of the set that they are over."""
    found, histograms = {}, {field: own.histogram for field, own in facets.items() if own.histogram}
    for field, own in facets.items():
        found[field] = [{"value": value, "count": count} for value, count in own.values]
        if own.distinct > MOST_VALUES and own.histogram:
            found[field] = own.histogram["buckets"]
        elif own.distinct > MOST_VALUES:
            warnings.append(f"{field!r} has {own.distinct:,} values; the commonest {MOST_VALUES} are listed.")
    reply = {"facets": found, "facets_over": total} if facets else {}
    return reply | ({"histograms": histograms} if histograms else {})
