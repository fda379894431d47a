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
    whole = sum(own[0] for own in words) + lexicon.idf(0) * len({token.term for token in intent.missing})
    return Words(
        list(spellings), np.array(list(spellings.values()), np.float32), np.array(words, np.float32), whole
    )


def _in_order(words: Sequence[str], groups: Mapping[str, Mapping[str, float]], intent: Intent) -> list[str]:
    """Return the heaviest words, as they first come in the query."""
    if len(words) > _MOST_WORDS:
        words = sorted(words, key=lambda word: -max(groups[word].values()))[:_MOST_WORDS]
    places = {token.term: token.start for token in reversed(intent.tokens)}
    return sorted(words, key=lambda word: places.get(word, math.inf))
