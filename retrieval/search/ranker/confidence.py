"""How likely it is that a collection holds an answer.

Scores are relative to the best hit, and cannot say. So the best keyword matches are measured against the query itself:
what share of its weight a short stretch of one holds, where a word that no document has weighs the most.
"""

import math

from retrieval.base.arrays import Array
from retrieval.search.ranker.features import WORD_FEATURES, Words
from retrieval.search.ranker.scale import shipped_weights

MATCHES = 10
_SHARES = ("passage", "sentence", "coverage", "near pairs")
_COLUMNS = [list(WORD_FEATURES)[1:].index(name) for name in _SHARES]
EVIDENCE = (*_SHARES, "length", "rarity")


def evidence(words: Words, features: Array, rarest: float) -> list[float]:
    """`features` are the kernel's, of the best matches. `rarest` is the idf of a word that no document holds."""
    best = features[:, _COLUMNS].max(axis=0).tolist()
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
    logit = table["bias"] + sum(table[name] * value for name, value in zip(EVIDENCE, found, strict=True))
    return round(0.5 + math.tanh(logit / 2) / 2, 3)
