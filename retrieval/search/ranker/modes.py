"""Each mode as a query for the engine. Matches and scores are settled first, and a filter then narrows them."""

from dataclasses import replace
from typing import Protocol

import numpy as np

from retrieval.engine.protocol import NO_HITS, Hits, Keywords, Nearest, Query, Results
from retrieval.engine.tree import EVERYTHING, all_of
from retrieval.errors import InvalidInput
from retrieval.search.ranker.features import words_of
from retrieval.search.ranker.fusion import Fusion
from retrieval.search.ranker.intent import Intent
from retrieval.search.ranker.orders import keywords_of, nearest_in
from retrieval.search.ranker.scale import Weights
from retrieval.search.view import View
from retrieval.spaces.space import Metric
from retrieval.spaces.stored import StoredSpace

_RERANKED = 500


class Ranker(Protocol):
    def results(self, query: Query) -> Results:
        """The query has the filter and says what to return. The ranker adds the matches and their order."""

    def signals(self, doc: int, score: float) -> dict[str, float]:
        """Return the parts of a hit's score."""


def ranker_for(view: View, intent: Intent, mode: str, warnings: list[str], weights: Weights | None) -> Ranker:
    if mode not in ("hybrid", "keyword"):
        view.space(mode)
    if intent.is_blank:
        return _Unranked(view)
    if mode == "keyword":
        return _ByKeywords(view, intent)
    if mode == "hybrid":
        return Hybrid(view, intent, warnings, weights)
    return _ByVector(view, intent, mode, warnings)


class _Unranked:
    def __init__(self, view: View) -> None:
        self._view = view

    def results(self, query: Query) -> Results:
        return self._view.searcher.search(query)

    def signals(self, doc: int, score: float) -> dict[str, float]:
        return {}


def _is_whole(query: Query, intent: Intent) -> bool:
    """Whether the request is for just the best of all that match, which the first call to the engine can give."""
    return query.match == EVERYTHING and query.is_plain and not intent.exhaustive


class _ByKeywords:
    """Scores are shares of the best match's."""

    def __init__(self, view: View, intent: Intent) -> None:
        self._view, self._intent, self._keywords = view, intent, keywords_of(view, intent)

    def results(self, query: Query) -> Results:
        search, scope = self._view.searcher.search, self._intent.scope
        is_whole = _is_whole(query, self._intent) and query.count != 0
        first = search(Query(scope, self._keywords, query.count if is_whole else 1))
        scale = 1 / float(first.hits.scores[0]) if len(first.hits) else 1.0
        if is_whole:
            return Results(Hits(first.hits.docs, scale * first.hits.scores), first.total)
        match, exhaustive = all_of(scope, query.match), self._intent.exhaustive
        return search(replace(query, match=match, order=self._keywords, scale=scale, exhaustive=exhaustive))

    def signals(self, doc: int, score: float) -> dict[str, float]:
        return {"keyword": score}


class Hybrid:
    """The candidates, scored on every feature, and then the other keyword matches."""

    def __init__(self, view: View, intent: Intent, warnings: list[str], weights: Weights | None) -> None:
        self._view, self._intent, self._keywords = view, intent, keywords_of(view, intent)
        self.words = words_of(intent, view.lexicon)
        self.fusion = Fusion(view, intent, self._keywords, self.words, warnings, weights)
        self._head = self.fusion.head

    def results(self, query: Query) -> Results:
        fusion, match = self.fusion, all_of(self._intent.scope, query.match)
        if self._intent.vectors and not self._intent.texts[0][0].strip():
            return self._by_vectors_alone(replace(query, match=match))
        total = fusion.total
        if _is_whole(query, self._intent) and min(
            total if query.count is None else query.count, total
        ) <= len(fusion.head):
            return Results(fusion.head[: query.count], total)
        # The best of what passes a filter are scored in full too, and for a threshold every match is.
        if query.min_score is not None:
            self._head = fusion.with_scored(
                self._view.searcher.search(Query(match, self._keywords)).hits.docs
            )
        elif query.match != EVERYTHING:
            self._head = fusion.with_scored(fusion.best_by_keywords(match).hits.docs)
        asked = replace(
            query, match=match, order=self._keywords, head=self._head, scale=fusion.scale.of_keywords
        )
        return self._view.searcher.search(replace(asked, exhaustive=self._intent.exhaustive))

    def _by_vectors_alone(self, query: Query) -> Results:
        """With no words to match, every document that has the first vector is a match."""
        order = self.fusion.senses[next(iter(self._intent.vectors))].nearest
        return self._view.searcher.search(replace(query, order=order, head=self._head))

    def signals(self, doc: int, score: float) -> dict[str, float]:
        return (
            self.fusion.signals(doc)
            if doc in self._head.docs
            else {next(iter(self._intent.vectors), "keyword"): score}
        )


class _ByVector:
    """An exact search. Bits are too coarse to order the nearest, so `detail` re-ranks those."""

    def __init__(self, view: View, intent: Intent, name: str, warnings: list[str]) -> None:
        self._view, self._intent, space = view, intent, view.space(name)
        self._order: Nearest | Keywords = nearest_in(view, space, intent) or Keywords()
        self._name, self._head, self._by_detail = name, NO_HITS, dict[int, float]()
        if isinstance(space, StoredSpace):
            self._check(space, warnings)
        elif space.metric is Metric.HAMMING and (detail := nearest_in(view, view.space("detail"), intent)):
            pool = view.searcher.search(Query(intent.scope, self._order, _RERANKED)).hits
            second = np.nan_to_num(view.searcher.scores(detail, pool.docs)) / 2
            self._by_detail = dict(zip(pool.docs.tolist(), second.tolist(), strict=True))
            self._head = Hits.ranked(pool.docs, pool.scores / 2 + second)

    def _check(self, space: StoredSpace, warnings: list[str]) -> None:
        if not (space.reads_text or isinstance(self._order, Nearest)):
            cure = "Give a query's as `vectors`, or examples that have one."
            raise InvalidInput(
                f"The space {space.name!r} holds your own vectors, and can read no text. {cure}",
                "invalid_vector",
            )
        if lacking := self._view.size - self._view.count_in(space.name):
            warnings.append(
                f"{lacking:,} of the documents have no vector in {space.name!r}, and so cannot be found in this mode."
            )

    def results(self, query: Query) -> Results:
        match, exhaustive = all_of(self._intent.scope, query.match), self._intent.exhaustive
        return self._view.searcher.search(
            replace(query, match=match, order=self._order, head=self._head, exhaustive=exhaustive)
        )

    def signals(self, doc: int, score: float) -> dict[str, float]:
        second = self._by_detail.get(doc, 0.0)
        return {self._name: score - second} | ({"detail": second} if self._by_detail else {})
