"""The TF-IDF rows of the documents that the review queue has read. The text under a doc id never changes, so they keep.

A row has three kinds of column: pairs of words, terms, and the title's terms once more with a length of their own.
The last keeps a long abstract from drowning its title, and puts a record that has only a title on the same footing.
"""

import threading
from collections import defaultdict
from collections.abc import Sequence
from itertools import count, islice
from typing import NamedTuple

import numpy as np
import scipy

from retrieval.base.arrays import Array, DocIds, Sparse
from retrieval.documents import Stored
from retrieval.review.judged import in_random_order
from retrieval.search.view import View
from retrieval.text import forms

TITLE_LENGTH = 0.5
"""Beside a length of one for the whole document."""
PAIR_WEIGHT = 1.2
SAMPLE = 2000
"""Documents that say which pairs recur, and how common each pair and term is. No index counts pairs."""
_SAMPLED_CHARACTERS = 5000
_LONGEST = 100_000
"""Characters of a document that are read."""
_MOST_ENTRIES = 8_000_000
_MOST_FORMS = 400_000


class _Tokens(NamedTuple):
    """Of some documents: each occurrence of a term or a pair, with its passage. Even passages are titles."""

    terms: Array
    term_passages: Array
    pairs: Array
    pair_passages: Array


class Bags:
    def __init__(self, view: View) -> None:
        self._origin, self._size = (view.state.epoch, view.analyzer), view.state.size
        self._forms: defaultdict[str, int] = defaultdict(count().__next__)
        self._words: defaultdict[str, int] = defaultdict(count().__next__)
        self._term_numbers: dict[str, int] = {}
        self.terms: list[str] = []
        self._is_content = np.empty(0, dtype=bool)
        self._of_form = np.empty((0, 2), dtype=np.int64)
        """For each form: its term, and its word or -1 for an overlay."""
        self._rows: dict[int, tuple[Array, Array]] = {}
        self._entries = self._sampled = 0
        self._pairs = self._pair_idf = self._frequencies = np.empty(0, dtype=np.int64)
        self._lock = threading.Lock()

    def suits(self, view: View) -> bool:
        """It starts afresh when it is full, or the collection has changed enough to move the idf."""
        return (
            self._origin == (view.state.epoch, view.analyzer)
            and abs(view.state.size - self._size) <= 0.1 * self._size
            and self._entries < _MOST_ENTRIES
            and len(self._forms) < _MOST_FORMS
        )

    def rows(self, view: View, docs: DocIds) -> Sparse:
        """Empty for a document that was deleted meanwhile."""
        with self._lock:
            if not self._sampled:
                self._sample(view)
            unread = view.stream([doc for doc in docs.tolist() if doc not in self._rows])
            while block := list(islice(unread, 200)):
                self._keep(block, self._tokens(view, block, _LONGEST))
            empty = np.empty(0, dtype=np.int32), np.empty(0, dtype=np.float32)
            columns, weights = zip(empty, *(self._rows.get(doc, empty) for doc in docs.tolist()), strict=True)
            ends, width = np.cumsum([len(own) for own in columns]), len(self._pairs) + 2 * len(self.terms)
        return scipy.sparse.csr_matrix(
            (np.concatenate(weights), np.concatenate(columns), ends), shape=(len(docs), width)
        )

    def terms_alone(self, rows: Sparse) -> Sparse:
        """Return rows without their pairs and stop words, and with their terms at unit length again."""
        with self._lock:
            new = [term[0] != forms.STOP for term in self.terms[len(self._is_content) :]]
            is_content = self._is_content = np.append(self._is_content, np.array(new, dtype=bool))
        pairs = np.zeros(len(self._pairs), dtype=bool)
        is_term = np.append(pairs, np.outer(is_content, [True, False]))[rows.indices]
        is_titled = np.append(pairs, np.outer(is_content, [False, True]))[rows.indices]
        alone = scipy.sparse.csr_matrix(
            (rows.data * is_term, rows.indices, rows.indptr), shape=rows.shape, copy=True
        )
        lengths = np.sqrt(np.asarray(alone.power(2).sum(axis=1))[:, 0]).repeat(np.diff(rows.indptr))
        alone.data = alone.data / np.maximum(lengths, 1e-9) + rows.data * is_titled
        alone.eliminate_zeros()
        return alone

    def strongest(self, columns: Array, weights: Array, most: int) -> dict[str, float]:
        """Return the terms for which some columns' weights add up to most, leaving out pairs and stop words."""
        is_term = columns >= len(self._pairs)
        numbers, places = np.unique((columns[is_term] - len(self._pairs)) // 2, return_inverse=True)
        sums = np.bincount(places, weights[is_term], len(numbers))
        ranked = (
            (self.terms[numbers[at]], float(sums[at]))
            for at in np.argsort(-sums, kind="stable")
            if sums[at] > 0
        )
        return dict(islice(((term, weight) for term, weight in ranked if term[0] != forms.STOP), most))

    def _sample(self, view: View) -> None:
        documents = list(map(_cut, view.stream(in_random_order(view.alive, SAMPLE, 1))))
        tokens, self._sampled = self._tokens(view, documents, _SAMPLED_CHARACTERS), max(len(documents), 1)
        pairs, numbers = np.unique(tokens.pairs, return_inverse=True)
        frequencies = _counts(tokens.pair_passages, numbers, len(documents), len(pairs)).getnnz(axis=0)
        self._pairs, self._pair_idf = pairs[frequencies > 1], self._idf(frequencies[frequencies > 1])
        self._frequencies = _counts(
            tokens.term_passages, tokens.terms, len(documents), len(self.terms)
        ).getnnz(axis=0)
        self._keep(documents, tokens)
        for document in documents:
            if len(document.text) > _SAMPLED_CHARACTERS:
                del self._rows[document.doc_id]

    def _idf(self, frequencies: Array) -> Array:
        return np.asarray(np.log((1 + self._sampled) / (1 + np.maximum(frequencies, 1))) + 1)

    def _tokens(self, view: View, documents: Sequence[Stored], longest: int) -> _Tokens:
        numbers: list[int] = []
        ends = [0]
        for document in documents:
            analyzer = view.analyzer.for_language(document.language)
            for text in (document.title, document.text):
                numbers += map(self._forms.__getitem__, analyzer.forms(text[:longest]))
                ends.append(len(numbers))
        if (new := len(self._forms) - len(self._of_form)) > 0:
            latest = list(map(self._described, islice(reversed(self._forms), new)))
            self._of_form = np.concatenate([self._of_form, np.array(latest[::-1], dtype=np.int64)])
        terms, words = self._of_form[np.array(numbers, dtype=np.int64)].T
        passages = np.repeat(np.arange(len(ends) - 1), np.diff(ends))
        words, own = words[words >= 0], passages[words >= 0]
        is_pair = own[1:] == own[:-1]
        return _Tokens(terms, passages, (words[:-1] << 32 | words[1:])[is_pair], own[1:][is_pair])

    def _described(self, form: str) -> tuple[int, int]:
        if (term := forms.term(form)) not in self._term_numbers:
            self._term_numbers[term] = len(self.terms)
            self.terms.append(term)
        return self._term_numbers[term], -1 if form.endswith(forms.OVERLAY) else self._words[forms.word(form)]

    def _keep(self, documents: Sequence[Stored], tokens: _Tokens) -> None:
        size, first = len(documents), len(self._pairs)
        places = self._pairs.searchsorted(tokens.pairs)
        is_known = np.append(self._pairs, -1)[places] == tokens.pairs
        passages = np.concatenate([tokens.pair_passages[is_known], tokens.term_passages])
        columns, width = (
            np.concatenate([places[is_known], first + 2 * tokens.terms]),
            first + 2 * len(self.terms),
        )
        titled = np.flatnonzero(tokens.term_passages % 2 == 0)
        is_content = [self.terms[term][0] != forms.STOP for term in tokens.terms[titled].tolist()]
        titled = titled[np.array(is_content, dtype=bool)]
        term_idf = self._idf(np.pad(self._frequencies, (0, len(self.terms) - len(self._frequencies))))
        idf = np.concatenate([PAIR_WEIGHT * self._pair_idf, term_idf.repeat(2)])
        whole = _weighed(_counts(passages, columns, size, width, 2), idf, 1)
        titles = _counts(tokens.term_passages[titled], first + 2 * tokens.terms[titled] + 1, size, width)
        rows = (whole + _weighed(titles, idf, TITLE_LENGTH)).astype(np.float32)
        for document, start, end in zip(documents, rows.indptr, rows.indptr[1:], strict=False):
            self._rows[document.doc_id] = rows.indices[start:end], rows.data[start:end]
        self._entries += rows.nnz


def _cut(document: Stored) -> Stored:
    """One character more than is sampled is kept, which tells that there was more."""
    document.text = document.text[: _SAMPLED_CHARACTERS + 1]
    return document


def _counts(passages: Array, columns: Array, size: int, width: int, in_title: int = 1) -> Sparse:
    """Return how often each document holds each column. A word of the title counts `in_title` times."""
    times = np.where(passages % 2, 1.0, in_title)
    return scipy.sparse.csr_matrix((times, (passages // 2, columns)), shape=(size, width))


def _weighed(counts: Sparse, idf: Array, length: float) -> Sparse:
    counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
    rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    counts.data *= length / np.sqrt(np.bincount(rows, counts.data**2))[rows]
    return counts
