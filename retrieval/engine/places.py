"""Where the tokens of analysed documents stand, which every engine counts in the same way.

Positions run through all the documents. Each passage starts at a multiple of `STRIDE` and is followed by a gap,
so no phrase crosses from one to the next, and a position's passage is found by one look-up.
"""

from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Array, Mask
from retrieval.engine.protocol import Occurrences
from retrieval.kernel import PLACE_BITS, TERM_BITS
from retrieval.text import forms
from retrieval.text.analysis import Analysed

STRIDE = 16


class Places(NamedTuple):
    advances: Mask
    """For each form, whether it takes a position of its own."""
    positions: Array
    """Of each token."""
    widths: Array
    """How many positions each passage takes."""
    row_starts: Array
    """For each document and then for the end, the position at which its passages start."""

    @property
    def strides(self) -> Array:
        return np.asarray(self.widths // STRIDE + 1)


def places_of(block: Analysed) -> Places:
    advances = ~np.fromiter(map(str.endswith, block.forms, repeat(forms.OVERLAY)), bool, len(block.forms))
    steps = advances.take(block.tokens)
    widths = sums(steps, block.passage_sizes)
    starts = STRIDE * np.concatenate([[0], (widths // STRIDE + 1).cumsum()])
    positions = steps.cumsum(dtype=np.uint32)
    positions -= steps
    positions += np.repeat((starts[:-1] - (widths.cumsum() - widths)).astype(np.uint32), block.passage_sizes)
    firsts = block.passage_rows.searchsorted(np.arange(len(block.keys) + 1))
    return Places(advances, positions, widths, starts[firsts].astype(np.uint32))


def sums(flags: Mask, sizes: Array) -> Array:
    """Count the flags that are set in each of some runs."""
    found, is_filled = np.zeros(len(sizes), dtype=np.int64), sizes > 0
    found[is_filled] = np.add.reduceat(flags, (sizes.cumsum() - sizes)[is_filled], dtype=np.int32)
    return found


def shapes_of(block: Analysed, places: Places, lengths: Array, squares: Array) -> Array:
    """Return `Occurrences.shapes`, given the sums of each document's counts and of the squares of 1 + their logs."""
    size = len(block.keys)
    is_title = np.array([name == "title" for name in block.fields], dtype=bool)[block.passage_fields]
    titled = block.passage_rows[is_title]
    columns = (
        lengths,
        np.sqrt(squares),
        np.bincount(titled, places.widths[is_title], size),
        np.bincount(titled, STRIDE * places.strides[is_title], size),
    )
    return np.column_stack(columns).astype(np.float32)


def occurrences_in(block: Analysed, terms: Sequence[str]) -> Occurrences:
    """Do for texts that are at hand what `Searcher.occurrences` does for those of an index."""
    numbers, own_terms = (
        {term: number for number, term in enumerate(terms)},
        forms.terms(block.forms),
    )
    of_forms = np.array([numbers.setdefault(term, len(numbers)) for term in own_terms], dtype=np.int64)
    is_content = np.array([term[0] != forms.STOP for term in own_terms], dtype=bool)[block.tokens]
    places, rows, held = (
        places_of(block),
        np.repeat(block.passage_rows, block.passage_sizes),
        of_forms[block.tokens],
    )
    pairs, counts = np.unique((rows * len(numbers) + held)[is_content], return_counts=True)
    owners, squares = pairs // max(len(numbers), 1), (1 + np.log(counts, dtype=np.float32)) ** 2
    shapes = shapes_of(
        block, places, *(np.bincount(owners, own, len(block.keys)) for own in (counts, squares))
    )
    rows, positions, held = (own[held < len(terms)] for own in (rows, places.positions, held))
    found = (rows << PLACE_BITS | (positions - places.row_starts[rows])) << TERM_BITS | held
    return Occurrences(np.sort(found).astype(np.uint64), shapes)
