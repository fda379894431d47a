"""The `hybrid` ranking: BM25 and FAISS propose candidates, and fitted weights order them by their features.

All that a score is measured against comes from the query alone, and nothing from a filter. So a filter only narrows.
"""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from retrieval.base import budget
from retrieval.base.arrays import Array, DocIds, distinct, unit
from retrieval.documents import Json
from retrieval.documents.vectors import PRETRAINED
from retrieval.engine.protocol import Hits, Keywords, Nearest, Query, Results
from retrieval.engine.tree import Node
from retrieval.errors import Conflict
from retrieval.search.ranker.features import WORD_FEATURES, words_of
from retrieval.search.ranker.intent import Intent
from retrieval.search.ranker.orders import nearest_in
from retrieval.search.view import View

BY_KEYWORDS, BY_VECTOR, FEEDBACK_HITS = 100, 50, 5
NEAR = 0.25
"""A document with no word of the query is a match only if its vector is at least this near."""
_MOST_TIED = 400
_BLOCK = 5000


class Sense(NamedTuple):
    """The query as one space reads it."""

    nearest: Nearest
    fed: Nearest
    """Moved toward the best hits by keywords."""
    known: float
    """The share of the query's weight that the space can read. Vectors say little of identifiers and new words."""


@cache
def shipped_weights() -> Json:
    return dict(json.loads(Path(__file__).with_name("weights.json").read_bytes()))


def best_by_keywords(view: View, match: Node, keywords: Keywords) -> Results:
    """Those that tie with the last come too, so that copies of a text score alike."""
    found = view.searcher.search(Query(match, keywords, BY_KEYWORDS + 1))
    scores = found.hits.scores
    if len(scores) <= BY_KEYWORDS:
        return found
    hits = (
        view.searcher.search(Query(match, keywords, _MOST_TIED)).hits
        if scores[-1] == scores[-2]
        else found.hits
    )
    return Results(hits[hits.scores >= scores[-2]], found.total)


class Fusion:
    def __init__(
        self, view: View, intent: Intent, keywords: Keywords, scope: Node, warnings: list[str]
    ) -> None:
        self._view, self._intent, self._keywords = view, intent, keywords
        self.first: Results = best_by_keywords(view, scope, keywords)
        self.senses = self._senses(warnings)
        self._words = words_of(intent, view.lexicon)
        self.pool = distinct(np.sort(np.concatenate([self.first.hits.docs, *self._proposed(scope)])))
        self.raw = self.features(self.pool)
        self._tops = np.maximum(self.raw.max(axis=0, initial=0), 1e-9)
        self._tops[1 + len(WORD_FEATURES) :] = 1
        self.names = [
            "keyword",
            *WORD_FEATURES,
            *(f"{name}{kind}" for name in self.senses for kind in ("", "_fed")),
        ]
        table = shipped_weights()["examples" if intent.by_example else "question"]
        weights = np.array([table.get(name, table["stored"] / 2) for name in self.names], dtype=float)
        weights[1 + len(WORD_FEATURES) :] *= np.repeat([one.known for one in self.senses.values()], 2)
        if not len(self.first.hits):
            weights[: 1 + len(WORD_FEATURES)] = 0
        self._weights = weights / max(weights.sum(), 1e-9)
        self.head = Hits.ranked(self.pool, self._parts(self.raw).sum(axis=1))
        self.unmatched = int(np.count_nonzero(self.raw[:, 0] == 0))
        self.scale = float(self._weights[0] / self._tops[0])

    def _senses(self, warnings: list[str]) -> dict[str, Sense]:
        view, intent, senses = self._view, self._intent, {}
        names = ["detail", *["topic"] * intent.by_example] if view.model else []
        weights = intent.weights_for_spaces()
        for name in [*names, *(name for name in view.stored if name == PRETRAINED or name in intent.vectors)]:
            space = view.space(name)
            known = space.coverage(weights) if weights and name not in intent.vectors else 1.0
            try:
                if known and (nearest := nearest_in(view, space, intent)):
                    senses[name] = Sense(nearest, self._fed(nearest), known)
            except Conflict as error:
                warnings.append(f"The pretrained space played no part. {error.message}")
        return senses

    def _fed(self, nearest: Nearest) -> Nearest:
        best = self.first.hits[:FEEDBACK_HITS]
        mean = unit(best.scores.astype(np.float32) @ self._view.vectors(nearest.space, best.docs))
        return Nearest(nearest.space, unit(nearest.vector + mean), nearest.passages, is_exact=False)

    def _proposed(self, scope: Node) -> list[DocIds]:
        orders = [sense.fed for name, sense in self.senses.items() if name != "topic"]
        count = BY_VECTOR * (3 if self._intent.by_example else 1)
        found = [self._view.searcher.search(Query(scope, order, count)).hits for order in orders]
        return [hits.docs[hits.scores >= NEAR] for hits in found]

    def features(self, docs: DocIds) -> Array:
        """Return a row for each of some ascending documents. A cosine is NaN for one that has no vector."""
        searcher = self._view.searcher
        by_words = self._words.features(searcher.occurrences(self._words.terms, docs), searcher.mean_length)
        cosines = [searcher.scores(order, docs) for sense in self.senses.values() for order in sense[:2]]
        return np.column_stack([searcher.scores(self._keywords, docs), by_words, *cosines])

    def _parts(self, raw: Array) -> Array:
        shares = raw / self._tops
        # A document that has no vector, for its new words or until it is encoded, is not held back for it.
        return np.asarray(np.where(np.isnan(shares), shares[:, :1], shares).clip(0, 1) * self._weights)

    def with_scored(self, docs: DocIds) -> Hits:
        """Return the head with more documents in it."""
        others = np.setdiff1d(docs, self.pool)
        scores = [self.head.scores]
        for start in range(0, len(others), _BLOCK):
            budget.check()
            scores.append(self._parts(self.features(others[start : start + _BLOCK])).sum(axis=1))
        return Hits.ranked(np.concatenate([self.head.docs, others]), np.concatenate(scores))

    def signals(self, doc: int) -> dict[str, float]:
        return dict(zip(self.names, self._parts(self.features(np.array([doc])))[0].tolist(), strict=True))
