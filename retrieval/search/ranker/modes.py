"""Each mode as queries for the engine. Matches and scores are settled first, and a filter then narrows them."""

import math
from typing import Protocol

import numpy as np

from retrieval.base import budget
from retrieval.base.arrays import DocIds, Floats, unit
from retrieval.documents.vectors import PRETRAINED, check_dimensions, checked_vector
from retrieval.engine.protocol import NO_HITS, Hits, Keywords, Nearest, Query, Results, Term, TitleWord
from retrieval.engine.tree import EVERYTHING, Node, all_of
from retrieval.errors import Conflict, InvalidInput
from retrieval.search.ranker.features import STORED, Raw, Scale, Sense, Weights, Words, words_of
from retrieval.search.ranker.intent import Intent
from retrieval.search.requests import Ranking
from retrieval.search.view import View
from retrieval.spaces.space import Metric, Space
from retrieval.spaces.stored import StoredSpace

# Whoever searches as they type is mostly after a title that they know.
_TYPED_TITLE = 0.7
_MOST_TYPED = 30


def keywords_of(view: View, intent: Intent) -> Keywords:
    terms = [*map(Term, intent.term_weights, intent.term_weights.values()), *intent.by_language]
    keywords = Keywords(
        terms, list(intent.choices.values()), intent.field_terms, favour_long=not intent.by_example
    )
    if intent.typed:
        keywords.title_words = _title_words(intent)
        keywords.title_phrase = intent.typed[:_MOST_TYPED]
        keywords.title_phrase_weight = view.lexicon.idf(1) * len(keywords.title_phrase)
    return keywords


def _title_words(intent: Intent) -> list[TitleWord]:
    words = [TitleWord([term], _TYPED_TITLE * weight) for term, weight in intent.plain_weights.items()]
    for group in intent.choices.values():
        weight = max(one.weight for one in group)
        likely = [one.term for one in group if one.holders is None and one.weight > weight / 2]
        words.append(TitleWord(likely, _TYPED_TITLE * weight))
    return words


def given_vectors(view: View, request: Ranking) -> dict[str, Floats]:
    """Return the request's own vectors at unit length."""
    found = {}
    for name, numbers in request.vectors.items():
        if name not in view.stored:
            held = ", ".join(view.stored) or "none"
            raise InvalidInput(
                f"No document has vectors named {name!r}. The stored spaces are: {held}.", "invalid_vector"
            )
        if request.mode not in ("hybrid", name):
            raise InvalidInput(
                f"The {request.mode} mode has no use for the vector {name!r}.", "invalid_vector"
            )
        vector = checked_vector(numbers, name)
        check_dimensions(name, len(vector), view.state.stored_spaces[name]["dimensions"])
        found[name] = unit(vector / np.abs(vector).max())
    return found


def nearest_in(view: View, space: Space, intent: Intent) -> Nearest | None:
    """Return None if the space can read nothing of what is wanted."""
    if not intent.by_example:
        given = intent.vectors.get(space.name)
        vector = wanted = space.encode_query(intent.texts[0][0])[0] if given is None else given
    else:
        vectors = unit(
            np.concatenate([_of_example(view, space, intent, at) for at in range(len(intent.texts))])
        )
        weights = np.array([weight for _, weight in intent.texts], dtype=np.float32)
        if space.name in intent.vectors:
            vectors, weights = (
                np.vstack([vectors, intent.vectors[space.name]]),
                np.append(weights, weights.max()),
            )
        vector, wanted = weights @ vectors, vectors[weights > 0]
    # A query may match any passage. An example is compared with whole documents.
    if not np.count_nonzero(wanted):
        return None
    prepared = _direction(vector) if space.metric is Metric.COSINE else space.metric.prepare(vector)
    return Nearest(space.name, prepared, not intent.by_example)


def _direction(vector: Floats) -> Floats:
    """`unit` for one vector, in a third of the time."""
    return vector / max(math.sqrt(vector.dot(vector)), 1e-12)


