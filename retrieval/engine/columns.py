"""Fields as NumPy columns, for filters, facets and sorting."""

import operator
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo
from functools import cache, cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
import xxhash

from retrieval.base.arrays import Array, DocIds, Mask, mask_of, ranges
from retrieval.engine.fields import (
    ADDRESS,
    OWN_FIELDS,
    Value,
    clock_time,
    number_in,
    span_asked,
    span_of,
    typed,
)
from retrieval.engine.protocol import FieldValues, Hits
from retrieval.engine.tree import Compare, Like, OneOf
from retrieval.text.forms import without_accents

NO_DATE = np.iinfo(np.int64).min
_SPARSE = 5
"""With fewer doc ids than one in so many, looking each up beats testing every pair."""
_ORDERINGS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


def _amount(value: Value) -> float:
    return float(value[1]) if value[0] == "number" and abs(value[1]) < 1e300 else np.nan


def _instant(zone: tzinfo, value: Value) -> int:
    span = span_of(value[1], zone) if value[0] == "string" else None
    return span.start if span else NO_DATE


def _clock_time(zone: tzinfo, value: Value) -> int:
    return NO_DATE if (instant := _instant(zone, value)) == NO_DATE else clock_time(instant, zone)


def _span_end(zone: tzinfo, value: Value) -> int:
    span = span_asked(value[1], zone)
    return span.end if span else NO_DATE


def _span_start(zone: tzinfo, value: Value) -> int:
    span = span_asked(value[1], zone)
    return span.start if span else NO_DATE


@cache
def _in_zone(of: Callable[[tzinfo, Value], Any], zone: tzinfo) -> Callable[[Value], Any]:
    """Derived values are remembered by their function, which must therefore be the same object each time."""
    return partial(of, zone)


def _address(value: Value) -> int:
    """Return a number that spellings of one address share, or zero."""
    is_address = value[0] == "string" and ADDRESS.fullmatch(value[1])
    return xxhash.xxh3_64_intdigest(value[1].casefold().encode(errors="replace")) if is_address else 0


def _order(zone: tzinfo, value: Value) -> tuple[Any, ...]:
    """Numbers come first, then dates, then texts without regard to case and accents."""
    kind, own = value
    if kind != "string":
        return ("number", "", "", "boolean", "other").index(kind), own or 0
    span = span_of(own, zone)
    return (1, span.start) if span else (2, without_accents(own.casefold()))


class Values:
    """A field's distinct values, numbered. They are only ever appended, so every searcher can share them."""

    def __init__(self, zone: tzinfo = UTC) -> None:
        self.zone = zone
        self.listed: list[Value] = []
        self.number_of: dict[Value, int] = {}
        self._derived: dict[Callable[[Value], Any], Array] = {}
        self._ranks = np.empty(0, dtype=np.int32)

    def number(self, value: Value) -> int:
        if value not in self.number_of:
            self.listed.append(value)
            self.number_of[value] = len(self.listed) - 1
        return self.number_of[value]

    def derived(self, of: Callable[[Value], Any], dtype: type, count: int) -> Array:
        known = self._derived.get(of, np.empty(0, dtype))
        if len(known) < count:
            new: Array = np.fromiter(map(of, self.listed[len(known) : count]), dtype)
            known = self._derived[of] = np.concatenate([known, new])
        return known[:count]

    def ranks(self, count: int) -> Array:
        ranks = self._ranks
        if len(ranks) < count:
            places = self.derived(_in_zone(_order, self.zone), object, count).tolist()
            # The earlier values are put in their order first, which the sort then only has to merge with the new.
            order = sorted(
                [*ranks.argsort(kind="stable").tolist(), *range(len(ranks), count)], key=places.__getitem__
            )
            ranks = np.empty(count, dtype=np.int32)
            ranks[order] = np.cumsum([0, *(places[one] != places[other] for one, other in pairwise(order))])
            self._ranks = ranks
        return ranks[:count]


