"""A collection as it would be if it held only the documents that pass a filter.

Spellings, completions, expansions, facets and the hints in errors are all drawn from a searcher. So the searcher
is what is confined, and nothing above it needs to know.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from retrieval.base.arrays import Array, DocIds
from retrieval.base.progress import Progress, silent
from retrieval.copies.groups import Groups
from retrieval.documents import Stored
from retrieval.engine.protocol import FieldValues, Occurrences, Order, Query, Results, Searcher, Statistics
from retrieval.engine.tree import (
    EVERYTHING,
    Among,
    And,
    Compare,
    Fields,
    InFields,
    Like,
    Node,
    Not,
    OneOf,
    Or,
    Pattern,
    all_of,
)
from retrieval.errors import Forbidden, InvalidInput
from retrieval.search.parser.filters import parse_key_filter
from retrieval.search.parser.names import refuse_slips
from retrieval.search.view import Index, Lexicon, View
from retrieval.store.sql.database import Database
from retrieval.text.vocabulary import Vocabulary

# A document's value in these is the id or a label of other documents.
_FROM_OTHERS = frozenset({"_copies", "_suggested", "_undecided", "suggested"})
_KEPT_VIEWS = 128


def _refusal(what: str) -> Forbidden:
    return Forbidden(f"{what} draws on the whole collection, and this key has a filter.", "filtered_key")


def _fields_in(node: Node) -> Iterator[str]:
    match node:
        case OneOf() | Like() | Compare():
            yield node.field
        case And() | Or():
            for child in node.children:
                yield from _fields_in(child)
        case Not() | InFields():
            yield from _fields_in(node.child)


class ConfinedSearcher:
    """The methods that take doc ids pass them on, since no other method gives out any beyond the scope."""

    def __init__(self, whole: Searcher, scope: Node) -> None:
        self._whole, self._scope = whole, scope
        self.size, self.doc_limit = whole.count(scope), whole.doc_limit
        self.state, self.model, self.version = (
            whole.state._replace(size=self.size),
            whole.model,
            whole.version,
        )
        self._types: dict[str, frozenset[str]] = {}

    def _within(self, match: Node, *named: str) -> Node:
        for field in (*_fields_in(match), *named):
            if field in _FROM_OTHERS:
                raise _refusal(f"The field {field}")
        return all_of(self._scope, match)

    @property
    def mean_length(self) -> float:
        return self._whole.mean_length

    def search(self, query: Query) -> Results:
        named = (*query.facets, query.group_by or "", *(field.lstrip("+-") for field in query.sort))
        return self._whole.search(query.changed(match=self._within(query.match, *named)))

    def scan(self, match: Node) -> Iterator[DocIds]:
        return self._whole.scan(self._within(match))

    def count(self, match: Node) -> int:
        return self._whole.count(self._within(match))

    def scores(self, order: Order, docs: DocIds) -> Array:
        return self._whole.scores(order, docs)

    def occurrences(self, terms: Sequence[str], docs: DocIds) -> Occurrences:
        return self._whole.occurrences(terms, docs)

    def statistics(self, terms: Sequence[str], within: Node = EVERYTHING) -> list[Statistics]:
        return self._whole.statistics(terms, self._within(within))

    def expand(
        self, pattern: Pattern, fields: Fields, within: Node = EVERYTHING, most: int | None = None
    ) -> Counter[str]:
        return +self._whole.expand(pattern, fields, self._within(within), most)

    def vectors(self, space: str, docs: DocIds) -> Array:
        return self._whole.vectors(space, docs)

    def field_names(self) -> list[str]:
        return [field for field in self._whole.field_names() if self.types(field)]

    def types(self, field: str) -> frozenset[str]:
        if field not in self._types:
            if field in _FROM_OTHERS or not (types := self._whole.types(field)):
                return frozenset()
            self._types[field] = types if self.count(Not(OneOf(field, (None,)))) else frozenset()
        return self._types[field]

    def values(self, field: str, docs: DocIds) -> FieldValues:
        self._within(EVERYTHING, field)
        return self._whole.values(field, docs)

    def ids(self, docs: DocIds) -> list[str]:
        return self._whole.ids(docs)

    def doc_ids(self, ids: Sequence[str]) -> DocIds:
        docs = self._whole.doc_ids(ids)
        own = np.concatenate([docs[:0], *self.scan(Among(docs[docs >= 0]))])
        return np.where(np.isin(docs, own), docs, -1)

    def copies(self) -> Groups:
        raise _refusal("Grouping copies")


class _HeldColumns(dict[str, int]):
    """Answers `get` and `in` for just those of a model's terms that a lexicon's documents hold."""

    def __init__(self, columns: dict[str, int], lexicon: Lexicon) -> None:
        self._columns, self._lexicon = columns, lexicon

    def __contains__(self, term: Any) -> bool:
        return term in self._columns and self._lexicon.frequency(term) > 0

    def get(self, term: str, default: Any = None) -> Any:
        return self._columns[term] if term in self else default


@dataclass(frozen=True, eq=False)
class _HeldVocabulary(Vocabulary):
    """A model has read every document. That it knows a word would show that someone has written it."""

    held: _HeldColumns

    @cached_property
    def columns(self) -> dict[str, int]:
        return self.held


class ConfinedView(View):
    def __init__(self, database: Database, searcher: ConfinedSearcher) -> None:
        super().__init__(database, searcher)
        if self.model:
            whole = self.model.vocabulary
            held = _HeldColumns(whole.columns, self.lexicon)
            self.model = replace(
                self.model, vocabulary=_HeldVocabulary(whole.terms, whole.words, whole.idf, held)
            )

    def value_counts(self, field: str, match: Node = EVERYTHING) -> dict[Any, int]:
        return {} if field in _FROM_OTHERS else super().value_counts(field, match)

    def fetch(self, docs: Array | Sequence[int]) -> list[Stored]:
        return [replace(one, suggested=None) if one.suggested else one for one in super().fetch(docs)]

    def fetch_latest(self, docs: DocIds) -> dict[int, Stored]:
        """A document that was rewritten since the view was made may have another owner now."""
        return {document.doc_id: document for document in self.fetch(docs)}

    def named(self, ids: Sequence[str]) -> dict[str, Stored]:
        docs = self.doc_ids(ids)
        return {document.id: document for document in self.fetch(docs[docs >= 0])}


def _confined(view: View, filter: str) -> View:
    """The views of the latest filters are kept for as long as the whole one is."""
    kept: dict[str, View] = view.remembered("confined views", dict)
    if (own := kept.pop(filter, None)) is None:
        try:
            scope = parse_key_filter(view, json.loads(filter), [])
        except InvalidInput:
            # The reason may name other documents' fields.
            raise Forbidden("This key's filter does not fit this collection.", "filtered_key") from None
        own = ConfinedView(view.database, ConfinedSearcher(view.searcher, scope))
        for stale in list(kept)[:-_KEPT_VIEWS]:
            kept.pop(stale, None)
    kept[filter] = own
    return own


class _ConfinedIndex(Index):
    """It has no engine of its own, so all that it can give is confined views."""

    def __init__(self, whole: Index, filter: str) -> None:
        self._whole, self._filter = whole, filter

    def view(self, progress: Progress = silent) -> View:
        return _confined(self._whole.view(progress), self._filter)

    def recent(self) -> tuple[View, int]:
        """The number of changes that it lacks would count other people's."""
        view, behind = self._whole.recent()
        return _confined(view, self._filter), min(behind, 1)


def confined_index(whole: Index, filters: Sequence[str]) -> Index:
    """Each filter is JSON, and is read among the documents that pass those before it."""
    return reduce(_ConfinedIndex, filters, whole)


def check_fit(indexes: Iterable[Index], filter: str) -> None:
    """Refuse a new filter if it fits none of the collections that it is for."""
    failure = None
    for index in indexes:
        view, warnings = index.recent()[0], list[str]()
        try:
            scope = parse_key_filter(view, json.loads(filter), warnings)
            # A mistyped name under a negation holds nothing back.
            if view.searcher.count(scope) == view.size:
                refuse_slips(view, warnings)
            return
        except InvalidInput as error:
            failure = failure or error
    if failure:
        raise failure
