"""The terms that a model knows, and counting them."""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np
import regex

from retrieval.base.arrays import Floats, Sparse, sparse
from retrieval.text.analyzer import VERSION, Analyzer
from retrieval.text.forms import normalise, without_accents

UNKNOWN = -1
_CHANGED_SINCE_1 = regex.compile(r"[\p{scx=Arabic}\p{Default_Ignorable_Code_Point}[\p{Nd}--[0-9]]]", regex.V1)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    terms: list[str]
    words: list[str]
    """How each term is usually written, for showing to people."""
    idf: Floats

    @classmethod
    def stored(cls, terms: list[str], words: list[str], idf: Floats, analyzer: dict[str, Any]) -> Self:
        """Return a vocabulary that was made by this analyzer, with its terms as the present one gives them."""
        if analyzer["version"] < VERSION:
            present = Analyzer(**analyzer)
            terms = [_renewed(present, term, word) for term, word in zip(terms, words, strict=True)]
        return cls(terms, words, idf)

    def __len__(self) -> int:
        return len(self.terms)

    @cached_property
    def columns(self) -> dict[str, int]:
        return {term: column for column, term in enumerate(self.terms)}

    def column(self, term: str) -> int:
        return self.columns.get(term, UNKNOWN)

    def counts(self, texts: Iterable[Sequence[str]]) -> Sparse:
        """A row of counts for each list of terms. Unknown terms are dropped."""
        rows = [array("i", map(self.columns.get, terms, repeat(UNKNOWN))).tobytes() for terms in texts]
        return tally(rows, len(self))


def _renewed(analyzer: Analyzer, term: str, word: str) -> str:
    """Version 1 told apart the digits of different scripts, and the forms of Arabic letters."""
    if not _CHANGED_SINCE_1.search(term):
        return term
    found = analyzer.terms(word) if word != term else ()
    if len(found) == 1:
        return found[0]
    # The Persian stemmer gives the Persian forms, whichever it is given.
    return normalise(term) if analyzer.language == "fa" else without_accents(normalise(term))


def tally(rows: Sequence[bytes], width: int) -> Sparse:
    """A row of counts for each run of packed 32-bit columns."""
    columns = np.frombuffer(b"".join(rows), dtype=np.int32)
    row_starts = np.arange(len(rows) + 1) * width
    cells = np.repeat(row_starts[:-1], np.fromiter(map(len, rows), np.int64) // columns.itemsize) + columns
    # One vectorised sort of all the cells is several times faster than SciPy's sort of each row.
    cells, counts = np.unique(cells[columns != UNKNOWN], return_counts=True)
    parts = (
        counts.astype(np.float32),
        (cells % max(width, 1)).astype(np.int32),
        cells.searchsorted(row_starts),
    )
    return sparse().csr_matrix(parts, shape=(len(rows), width))


def is_stem(term: str) -> bool:
    """The papers count the commonest stems, which numbers and lone letters are not."""
    return not (term.isascii() and (len(term) == 1 or term.isdigit()))