@dataclass(frozen=True, eq=False)
class Column:
    """Pairs of a living document's doc id and a value's number. A list gives its doc id a pair for each item."""

    docs: DocIds
    numbers: Array
    shared: Values
    size: int
    """Of a mask by doc id."""

    @cached_property
    def values(self) -> list[Value]:
        return self.shared.listed[: self.numbers.max(initial=-1) + 1]

    def derived(self, of: Callable[[Value], Any], dtype: type) -> Array:
        """Return a function's result for each value. It is computed once for all searchers."""
        return self.shared.derived(of, dtype, len(self.values))

    @cached_property
    def instants(self) -> Array:
        """For each value, the first moment of the date that it is, or `NO_DATE`."""
        return self._dated(_instant)

    @cached_property
    def clock_times(self) -> Array:
        """`instants` as the collection's clocks show them."""
        return self.instants if self.shared.zone is UTC else self._dated(_clock_time)

    def _dated(self, of: Callable[[tzinfo, Value], int]) -> Array:
        return self.derived(_in_zone(of, self.shared.zone), np.int64)

    @cached_property
    def amounts(self) -> Array:
        """For each value, the number that it is, or NaN."""
        return self.derived(_amount, np.float64)

    @cached_property
    def ranks(self) -> Array:
        """For each value, its place in sorted order. Equal ones share a place."""
        return self.shared.ranks(len(self.values))

    @cached_property
    def types(self) -> frozenset[str]:
        """The JSON types of the values that documents hold, with `date` for strings that are dates."""
        held = self.counts().nonzero()[0]
        dated = self.instants[held] != NO_DATE
        others = frozenset(self.values[number][0] for number in held[~dated].tolist())
        return others | {"date"} if dated.any() else others

    @cached_property
    def is_plain(self) -> Mask:
        """For each value, whether it is a string, a number or a boolean."""
        return ~self.among([{}])

    @cached_property
    def has_scale(self) -> bool:
        """Whether any value is a number or a date."""
        return bool((self.instants != NO_DATE).any() or np.isfinite(self.amounts).any())

    @cached_property
    def held(self) -> Mask:
        """By doc id, whether there is any value."""
        return mask_of(self.docs, self.size)

    def where(self, wanted: Mask) -> Mask:
        """Return the doc ids that have any of the values in a mask by number."""
        chosen, mask = np.flatnonzero(wanted), np.zeros(self.size, dtype=bool)
        # One value is the usual case, and comparing is several times faster than looking up.
        passing = self.numbers == int(chosen[0]) if len(chosen) == 1 else wanted.take(self.numbers)
        mask[self.docs.take(np.flatnonzero(passing))] = True
        return mask

    def among(self, values: Iterable[Any]) -> Mask:
        """Return a mask by number of the values that are among these."""
        numbers = (self.shared.number_of.get(typed(value), len(self.values)) for value in values)
        return mask_of(np.fromiter(numbers, np.int64), len(self.values))

    def equal_to(self, operands: Sequence[Any]) -> Mask:
        """`among`, where a date is equal to every moment in its span, and an address to itself in any letter case."""
        wanted = self.among(operands)
        if spans := [span for one in operands if (span := span_asked(one, self.shared.zone))]:
            # Spans that began at or before an instant, less those that have ended, are those that hold it.
            starts, ends = np.sort(np.array(spans).T)
            wanted |= starts.searchsorted(self.instants, "right") > ends.searchsorted(self.instants, "right")
        if addresses := [own for one in operands if (own := _address(typed(one)))]:
            wanted |= np.isin(self.derived(_address, np.uint64), np.array(addresses, dtype=np.uint64))
        return wanted

    @cached_property
    def is_equal_to_others(self) -> Mask:
        """For each value, whether `equal_to` finds another one too."""
        addresses, found = self.derived(_address, np.uint64), np.zeros(len(self.values), dtype=bool)
        if addresses.any():
            _, places, counts = np.unique(addresses, return_inverse=True, return_counts=True)
            found |= (counts[places] > 1) & (addresses > 0)
        if (is_date := self.instants != NO_DATE).any():
            before = np.sort(self.instants[is_date]).searchsorted
            inside = before(self._dated(_span_end)) - before(self._dated(_span_start))
            found |= inside > is_date
        return found

    def like(self, expression: str) -> Mask:
        """Return a mask by number of the strings in which a regular expression finds a match."""
        search = re.compile(expression, re.IGNORECASE | re.DOTALL).search
        return np.array([kind == "string" and bool(search(own)) for kind, own in self.values], dtype=bool)

    def compared(self, node: Compare) -> Mask:
        """Return a mask by number."""
        value, compare = node.value, _ORDERINGS[node.ordering]
        if node.by_type and (number := number_in(str(value))) is not None:
            amounts = (
                number_in(own) if kind == "string" else own if kind == "number" else None
                for kind, own in self.values
            )
            wanted = np.array([own is not None and compare(own, number) for own in amounts], dtype=bool)
        elif node.by_type and span_asked(value):
            wanted = np.zeros(len(self.values), dtype=bool)
        else:
            kind = typed(value)[0]
            wanted = np.array(
                [own == kind and compare(other, value) for own, other in self.values], dtype=bool
            )
        if span := span_asked(node.value, self.shared.zone):
            bound = span.start if node.ordering in (">=", "<") else span.end - 1
            wanted = np.where(self.instants == NO_DATE, wanted, compare(self.instants, bound))
        return wanted

    def matching(self, node: OneOf | Like | Compare) -> Mask:
        if isinstance(node, Like):
            return self.where(self.like(node.expression))
        if isinstance(node, Compare):
            return self.where(self.compared(node))
        # An id or a label is only ever equal to itself, even if it looks like a date or an address.
        equal_to = self.among if node.field in OWN_FIELDS else self.equal_to
        mask = self.where(equal_to([value for value in node.values if value is not None]))
        return mask | ~self.held if None in node.values else mask

    def of_docs(self, docs: DocIds) -> FieldValues:
        pairs = self.pairs_of(mask_of(docs, self.size))
        numbers, places = np.unique(self.numbers[pairs], return_inverse=True)
        return FieldValues(self.docs[pairs], places, [self.values[one][1] for one in numbers.tolist()])

    def pairs_of(self, among: Mask, docs: DocIds | None = None) -> Array:
        """Return the places of the pairs of some doc ids, those of one doc id together. `docs` lists the mask."""
        if _SPARSE * (np.count_nonzero(among) if docs is None else len(docs)) > len(among):
            return np.flatnonzero(among.take(self.docs))
        (firsts, sizes), docs = self._runs, np.flatnonzero(among) if docs is None else docs
        if self.is_single and len(self.docs) == self.size:
            return firsts.take(docs)
        own = sizes.take(docs)
        return firsts.take(docs)[own > 0] if self.is_single else ranges(firsts.take(docs), own)

    @cached_property
    def is_single(self) -> bool:
        """Whether no document has two values."""
        return not (self.docs[1:] == self.docs[:-1]).any()

    @cached_property
    def _runs(self) -> tuple[Array, Array]:
        """By doc id, where its pairs start and how many they are."""
        firsts, starts = np.zeros(self.size, dtype=np.int32), np.flatnonzero(np.diff(self.docs, prepend=-1))
        firsts[self.docs[starts]] = starts
        return firsts, np.bincount(self.docs, minlength=self.size).astype(np.int32)

    def counts(self, among: Mask | None = None) -> Array:
        numbers = self.numbers if among is None else self.numbers.take(self.pairs_of(among))
        return np.bincount(numbers, minlength=len(self.values))


def grouped_by(column: Column, hits: Hits) -> tuple[Hits, dict[int, int]]:
    """Return the first match of each value, and how many have it. A match without a value stands alone."""
    groups = -1 - np.arange(column.size)
    plain = np.array([kind != "other" for kind, _ in column.values], dtype=bool)[column.numbers]
    # These are assigned backwards, so that a list goes by its first item.
    groups[column.docs[plain][::-1]] = column.numbers[plain][::-1]
    _, firsts, sizes = np.unique(groups[hits.docs], return_index=True, return_counts=True)
    return hits[np.sort(firsts)], dict(zip(hits.docs[firsts].tolist(), sizes.tolist(), strict=True))


def signed(field: str) -> tuple[str, int]:
    return (field[1:], -1) if field.startswith("-") else (field.removeprefix("+"), 1)
