"""How often each value of a field occurs: one by one, dates by days, months or years, numbers by round steps."""

import math
import operator
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import NamedTuple

import numpy as np

from retrieval.base import budget
from retrieval.base.arrays import Array, Mask
from retrieval.documents import Json
from retrieval.engine.fields import OWN_FIELDS, TOPIC_FIELDS
from retrieval.engine.local.columns import NO_DATE, Column
from retrieval.engine.protocol import Facet

MOST_BUCKETS = 100
_NUMBER_BUCKETS = 30
_UNITS = {"D": "day", "M": "month", "Y": "year"}


class _Counted(NamedTuple):
    """Values to put in buckets. Where a document can have several, each pair stands alone with its key."""

    keys: Array | None
    weights: Array

    def where(self, chosen: Mask) -> "_Counted":
        return _Counted(None if self.keys is None else self.keys[chosen], self.weights[chosen])

    def by(self, buckets: Array) -> list[tuple[int, int]]:
        """A document counts once in a bucket, however many of its values fall there."""
        low = int(buckets.min())
        if self.keys is None:
            counts = np.bincount(buckets - low, self.weights)
        else:
            counts = np.bincount(np.unique(self.keys << 16 | (buckets - low)) & 0xFFFF)
        return [(low + at, int(count)) for at, count in enumerate(counts.tolist()) if count]


def facet(field: str, column: Column, among: Mask, keys: Array, most: int | None) -> Facet:
    """`keys` lists the mask."""
    pairs = column.pairs_of(among, keys)
    counts = np.bincount(column.numbers.take(pairs), minlength=len(column.values))
    histogram = None if field in ("topic", *TOPIC_FIELDS) else _histogram(column, pairs, counts)
    counts *= ~column.among([{}])
    held = np.flatnonzero(counts)
    best = held[np.lexsort((column.ranks[held], -counts[held]))[:most]]
    if field not in OWN_FIELDS and len(wider := best[column.is_equal_to_others[best]]):
        # A filter for a day also finds its moments, and a count must be what that filter leaves.
        for number in wider.tolist():
            budget.check()
            counts[number] = np.count_nonzero(
                column.where(column.equal_to([column.values[number][1]])) & among
            )
        best = best[np.argsort(-counts[best], kind="stable")]
    values = [column.values[number][1] for number in best.tolist()]
    return Facet(list(zip(values, counts[best].tolist(), strict=True)), len(held), histogram)


def _histogram(column: Column, pairs: Array, counts: Array) -> Json | None:
    """Return None unless most of the pairs' values are dates, or most are numbers. `counts` has each value's."""
    if not column.has_scale:
        return None
    if column.is_single:
        numbers = np.flatnonzero(counts)
        counted = _Counted(None, counts[numbers])
    else:
        numbers, counted = column.numbers[pairs], _Counted(column.keys[pairs], np.ones(len(pairs)))
    instants, amounts = column.clock_times[numbers], column.amounts[numbers]
    if 2 * counted.weights[dated := instants != NO_DATE].sum() > len(pairs):
        return _of_dates(counted.where(dated), instants[dated].astype("datetime64[us]"))
    if 2 * counted.weights[numeric := np.isfinite(amounts)].sum() > len(pairs):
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
