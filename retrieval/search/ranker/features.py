"""What the ranker knows of each candidate, and what that is worth: as a score, and as confidence in an answer."""

import json
import math
from collections.abc import Mapping, Sequence
from functools import cache, partial
from operator import mul
from pathlib import Path
from typing import NamedTuple

import numpy as np

from retrieval import kernel
from retrieval.base.arrays import Array, Floats
from retrieval.engine.protocol import Nearest, Occurrences
from retrieval.search.ranker.intent import Intent
from retrieval.search.view import Lexicon, View

WORD_FEATURES = {
    "keyword": "keyword",  # The engine's BM25, which also knows of metadata, languages and typed titles.
    "burst": "keyword",  # BM25 that favours words which are repeated wherever they occur.
    "cosine": "keyword",  # Of the query's weights and the document's 1 + log counts.
    "coverage": "keyword",  # The weights of the words that are there at all.
    "passage": "passage",  # BM25 of the best stretch of 130 words.
    "sentence": "passage",  # BM25 of the best stretch of 30 words.
    "lead": "passage",  # BM25 of the title and the first 40 words.
    "title": "title",  # The weights of the words in the title, over the root of its length.
    "pairs": "nearness",  # BM25 of the query's neighbouring words, as they stand there.
    "near pairs": "nearness",  # BM25 of those pairs within eight words, in either order.
}
"""Each with the signal that `explain` counts it in. All but the first are from `kernel/features.h`, in its order."""
CUBED = {"cosine": "keyword", "passage": "passage"}
"""The cubes of these are features too, by which only a candidate that is nearly the best earns much."""
_MOST_WORDS = 256


class Words(NamedTuple):
    """A query's words as the kernel reads them."""

    terms: list[str]
    spellings: Floats
    words: Floats
    whole: float
    """The sum of their weights, with those of the words that no document holds."""
    are_typed: bool
    """Whether typos or a prefix are forgiven."""

    def features(self, found: Occurrences, mean_length: float) -> Floats:
        return kernel.word_features(*found, self.spellings, self.words, mean_length)


def words_of(intent: Intent, lexicon: Lexicon) -> Words:
    groups: dict[str, Mapping[str, float]] = {
        term: {term: weight} for term, weight in intent.plain_weights.items()
    }
    for word, group in intent.choices.items():
        # Where documents have several languages, the word's own term is not among its alternatives.
        groups[word] = {term: weight for term, weight, holders in group if holders is None} | dict(
            groups.get(word, {})
        )
    numbers, spellings, words, whole, before = dict[str, int](), list[float](), list[float](), 0.0, ""
    for number, word in enumerate(_in_order([word for word, own in groups.items() if own], groups, intent)):
        own = groups[word]
        weight = own[best := max(own, key=own.__getitem__)]
        for term, its_weight in own.items():
            if term not in numbers:
                numbers[term] = number
                spellings += number, its_weight / weight
        counts = lexicon[best]
        # A word that is repeated wherever it occurs is what those documents are about.
        burst = weight * math.log1p(counts.occurrences / (counts.documents or 1))
        words += weight, burst, intent.gaps.get((before, word), 0)
        whole, before = whole + weight, word
    whole += lexicon.idf(0) * len({token.term for token in intent.missing}) if intent.missing else 0
    return Words(
        list(numbers),
        np.array(spellings, np.float32).reshape(-1, 2),
        np.array(words, np.float32).reshape(-1, 3),
        whole,
        bool(intent.typed),
    )


def _in_order(words: Sequence[str], groups: Mapping[str, Mapping[str, float]], intent: Intent) -> list[str]:
    """Return the heaviest words, as they first come in the query."""
    if len(words) > _MOST_WORDS:
        words = sorted(words, key=lambda word: -max(groups[word].values()))[:_MOST_WORDS]
    places = {token.term: token.start for token in reversed(intent.tokens)}
    return sorted(words, key=lambda word: places.get(word, math.inf))


Weights = Mapping[str, Mapping[str, float]]
"""By kind of request, and then by feature. `python -m benchmarks.ranker` writes those that ship."""
WEIGHTS_FILE = Path(__file__).with_name("weights.json")
STORED = "stored"
"""The pretrained and supplied spaces share the weights of this name."""
BY_WORDS = [*WORD_FEATURES, *(f"{name} cubed" for name in CUBED)]
_SIGNALS = [*WORD_FEATURES.values(), *CUBED.values()]
_LONG_QUERY = 40
_TYPED_KEYWORD = 6.0
"""The least weight of `keyword` for someone who searches as they type. They are mostly after a title that they know,
which only that feature sees in a row, and the judged queries to which weights are fitted have no such case."""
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


