"""A document's fields as every engine indexes them, and what their values mean as numbers and dates.

Dates are spans of time. They are written in ISO 8601, and one without an offset is in UTC.
"""

import re
from calendar import isleap, monthrange
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from retrieval.documents import CONFLICT, PENDING, Entry, Json

METADATA = "metadata."
"""Starts the name of a user's field."""
OWN_FIELDS = (
    "id",
    "labels",
    "_suggested",
    "_reviewed",
    "_rejected",
    "_conflict",
    "_pending",
    "_copies",
    "_file",
    "_thread",
    "_family",
    "_language",
)
TOPIC_FIELDS = ("_topic", "_subtopic")
# Nobody searches for part of a hash, and wildcards would match them by chance.
_MADE_ID = re.compile(r"[0-9a-f]{16}-[0-9a-f]{8}")
_NUMBER = re.compile(r"[+-]?(?:\d{1,100}\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_DATE = re.compile(
    r"\d{4}-\d\d(?:-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?)?", re.ASCII
)
_YEAR = re.compile(r"[1-9]\d{3}", re.ASCII)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)
_DAY = timedelta(days=1) // _TICK
Value = tuple[str, Any]
"""A value with its JSON type, which keeps `true`, `1` and `"1"` apart."""


def typed(value: Any) -> Value:
    if isinstance(value, bool):
        return "boolean", value
    if isinstance(value, int | float):
        return "number", value
    return ("string", value) if isinstance(value, str) else ("other", None)


def number_in(text: str) -> float | None:
    if not _NUMBER.fullmatch(text):
        return None
    return int(text) if text.lstrip("+-").isdecimal() else float(text)


class Span(NamedTuple):
    """In microseconds since 1970. The end is not part of it."""

    start: int
    end: int


def span_of(text: str) -> Span | None:
    """Return the span of a month, a day or an instant."""
    if not _DATE.fullmatch(text):
        return None
    is_month = len(text) == len("2000-12")
    try:
        moment = datetime.fromisoformat(f"{text}-01" if is_month else text)
    except ValueError:
        return None
    start = ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _TICK
    if is_month:
        return Span(start, start + monthrange(moment.year, moment.month)[1] * _DAY)
    return Span(start, start + (_DAY if len(text) == len("2000-12-13") else 1))


def is_date(text: str) -> bool:
    return span_of(text) is not None


def span_asked(operand: object) -> Span | None:
    """`span_of` for what a date is compared with, which may also be a year. A stored `2000` could be anything."""
    if isinstance(operand, str | int) and _YEAR.fullmatch(str(operand)):
        start = (datetime(int(operand), 1, 1, tzinfo=UTC) - _EPOCH) // _TICK
        return Span(start, start + (365 + isleap(int(operand))) * _DAY)
    return span_of(operand) if isinstance(operand, str) else None


def field_values(entry: Entry, language: str) -> Json:
    """Return the values of `OWN_FIELDS` and the metadata, leaving out those that are empty.

    The `language` is the collection's.
    """
    values = {
        "id": entry.id,
        "labels": entry.labels,
        "_suggested": [one["label"] for one in entry.suggested or [] if one["label"] not in entry.review],
        "_reviewed": list(entry.verdicts),
        "_rejected": entry.rejected,
        "_conflict": entry.marked(CONFLICT),
        "_pending": entry.marked(PENDING),
        "_file": entry.file,
        **entry.derived(language),
        "metadata": entry.metadata,
    }
    return {name: value for name, value in values.items() if value}


def searchable_texts(entry: Entry) -> Iterator[tuple[str, str]]:
    """Yield each field with its text. Labels are never searched, nor the name of a table that a row came from."""
    if not _MADE_ID.fullmatch(entry.id):
        yield "id", entry.id
    if entry.checksum and entry.file not in entry.id:
        yield "_file", entry.file
    for name, value in entry.metadata.items():
        yield from _texts_in(METADATA + name, value)


def _texts_in(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """Numbers and dates give no text, but make their field's name known."""
    yield name, value if isinstance(value, str) and not is_date(value) else ""
    if isinstance(value, list):
        for item in value:
            yield from _texts_in(name, item)
    elif isinstance(value, dict):
        for inner, item in value.items():
            yield from _texts_in(f"{name}.{inner}", item)
