"""Reading an inverted index as it stood at one moment. All that it counts is of living documents."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from retrieval import kernel
from retrieval.base.arrays import Array, Mask
from retrieval.engine.local.term_segment import TermSegment
from retrieval.engine.protocol import Keywords
from retrieval.engine.tree import Node, Pattern
from retrieval.kernel import Kind, Set


class Part(NamedTuple):
    segment: TermSegment
    live: Mask
    """By doc id, the documents that the segment speaks for."""
    is_whole: bool
    """Whether those are all that it holds."""
    living: Set
    """The same as `live`, for the kernel."""

    def occurrences(
        self, pattern: Pattern, passages: Mask | None, within: Mask | None, most: int | None
    ) -> Counter[str]:
        """Count the forms that a pattern stands for, in some passages of some documents. None stands for all."""
        segment, starts = self.segment, self.segment.position_starts
        if not len(numbers := segment.forms_of(pattern)):
            return Counter()
        counts = [starts[number + 1] - starts[number] for number in numbers]
        if not self.is_whole or passages is not None or within is not None:
            own = segment.passages_at(segment.positions(numbers))
            counted = (self.live if within is None else self.live & within)[segment.passage_docs[own]]
            counted &= True if passages is None else passages[own]
            counts = np.add.reduceat(counted, np.cumsum(counts) - counts, dtype=np.int64).tolist()
        if most is not None and len(counts) > most:
            commonest = np.argsort(np.negative(counts), kind="stable")[:most].tolist()
            numbers, counts = [numbers[at] for at in commonest], [counts[at] for at in commonest]
        dictionary = segment.forms
        forms = (
            dictionary.between(numbers)
            if isinstance(numbers, range)
            else map(dictionary.__getitem__, numbers)
        )
        return Counter({form: count for form, count in zip(forms, counts, strict=True) if count})


class TermReader:
    def __init__(self, segments: Sequence[TermSegment], live: Sequence[Mask], alive: Mask) -> None:
        sets = {id(own): kernel.set_of(own) for own in {id(own): own for own in live}.values()}
        self.parts = [
            Part(segment, own, bool(own[segment.where].all()), sets[id(own)])
            for segment, own in zip(segments, live, strict=True)
        ]
        self.alive = alive
        self.compiled = kernel.Terms(
            [(part.segment.compiled, part.living, part.is_whole) for part in self.parts]
        )

    def by_doc(self, of: Callable[[TermSegment], Array], kind: type) -> Array:
        values: Array = np.zeros(len(self.alive), dtype=kind)
        for segment, *_ in self.parts:
            values[segment.where] = of(segment)
        return values


class Bm25:
    """What the kernel needs to score by BM25."""

    def __init__(self, terms: TermReader, fields: TermReader) -> None:
        self._terms, self._fields = terms, fields
        self._last: tuple[Keywords, kernel.Keywords] | None = None

    @cached_property
    def _lengths(self) -> Array:
        return self._terms.by_doc(lambda segment: segment.arrays["shapes"][:, 0], np.float32)

    @cached_property
    def mean_length(self) -> float:
        alive = self._terms.alive
        total = float((self._lengths * alive).sum(dtype=np.float64))
        return max(total / max(int(np.count_nonzero(alive)), 1), 1)

    @cached_property
    def _index(self) -> kernel.Index:
        terms = self._terms
        is_long = terms.by_doc(lambda segment: segment.arrays["is_long"], bool) & terms.alive
        long = kernel.set_of(is_long) if is_long.any() else None
        return kernel.Index(terms.compiled, self._fields.compiled, self._lengths, long, self.mean_length)

    def of(self, keywords: Keywords, docs_of: Callable[[Node], Set]) -> kernel.Keywords:
        """A search asks about the same keywords several times, so the latest are kept."""
        if (last := self._last) is None or last[0] is not keywords:
            last = self._last = (
                keywords,
                kernel.Keywords(self._index, _clauses(keywords, docs_of), keywords.favour_long),
            )
        return last[1]


def _clauses(keywords: Keywords, docs_of: Callable[[Node], Set]) -> list[kernel.Clause]:
    # Many terms share one node, which is slow to hash.
    sets = {
        id(node): docs_of(node) for node in {id(one[2]): one[2] for one in keywords.terms}.values() if node
    }
    clauses: list[kernel.Clause] = [
        (Kind.TERM, (term,), weight, sets.get(id(within)), 0) for term, weight, within in keywords.terms
    ]
    for group in keywords.choices:
        clauses += [
            (Kind.CHOICE, (term,), weight, docs_of(holders) if holders else None, place)
            for place, (term, weight, holders) in enumerate(group)
        ]
    for term, weight in keywords.field_terms.items():
        clauses.append((Kind.FIELD, (term,), weight, None, 0))
    for terms, weight in keywords.title_words:
        clauses.append((Kind.TITLE, terms, weight, None, 0))
    for place, terms in enumerate(keywords.title_phrase):
        clauses.append((Kind.PHRASE, terms, keywords.title_phrase_weight, None, place))
    return clauses
