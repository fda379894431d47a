"""The `Searcher` on OpenSearch: one point in time of a collection's index."""

import base64
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import numpy as np

from retrieval import kernel
from retrieval.base import budget
from retrieval.base.arrays import Array, DocIds, Floats
from retrieval.copies.groups import Groups
from retrieval.documents import Json, Stored
from retrieval.engine.codes import no_codes
from retrieval.engine.columns import Column, Values
from retrieval.engine.fields import METADATA, OWN_FIELDS, TOPIC_FIELDS, items_at, searchable_texts, typed
from retrieval.engine.local.matcher import holders_in
from retrieval.engine.opensearch import orders, patterns, values
from retrieval.engine.opensearch.cluster import Cluster, unavailable, whole
from retrieval.engine.opensearch.copies import CopyCache
from retrieval.engine.opensearch.pages import Pager
from retrieval.engine.opensearch.queries import Translator, all_of, among
from retrieval.engine.opensearch.records import vector_field
from retrieval.engine.places import occurrences_in
from retrieval.engine.protocol import FieldValues, Keywords, Occurrences, Order, Query, Results, Statistics
from retrieval.engine.tree import (
    EVERYTHING,
    OTHER_FIELDS,
    Among,
    Compare,
    Fields,
    Like,
    Near,
    Node,
    OneOf,
    Pattern,
    Phrase,
)
from retrieval.errors import TooCostly, Unavailable
from retrieval.spaces.model import Model
from retrieval.store import documents
from retrieval.store.collections import State
from retrieval.store.sql.database import Database
from retrieval.text.analysis import Source, analyse, analyse_texts

PAGE = 10_000
"""OpenSearch gives no more hits at once."""
_KEEP_ALIVE = "2m"
_MOST_FORMS = 60_000
_KEYS_A_SCAN = 2**23
_KEPT_QUERIES = 256
_BITMAP = {
    "init_script": "state.bits = new long[params.size]",
    "map_script": "long at = doc['key'].value - params.first; "
    "long[] bits = state.bits; bits[(int) (at >> 6)] |= 1L << at",
    "combine_script": "return state.bits",
    "reduce_script": "long[] all = new long[params.size]; for (def own : states) { if (own != null) { "
    "for (int i = 0; i < all.length; i++) { all[i] |= own[i]; } } } return all;",
}
T = TypeVar("T")


class Point:
    """A point in time, which is released when no searcher has it."""

    def __init__(self, cluster: Cluster, index: str) -> None:
        reply = cluster.call(
            "POST",
            f"/{index}/_search/point_in_time",
            keep_alive=_KEEP_ALIVE,
            allow_partial_pit_creation="false",
        )
        weakref.finalize(self, cluster.unused_points.append, reply["pit_id"])
        self.json = {"id": whole(reply)["pit_id"], "keep_alive": _KEEP_ALIVE}


