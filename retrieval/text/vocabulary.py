"""The terms that a model knows, and counting them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np
from scipy.sparse import csr_matrix

from retrieval.arrays import Floats, Sparse


@dataclass(frozen=True, eq=False)
class Vocabulary:
    terms: list[str]
    words: list[str]
    """How each term is usually written, for showing to people."""
    idf: Floats

    def __len__(self) -> int:
        return len(self.terms)

    @cached_property
    def columns(self) -> dict[str, int]:
        return {term: column for column, term in enumerate(self.terms)}

    def counts(self, texts: Iterable[Sequence[str]]) -> Sparse:
        """A row of counts for each list of terms. Unknown terms are dropped."""
        found: list[int] = []
        ends = [0]
        for terms in texts:
            found.extend(map(self.columns.get, terms, repeat(-1)))
            ends.append(len(found))
        columns = np.array(found, dtype=np.int32)
        known = columns >= 0
        starts = np.concatenate([[0], np.cumsum(known)])[ends]
        ones = np.ones(starts[-1], dtype=np.float32)
        counts = csr_matrix((ones, columns[known], starts), shape=(len(ends) - 1, len(self)))
        counts.sum_duplicates()
        return counts
