"""A document's fields as every engine indexes them, and what their values mean as numbers and dates.

Dates are spans of time. They are written in ISO 8601, and one without an offset is in the collection's
time zone.
"""

import re
from calendar import isleap, monthrange
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any, NamedTuple

from retrieval.documents import CONFLICT, MAIL_TYPES, PENDING, Entry, Json

METADATA = "metadata."
"""Starts the name of a user's field."""
OWN_FIELDS = (
    "id",
    "labels",
    "_suggested",
    "_undecided",
    "_reviewed",
    "_rejected",
    "_conflict",
    "_pending",
    "_copies",
    "_file",
    "_thread",
    "_family",
    "_language",
    "_produced",
)
TOPIC_FIELDS = ("_topic", "_subtopic")
FILE_TYPE = "metadata.file_type"
# Of a message's headers, only these are on the page. A load file's columns are of the same kind.
_HEADED = (*MAIL_TYPES, "dat")
_ON_A_MESSAGE = re.compile(
    r"(?:x_|resent_)?(?:from|to|cc|bcc|sender)|reply_to|attachments|keywords|author|file_name"
)
# What the readers add to say where a document was found, and not what it is.
_FOR_PROGRAMS = frozenset({"file_type", "parent", "references", "from_address", "recipients"})
ADDRESS = re.compile(r"[^\s@/]+@[\w-]+(?:\.[\w-]+)+")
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


def span_of(text: str, zone: tzinfo = UTC) -> Span | None:
    """Return the span of a month, a day or an instant. The zone is that of a date without an offset."""
    if not _DATE.fullmatch(text):
        return None
    is_month = len(text) == len("2000-12")
    try:
        moment = datetime.fromisoformat(f"{text}-01" if is_month else text)
    except ValueError:
        return None
    days = monthrange(moment.year, moment.month)[1] if is_month else int(len(text) == len("2000-12-13"))
    return _span(moment if moment.tzinfo else moment.replace(tzinfo=zone), days)


def _span(first: datetime, days: int) -> Span:
    """A day in which the clocks change is shorter or longer than others."""
    start = (first - _EPOCH) // _TICK
    try:
        return Span(start, (first + timedelta(days) - _EPOCH) // _TICK if days else start + 1)
    except OverflowError:
        return Span(start, start + days * _DAY)


def is_date(text: str) -> bool:
    return span_of(text) is not None


def span_asked(operand: object, zone: tzinfo = UTC) -> Span | None:
    """`span_of` for what a date is compared with, which may also be a year. A stored `2000` could be anything."""
    if isinstance(operand, str | int) and _YEAR.fullmatch(str(operand)):
        return _span(datetime(int(operand), 1, 1, tzinfo=zone), 365 + isleap(int(operand)))
    return span_of(operand, zone) if isinstance(operand, str) else None


def clock_time(instant: int, zone: tzinfo) -> int:
    """Return the instant at which clocks in UTC show what the zone's show at this one, for sorting into days."""
    try:
        return instant + ((_EPOCH + instant * _TICK).astimezone(zone).utcoffset() or timedelta()) // _TICK
    except OverflowError:
        return instant


def field_values(entry: Entry, language: str) -> Json:
    """Return the values of `OWN_FIELDS` and the metadata, leaving out those that are empty.

    The `language` is the collection's.
    """
    suggested = [one["label"] for one in entry.suggested or [] if one["label"] not in entry.review]
    values = {
        "id": entry.id,
        "labels": entry.labels,
        "_suggested": suggested,
        "_undecided": [label for label in suggested if label not in entry.labels],
        "_reviewed": list(entry.verdicts),
        "_rejected": entry.rejected,
        "_conflict": entry.marked(CONFLICT),
        "_pending": entry.marked(PENDING),
        "_file": entry.file,
        "_produced": entry.control_numbers,
        **entry.derived(language),
        "metadata": entry.metadata,
    }
    return {name: value for name, value in values.items() if value}


def is_shown(key: str, file_type: object) -> bool:
    """Whether a reader would call a key of the metadata a part of the document, so that a bare word matches it.

    Folders, paths, ids and transport headers are not. Every cell of a table is.
    """
    if key == "custodian":
        return False
    if file_type in _HEADED:
        return bool(_ON_A_MESSAGE.fullmatch(key))
    return file_type is None or key not in _FOR_PROGRAMS


def searchable_texts(entry: Entry) -> Iterator[tuple[str, str]]:
    """Yield each field with its text. That is empty for numbers, dates and what is not shown, but names the field."""
    kind = entry.metadata.get("file_type")
    # A row or a message in a mailbox has no file of its own.
    if entry.checksum and kind not in ("mbox", "pst", "dat"):
        yield "_file", entry.file.rpartition("/")[2]
    for key, value in entry.metadata.items():
        texts = _texts_in(METADATA + key, value)
        yield from texts if is_shown(key, kind) else ((name, "") for name, _ in texts)


def _texts_in(name: str, value: Any) -> Iterator[tuple[str, str]]:
    yield name, value if isinstance(value, str) and not is_date(value) else ""
    if isinstance(value, list):
        for item in value:
            yield from _texts_in(name, item)
    elif isinstance(value, dict):
        for inner, item in value.items():
            yield from _texts_in(f"{name}.{inner}", item)


def items_at(value: Any, path: str | None) -> Iterator[Any]:
    """A key with dots in it is tried whole, and then as a way into nested objects."""
    if isinstance(value, list):
        for item in value:
            yield from items_at(item, path)
    elif path is None:
        yield from [] if value is None else [value]
    elif isinstance(value, dict) and path in value:
        yield from items_at(value[path], None)
    elif isinstance(value, dict) and "." in path:
        first, rest = path.split(".", 1)
        yield from items_at(value.get(first), rest)