def _of_example(view: View, space: Space, intent: Intent, place: int) -> Floats:
    text, doc = intent.texts[place][0], intent.example_docs[place]
    if not isinstance(space, StoredSpace):
        return space.encode_query(text)
    # The example may have been written since the view was made.
    is_indexed = doc is not None and doc < view.doc_limit
    held = view.vectors(space.name, np.array([doc] * is_indexed, dtype=np.int64))
    return held if held.any() else space.encode([text])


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
    return query.match is EVERYTHING and query.is_plain and not intent.exhaustive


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
        return search(query.changed(match=match, order=self._keywords, scale=scale, exhaustive=exhaustive))

    def signals(self, doc: int, score: float) -> dict[str, float]:
        return {"keyword": score}


class Hybrid:
    """The candidates, scored on every feature, and then the other keyword matches."""

    def __init__(self, view: View, intent: Intent, warnings: list[str], weights: Weights | None) -> None:
        self._view, self._intent, self._keywords = view, intent, keywords_of(view, intent)
        self.words = words_of(intent, view.lexicon)
        self.fusion = Fusion(view, intent, self._keywords, self.words, warnings, weights)
        self._head, self._best = self.fusion.head, self.fusion.first.hits

    def results(self, query: Query) -> Results:
        fusion, match = self.fusion, all_of(self._intent.scope, query.match)
        if self._intent.vectors and not self._intent.texts[0][0].strip():
            return self._by_vectors_alone(query.changed(match=match))
        total = fusion.total
        if _is_whole(query, self._intent) and min(
            total if query.count is None else query.count, total
        ) <= len(fusion.head):
            return Results(fusion.head[: query.count], total)
        # The best of what passes a filter are scored in full too, and for a threshold every match is.
        if query.min_score is not None:
            self._best = self._view.searcher.search(Query(match, self._keywords)).hits
        elif query.match is not EVERYTHING:
            self._best = fusion.best_by_keywords(match).hits
        if self._best is not fusion.first.hits:
            self._head = fusion.with_scored(self._best)
        order, scale, exhaustive = self._keywords, fusion.scale.of_keywords, self._intent.exhaustive
        return self._view.searcher.search(
            query.changed(match=match, order=order, head=self._head, scale=scale, exhaustive=exhaustive)
        )

    def leading_features(self, match: Node, count: int) -> Floats:
        """Return the features of the words of the best keyword matches that pass a filter."""
        is_known = match is EVERYTHING or self._best is not self.fusion.first.hits
        best = (
            self._best if is_known else self.fusion.best_by_keywords(all_of(self._intent.scope, match)).hits
        )
        return self.fusion.word_features(sorted(best.docs[:count].tolist()))

    def _by_vectors_alone(self, query: Query) -> Results:
        """With no words to match, every document that has the first vector is a match."""
        order = self.fusion.senses[next(iter(self._intent.vectors))].nearest
        return self._view.searcher.search(query.changed(order=order, head=self._head))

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
            query.changed(match=match, order=self._order, head=self._head, exhaustive=exhaustive)
        )

    def signals(self, doc: int, score: float) -> dict[str, float]:
        second = self._by_detail.get(doc, 0.0)
        return {self._name: score - second} | ({"detail": second} if self._by_detail else {})


BY_KEYWORDS, BY_VECTOR = 50, 30
"""How many candidates each source proposes for a question."""
FOR_EXAMPLES = 100, 250
"""Examples ask for a whole neighbourhood, where a question has a few answers."""
NEAR = 0.25
"""A document with no word of the query is a match only if its vector is at least this near."""
_LEADING = 5
_MOST_TIED = 400
_BLOCK = 5000


def senses_of(view: View, intent: Intent, warnings: list[str]) -> dict[str, Sense]:
    """Ten numbers cannot hold a question, so only examples are read by `topic` too."""
    learned = ["detail", *["topic"] * intent.by_example] if view.model else []
    stored = [name for name in view.stored if name == PRETRAINED or name in intent.vectors]
    weights, senses = intent.weights_for_spaces(), {}
    for name in (*learned, *stored):
        space = view.space(name)
        known = space.coverage(weights) if weights and name not in intent.vectors else 1.0
        try:
            if known and (nearest := nearest_in(view, space, intent)):
                senses[name] = (
                    Sense(nearest, name, known)
                    if name in learned
                    else Sense(nearest, STORED, known / len(stored))
                )
        except Conflict as error:
            warnings.append(f"The pretrained space played no part. {error.message}")
    return senses