class Raw(NamedTuple):
    """What is measured of some candidates. None of it depends on the other candidates."""

    keywords: Array
    by_words: Floats
    cosines: list[Array]
    """For each sense. They are NaN where there is no vector."""
    vectors: list[Floats]


class Scale:
    """The first candidates set what all are measured by.

    Words count against the best candidate's, and so do the cosines of stored spaces, since some pretrained models keep
    them all above 0.7. Each sense also gets a feature for feedback: how near a candidate's vector is to those of the
    best candidates. `kernel/scale.h` does the sums.
    """

    def __init__(
        self,
        view: View,
        by_example: bool,
        words: Words,
        senses: Mapping[str, Sense],
        first: Raw,
        given: Weights | None,
    ) -> None:
        self._senses, own = senses, tuple([sense.feature for sense in senses.values()])
        fit = partial(_fit, view, by_example, own, min(len(words.words), _LONG_QUERY), words.are_typed, given)
        self.kind, self.names, self.context, measures = (
            fit() if given is not None else view.remembered(fit.args[1:], fit)
        )
        self._measures, self._centres = (
            measures.copy(),
            [np.empty(rows.shape[1], np.float32) for rows in first.vectors],
        )
        self.features, self.scores = self._scored(first, are_first=True)
        """Of the first candidates. A score is from 0 to 1."""

    def _scored(self, raw: Raw, are_first: bool) -> tuple[Array, Array]:
        senses = [
            (cosines, vectors, centre, sense.share, sense.feature == STORED)
            for cosines, vectors, centre, sense in zip(
                raw.cosines, raw.vectors, self._centres, self._senses.values(), strict=True
            )
        ]
        return kernel.score_candidates(raw.keywords, raw.by_words, senses, self._measures, are_first)

    def scores_of(self, raw: Raw) -> Array:
        return self._scored(raw, are_first=False)[1]

    def signals(self, raw: Raw) -> dict[str, float]:
        """Return the parts of one candidate's score."""
        names, parts = (
            [*_SIGNALS, *self._senses, *self._senses],
            self._scored(raw, False)[0][0] * self._measures[:, kernel.WEIGHT],
        )
        found = dict.fromkeys(names, 0.0)
        for name, part in zip(names, parts.tolist(), strict=True):
            found[name] += part
        return found

    @property
    def of_keywords(self) -> float:
        """What a unit of the engine's BM25 is worth, for matches that are too far down to be scored in full."""
        return float(self._measures[0, kernel.WEIGHT] / self._measures[0, kernel.SPAN])


def _fit(
    view: View, by_example: bool, senses: tuple[str, ...], words: int, are_typed: bool, given: Weights | None
) -> tuple[str, list[str], dict[str, float], Array]:
    """Return the kind of a request, its features' names, what their weights follow, and the weights.

    A weight can follow how well the collection's codes do, and how long the query is.
    """
    kind = ("examples" if by_example else "question") + f" with {STORED}" * (STORED in senses)
    names = [*BY_WORDS, *senses, *(f"{name} feedback" for name in senses)]
    context = {
        "skill": view.model.info.get("skill", _USUAL_SKILL) if view.model else 0.0,
        "length": math.log(max(words, 1), _LONG_QUERY) - 0.5,
    }
    table = (view.tuned_weights if given is None else given).get(kind) or shipped_weights()[kind]
    fitted = [
        max(
            table[name] + sum(value * table.get(f"{name} by {of}", 0.0) for of, value in context.items()), 0.0
        )
        for name in names
    ]
    fitted[0] = max(fitted[0], _TYPED_KEYWORD * are_typed)
    return kind, names, context, kernel.measures(fitted)


MATCHES = 10
_SHARES = ("passage", "sentence", "coverage", "near pairs")
_COLUMNS = [list(WORD_FEATURES)[1:].index(name) for name in _SHARES]
EVIDENCE = (*_SHARES, "length", "rarity")


def evidence(words: Words, features: Array, rarest: float) -> list[float]:
    """Return what tells how likely it is that a collection holds an answer.

    Scores are relative to the best hit, and cannot say. So the `features` of the best keyword matches are measured
    against the query itself: what share of its weight a short stretch of one holds. A word that no document has weighs
    the most, which is `rarest`.
    """
    every = features.max(axis=0).tolist()
    best = [every[column] for column in _COLUMNS]
    # A long query is never matched in full, and common words are matched by chance.
    return [
        *(own / words.whole for own in best),
        math.log(words.whole / rarest),
        math.log1p(best[0] / rarest),
    ]


def confidence(found: list[float] | None) -> float:
    if not found:
        return 0.0
    table = shipped_weights()["confidence"]
    logit = table["bias"] + sum(map(mul, map(table.__getitem__, EVIDENCE), found))
    return round(0.5 + math.tanh(logit / 2) / 2, 3)
