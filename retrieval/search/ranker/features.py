"""What the ranker knows of each candidate. No feature depends on the other candidates."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from retrieval import kernel
from retrieval.base.arrays import Floats
from retrieval.engine.protocol import Occurrences
from retrieval.search.ranker.intent import Intent
from retrieval.search.view import Lexicon

WORD_FEATURES = (
    "flat",
    "steep",
    "burst",
    "cosine",
    "coverage",
    "window",
    "sentence",
    "lead",
    "in_title",
    "of_title",
    "pairs",
    "near_pairs",
    "nearness",
)
"""In the order of `kernel/features.h`."""
_MOST_WORDS = 256


class Words(NamedTuple):
    """A query's words as the kernel reads them."""

    terms: list[str]
    spellings: Floats
    words: Floats

    def features(self, found: Occurrences, mean_length: float) -> Floats:
        return kernel.word_features(*found, self.spellings, self.words, mean_length)


def words_of(intent: Intent, lexicon: Lexicon) -> Words:
    groups: dict[str, Mapping[str, float]] = {
        term: {term: weight} for term, weight in intent.plain_weights().items()
    }
    for word, group in intent.choices.items():
        groups[word] = {one.term: one.weight for one in group if one.holders is None}
    order = _in_order([word for word, own in groups.items() if own], groups, intent)
    gaps = [0, *(intent.gaps.get(pair, 0) for pair in pairwise(order))]
    spellings: dict[str, tuple[int, float]] = {}
    words = []
    for number, (word, gap) in enumerate(zip(order, gaps, strict=False)):
        own = groups[word]
        weight = own[best := max(own, key=own.__getitem__)]
        for term, its_weight in own.items():
            spellings.setdefault(term, (number, its_weight / weight))
        counts = lexicon.of([best])[0]
        # A word that is repeated wherever it occurs is what those documents are about.
        words.append((weight, weight * math.log1p(counts.occurrences / max(counts.documents, 1)), gap))
    return Words(list(spellings), np.array(list(spellings.values()), np.float32), np.array(words, np.float32))


def _in_order(words: Sequence[str], groups: Mapping[str, Mapping[str, float]], intent: Intent) -> list[str]:
    """Return the heaviest words, as they first come in the query."""
    if len(words) > _MOST_WORDS:
        words = sorted(words, key=lambda word: -max(groups[word].values()))[:_MOST_WORDS]
    places = {token.term: token.start for token in reversed(intent.tokens)}
    return sorted(words, key=lambda word: places.get(word, math.inf))
