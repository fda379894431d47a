"""Term counts to the codes of one space."""

from dataclasses import dataclass

import numpy as np

from retrieval.arrays import Floats, Keys, Sparse
from retrieval.codes.network import Network


def weigh(counts: Sparse, weighting: str, idf: Floats) -> Sparse:
    """`counts` as they are, `log` as log(1 + count), or `tfidf` as (1 + log count) × idf at unit length."""
    weighted = counts.astype(np.float32)
    if weighting == "log":
        np.log1p(weighted.data, out=weighted.data)
    elif weighting == "tfidf":
        weighted.data = (1 + np.log(weighted.data)) * idf[weighted.indices]
        unit_rows(weighted)
    return weighted


def unit_rows(matrix: Sparse) -> Sparse:
    """`unit` for a CSR matrix with no stored zeros, in place."""
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    matrix.data /= np.sqrt(np.bincount(rows, matrix.data**2))[rows].astype(np.float32)
    return matrix


def unit(codes: Floats) -> Floats:
    """Rows scaled to length one. Zero rows stay zero."""
    lengths = np.sqrt((codes * codes).sum(axis=-1, keepdims=True))
    return np.asarray(codes / np.maximum(lengths, 1e-12), dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Encoder:
    columns: Keys
    """Which of the model's vocabulary it reads, ascending."""
    idf: Floats
    weighting: str
    network: Network

    def inputs(self, counts: Sparse) -> Sparse:
        own = counts if len(self.columns) == counts.shape[1] else counts[:, self.columns]
        return weigh(own, self.weighting, self.idf)

    def __call__(self, counts: Sparse) -> Floats:
        inputs = self.inputs(counts)
        codes = self.network(inputs)
        # Biases would turn a text with no known term into a normal-looking code.
        codes[np.diff(inputs.indptr) == 0] = 0
        return codes
