"""From the raw features of candidates to their scores, by fitted weights."""

import json
import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Array, Floats, unit
from retrieval.engine.protocol import Nearest
from retrieval.search.ranker.features import CUBED, WORD_FEATURES, Words
from retrieval.search.view import View

Weights = Mapping[str, Mapping[str, float]]
"""By kind of request, and then by feature. `python -m benchmarks.ranker` writes those that ship."""
WEIGHTS_FILE = Path(__file__).with_name("weights.json")
STORED = "stored"
"""The pretrained and supplied spaces share the weights of this name."""
BY_WORDS = [*WORD_FEATURES, *(f"{name} cubed" for name in CUBED)]
_SIGNALS = [*WORD_FEATURES.values(), *CUBED.values()]
_CUBED = [list(WORD_FEATURES).index(name) for name in CUBED]
_WORDS = len(WORD_FEATURES)
_FEEDBACK_HITS, _FEEDBACK_SHARPNESS = 20, 1.6
_LONG_QUERY = 40
_USUAL_SKILL = 0.8
"""That of a model from before it was measured."""


@cache
def shipped_weights() -> Weights:
    return dict(json.loads(WEIGHTS_FILE.read_bytes()))


class Sense(NamedTuple):
    """The query as one space reads it."""

    nearest: Nearest
    feature: str
    """The name of its weights."""
    share: float
    """How much of the query the space can read. Vectors say little of identifiers and new words."""


class Scale:
    """The first candidates set what all are measured by.

    A raw row has the features of the words, and then each sense's cosine, or NaN where there is no vector. A sense
    also gets a feature for feedback: how near a candidate's vector is to those of the best candidates.
    """

    def __init__(
        self,
        view: View,
        by_example: bool,
        words: Words,
        senses: Mapping[str, Sense],
        raw: Array,
        vectors: list[Floats],
        given: Weights | None,
    ) -> None:
        own, shares = [sense.feature for sense in senses.values()], [sense.share for sense in senses.values()]
        self.kind = ("examples" if by_example else "question") + f" with {STORED}" * (STORED in own)
        self.names = [*BY_WORDS, *own, *(f"{name} feedback" for name in own)]
        self.signals = [*_SIGNALS, *senses, *senses]
        self.context = {
            "skill": view.model.info.get("skill", _USUAL_SKILL) if view.model else 0.0,
            "length": min(math.log(max(len(words.words), 1), _LONG_QUERY), 1) - 0.5,
        }
        """A weight can follow these: how well the collection's codes do, and how long the query is."""
        weights = self._fitted(
            (view.tuned_weights if given is None else given).get(self.kind) or shipped_weights()[self.kind]
        )
        self._lows, self._spans = _ranges(raw, own)
        self._ceilings = np.array([float(self._spans[0] > 1e-9)] * len(BY_WORDS) + shares + shares)
        self._weights = weights / max(float(weights @ self._ceilings), 1e-9)
        self._first = raw, (first := self._without_feedback(raw))
        logits = first @ (weights * self._ceilings)[: first.shape[1]]
        best = np.argsort(-logits, kind="stable")[:_FEEDBACK_HITS]
        votes = np.exp(_FEEDBACK_SHARPNESS * (logits[best] - logits.max(initial=0))).astype(np.float32)
        self._centres = [unit(votes @ rows[best]) for rows in vectors]

    def _fitted(self, table: Mapping[str, float]) -> Array:
        skill, length = self.context["skill"], self.context["length"]
        return np.array(
            [
                max(
                    table[name]
                    + skill * table.get(f"{name} by skill", 0.0)
                    + length * table.get(f"{name} by length", 0.0),
                    0.0,
                )
                for name in self.names
            ]
        )

    def _without_feedback(self, raw: Array) -> Array:
        shares = np.minimum(np.maximum((raw - self._lows) / self._spans, 0), 1)
        # A document that has no vector, for its new words or until it is encoded, is not held back for it.
        cosines = np.where(np.isnan(shares[:, _WORDS:]), shares[:, :1], shares[:, _WORDS:])
        return np.concatenate([shares[:, :_WORDS], shares[:, _CUBED] ** 3, cosines], axis=1)

    def features(self, raw: Array, vectors: list[Floats]) -> Array:
        own = self._first[1] if raw is self._first[0] else self._without_feedback(raw)
        fed = np.empty((len(raw), len(vectors)))
        for column, (rows, centre) in enumerate(zip(vectors, self._centres, strict=True)):
            fed[:, column] = np.einsum("ij,j->i", rows, centre)
        lows = self._lows[_WORDS:]
        fed = np.where(
            np.isnan(raw[:, _WORDS:]), own[:, :1], np.minimum(np.maximum((fed - lows) / (1 - lows), 0), 1)
        )
        return np.asarray(np.concatenate([own, fed], axis=1) * self._ceilings)

    def parts(self, features: Array) -> Array:
        """Their sum is a score from 0 to 1."""
        return np.asarray(features * self._weights)

    @property
    def of_keywords(self) -> float:
        """What a unit of the engine's BM25 is worth, for matches that are too far down to be scored in full."""
        return float(self._weights[0] / self._spans[0])


def _ranges(raw: Array, senses: list[str]) -> tuple[Array, Array]:
    """Words count against the best candidate's. Some pretrained models keep all their cosines above 0.7."""
    lows, spans = np.zeros(raw.shape[1]), np.ones(raw.shape[1])
    spans[:_WORDS] = raw[:, :_WORDS].max(axis=0, initial=1e-9)
    for column, name in enumerate(senses, _WORDS):
        if name == STORED and len(held := raw[np.isfinite(raw[:, column]), column]) and np.ptp(held) > 1e-5:
            lows[column], spans[column] = held.min(), np.ptp(held)
    return lows, spans
