"""From analysed documents to tables of a model's codes."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Array, DocIds, Floats, unit
from retrieval.spaces.model import Model
from retrieval.spaces.space import MAPS, PASSAGES, WHOLE
from retrieval.store.vectors import NUMBER
from retrieval.text import forms
from retrieval.text.analysis import Analysed
from retrieval.text.analyzer import Analyzer
from retrieval.text.vocabulary import UNKNOWN, tally

_PASSAGE_TERMS = 120
_PASSAGE_STEP = 90
_LONG_TERMS = 200
_BLOCK = 2000
_BATCH_TERMS = 500_000
_TERM_BYTES = 4
_STOP = UNKNOWN - 1


class Table(NamedTuple):
    docs: DocIds
    """Ascending. A doc id repeats where a document has a code for each passage."""
    codes: Array
    """Unit float32 rows, or packed bits."""


class Encoded(NamedTuple):
    docs: DocIds
    """Also those of documents that have no code."""
    tables: Mapping[str, Table]

    @property
    def weight(self) -> int:
        return len(self.docs) + len(self.tables[PASSAGES].docs)


class Batch(NamedTuple):
    docs: DocIds
    terms: list[bytes]
    """For each document, the model's column of each of its terms, for `tally`."""


def batches(model: Model, analyzer: Analyzer, block: Analysed, foreign: list[int]) -> Iterator[Batch]:
    """`analyzer` made the block, but for the `foreign` doc ids. A model reads every text by its own analyzer."""
    columns = _columns(model, block.forms, block.tokens, model.analyzer != analyzer)
    if foreign:
        others = np.repeat(np.isin(block.docs, foreign)[block.passage_rows], block.passage_sizes)
        columns[others] = _columns(model, block.forms, block.tokens[others], again=True)
    ends = np.bincount(block.passage_rows, block.passage_sizes, len(block.docs)).astype(np.int64).cumsum()
    places = np.flatnonzero(columns != _STOP)
    bounds, data = np.concatenate([[0], places.searchsorted(ends)]), columns[places]
    first = 0
    while first < len(block.docs):
        last = min(first + _BLOCK, int(bounds.searchsorted(bounds[first] + _BATCH_TERMS)), len(block.docs))
        own = pairwise(bounds[first : last + 1].tolist())
        yield Batch(block.docs[first:last], [data[start:end].tobytes() for start, end in own])
        first = last


def _columns(model: Model, every_form: Sequence[str], tokens: Array, again: bool) -> Array:
    """Return each token's column. With `again`, its word is analysed anew."""
    columns, used = np.zeros(len(every_form), dtype=np.int32), np.zeros(len(every_form), dtype=bool)
    used[tokens] = True
    terms = forms.terms(own := list(compress(every_form, used.tolist())))
    if again:
        terms = [
            term
            if form.endswith(forms.OVERLAY)
            else next(iter(model.analyzer.terms(forms.spelling(form))), forms.STOP)
            for form, term in zip(own, terms, strict=True)
        ]
    column = model.vocabulary.columns.get
    columns[used] = [_STOP if term[0] == forms.STOP else column(term, UNKNOWN) for term in terms]
    return columns.take(tokens)


def no_codes(model: Model) -> Encoded:
    docs = np.empty(0, dtype=np.int64)
    codes = {space: np.empty((0, own.network.sizes[-1]), np.float32) for space, own in model.encoders.items()}
    tables = _whole_tables(model, docs, codes)
    return Encoded(docs, tables | {PASSAGES: tables["detail"]})


def encode(model: Model, batch: Batch) -> Encoded:
    codes = model.every_code(tally(batch.terms, len(model.vocabulary)))
    return Encoded(
        batch.docs, _whole_tables(model, batch.docs, codes) | {PASSAGES: _passage_table(model, *batch)}
    )


def _whole_tables(model: Model, docs: DocIds, by_space: dict[str, Floats]) -> dict[str, Table]:
    tables = {}
    for space, codes in by_space.items():
        # A document with no known term has no code, and so never ranks by one.
        known = codes.any(axis=1)
        if space in MAPS:
            tables[MAPS[space]] = Table(docs[known], codes[known, :2])
        if space != "map":
            tables[space] = Table(docs[known], model.space(space).metric.prepare(codes[known]))
    return tables


def _passage_table(model: Model, docs: DocIds, terms: list[bytes]) -> Table:
    places = [(row, at) for row, own in enumerate(terms) for at in _passage_starts(len(own) // _TERM_BYTES)]
    passages = [terms[row][at * _TERM_BYTES : (at + _PASSAGE_TERMS) * _TERM_BYTES] for row, at in places]
    blocks = (passages[at : at + _BLOCK] for at in range(0, len(passages) or 1, _BLOCK))
    codes = np.concatenate(
        [model.encoders["detail"](tally(block, len(model.vocabulary))) for block in blocks]
    )
    known = codes.any(axis=1)
    return Table(docs[[row for row, _ in places]][known], unit(codes[known]))


def _passage_starts(length: int) -> list[int]:
    """Overlapping, and the last one ends where the document does."""
    last = length - _PASSAGE_TERMS
    return [*range(0, last - _PASSAGE_STEP // 3, _PASSAGE_STEP), last] if length > _LONG_TERMS else []


def stored_tables(rows: Sequence[tuple[int, bytes]], dimensions: int) -> Encoded:
    """A row of another length is a removal, or belongs to a later definition of the space."""
    docs = np.array([doc for doc, _ in rows], dtype=np.int64)
    size = dimensions * NUMBER.itemsize
    blobs = [b"" if len(blob) % size else blob for _, blob in rows]
    counts = np.array([len(blob) // size for blob in blobs], dtype=np.int64)
    numbers = np.frombuffer(b"".join(blobs), NUMBER).reshape(-1, dimensions)
    # Scaled first, since the squares of numbers that float32 holds can overflow or vanish.
    codes = unit(numbers / np.maximum(np.abs(numbers).max(axis=1, keepdims=True), np.float32(1e-38)))
    is_first = np.zeros(len(codes), dtype=bool)
    is_first[(counts.cumsum() - counts)[counts > 0]] = True
    owners = np.repeat(docs, counts)
    tables = {WHOLE: is_first, PASSAGES: ~is_first}
    return Encoded(docs, {name: Table(owners[own], codes[own]) for name, own in tables.items()})
