"""Ordering the first hits again with a cross-encoder, which reads the question and a passage together."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from retrieval.base import budget
from retrieval.search.results.passages import Found
from retrieval.settings import reranker_name

if TYPE_CHECKING:
    from retrieval.spaces.pretrained.cross_encoder import CrossEncoder

DEPTH = 20
PASSAGE_LENGTH = 1000


def load() -> "CrossEncoder":
    """The first call may download the model, so it comes before a search's deadline starts."""
    from retrieval.spaces.pretrained.cross_encoder import loaded

    return loaded(reranker_name())


def reranked(
    model: "CrossEncoder", query: str, first: Sequence[Found], scores: Sequence[float]
) -> tuple[list[int], list[float]]:
    """Return a new order of some hits, and their scores. Those past the `first` passages keep their order."""
    chances = []
    for one in first[:DEPTH]:
        budget.check()
        chances.append(model.relevance(query, f"{one.title}\n{one.text}".strip()))
    order = np.argsort(np.negative(chances), kind="stable").tolist()
    least = min(chances, default=1.0)
    rest = range(len(chances), len(scores))
    return [*order, *rest], [chances[row] for row in order] + [least * max(scores[row], 0) for row in rest]
