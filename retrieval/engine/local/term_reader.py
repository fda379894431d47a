"""Reading an inverted index as it stood at one moment. All that it counts is of living documents."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from retrieval import kernel
from retrieval.base.arrays import Array, Floats, Mask
from retrieval.engine.local.term_segment import TermSegment
from retrieval.engine.protocol import K1, B, Keywords
from retrieval.engine.tree import Node, Pattern
from retrieval.kernel import Kind


class Part(NamedTuple):
    segment: TermSegment
    live: Mask
    """By key, the documents that the segment speaks for."""
    is_whole: bool
    """Whether those are all that it holds."""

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
            counted = (self.live if within is None else self.live & within)[segment.passage_keys[own]]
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
        self.parts = [
            Part(segment, own, bool(own[segment.keys].all()))
            for segment, own in zip(segments, live, strict=True)
        ]
        self.alive = alive

    @cached_property
    def compiled(self) -> kernel.Record:
        return kernel.terms([(segment.compiled, live, is_whole) for segment, live, is_whole in self.parts])

    def by_key(self, of: Callable[[TermSegment], Array], kind: type) -> Array:
        values: Array = np.zeros(len(self.alive), dtype=kind)
        for segment, _, _ in self.parts:
            values[segment.keys] = of(segment)
        return values


class Bm25:
    """It scores every document at once, so the total is exact, and any document's score can be looked up."""

    _last = threading.local()
    """A search asks about the same keywords several times, so each thread keeps its latest scores."""

    def __init__(self, terms: TermReader, fields: TermReader) -> None:
        self._terms, self._fields, self._identity = terms, fields, object()

    @cached_property
    def _lengths(self) -> Array:
        return self._terms.by_key(lambda segment: segment.arrays["shapes"][:, 0], np.int32)

    @cached_property
    def mean_length(self) -> float:
        alive = self._terms.alive
        total = int(self._lengths.sum(where=alive, dtype=np.int64))
        return max(total / max(int(np.count_nonzero(alive)), 1), 1)

    @cached_property
    def _index(self) -> kernel.Record:
        terms = self._terms
        norms = (K1 * (1 - B + B * self._lengths / self.mean_length)).astype(np.float32)
        is_long = terms.by_key(lambda segment: segment.arrays["is_long"], bool) & terms.alive
        return kernel.index(norms, is_long if is_long.any() else None, terms.compiled, self._fields.compiled)

    def scores(self, keywords: Keywords, mask: Callable[[Node], Mask]) -> Floats:
        """Return them by key, deleted documents included. They hold until this thread asks for others."""
        last, size = vars(self._last), len(self._terms.alive)
        if last.get("asked") != (self._identity, keywords):
            clauses, last["asked"] = _clauses(keywords, mask), None
            if "workspace" not in last or last["workspace"].size < size:
                # There is room to spare, so that a growing collection does not need a new one at every write.
                last["workspace"] = kernel.Workspace(size + size // 4 + 1)
            kernel.score(self._index, clauses, keywords.favour_long, last["workspace"])
            last["asked"] = self._identity, keywords
        return cast(Floats, last["workspace"].scores[:size])


def _clauses(keywords: Keywords, mask: Callable[[Node], Mask]) -> list[kernel.Clause]:
    clauses = [
        kernel.Clause(Kind.TERM, [term], weight, mask(within) if within else None)
        for term, weight, within in keywords.terms
    ]
    for group in keywords.choices:
        clauses += [
            kernel.Clause(Kind.CHOICE, [term], weight, mask(holders) if holders else None, place)
            for place, (term, weight, holders) in enumerate(group)
        ]
    clauses += [kernel.Clause(Kind.FIELD, [term], weight) for term, weight in keywords.field_terms.items()]
    clauses += [kernel.Clause(Kind.TITLE, terms, weight) for terms, weight in keywords.title_words]
    if len(keywords.title_phrase) > 1:
        clauses += [
            kernel.Clause(Kind.PHRASE, terms, keywords.title_phrase_weight, None, place)
            for place, terms in enumerate(keywords.title_phrase)
        ]
    return clauses
