"""One `Query` on OpenSearch: the head, what the order holds and the rest, sorted, grouped and counted."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from retrieval.base import budget
from retrieval.base.arrays import mask_of
from retrieval.documents import Json
from retrieval.engine import facets
from retrieval.engine.columns import Column, Values, grouped_by, signed
from retrieval.engine.fields import typed
from retrieval.engine.opensearch import orders, values
from retrieval.engine.opensearch.queries import NOTHING, all_of, among, any_of, none_of
from retrieval.engine.protocol import DECIMALS, Facet, Hits, Keywords, Nearest, Query, Results
from retrieval.errors import InvalidInput

if TYPE_CHECKING:
    from retrieval.engine.opensearch.searcher import OpenSearcher

_BYTES_A_HIT, _BYTES_A_VALUE = 200, 400
# Of a list, the item that would come first counts. A missing value comes last either way.
_PLACE = """
String found = null;
for (String token : doc[params.bucket]) {
  if (token.compareTo(params.past) >= 0) { break; }
  if (token.startsWith(params.prefix)) { found = token; if (params.ascending) { break; } }
}
return found != null ? found : params.ascending ? 'z' : '';
"""


class Row(NamedTuple):
    doc: int
    score: float
    places: Sequence[Any]
    """What it is sorted by, for each field."""


class Pager:
    def __init__(self, searcher: "OpenSearcher", query: Query) -> None:
        self._searcher, self._query, self._match = searcher, query, searcher.query(query.match)
        self._fields = [signed(field) for field in query.sort]
        self._cap = float(query.head.scores.min(initial=np.inf))
        self._others = (
            all_of(self._match, none_of(among(query.head.docs))) if len(query.head) else self._match
        )

    def results(self) -> Results:
        query, searcher = self._query, self._searcher
        if query.min_score is not None:
            kept = [
                row
                for row in self._rows(None, query.min_score)
                if round(row.score, DECIMALS) >= query.min_score
            ]
            members, total, rows = among([row.doc for row in kept]), len(kept), self._sorted(kept)
        else:
            members = self._members()
            rows, total = (
                self._sorted(list(self._rows(None if query.group_by is not None else query.count))),
                searcher.total(members),
            )
        hits = Hits(
            np.array([row.doc for row in rows], dtype=np.int64),
            np.array([row.score for row in rows], dtype=np.float64),
        )
        groups = None
        if query.group_by is not None:
            hits, groups = grouped_by(self._first_values(query.group_by, members), hits)
        return Results(
            hits[: query.count], total, {name: self._facet(name, members) for name in query.facets}, groups
        )

    def _held(self) -> Json:
        order = self._query.order
        if isinstance(order, Nearest):
            return {"terms": {"spaces": [order.space]}}
        return self._searcher.scored(order) if order else all_of()

    def _members(self) -> Json:
        query = self._query
        return (
            self._match
            if query.exhaustive
            else all_of(self._match, any_of([self._held(), among(query.head.docs)]))
        )

    def _rows(self, count: int | None, least: float = -np.inf) -> Iterator[Row]:
        """Yield the first `count` of each part. Without a sort, a part is read only if those before it are too few."""
        head = dict(zip(self._query.head.docs.tolist(), self._query.head.scores.tolist(), strict=True))
        found = {row.doc: row for row in self._read(all_of(self._match, among(list(head))), len(head), False)}
        yield from (found[doc]._replace(score=score) for doc, score in head.items() if doc in found)
        left = count if count is None or self._fields else max(count - len(found), 0)
        tail = self._tail(left, least) if self._query.order else []
        yield from tail
        left = left if left is None or self._fields else max(left - len(tail), 0)
        if least <= 0 and (self._query.exhaustive or not self._query.order):
            rest = all_of(self._others, none_of(self._held())) if self._query.order else self._others
            last = min([0.0, self._cap, *(row.score for row in tail[-1:] if not self._fields)])
            yield from (row._replace(score=last) for row in self._read(rest, left, False))

    def _tail(self, count: int | None, least: float) -> list[Row]:
        order, scale, rows = self._query.order or Keywords(), self._query.scale, list[Row]()
        is_nearest, bound = isinstance(order, Nearest), (least - 10.0**-DECIMALS) / (scale or 1)
        bound = orders.score_of(bound) if is_nearest else bound
        more = {"min_score": bound} if bound > 0 else {}
        # Few documents of the nearest cells may pass a filter, and then all that pass it are scored.
        for is_approximate in (True, False) if self._may_approximate(count) else (False,):
            scored = {"bool": {"must": self._searcher.scored(order, is_approximate), "filter": self._others}}
            if len(rows := list(self._read(scored, count, True, **more))) == count:
                break
        return [
            row._replace(
                score=min(scale * (orders.cosine_of(row.score) if is_nearest else row.score), self._cap)
            )
            for row in rows
        ]

    def _may_approximate(self, count: int | None) -> bool:
        order, searcher = self._query.order, self._searcher
        if (
            not isinstance(order, Nearest)
            or order.is_exact
            or order.space != "detail"
            or searcher.centres is None
            or count is None
        ):
            return False
        return self._match == all_of() or 2 * searcher.total(self._match) > searcher.size

    def _read(self, query: Json, count: int | None, is_scored: bool, **more: Any) -> Iterator[Row]:
        sort = [self._sort(name, sign) for name, sign in self._fields if is_scored or name != "_score"] + [
            "_score"
        ] * is_scored
        for number, hit in enumerate(
            () if query is NOTHING else self._searcher.hits(query, sort, count, **more)
        ):
            if not number % 10_000:
                budget.reserve(_BYTES_A_HIT * number * (count is not None))
            given = iter(hit["sort"])
            places = [next(given) if is_scored or name != "_score" else None for name, _ in self._fields]
            yield Row(hit["sort"][-1], hit["sort"][-2] if is_scored else 0.0, places)

    def _sort(self, name: str, sign: int) -> Json:
        direction = "asc" if sign > 0 else "desc"
        if name == "_score":
            return {"_score": direction}
        if name == "_copies":
            raise InvalidInput(
                "On OpenSearch, hits cannot be sorted by _copies. Group them by it.", "not_on_opensearch"
            )
        field = values.field_of(name) if name == "title" else self._searcher.field(name)
        given = {
            "bucket": field.bucket,
            "prefix": field.prefix,
            "past": f"{field.prefix}5",
            "ascending": sign > 0,
        }
        return {
            "_script": {"type": "string", "order": direction, "script": {"source": _PLACE, "params": given}}
        }

    def _sorted(self, rows: list[Row]) -> list[Row]:
        """Each sort is stable, so ties stay in the order of their scores."""
        for at, (name, sign) in reversed(list(enumerate(self._fields))):
            rows.sort(
                key=lambda row: round(row.score, DECIMALS) if name == "_score" else row.places[at],
                reverse=sign < 0,
            )
        return rows

    def _first_values(self, name: str, members: Json) -> Column:
        """Return a column with each document's first value, as its token."""
        if name == "_copies":
            return self._searcher.copies_column()
        shared, pairs = Values(), []
        for doc, tokens in self._searcher.tokens_by_doc(self._searcher.field(name), members):
            firsts = [token[1:] for token in tokens if token[0] == values.FIRST]
            plain = (token for token in tokens if token[0] in values.TYPES and token != values.OTHER)
            pairs += [(doc, shared.number(typed(token))) for token in firsts or islice(plain, 1)]
        found = np.array(pairs, dtype=np.int64).reshape(-1, 2)
        return Column(found[:, 0], found[:, 1], shared, self._searcher.doc_limit)

    def _facet(self, name: str, members: Json) -> Facet:
        searcher, most = self._searcher, self._query.facet_size
        if name == "_copies":
            docs = searcher.matching(members)
            return facets.facet(name, searcher.copies_column(), mask_of(docs, searcher.doc_limit), docs, most)
        field, shared, counts = searcher.field(name), Values(searcher.zone), []
        for token, count in searcher.tokens(field, members):
            shared.number(typed(searcher.value(field, token)))
            counts.append(count)
            if not len(counts) % 10_000:
                budget.reserve(_BYTES_A_VALUE * len(counts))
        column = Column(np.arange(len(counts)), np.arange(len(counts)), shared, len(counts))
        found = facets.of_counts(name, column, np.array(counts, dtype=np.int64), most)
        return self._recounted(
            field,
            members,
            found,
            has_lists=bool(found.histogram)
            and searcher.total(all_of(members, field.starting(values.FIRST))) > 0,
        )

    def _recounted(self, field: values.Field, members: Json, found: Facet, has_lists: bool) -> Facet:
        """A count is what a filter leaves: a day also finds its moments, and a list counts once in a bucket."""
        searcher, zone = self._searcher, self._searcher.zone
        filters = {
            at: own
            for at, (value, _) in enumerate(found.values)
            if values.finds_others(field, value) and (own := any_of(values.equal_to(field, [value], zone)))
        }
        counts = dict(zip(filters, searcher.counts(members, list(filters.values())), strict=True))
        pairs = sorted(
            ((value, counts.get(at, count)) for at, (value, count) in enumerate(found.values)),
            key=lambda pair: -pair[1],
        )
        if has_lists and found.histogram:
            buckets = found.histogram["buckets"]
            for bucket, count in zip(
                buckets,
                searcher.counts(
                    members, [values.inside(field, own["from"], own["to"], zone) for own in buckets]
                ),
                strict=True,
            ):
                bucket["count"] = count
        return found._replace(values=pairs)
