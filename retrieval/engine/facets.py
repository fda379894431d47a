"""How often each value of a field occurs: one by one, dates by days, months or years, numbers by round steps."""

import math
import operator
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from retrieval.base import budget
from retrieval.base.arrays import Array, Mask
from retrieval.documents import Json
from retrieval.engine.columns import NO_DATE, Column
from retrieval.engine.fields import OWN_FIELDS, TOPIC_FIELDS, typed
from retrieval.engine.protocol import Facet

MOST_BUCKETS = 100
_NUMBER_BUCKETS = 30
_UNITS = {"D": "day", "M": "month", "Y": "year"}


class _Counted(NamedTuple):
    """Values to put in buckets. Where a document can have several, each pair stands alone with its doc id."""

    docs: Array | None
    weights: Array

    def where(self, chosen: Mask) -> "_Counted":
        return _Counted(None if self.docs is None else self.docs[chosen], self.weights[chosen])

    def by(self, buckets: Array) -> list[tuple[int, int]]:
        """A document counts once in a bucket, however many of its values fall there."""
        low = int(buckets.min())
        if self.docs is None:
            counts = np.bincount(buckets - low, self.weights)
        else:
            counts = np.bincount(np.unique(self.docs << 16 | (buckets - low)) & 0xFFFF)
        return [(low + at, int(count)) for at, count in enumerate(counts.tolist()) if count]


def facet(field: str, column: Column, among: Mask, docs: Array, most: int | None) -> Facet:
    """`docs` lists the mask."""
    pairs = column.pairs_of(among, docs)
    counts = np.bincount(column.numbers.take(pairs), minlength=len(column.values))
    counted = (
        None
        if column.is_single or not column.has_scale
        else (column.numbers[pairs], _Counted(column.docs[pairs], np.ones(len(pairs))))
    )
    found = of_counts(field, column, counts, most, counted)
    if field in OWN_FIELDS or not column.is_equal_to_others.any():
        return found
    numbers = [column.shared.number_of[typed(value)] for value, _ in found.values]

    # A filter for a day also finds its moments, and a count must be what that filter leaves.
    def recounted(number: int, value: Any, count: int) -> tuple[Any, int]:
        budget.check()
        is_wider = column.is_equal_to_others[number]
        return value, int(
            np.count_nonzero(column.where(column.equal_to([value])) & among)
        ) if is_wider else count

    exact = (recounted(number, *pair) for number, pair in zip(numbers, found.values, strict=True))
    return found._replace(values=sorted(exact, key=lambda pair: -pair[1]))


def of_counts(
    field: str, column: Column, counts: Array, most: int | None, pairs: tuple[Array, _Counted] | None = None
) -> Facet:
    """`counts` has each value's. If a document can have several, `pairs` has the number of each one's value."""
    histogram = None
    if field not in ("topic", *TOPIC_FIELDS) and column.has_scale:
        histogram = _histogram(
            column, *(pairs or (np.flatnonzero(counts), _Counted(None, counts[counts > 0])))
        )
    held = (counts * column.is_plain).nonzero()[0]
    best = held[np.lexsort((column.ranks[held], -counts[held]))[:most]]
    values = map(operator.itemgetter(1), map(column.values.__getitem__, best.tolist()))
    return Facet(list(zip(values, counts[best].tolist(), strict=True)), len(held), histogram)


def _histogram(column: Column, numbers: Array, counted: _Counted) -> Json | None:
    """Return None unless most of the values are dates, or most are numbers."""
    instants, amounts, total = column.clock_times[numbers], column.amounts[numbers], counted.weights.sum()
    if 2 * counted.weights[dated := instants != NO_DATE].sum() > total:
        return _of_dates(counted.where(dated), instants[dated].astype("datetime64[us]"))
    if 2 * counted.weights[numeric := np.isfinite(amounts)].sum() > total:
        return _of_numbers(counted.where(numeric), amounts[numeric])
    return None


def _of_dates(counted: _Counted, moments: Array) -> Json:
    """A bucket's `value` is a filter for just its span."""
    ends = np.array([moments.min(), moments.max()])
    unit = next((one for one in "DM" if np.ptp(ends.astype(f"M8[{one}]").astype(int)) < MOST_BUCKETS), "Y")
    buckets = []
    for number, count in counted.by(moments.astype(f"M8[{unit}]").astype(np.int64)):
        span = np.array([number, number + 1]).astype(f"M8[{unit}]")
        days = span.astype("M8[D]")
        buckets.append({"value": str(span[0]), "count": count, "from": str(days[0]), "to": str(days[1])})
    return {"interval": _UNITS[unit], "buckets": buckets}


def _of_numbers(counted: _Counted, amounts: Array) -> Json:
    is_whole = bool((amounts == amounts.round()).all())
    least, most = float(amounts.min()), float(amounts.max())
    # Each end is divided first, since their difference can overflow.
    rough = max(
        most / _NUMBER_BUCKETS - least / _NUMBER_BUCKETS, max(-least, most) * 1e-9, 1 if is_whole else 1e-300
    )
    power = math.floor(math.log10(rough))
    step = next(one for one in (Decimal(size).scaleb(power) for size in (1, 2, 5, 10)) if one >= rough)
    shown: Callable[[int], float] = (
        partial(operator.mul, int(step)) if step >= 1 else lambda n: float(n * step)
    )
    # Rounding first keeps 0.3 out of the bucket that ends there.
    numbers = np.floor((amounts / float(step)).round(9)).astype(np.int64)
    buckets = [
        {
            "value": shown(number),
            "count": count,
            "from": shown(number),
            "to": shown(number + 1),
        }
        for number, count in counted.by(numbers)
    ]
    return {"interval": shown(1), "buckets": buckets}