class OpenSearcher:
    def __init__(
        self,
        cluster: Cluster,
        index: str,
        database: Database,
        state: State,
        model: Model | None,
        centres: Floats | None,
        copies: CopyCache,
        renew: Callable[[], "OpenSearcher"],
    ) -> None:
        """The index holds all of the `state`. `renew` gives the collection's present searcher."""
        self._cluster, self._database, self._copies, self._renew = cluster, database, copies, renew
        self.index, self.state, self.model, self.version, self.centres = (
            index,
            state,
            model,
            state.model,
            centres,
        )
        self.size, self.doc_limit, self.zone = state.size, state.next_key, ZoneInfo(state.time_zone)
        self.lacking, self.is_broken = 0, False
        self._point = Point(cluster, index)
        # Another process may have indexed newer documents already.
        self._own = {"range": {"key": {"lt": state.next_key}}}
        self._queries: dict[Node, Json] = {}
        self._types: dict[str, frozenset[str]] = {}

    def _in_time(self, ask: Callable[[Json], T]) -> T:
        """A point in time runs out, and is lost with its node. Another of the same state is as good."""
        try:
            return ask(self._point.json)
        except Unavailable:
            self.is_broken = True
            if (fresh := self._renew()) is self or fresh.state != self.state:
                raise
            self._point = fresh._point
            return ask(self._point.json)

    def _body(self, query: Json, **more: Any) -> Json:
        return {"query": {"bool": {"must": query, "filter": self._own}}, **more}

    def ask(self, query: Json, wanted: str, **more: Any) -> Json:
        return self._in_time(lambda point: self._cluster.search(point, self._body(query, **more), wanted))

    def count_held(self) -> int:
        body = self._body(all_of(), track_total_hits=True)
        return int(self._cluster.search(self._point.json, body, "hits.total")["hits"]["total"]["value"])

    def aggregate(self, query: Json, aggregation: Json) -> Any:
        return self.ask(query, "aggregations", aggs={"own": aggregation})["aggregations"]["own"]

    def counts(self, match: Json, queries: Sequence[Json]) -> list[int]:
        blocks = (
            self.aggregate(match, {"filters": {"filters": list(own)}})
            for own in documents.chunks(queries, 100)
        )
        return [bucket["doc_count"] for block in blocks for bucket in block["buckets"]]

    def hits(self, query: Json, sort: Sequence[Any], count: int | None = None, **more: Any) -> Iterator[Json]:
        """Yield hits past any limit of OpenSearch's. The last of each one's `sort` is its doc id."""
        left, after = self.size if count is None else count, dict[str, Any]()
        while left > 0:
            size = min(left, more.get("size", PAGE))
            options = more | {"size": size, "sort": [*sort, "key"], **after}
            page = (
                self.ask(query, "hits.hits.sort,hits.hits.fields", **options).get("hits", {}).get("hits", [])
            )
            yield from page
            left, after = (
                (left - size) * (len(page) == size),
                {"search_after": page[-1]["sort"]} if page else {},
            )

    # Sets of documents

    def query(self, node: Node) -> Json:
        """Making one can take several requests, and a search asks for the same one several times."""
        if (found := self._queries.get(node)) is None:
            if len(self._queries) >= _KEPT_QUERIES:
                self._queries.clear()
            found = Translator(self).query(node)
            self._queries |= {} if isinstance(node, Among) else {node: found}
        return found

    def _blocks(self, query: Json) -> Iterator[DocIds]:
        """A bitmap is far quicker to send than hits are."""
        for first in range(0, self.doc_limit, _KEYS_A_SCAN):
            size = min(self.doc_limit - first, _KEYS_A_SCAN)
            inside = all_of(query, {"range": {"key": {"gte": first, "lt": first + size}}})
            bits = self.aggregate(
                inside, {"scripted_metric": _BITMAP | {"params": {"first": first, "size": size // 64 + 1}}}
            )
            yield first + np.flatnonzero(
                np.unpackbits(np.array(bits["value"], "<i8").view(np.uint8), bitorder="little")
            )

    def matching(self, query: Json) -> DocIds:
        return np.concatenate([np.empty(0, np.int64), *self._blocks(query)])

    def scan(self, match: Node) -> Iterator[DocIds]:
        return self._blocks(self.query(match))

    def count(self, match: Node) -> int:
        return self.total(self.query(match))

    def total(self, query: Json, **more: Any) -> int:
        return int(self.ask(query, "hits.total", track_total_hits=True, **more)["hits"]["total"]["value"])

    def _stored(self, docs: DocIds) -> Iterator[list[Stored]]:
        for block in documents.chunks(docs.tolist(), 200):
            budget.check()
            yield documents.by_doc_ids(self._database, self.state.key, list(block))

    def checked(self, node: Phrase | Near, fields: Fields, candidates: Json) -> DocIds:
        """Return those of some documents that match, by analysing them again."""
        found, usual = [np.empty(0, np.int64)], self.state.analyzer
        for block in self._stored(self.matching(candidates)):
            others = [Source(one.doc_id, usual, searchable_texts(one)) for one in block]
            found.append(holders_in(analyse(others), node, fields))
            if fields != OTHER_FIELDS:
                found.append(
                    holders_in(
                        analyse_texts(
                            usual, [(one.doc_id, one.title, one.text, one.language) for one in block]
                        ),
                        node,
                        fields,
                    )
                )
        return np.concatenate(found)

    # Orders

    def search(self, query: Query) -> Results:
        return Pager(self, query).results()

    def scored(self, order: Order, is_approximate: bool = False) -> Json:
        if isinstance(order, Keywords):
            return orders.by_keywords(order, self.mean_length, self.query)
        return orders.by_nearness(order, self.centres if is_approximate else None)

    def scores(self, order: Order, docs: DocIds) -> Array:
        scored = {"bool": {"must": self.scored(order), "filter": among(docs)}}
        found = {hit["sort"][1]: hit["sort"][0] for hit in self.hits(scored, ["_score"], len(docs))}
        if isinstance(order, Keywords):
            return np.array([found.get(doc, 0.0) for doc in docs.tolist()], dtype=np.float64)
        return np.array([orders.cosine_of(found.get(doc, np.nan)) for doc in docs.tolist()], dtype=np.float64)

    def vectors(self, space: str, docs: DocIds) -> Array:
        stored, name = self.state.stored_spaces.get(space), vector_field(space)
        none = np.empty((0, stored["dimensions"]), np.float32) if stored else self._no_codes[space]
        wanted, rows = np.unique(docs), np.zeros((len(np.unique(docs)), none.shape[1]), none.dtype)
        for block in documents.chunks(wanted.tolist(), 2000):
            for hit in self.hits(
                all_of(among(block), {"terms": {"spaces": [space]}}), [], len(block), docvalue_fields=[name]
            ):
                data = base64.urlsafe_b64decode(hit["fields"][name][0] + "==")
                rows[wanted.searchsorted(hit["sort"][0])] = np.frombuffer(data, none.dtype, none.shape[1])
        return np.asarray(rows[wanted.searchsorted(docs)])

    @cached_property
    def _no_codes(self) -> dict[str, Array]:
        return (
            {name: table.codes for name, table in no_codes(self.model).tables.items()} if self.model else {}
        )

    # Words

    @cached_property
    def mean_length(self) -> float:
        return max(
            float(self.aggregate(all_of(), {"sum": {"field": "length"}})["value"]) / max(self.size, 1), 1
        )

    def occurrences(self, terms: Sequence[str], docs: DocIds) -> Occurrences:
        """A text never changes under its doc id, so the database's is the one that was indexed."""
        places, shapes = [np.empty(0, np.uint64)], np.zeros((len(docs), 4), np.float32)
        for block in self._stored(docs):
            own = occurrences_in(
                analyse_texts(
                    self.state.analyzer, [(one.doc_id, one.title, one.text, one.language) for one in block]
                ),
                terms,
            )
            rows, shift = (
                docs.searchsorted([one.doc_id for one in block]),
                np.uint64(kernel.PLACE_BITS + kernel.TERM_BITS),
            )
            shapes[rows], numbers = own.shapes, own.places >> shift
            places.append(own.places - (numbers << shift) + (rows.astype(np.uint64)[numbers] << shift))
        return Occurrences(np.concatenate(places), shapes)

    def statistics(self, terms: Sequence[str], within: Node = EVERYTHING) -> list[Statistics]:
        match, found = self.query(within), []
        summed = {"track_total_hits": True, "aggs": {"own": {"sum": {"script": "_score"}}}}
        for block in documents.chunks(terms, 100):
            bodies = [
                self._body({"bool": {"must": {"term": {"terms": term}}, "filter": match}}, **summed)
                for term in block
            ]
            replies = self._in_time(lambda point: self._cluster.searches(point, bodies))  # noqa: B023
            in_fields = self.counts(match, [Translator(self).stems([term], OTHER_FIELDS) for term in block])
            found += [
                Statistics(
                    reply["hits"]["total"]["value"], round(reply["aggregations"]["own"]["value"]), count
                )
                for reply, count in zip(replies, in_fields, strict=True)
            ]
        return found

    def expand(
        self, pattern: Pattern, fields: Fields, within: Node = EVERYTHING, most: int | None = None
    ) -> Counter[str]:
        expression = f"{patterns.expression(pattern)}\t{Translator(self).places_expression(fields)}"
        size = _MOST_FORMS if most is None else min(20 * most, _MOST_FORMS)
        counted = {"terms": {"field": "forms", "include": expression, "size": size, "shard_size": size + 1}}
        reply = self.aggregate(all_of(self.query(within), {"regexp": {"forms": expression}}), counted)
        if most is None and (reply["sum_other_doc_count"] or reply["doc_count_error_upper_bound"]):
            raise TooCostly(
                f"On OpenSearch, a pattern's words are listed only up to {size:,}. Give it more letters."
            )
        found = Counter[str]()
        for bucket in reply["buckets"]:
            if patterns.fits(pattern, form := bucket["key"].rpartition("\t")[0]):
                found[form] += bucket["doc_count"]
        return found

    # Fields

    def distinct(
        self, name: str, match: Json, after: str = "", before: str | None = None
    ) -> Iterator[tuple[str, int]]:
        """Yield in order the tokens of a field of the index, with exact counts, which a terms aggregation lacks."""
        while True:
            source = {
                "size": PAGE,
                "sources": [{"token": {"terms": {"field": name}}}],
                "after": {"token": after},
            }
            buckets = self.aggregate(match, {"composite": source})["buckets"]
            for bucket in buckets:
                if before is not None and bucket["key"]["token"] >= before:
                    return
                yield (after := bucket["key"]["token"]), bucket["doc_count"]
            if len(buckets) < PAGE:
                return

    def tokens(self, field: values.Field, match: Json) -> Iterator[tuple[str, int]]:
        """Yield the token of each value that some documents have, and how many have it."""
        found = self.distinct(
            field.bucket, all_of(match, field.starting(values.KINDS)), f"{field.prefix}A", f"{field.prefix}G"
        )
        return ((token[len(field.prefix) :], count) for token, count in found)

    def value(self, field: values.Field, token: str) -> Any:
        """The whole of a string that was cut is read from a document that has it."""
        if not values.is_cut(token):
            return values.value_of(token)
        docs = np.array([hit["sort"][0] for hit in self.hits(field.among([token]), [], 10)])
        held = (item for block in self._stored(docs) for one in block for item in _items(one, field.name))
        if (found := next((item for item in held if values.token_of(typed(item)) == token), None)) is None:
            raise unavailable("a document changed while it was read")
        return found

    def field(self, name: str) -> values.Field:
        """A user's own `topic` or `suggested` field comes before ours."""
        if name in ("topic", "suggested") and not self.types(METADATA + name):
            return values.field_of(f"_{name}")
        return values.field_of(
            name if name in OWN_FIELDS + TOPIC_FIELDS or name.startswith(METADATA) else METADATA + name
        )

    def field_names(self) -> list[str]:
        return self._field_names

    @cached_property
    def _field_names(self) -> list[str]:
        return [name for name, _ in self.distinct("names", all_of())]

    def types(self, field: str) -> frozenset[str]:
        if field == "_copies":
            return self.copies_column().types
        if field not in self._types:
            counts = self.counts(all_of(), list(map(self.field(field).starting, values.TYPES)))
            self._types[field] = frozenset(
                name for name, count in zip(values.TYPES.values(), counts, strict=True) if count
            )
        return self._types[field]

    def tokens_by_doc(self, field: values.Field, match: Json) -> Iterator[tuple[int, list[str]]]:
        for hit in self.hits(all_of(match, field.starting(values.KINDS)), [], docvalue_fields=[field.bucket]):
            yield (
                hit["sort"][0],
                [
                    own[len(field.prefix) :]
                    for own in hit["fields"][field.bucket]
                    if own.startswith(field.prefix)
                ],
            )

    def values(self, field: str, docs: DocIds) -> FieldValues:
        if field == "_copies":
            return self.copies_column().of_docs(docs)
        own, places = self.field(field), dict[str, int]()
        pairs = [
            (doc, places.setdefault(token, len(places)))
            for doc, tokens in self.tokens_by_doc(own, among(docs))
            for token in tokens
            if token[0] in values.TYPES
        ]
        found = np.array(pairs, dtype=np.int64).reshape(-1, 2)
        return FieldValues(found[:, 0], found[:, 1], [self.value(own, token) for token in places])

    def ids(self, docs: DocIds) -> list[str]:
        """The database is quicker, and lacks only those that have been deleted or rewritten since."""
        found = documents.ids_of(self._database, self.state.key, docs.tolist())
        if gone := [doc for doc in docs.tolist() if doc not in found]:
            held = self.values("id", np.array(gone))
            found |= {
                doc: held.values[place]
                for doc, place in zip(held.docs.tolist(), held.places.tolist(), strict=True)
            }
        return [found[doc] for doc in docs.tolist()]

    def doc_ids(self, ids: Sequence[str]) -> DocIds:
        field, tokens, found = (
            values.field_of("id"),
            [values.token_of(("string", id)) for id in ids],
            dict[str, int](),
        )
        for block in documents.chunks(tokens, PAGE):
            found |= {
                token: doc for doc, own in self.tokens_by_doc(field, field.among(block)) for token in own
            }
        return np.array([found.get(token, -1) for token in tokens], dtype=np.int64)

    # Copies

    def copies(self) -> Groups:
        return self._groups

    @cached_property
    def _groups(self) -> Groups:
        return self._copies.groups(self._database, self)

    def copies_column(self) -> Column:
        groups, shared = self.copies(), Values()
        numbers = [shared.number(typed(id)) for id in self.ids(groups.fullest)]
        return Column(groups.docs, np.array(numbers, dtype=np.int32), shared, self.doc_limit)

    def with_copies_value(self, node: OneOf | Like | Compare) -> DocIds:
        return np.flatnonzero(self.copies_column().matching(node))


def _items(document: Stored, name: str) -> Iterable[Any]:
    return (
        items_at(document.metadata, name.removeprefix(METADATA))
        if name.startswith(METADATA)
        else [document.file, document.family, document.thread]
    )