class Fusion:
    """The `hybrid` ranking: BM25 and FAISS propose candidates, and fitted weights order them by their features.

    All that a score is measured against comes from the query alone, and nothing from a filter.
    """

    def __init__(
        self,
        view: View,
        intent: Intent,
        keywords: Keywords,
        words: Words,
        warnings: list[str],
        weights: Weights | None,
    ) -> None:
        self._searcher, self._keywords, self._words = view.searcher, keywords, words
        self._counts = FOR_EXAMPLES if intent.by_example else (BY_KEYWORDS, BY_VECTOR)
        self._keyword_scores: dict[int, float] = {}
        self._by_words: list[tuple[dict[int, int], Floats]] = []
        """The features of the words of each block that was measured, with its rows by doc id."""
        self.first = self.best_by_keywords(scope := intent.scope)
        self.senses = senses_of(view, intent, warnings)
        self.pool = np.array(sorted({*self._keyword_scores, *self._proposed(scope)}), np.int64)
        raw = self._measured(self.pool)
        self.scale = Scale(view, intent.by_example, words, self.senses, raw, weights)
        self.head = Hits.ranked(self.pool, self.scale.scores)
        self.total = self.first.total + len(self.pool) - int(np.count_nonzero(raw.keywords))

    def best_by_keywords(self, match: Node) -> Results:
        """Those that tie with the last come too, so that copies of a text score alike."""
        search, count = self._searcher.search, self._counts[0]
        found = search(Query(match, self._keywords, count + 1))
        hits = found.hits
        if len(scores := hits.scores.tolist()) > count and scores[-1] == scores[-2]:
            hits = search(Query(match, self._keywords, _MOST_TIED)).hits
            count = int(np.count_nonzero(hits.scores >= scores[-2]))
        hits = hits[:count]
        self._keyword_scores.update(zip(hits.docs.tolist(), hits.scores.tolist(), strict=True))
        return Results(hits, found.total)

    def _proposed(self, scope: Node) -> list[int]:
        """Each query is moved toward the best keyword matches, which say more of its subject than its words do."""
        best, found = self.first.hits[:_LEADING], []
        for name, (nearest, _, _) in self.senses.items():
            if name != "topic":
                mean = _direction(best.scores.astype(np.float32).dot(self._searcher.vectors(name, best.docs)))
                order = Nearest(name, _direction(nearest.vector + mean), nearest.passages, is_exact=False)
                hits = self._searcher.search(Query(scope, order, self._counts[1])).hits
                found += hits.docs[hits.scores >= NEAR].tolist()
        return found

    def _measured(self, docs: DocIds) -> Raw:
        """The documents ascend."""
        searcher, known, listed = self._searcher, self._keyword_scores, docs.tolist()
        if others := sorted({*listed}.difference(known)):
            known.update(zip(others, searcher.scores(self._keywords, np.array(others)).tolist(), strict=True))
        by_words = self._words.features(searcher.occurrences(self._words.terms, docs), searcher.mean_length)
        self._by_words.append((dict(zip(listed, range(len(listed)), strict=True)), by_words))
        return Raw(
            np.fromiter(map(known.__getitem__, listed), np.float64, len(listed)),
            by_words,
            [searcher.scores(sense.nearest, docs) for sense in self.senses.values()],
            [searcher.vectors(name, docs) for name in self.senses],
        )

    def word_features(self, docs: list[int]) -> Floats:
        """Return them in any order. The documents ascend, and have nearly always been measured."""
        found = [
            rows.take([places[doc] for doc in docs if doc in places], axis=0)
            for places, rows in self._by_words
        ]
        if sum(map(len, found)) < len(docs):
            return self._measured(np.array(docs)).by_words
        return found[0] if len(found) == 1 else np.concatenate(found)

    def with_scored(self, hits: Hits) -> Hits:
        """Return the head with some more keyword matches in it."""
        self._keyword_scores.update(zip(hits.docs.tolist(), hits.scores.tolist(), strict=True))
        others, scores = (
            np.array(sorted({*hits.docs.tolist()}.difference(self.pool.tolist())), np.int64),
            [self.head.scores],
        )
        for at in range(0, len(others), _BLOCK):
            budget.check()
            scores.append(self.scale.scores_of(self._measured(others[at : at + _BLOCK])))
        return Hits.ranked(np.concatenate([self.head.docs, others]), np.concatenate(scores))

    def signals(self, doc: int) -> dict[str, float]:
        return self.scale.signals(self._measured(np.array([doc])))
