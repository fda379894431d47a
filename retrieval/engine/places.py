"""Where some terms stand in texts that are at hand, and in no index."""

from collections.abc import Sequence

import numpy as np

from retrieval.engine.protocol import Occurrences
from retrieval.kernel import PLACE_BITS, TERM_BITS
from retrieval.text import forms
from retrieval.text.analysis import Analysed, places_of, shapes_of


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
        block, places, *(np.bincount(owners, own, len(block.docs)) for own in (counts, squares))
    )
    rows, positions, held = (own[held < len(terms)] for own in (rows, places.positions, held))
    found = (rows << PLACE_BITS | (positions - places.row_starts[rows])) << TERM_BITS | held
    return Occurrences(np.sort(found).astype(np.uint64), shapes)
