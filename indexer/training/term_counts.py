"""From passages to a vocabulary and count matrices."""

import string
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy.sparse import csr_matrix

from indexer.training.passages import Passage
from retrieval.base.arrays import Ints, Sparse
from retrieval.text.analyzer import Analyzer
from retrieval.text.vocabulary import Vocabulary

SMALL = 500
"""Passages. In fewer than this, even a term that occurs once is kept."""
SPELLING_CHARACTERS = 8_000_000
_BLANK = str.maketrans(dict.fromkeys(set(string.punctuation) - set("'-+#"), " "))


@dataclass(frozen=True)
class Counted:
    vocabulary: Vocabulary
    """The term in most passages first."""
    whole: Sparse
    """A row a passage, as the encoders will meet it."""
    own: Sparse
    """The same rows without their repeated lines."""
    known_share: float
    """Of all term occurrences, the share that the vocabulary holds."""


def count_terms(passages: Sequence[Passage], analyzer: Analyzer, most: int) -> Counted:
    """Rows that are empty, or the same bag of words as an earlier one, are left out."""
    terms, counts = _count_everything((text for passage in passages for text in passage), analyzer)
    own = counts[0::2]
    whole = own + counts[1::2]
    columns = _commonest(own, whole, most)
    known_share = float(whole[:, columns].sum() / max(whole.sum(), 1))
    own, whole = own[:, columns].sorted_indices(), whole[:, columns].sorted_indices()
    # Counted with the repeats, so that a footer's words weigh little when documents are encoded.
    idf = np.log((1 + whole.shape[0]) / (1 + whole.getnnz(axis=0))) + 1
    kept = [terms[column] for column in columns]
    vocabulary = Vocabulary(kept, _spellings(kept, passages, analyzer), idf.astype(np.float32))
    rows = _distinct_rows(own)
    return Counted(vocabulary, whole[rows], own[rows], known_share)


def _count_everything(texts: Iterable[str], analyzer: Analyzer) -> tuple[list[str], Sparse]:
    columns: defaultdict[str, int] = defaultdict(count().__next__)
    found, ends = array("i"), [0]
    for text in texts:
        found.extend(map(columns.__getitem__, analyzer.terms(text)))
        ends.append(len(found))
    ones = np.ones(len(found), dtype=np.float32)
    counts = csr_matrix((ones, np.array(found, dtype=np.int32), ends), shape=(len(ends) - 1, len(columns)))
    counts.sum_duplicates()
    return list(columns), counts


def _commonest(own: Sparse, whole: Sparse, most: int) -> Ints:
    passages = own.getnnz(axis=0)
    usable = passages >= (1 if own.shape[0] < SMALL else 2)
    usable &= 5 * passages >= whole.getnnz(axis=0)  # Otherwise it is known mostly from boilerplate.
    return np.argsort(-passages * usable, kind="stable")[: min(most, usable.sum())]


def _distinct_rows(counts: Sparse) -> list[int]:
    first: dict[int, int] = {}
    for row in np.flatnonzero(counts.getnnz(axis=1)).tolist():
        span = slice(counts.indptr[row], counts.indptr[row + 1])
        first.setdefault(hash((counts.indices[span].tobytes(), counts.data[span].tobytes())), row)
    return list(first.values())


def _spellings(terms: list[str], passages: Sequence[Passage], analyzer: Analyzer) -> list[str]:
    """Each term's commonest written form, or the term itself where it never stands alone."""
    written: Counter[str] = Counter()
    characters = 0
    for passage in passages:
        written.update(passage.own.lower().translate(_BLANK).split())
        characters += len(passage.own)
        if characters > SPELLING_CHARACTERS:
            break
    spellings: dict[str, str] = {}
    for word, _ in written.most_common():
        if word.isalpha() and len(word) <= 40 and len(found := analyzer.terms(word)) == 1:
            spellings.setdefault(found[0], word)
    return [spellings.get(term, term) for term in terms]
