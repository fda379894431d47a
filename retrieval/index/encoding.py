"""Texts to the tables of codes that a model's index keeps."""

from collections.abc import Sequence

import numpy as np

from retrieval.arrays import Array, Keys
from retrieval.codes.encoder import unit
from retrieval.codes.model import Model
from retrieval.documents import full_text
from retrieval.index.table import Table

PASSAGES = "passages"
"""The `detail` codes of the parts of long documents. The `detail` table has those of whole ones."""
MAPS = {"map": "map", "lsa": "lsa-map"}
"""The table of 2-D points for each space that has one."""

_PASSAGE_TERMS = 120
_PASSAGE_STEP = 90
_LONG_TERMS = 200
_BLOCK = 2000


def searchable(space: str, codes: Array) -> Array:
    return np.packbits(codes > 0, axis=-1) if space == "hash" else unit(codes)


def encode_tables(model: Model, texts: Sequence[tuple[int, str, str]]) -> dict[str, Table]:
    keys = np.array([key for key, _, _ in texts], dtype=np.int64)
    terms = [model.analyzer.terms(full_text(title, text)) for _, title, text in texts]
    counts = model.vocabulary.counts(terms)
    tables = {}
    for space, encoder in model.encoders.items():
        codes = encoder(counts)
        # A document with no known term has no code, and so never ranks by one.
        known = codes.any(axis=1)
        if space in MAPS:
            tables[MAPS[space]] = Table(keys[known], codes[known, :2])
        if space != "map":
            tables[space] = Table(keys[known], searchable(space, codes[known]))
    tables[PASSAGES] = _passage_table(model, keys, terms)
    return tables


def _passage_table(model: Model, keys: Keys, terms: list[list[str]]) -> Table:
    places = [(row, start) for row, own in enumerate(terms) for start in _passage_starts(len(own))]
    blocks = [
        model.vocabulary.counts(
            terms[row][start : start + _PASSAGE_TERMS] for row, start in places[at : at + _BLOCK]
        )
        for at in range(0, len(places) or 1, _BLOCK)
    ]
    codes = np.concatenate([model.encoders["detail"](counts) for counts in blocks])
    known = codes.any(axis=1)
    return Table(keys[[row for row, _ in places]][known], unit(codes[known]))


def _passage_starts(length: int) -> list[int]:
    """Overlapping, and the last one ends where the document does."""
    last = length - _PASSAGE_TERMS
    return [*range(0, last - _PASSAGE_STEP // 3, _PASSAGE_STEP), last] if length > _LONG_TERMS else []
