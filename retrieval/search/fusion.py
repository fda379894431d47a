"""`hybrid`: BM25 and codes in one score.

The best keyword matches and the nearest codes form a pool of fixed size, in which every signal is scored. Further
keyword matches follow the pool.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from retrieval.arrays import Array, Keys
from retrieval.codes.encoder import unit
from retrieval.index.codes import Codes
from retrieval.index.ranked import Ranked
from retrieval.index.view import View
from retrieval.search.intent import Intent
from retrieval.search.rankers import Best, KeywordRanker, code_tables, followed_by


@dataclass(frozen=True)
class Blend:
    spaces: dict[str, float]
    """Each space's share of the score. Keywords have the rest."""
    pool: int
    feedback_hits: int


QUESTION = Blend({"detail": 0.5}, pool=100, feedback_hits=3)
PROSE = Blend({"detail": 0.45, "topic": 0.15}, pool=100, feedback_hits=3)
EXAMPLES = Blend({"detail": 0.5, "topic": 0.2}, pool=200, feedback_hits=5)
# From about a paragraph on, a text has enough words for a `topic` code to mean something.
_PROSE_TERMS = 40
# A document with no word of the query is a match only if its code is at least this near.
NEAR = 0.25
_SCORED_TWICE = 3000
_UNSCORED_SHARE = 0.6


def _summed(keys: Keys, parts: dict[str, Array]) -> Ranked:
    return Ranked.of(keys, reduce(np.add, parts.values()))


class HybridRanker:
    def __init__(self, view: View, codes: Codes, intent: Intent) -> None:
        self._codes, self._intent = codes, intent
        self._blend = (
            EXAMPLES if intent.by_example else PROSE if len(intent.weights) >= _PROSE_TERMS else QUESTION
        )
        self._keywords = KeywordRanker(view, intent.weights, intent)
        self._matches = self._keywords.pool(self._blend.pool)
        queries = {space: intent.code(codes.model, space) for space in self._blend.spaces}
        self._queries = {space: query for space, query in queries.items() if query is not None}
        known = self._known_share()
        self._shares = {space: self._blend.spaces[space] * known for space in self._queries if known}
        self._keyword_share = 1 - sum(self._shares.values())
        self._feed_back()
        pool, self._total, self._exact = self._pool()
        self._keys, self._parts = pool.keys, self._scored(pool)
        self._head = _summed(pool.keys, self._parts)

    def _known_share(self) -> float:
        """Codes say nothing of identifiers and new words, so they count only as far as they know the query."""
        importance = self._intent.importance()
        if not importance:
            return 1.0
        known = self._codes.model.vocabulary.columns
        share = sum(value for term, value in importance.items() if term in known) / sum(importance.values())
        # Any long text has some names and slips that no model knows.
        return share if self._blend is QUESTION else min(1.0, 2 * share)

    def _feed_back(self) -> None:
        """Moves the query's codes toward those of the best first hits."""
        first = self._matches.ranked
        if not self._shares or not len(first):
            return
        fused = _summed(first.keys, self._scored(first))
        best = fused[: self._blend.feedback_hits]
        weights = (best.scores / max(best.scores.sum(), 1e-9)).astype(np.float32)
        for space, query in self._queries.items():
            centre = weights @ self._codes.lookup(space, best.keys)
            self._queries[space] = unit(query + centre)

    def _pool(self) -> tuple[Ranked, int, bool]:
        """Its keys with their keyword scores, the total of matches, and whether that is exact."""
        first, total, exact = self._matches
        if "detail" not in self._shares:
            return first, total, exact
        tables, allowed = code_tables("detail", self._intent), self._intent.allowed
        near = self._codes.top(tables, self._queries["detail"], self._blend.pool, allowed, exact=False)
        others = near[near.scores >= NEAR].without(first.keys)
        if total > _SCORED_TWICE:
            # Their BM25 lies between zero and the pool's least, and finding out would double the query's cost.
            guessed = np.full(len(others), _UNSCORED_SHARE * first.scores[-1])
            return first.then(Ranked(others.keys, guessed)), total, exact and not len(others)
        matching = self._keywords.among(others.keys if total > len(first) else others.keys[:0])
        code_only = others.without(matching.keys).keys
        return (
            first.then(matching).then(Ranked(code_only, np.zeros(len(code_only)))),
            total + len(code_only),
            exact,
        )

    def _scored(self, pool: Ranked) -> dict[str, Array]:
        keys, by_keyword = pool.keys, pool.scores
        parts = {"keyword": self._keyword_share * by_keyword}
        for space, share in self._shares.items():
            cosines = self._codes.scores(code_tables(space, self._intent), self._queries[space], keys)
            # A document made only of new words has no code, and is not held back for it.
            missing = np.isnan(cosines)
            parts["keyword"] = parts["keyword"] + share * by_keyword * missing
            parts[space] = share * np.minimum(np.fmax(cosines, 0), 1)
        return parts

    def top(self, count: int) -> Best:
        ranked = self._head[:count]
        if count > len(self._head) and self._matches.total > len(self._matches.ranked):
            rest = self._keywords.top(count + len(self._head)).ranked
            ranked = followed_by(self._head, Ranked(rest.keys, self._keyword_share * rest.scores), count)
        return Best(ranked, self._total, self._exact)

    def signals(self, key: int, score: float) -> dict[str, float]:
        for place in np.flatnonzero(self._keys == key):
            return {name: float(part[place]) for name, part in self._parts.items()}
        return {"keyword": score}
