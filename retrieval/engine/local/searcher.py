"""The local engine's `Searcher`: its segments at one point of the change sequence."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, TypeVar, cast

import numpy as np

from retrieval import kernel
from retrieval.base import budget
from retrieval.base.arrays import Array, DocIds, Mask, mask_of, passes
from retrieval.copies.groups import CopyFinder, Groups
from retrieval.engine.columns import Column, Values, grouped_by
from retrieval.engine.facets import facet
from retrieval.engine.fields import METADATA, OWN_FIELDS, TOPIC_FIELDS, typed
from retrieval.engine.local import order as orders
from retrieval.engine.local.chain import Segment, live_masks
from retrieval.engine.local.column_cache import Columns
from retrieval.engine.local.fields import FieldSegment
from retrieval.engine.local.matcher import matches, parts_in, stem_holders
from retrieval.engine.local.term_reader import Bm25, TermReader
from retrieval.engine.local.term_segment import TermSegment, compiled_pattern
from retrieval.engine.local.vectors import VectorReader
from retrieval.engine.protocol import (
    DECIMALS,
    FieldValues,
    Hits,
    Keywords,
    Occurrences,
    Order,
    Query,
    Results,
    Statistics,
)
from retrieval.engine.tree import (
    EVERYTHING,
    OTHER_FIELDS,
    TEXT_FIELDS,
    Among,
    And,
    AnyStem,
    Fields,
    Node,
    Not,
    Pattern,
)
from retrieval.kernel import Set
from retrieval.spaces.model import Model
from retrieval.store import documents, splits
from retrieval.store.collections import State
from retrieval.store.sql import json_text
from retrieval.store.sql.database import Database

_BLOCK = 20_000
_KEPT_RESULTS = 64
_FEW_IDS = 5
T = TypeVar("T")


@dataclass(eq=False)
class LocalSearcher:
    database: Database
    state: State
    alive: Mask
    """By doc id. Every mask of this searcher is as long."""
    text_segments: Sequence[TermSegment]
    field_segments: Sequence[FieldSegment]
    readers: Mapping[str, VectorReader]
    model: Model | None
    version: int | None
    lacking: int
    """How many of the state's changes it does not hold."""
    columns: Callable[[], Columns]
    finder: Callable[[], CopyFinder]
    """These two outlast a searcher. Like the readers, they are not made for an import, which never searches."""
    segments: Sequence[Segment]
    _results: dict[Hashable, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.size, self.doc_limit = int(np.count_nonzero(self.alive)), len(self.alive)
        self._living = kernel.set_of(self.alive)

    @cached_property
    def terms(self) -> TermReader:
        """The words of titles and texts."""
        return TermReader(self.text_segments, [self.alive] * len(self.text_segments), self.alive)

    @cached_property
    def fields(self) -> TermReader:
        """The words of metadata."""
        return TermReader(self.field_segments, live_masks(self.field_segments, self.alive), self.alive)

    @cached_property
    def _bm25(self) -> Bm25:
        return Bm25(self.terms, self.fields)

    @property
    def mean_length(self) -> float:
        return self._bm25.mean_length

    def search(self, query: Query) -> Results:
        order, count = query.order, query.count
        if query.is_plain and not len(query.head):
            if isinstance(order, Keywords):
                return Results(*self._by_keywords(query, order, self._set(query.match), count))
            return Results(*self._top(query, self._mask(query.match), count))
        allowed = self._mask(query.match)
        if order is not None and not query.exhaustive:
            held = self._held(order, query.match)
            held[query.head.docs[passes(allowed, query.head.docs)]] = True
            allowed = held
        if query.min_score is not None:
            allowed = mask_of(self._down_to(query, allowed, query.min_score), self.doc_limit)
        hits, groups = self._page(query, allowed)
        if not query.facets:
            return Results(hits, int(np.count_nonzero(allowed)), {}, groups)
        docs = allowed.nonzero()[0]
        facets = {
            name: facet(name, self.column(name), allowed, docs, query.facet_size) for name in query.facets
        }
        return Results(hits, len(docs), facets, groups)

    def _page(self, query: Query, members: Mask) -> tuple[Hits, dict[int, int] | None]:
        if query.group_by is not None:
            ranked = orders.sorted_by(self, self._ranked(query, members, None), query.sort)
            hits, groups = grouped_by(self.column(query.group_by), ranked)
            return hits[: query.count], groups
        if not query.sort:
            return self._ranked(query, members, query.count), None
        if query.count is not None:
            members = orders.first_by_field(self, members, query.sort[0], query.count)
        return orders.sorted_by(self, self._ranked(query, members, None), query.sort)[: query.count], None

    def _down_to(self, query: Query, members: Mask, min_score: float) -> DocIds:
        depth = 256
        while True:
            hits = self._ranked(query, members, depth)
            is_kept = hits.scores.round(DECIMALS) >= min_score
            if len(hits) < depth or not is_kept[-1]:
                return hits.docs[is_kept]
            depth *= 8

    def _ranked(self, query: Query, members: Mask, count: int | None) -> Hits:
        """Return the first of some documents: the head, those that the order holds, and then the rest."""
        hits = query.head[passes(members, query.head.docs)]
        if count is None or len(hits) < count:
            tail = self._top(query, members, count)[0]
            # The cap is that of the whole head, so that no score depends on which documents were asked about.
            tail.scores = np.minimum(tail.scores, query.head.scores.min(initial=np.inf))
            hits = orders.followed_by(hits, tail)
        if query.exhaustive and query.order is not None and (count is None or len(hits) < count):
            rest = np.flatnonzero(members & ~mask_of(hits.docs, self.doc_limit))[:count]
            hits = orders.followed_by(hits, Hits(rest, np.zeros(len(rest))))
        return hits[:count]

    def _top(self, query: Query, allowed: Mask, count: int | None) -> tuple[Hits, int]:
        """Return the first that the order holds, and how many it holds."""
        order = query.order
        if order is None:
            docs = np.flatnonzero(allowed)
            return Hits(docs[:count], np.zeros(len(docs[:count]))), len(docs)
        if isinstance(order, Keywords):
            return self._by_keywords(query, order, kernel.set_of(allowed), count)
        reader, count = self.readers[order.space], self.size if count is None else min(count, self.size)
        hits = reader.top(order, count, None if allowed is self.alive else allowed)
        total = reader.count if allowed is self.alive else int(np.count_nonzero(reader.held & allowed))
        return Hits(hits.docs, query.scale * hits.scores), total

    def _by_keywords(
        self, query: Query, order: Keywords, allowed: Set, count: int | None
    ) -> tuple[Hits, int]:
        depth = self.size if count is None else min(count, self.size)
        docs, scores, total = self._bm25.of(order, self._set).ranked(allowed, depth)
        return Hits(docs, scores if query.scale == 1 else query.scale * scores), total

    def _held(self, order: Order, match: Node) -> Mask:
        """Return a new mask of the matches that an order holds."""
        if not isinstance(order, Keywords):
            return self.readers[order.space].held & self._mask(match)
        held = kernel.no_docs(self.doc_limit)
        self._bm25.of(order, self._set).ranked(self._set(match), 0, held)
        return kernel.mask_from(held, self.doc_limit)

    def _mask(self, node: Node) -> Mask:
        return self.alive if node is EVERYTHING else matches(self, node)

    def _set(self, node: Node) -> Set:
        if node is EVERYTHING:
            return self._living
        if isinstance(node, And) and len(node.children) == 1:
            return self._set(node.children[0])
        if isinstance(node, And | Among) or (isinstance(node, Not) and isinstance(node.child, Among)):
            return kernel.set_of(self._mask(node))
        if isinstance(node, AnyStem):
            return self.remembered(("set", node), lambda: stem_holders(self, node.pattern) & self._living)
        return self.remembered(("set", node), lambda: kernel.set_of(self._mask(node)))

    def scan(self, match: Node) -> Iterator[DocIds]:
        yield np.flatnonzero(self._mask(match))

    def count(self, match: Node) -> int:
        if isinstance(match, AnyStem):
            return int(np.bitwise_count(self._set(match)).sum())
        return int(np.count_nonzero(self._mask(match)))

    def scores(self, order: Order, docs: DocIds) -> Array:
        if isinstance(order, Keywords):
            return self._bm25.of(order, self._set).scores(docs)
        return self.readers[order.space].scores(order, docs)

    def occurrences(self, terms: Sequence[str], docs: DocIds) -> Occurrences:
        return Occurrences(*kernel.occurrences(self.terms.compiled, terms, docs))

    def statistics(self, terms: Sequence[str], within: Node = EVERYTHING) -> list[Statistics]:
        own = None if within is EVERYTHING else self._set(within)
        counts = kernel.count_terms(self.terms.compiled, self.fields.compiled, terms, own)
        return [
            Statistics(documents, occurrences, in_fields) for documents, occurrences, in_fields, _ in counts
        ]

    def expand(
        self, pattern: Pattern, fields: Fields, within: Node = EVERYTHING, most: int | None = None
    ) -> Counter[str]:
        if fields in (TEXT_FIELDS, OTHER_FIELDS) and (compiled := compiled_pattern(pattern)):
            budget.check()
            reader = self.terms if fields == TEXT_FIELDS else self.fields
            return kernel.count_forms(
                reader.compiled, compiled, None if within is EVERYTHING else self._set(within), most
            )
        found, mask = Counter[str](), None if within is EVERYTHING else self._mask(within)
        for part, passages in parts_in(self, fields):
            found.update(part.occurrences(pattern, passages, mask, most))
        return found

    def vectors(self, space: str, docs: DocIds) -> Array:
        return self.readers[space].lookup(docs)

    def field_names(self) -> list[str]:
        return self._field_names

    @cached_property
    def _field_names(self) -> list[str]:
        names = {name for part in self.fields.parts for name in part.segment.fields}
        return sorted(name for name in names if name.startswith(METADATA))

    def types(self, field: str) -> frozenset[str]:
        return self.column(field).types

    def values(self, field: str, docs: DocIds) -> FieldValues:
        return self.column(field).of_docs(docs)

    def ids(self, docs: DocIds) -> list[str]:
        if len(docs) <= _FEW_IDS:
            return list(map(self._id, docs.tolist()))
        column = self.column("id")
        numbers = np.zeros(self.doc_limit, dtype=np.int32)
        numbers[column.docs] = column.numbers
        return [column.values[number][1] for number in numbers[docs].tolist()]

    def _id(self, doc: int) -> str:
        """This spares a search that needs one id the loading of them all."""
        for segment, *_ in reversed(self.fields.parts):
            for row in np.flatnonzero(segment.docs == doc).tolist():
                return str(json_text.loads(cast(FieldSegment, segment).rows[row])["id"])
        raise KeyError(doc)

    def doc_ids(self, ids: Sequence[str]) -> DocIds:
        if not ids:
            return np.empty(0, dtype=np.int64)
        column = self.column("id")
        numbers = np.array([column.shared.number_of.get(("string", id), -1) for id in ids])
        docs = np.full(max(column.numbers.max(initial=0), numbers.max()) + 2, -1, dtype=np.int64)
        docs[column.numbers] = column.docs
        return np.asarray(docs[numbers])

    def copies(self) -> Groups:
        return self.remembered("copies", self._groups)

    def _groups(self) -> Groups:
        with self.database.reading() as connection:
            split = splits.parts(connection, self.state.key)
        doc_ids, parts = self.doc_ids(list(split)), np.zeros(self.doc_limit, dtype=np.int64)
        parts[doc_ids[doc_ids >= 0]] = np.array(list(split.values()))[doc_ids >= 0]
        names = [name.removeprefix(METADATA) for name in self.field_names()]
        return self.finder().groups(
            lambda: [part.segment.sketches for part in self.terms.parts],
            self.alive,
            names,
            lambda name: self.column(METADATA + name),
            parts,
            lambda docs: documents.by_doc_ids(self.database, self.state.key, docs),
        )

    def remembered(self, name: Hashable, compute: Callable[[], T]) -> T:
        """Paging repeats a filter, so results are kept for as long as the searcher is."""
        results = self._results
        if (result := results.pop(name, None)) is None:
            result = compute()
            if len(results) >= _KEPT_RESULTS:
                # The dictionary is in the order of last use. Threads share it, so its names are copied in one step.
                for stale in list(results)[: _KEPT_RESULTS // 4]:
                    results.pop(stale, None)
        results[name] = result
        return cast(T, result)

    def column(self, name: str) -> Column:
        """A user's own `topic` or `suggested` field comes before ours, which `_topic` and `_suggested` always mean."""
        if name in TOPIC_FIELDS:
            return self.remembered(name, partial(self._topics, name))
        if name == "_copies":
            return self.remembered(name, self._fullest_copies)
        full = name if name in OWN_FIELDS or name.startswith(METADATA) else METADATA + name
        own = self.remembered(
            ("column", full),
            lambda: self.columns().get(full, self.fields.parts, self.doc_limit, self.state.time_zone),
        )
        return self.column(f"_{name}") if name in ("topic", "suggested") and not len(own.docs) else own

    def titles(self) -> Column:
        with self.database.reading() as connection:
            return self.columns().titles(self.alive, partial(documents.titles, connection, self.state.key))

    def _fullest_copies(self) -> Column:
        groups, values = self.copies(), Values()
        numbers = [values.number(typed(id)) for id in self.ids(groups.fullest)]
        return Column(groups.docs, np.array(numbers, dtype=np.int32), values, self.doc_limit)

    def _topics(self, name: str) -> Column:
        docs = numbers = np.empty(0, dtype=np.int64)
        if model := self.model:
            docs = np.flatnonzero(self.readers["topic"].held)
            numbers = model.topics.assign(self.vectors("topic", docs))
            if name == "_subtopic":
                blocks = [slice(at, at + _BLOCK) for at in range(0, len(docs) or 1, _BLOCK)]
                assign = model.topics.subtopics.assign
                numbers = np.concatenate(
                    [assign(numbers[one], self.vectors("detail", docs[one])) for one in blocks]
                )
        values = Values()
        for number in range(numbers.max(initial=-1) + 1):
            values.number(typed(number))
        return Column(docs[numbers >= 0], numbers[numbers >= 0], values, self.doc_limit)
