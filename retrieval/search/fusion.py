"""`hybrid`: BM25 and codes in one score.

The best keyword matches and the nearest codes form a pool of fixed size, in which every signal is scored. Further
keyword matches follow the pool.
"""

from dataclasses import dataclass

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
    feedback_weight: float


QUESTION = Blend({"detail": 0.5}, pool=100, feedback_hits=3, feedback_weight=1.0)
EXAMPLES = Blend({"detail": 0.4, "topic": 0.2}, pool=200, feedback_hits=5, feedback_weight=0.5)
# A document with no word of the query is a match only if its code is at least this near.
NEAR = 0.25


class HybridRanker:
    def __init__(self, view: View, codes: Codes, intent: Intent) -> None:
        self._codes, self._intent = codes, intent
        self._blend = EXAMPLES if intent.by_example else QUESTION
        self._keywords = KeywordRanker(view, intent.weights, intent)
        self._matches = self._keywords.top(self._blend.pool)
        queries = {space: intent.code(codes.model, space) for space in self._blend.spaces}
        self._queries = {space: query for space, query in queries.items() if query is not None}
        known = self._known_share()
        self._shares = {space: self._blend.spaces[space] * known for space in self._queries if known}
        self._keyword_share = 1 - sum(self._shares.values())
        self._feed_back()
        self._keys, by_keyword, self._code_only = self._pool()
        self._parts = self._scored(self._keys, by_keyword)
        self._head = Ranked.of(self._keys, np.sum(list(self._parts.values()), axis=0))

    def _known_share(self) -> float:
        """Codes say nothing of identifiers and new words, so they count only as far as they know the query."""
        importance = self._intent.importance()
        if self._intent.by_example or not importance:
            return 1.0
        known = self._codes.model.vocabulary.columns
        return sum(value for term, value in importance.items() if term in known) / sum(importance.values())

    def _feed_back(self) -> None:
        """Moves the query's codes toward those of the best first hits."""
        first = self._matches.ranked
        if not self._shares or not len(first):
            return
        fused = Ranked.of(first.keys, np.sum(list(self._scored(first.keys, first.scores).values()), axis=0))
        best = fused[: self._blend.feedback_hits]
        weights = (best.scores / max(best.scores.sum(), 1e-9)).astype(np.float32)
        for space, query in self._queries.items():
            centre = weights @ self._codes.lookup(space, best.keys)
            self._queries[space] = unit(query + self._blend.feedback_weight * centre)

    def _pool(self) -> tuple[Keys, Array, int]:
        """Its keys, their keyword scores, and how many of them have no word of the query."""
        first, total = self._matches.ranked, self._matches.total
        if "detail" not in self._shares:
            return first.keys, first.scores, 0
        tables = code_tables("detail", self._intent)
        near = self._codes.top(
            tables, self._queries["detail"], self._blend.pool, self._intent.allowed, exact=False
        )
        others = near.keys[(near.scores >= NEAR) & ~np.isin(near.keys, first.keys)]
        matching = self._keywords.among(others if total > len(first) else others[:0])
        code_only = others[~np.isin(others, matching.keys)]
        keys = np.concatenate([first.keys, matching.keys, code_only])
        return keys, np.concatenate([first.scores, matching.scores, np.zeros(len(code_only))]), len(code_only)

    def _scored(self, keys: Keys, by_keyword: Array) -> dict[str, Array]:
        parts = {"keyword": self._keyword_share * by_keyword}
        for space, share in self._shares.items():
            cosines = self._codes.scores(code_tables(space, self._intent), self._queries[space], keys)
            # A document made only of new words has no code, and is not held back for it.
            missing = np.isnan(cosines)
            parts["keyword"] = parts["keyword"] + share * by_keyword * missing
            parts[space] = share * np.where(missing, 0, cosines).clip(0, 1)
        return parts

    def top(self, count: int) -> Best:
        ranked = self._head[:count]
        if count > len(self._head) and self._matches.total > len(self._matches.ranked):
            rest = self._keywords.top(count + len(self._head)).ranked
            ranked = followed_by(self._head, Ranked(rest.keys, self._keyword_share * rest.scores), count)
        return Best(ranked, self._matches.total + self._code_only, self._matches.exact)

    def signals(self, key: int, score: float) -> dict[str, float]:
        for place in np.flatnonzero(self._keys == key):
            return {name: float(part[place]) for name, part in self._parts.items()}
        return {"keyword": score}
