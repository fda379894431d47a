"""The columns of a chain's segments. A segment's column is made when it is first asked for."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, tzinfo
from typing import Any, cast
from weakref import WeakKeyDictionary
from zoneinfo import ZoneInfo

import numpy as np

from retrieval.base.arrays import Array, DocIds, Mask, passes
from retrieval.engine.columns import Column, Values
from retrieval.engine.fields import METADATA, items_at, typed
from retrieval.engine.local.chain import let_go
from retrieval.engine.local.fields import FieldSegment
from retrieval.engine.local.term_reader import Part
from retrieval.store.sql import json_text

_KEPT_FIELDS = 32
_PARSED_TOGETHER = 200
_Pairs = WeakKeyDictionary[FieldSegment, tuple[DocIds, Array]]


class Columns:
    """They outlast a searcher, so a write costs only its own rows."""

    def __init__(self) -> None:
        self._fields: dict[tuple[str, tzinfo], tuple[Values, _Pairs]] = {}
        self._titles = Values(), np.empty(0, np.int64), np.empty(0, np.int64), 0
        self._lock = threading.Lock()

    def titles(self, alive: Mask, read: Callable[[int, int], Iterable[tuple[int, str]]]) -> Column:
        """Only sorting needs whole titles, so `read` gets them from the store. A doc id's title never changes."""
        with self._lock:
            values, docs, numbers, end = self._titles
            if end < (reach := int(np.flatnonzero(alive).max(initial=-1)) + 1):
                new = [(doc, values.number(typed(title))) for doc, title in read(end, reach) if title]
                pairs = np.array(new, dtype=np.int64).reshape(-1, 2)
                docs, numbers = np.concatenate([docs, pairs[:, 0]]), np.concatenate([numbers, pairs[:, 1]])
                self._titles = values, docs, numbers, reach
        kept = passes(alive, docs)
        return Column(docs[kept], numbers[kept], values, len(alive))

    def get(self, field: str, parts: Sequence[Part], size: int, time_zone: str) -> Column:
        """`field` is one of `OWN_FIELDS`, or starts with `METADATA`."""
        docs, numbers = [np.empty(0, np.int64)], [np.empty(0, np.int32)]
        with self._lock:
            zone = UTC if time_zone == "UTC" else ZoneInfo(time_zone)
            values, by_segment = self._fields[field, zone] = self._fields.pop(
                (field, zone), (Values(zone), _Pairs())
            )
            if len(self._fields) > _KEPT_FIELDS:
                del self._fields[next(iter(self._fields))]
            for part in parts:
                segment = cast(FieldSegment, part.segment)
                if segment not in by_segment:
                    by_segment[segment] = _pairs(segment, field, values)
                    let_go(segment.mapped)
                own_docs, own_numbers = by_segment[segment]
                kept = slice(None) if part.is_whole else part.live[own_docs]
                docs.append(own_docs[kept])
                numbers.append(own_numbers[kept])
        return Column(np.concatenate(docs), np.concatenate(numbers), values, size)


def _pairs(segment: FieldSegment, field: str, values: Values) -> tuple[DocIds, Array]:
    name, path = ("metadata", field.removeprefix(METADATA)) if field.startswith(METADATA) else (field, None)
    docs, numbers, known = [], [], dict[tuple[type, Any], int]()
    for doc, held in _held(segment, name) if path is None or field in segment.fields else ():
        own = held if path is None else held.get(path, held)
        # Most values are scalars that many documents share.
        if isinstance(own, str | int | float):
            if (number := known.get((type(own), own))) is None:
                number = known[type(own), own] = values.number(typed(own))
            docs.append(doc)
            numbers.append(number)
            continue
        for value in dict.fromkeys(map(typed, items_at(held, path))):
            docs.append(doc)
            numbers.append(values.number(value))
    return np.array(docs, dtype=np.int64), np.array(numbers, dtype=np.int32)


def _held(segment: FieldSegment, name: str) -> Iterator[tuple[int, Any]]:
    """Yield the documents that have one of `field_values`, each with its value."""
    for start in range(0, len(segment.docs), _PARSED_TOGETHER):
        text = ",".join(segment.rows.between(range(start, min(start + _PARSED_TOGETHER, len(segment.docs)))))
        # Few documents have most of our own fields, and a look for the name is far quicker than parsing.
        if f'"{name}"' in text:
            rows = zip(
                segment.docs[start : start + _PARSED_TOGETHER].tolist(),
                json_text.loads(f"[{text}]"),
                strict=True,
            )
            yield from [(doc, row[name]) for doc, row in rows if name in row]
