"""The `hybrid` ranking: BM25 and FAISS propose candidates, and fitted weights order them by their features.

All that a score is measured against comes from the query alone, and nothing from a filter. So a filter only narrows.
"""

import numpy as np

from retrieval.base import budget
from retrieval.base.arrays import Array, DocIds, Floats, distinct, unit
from retrieval.documents.vectors import PRETRAINED
from retrieval.engine.protocol import Hits, Keywords, Nearest, Query, Results
from retrieval.engine.tree import Node
from retrieval.errors import Conflict
from retrieval.search.ranker.features import Words
from retrieval.search.ranker.intent import Intent
from retrieval.search.ranker.orders import nearest_in
from retrieval.search.ranker.scale import STORED, Scale, Sense, Weights
from retrieval.search.view import View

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
    def __init__(
        self,
        view: View,
        intent: Intent,
        keywords: Keywords,
        words: Words,
        warnings: list[str],
        weights: Weights | None,
    ) -> None:
        self._view, self._keywords, self._words = view, keywords, words
        self._counts = FOR_EXAMPLES if intent.by_example else (BY_KEYWORDS, BY_VECTOR)
        self.first = self.best_by_keywords(intent.scope)
        self.senses = senses_of(view, intent, warnings)
        self.pool = distinct(np.sort(np.concatenate([self.first.hits.docs, *self._proposed(intent)])))
        self.raw, vectors = self._measured(self.pool)
        self.scale = Scale(view, intent.by_example, words, self.senses, self.raw, vectors, weights)
        self.features = self.scale.features(self.raw, vectors)
        self.head = Hits.ranked(self.pool, self.scale.parts(self.features).sum(axis=1))
        self.total = self.first.total + int(np.count_nonzero(self.raw[:, 0] == 0))

    def best_by_keywords(self, match: Node) -> Results:
        """Those that tie with the last come too, so that copies of a text score alike."""
        search, count = self._view.searcher.search, self._counts[0]
        found = search(Query(match, self._keywords, count + 1))
        if len(scores := found.hits.scores) <= count:
            return found
        hits = (
            search(Query(match, self._keywords, _MOST_TIED)).hits if scores[-1] == scores[-2] else found.hits
        )
        return Results(hits[hits.scores >= scores[-2]], found.total)

    def _proposed(self, intent: Intent) -> list[DocIds]:
        """Each query is moved toward the best keyword matches, which say more of its subject than its words do."""
        best, orders = self.first.hits[:_LEADING], []
        for name, (nearest, _, _) in self.senses.items():
            if name != "topic":
                mean = unit(best.scores.astype(np.float32) @ self._view.vectors(name, best.docs))
                orders.append(Nearest(name, unit(nearest.vector + mean), nearest.passages, is_exact=False))
        found = [
            self._view.searcher.search(Query(intent.scope, order, self._counts[1])).hits for order in orders
        ]
        return [hits.docs[hits.scores >= NEAR] for hits in found]

    def _measured(self, docs: DocIds) -> tuple[Array, list[Floats]]:
        """Return the raw features and the vectors of ascending documents. A cosine is NaN if there is no vector."""
        searcher = self._view.searcher
        by_words = self._words.features(searcher.occurrences(self._words.terms, docs), searcher.mean_length)
        cosines = [searcher.scores(sense.nearest, docs) for sense in self.senses.values()]
        raw = np.column_stack([searcher.scores(self._keywords, docs), by_words, *cosines])
        return raw, [searcher.vectors(name, docs) for name in self.senses]

    def _parts(self, docs: DocIds) -> Array:
        budget.check()
        return self.scale.parts(self.scale.features(*self._measured(docs)))

    def with_scored(self, docs: DocIds) -> Hits:
        """Return the head with more documents in it."""
        others = np.setdiff1d(docs, self.pool)
        scores = [self._parts(others[at : at + _BLOCK]).sum(axis=1) for at in range(0, len(others), _BLOCK)]
        return Hits.ranked(
            np.concatenate([self.head.docs, others]), np.concatenate([self.head.scores, *scores])
        )

    def signals(self, doc: int) -> dict[str, float]:
        found = dict.fromkeys(self.scale.signals, 0.0)
        for name, part in zip(self.scale.signals, self._parts(np.array([doc]))[0].tolist(), strict=True):
            found[name] += part
        return found
