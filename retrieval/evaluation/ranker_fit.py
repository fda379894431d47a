"""Fitting the ranker's weights to judged queries."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from retrieval.base.arrays import Array
from retrieval.search.answer import Answer
from retrieval.search.ranker.features import Weights
from retrieval.search.ranker.modes import Hybrid
from retrieval.search.requests import Search, Similar
from retrieval.search.view import View

LEAST_KEYWORD = 0.4
"""The engine's BM25 alone knows of metadata, typos and languages, which judged collections seldom need."""
_PAIRS = 100
_PAIRWISE = {"question": 0.5, "examples": 20.0}
"""A question is judged by its first few hits, and examples by a hundred."""
Table = dict[str, float]


class Pool(NamedTuple):
    """One request's candidates, as the ranker sees them."""

    kind: str
    features: Mapping[str, Array]
    gains: Array


def pool_of(
    view: View, request: Search | Similar, grades: Mapping[str, int], weights: Weights | None
) -> Pool | None:
    """Return None unless a candidate is relevant, since no order of the others is better than another."""
    ranker = Answer(view, request, weights=weights).ranker
    if not isinstance(ranker, Hybrid):
        return None
    fusion, wanted = ranker.fusion, [id for id, grade in grades.items() if grade > 0]
    by_doc = dict(zip(view.doc_ids(wanted).tolist(), map(grades.__getitem__, wanted), strict=True))
    rows = np.arange(len(fusion.pool))
    if request.filter:
        rows = np.flatnonzero(np.isin(fusion.pool, view.docs(Answer(view, request).match)))
    gains = np.array([by_doc.get(doc, 0) for doc in fusion.pool[rows].tolist()], dtype=np.float32)
    features: dict[str, Array] = {}
    for name, column in zip(
        fusion.scale.names, fusion.scale.features[rows].T.astype(np.float32), strict=True
    ):
        features[name] = features.get(name, 0) + column
    features |= {
        f"{name} by {of}": value * own
        for name, own in features.items()
        for of, value in fusion.scale.context.items()
    }
    return Pool(fusion.scale.kind, features, gains) if gains.any() else None


class Pools:
    """Those of one collection, stacked."""

    def __init__(self, pools: Sequence[Pool], names: Iterable[str]) -> None:
        self._pairwise = _PAIRWISE[pools[0].kind.partition(" ")[0]]
        sizes = np.array([len(pool.gains) for pool in pools])
        self._starts, self._owners = sizes.cumsum() - sizes, np.repeat(np.arange(len(pools)), sizes)
        columns = [np.concatenate([one.features.get(name, 0 * one.gains) for one in pools]) for name in names]
        self._features, self._gains = np.column_stack(columns), np.concatenate([pool.gains for pool in pools])
        rng, pairs = np.random.default_rng(0), [np.zeros((2, 1), dtype=np.int64)]
        for start, pool in zip(self._starts, pools, strict=True):
            if not pool.gains.all():
                sides = (np.flatnonzero(pool.gains), np.flatnonzero(pool.gains == 0))
                pairs.append(start + np.array([rng.choice(own, _PAIRS) for own in sides]))
        better, worse = np.concatenate(pairs, axis=1)
        self._leads = self._features[better] - self._features[worse]

    def _sums(self, values: Array) -> Array:
        return np.asarray(np.add.reduceat(values, self._starts))

    def loss(self, weights: Array) -> tuple[float, Array]:
        """Return the loss and its gradient.

        Each query picks a candidate by the softmax of their scores, and one part is the negative log of the gain that
        it can expect. The other is the logistic loss of relevant candidates against others, pair by pair.
        """
        scores, margins = (
            self._features @ weights.astype(np.float32),
            self._leads @ weights.astype(np.float32),
        )
        chances = np.exp(scores - np.maximum.reduceat(scores, self._starts)[self._owners])
        chances /= self._sums(chances)[self._owners]
        expected = self._sums(chances * self._gains) + 1e-12
        loss = -np.log(expected).mean() + self._pairwise * np.logaddexp(0, -margins).mean()
        by_gain = (chances - chances * self._gains / expected[self._owners]) @ self._features / len(expected)
        by_pairs = expit(-margins) @ self._leads / len(margins)
        return float(loss), (by_gain - self._pairwise * by_pairs).astype(np.float64)


def fit(collections: Sequence[Pools], start: Mapping[str, float], pull: float) -> Table:
    """Each collection counts the same. `pull` holds the weights near `start`. No feature may count against."""
    origin = np.array(list(start.values()), dtype=np.float64)

    def objective(weights: Array) -> tuple[float, Array]:
        losses, gradients = zip(*(one.loss(weights) for one in collections), strict=True)
        away = weights - origin
        return float(np.mean(losses) + pull * away @ away), np.mean(gradients, axis=0) + 2 * pull * away

    bounds = [
        (None if name.endswith("by length") else LEAST_KEYWORD * (name == "keyword"), None) for name in start
    ]
    found = minimize(objective, origin + 0.5, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7)
    return dict(zip(start, found.x.round(2).tolist(), strict=True))
