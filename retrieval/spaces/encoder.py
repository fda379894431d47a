"""Term counts to the codes of one space."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from retrieval.base.arrays import Array, Floats, Ints, Sparse, unit_rows
from retrieval.base.network import Network


def weigh(counts: Sparse, weighting: str, idf: Floats) -> Sparse:
    """`counts` as they are, `log` as log(1 + count), or `tfidf` as (1 + log count) × idf at unit length."""
    weighted = counts.astype(np.float32)
    weighted.data = _weigh_entries(weighted.data, weighted.indices, weighting, idf)
    return unit_rows(weighted) if weighting == "tfidf" else weighted


def _weigh_entries(counts: Floats, columns: Array, weighting: str, idf: Floats) -> Floats:
    if weighting == "tfidf":
        return np.asarray((1 + np.log(counts)) * idf[columns], dtype=np.float32)
    return np.log1p(counts) if weighting == "log" else counts


def blanked(codes: Floats, inputs: Sparse) -> Floats:
    """Biases would turn a text with no known term into a normal-looking code."""
    codes[np.diff(inputs.indptr) == 0] = 0
    return codes


@dataclass(frozen=True, eq=False)
class Encoder:
    columns: Ints
    """Which of the model's vocabulary it reads, ascending."""
    idf: Floats
    weighting: str
    network: Network

    @cached_property
    def places(self) -> memoryview:
        """By column of the vocabulary, up to the last that it reads: its place among those, or -1."""
        places = np.full(self.columns.max(initial=-1) + 1, -1, np.int32)
        places[self.columns] = np.arange(len(self.columns))
        return places.data

    def inputs(self, counts: Sparse) -> Sparse:
        own = counts if len(self.columns) == counts.shape[1] else counts[:, self.columns]
        return weigh(own, self.weighting, self.idf)

    def __call__(self, counts: Sparse) -> Floats:
        inputs = self.inputs(counts)
        return blanked(self.network(inputs), inputs)
