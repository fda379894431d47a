"""A space turns texts into vectors. Ranking, classifiers and reports need to know no more of one than this."""

from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Protocol

import numpy as np

from retrieval.base.arrays import Array, Floats, unit

LEARNED = ("topic", "map", "detail", "hash", "lsa")
PASSAGES = "passages"
"""The table of the parts of long documents. A model has one, for `detail`, and each stored space has its own."""
WHOLE = "whole"
"""A stored space's table of whole documents. A model's tables are named after its spaces."""
MAPS = {"map": "map", "lsa": "lsa-map"}
"""The table of 2-D points for each space that has one."""


class Metric(Enum):
    COSINE = "cosine"
    HAMMING = "hamming"

    def prepare(self, vectors: Floats) -> Array:
        """Return vectors as the index compares them: at unit length, or as the bits of their signs."""
        return np.packbits(vectors > 0, axis=-1) if self is Metric.HAMMING else unit(vectors)


class Space(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def metric(self) -> Metric: ...

    def encode(self, texts: Iterable[str]) -> Floats:
        """Return a row for each text, which is zero where the space can read none of it."""

    def encode_query(self, text: str) -> Floats:
        """Return one row, sooner than `encode` would."""

    def coverage(self, term_weights: Mapping[str, float]) -> float:
        """Return the share of a query's weight that the space can read."""
