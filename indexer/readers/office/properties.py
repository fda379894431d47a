"""An Office file's properties, which each format names in its own way, as a title and metadata."""

import io
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from indexer.readers.documents.items import Extracted
from indexer.readers.streams import decode, tidy

Pairs = Iterable[tuple[str, str]]
# For each key of the metadata, its names in the formats, the best first.
_NAMES = {
    "title": ("title",),
    "author": ("initial-creator", "author", "creator"),
    "last_author": ("lastmodifiedby", "lastauthor", "last_saved_by", "operator", "creator"),
    "date": ("created", "creation-date", "create_time"),
    "subject": ("subject",),
    "keywords": ("keywords", "keyword"),
    "description": ("description", "comments", "doccomm"),
    "category": ("category",),
    "status": ("contentstatus", "content_status"),
    "company": ("company",),
    "manager": ("manager",),
}
_DATE = re.compile(r"(?:19|20)\d\d-\d\d-\d\d")
_SUMMARY = "\x05DocumentSummaryInformation"
# Types of [MS-OLEPS].
_INTEGER, _NARROW, _WIDE, _UNICODE = 3, 30, 31, 1200


def describe(found: Extracted, stated: Pairs, custom: Pairs = ()) -> None:
    """Set the title and metadata. The properties that the author named are kept together under `properties`."""
    values: dict[str, list[str]] = {}
    for name, value in stated:
        if value := tidy(value).strip():
            values.setdefault(name.lower(), []).append(value)
    metadata: dict[str, Any] = {
        key: "; ".join(dict.fromkeys(own))
        for key, names in _NAMES.items()
        if (own := next(filter(None, map(values.get, names)), None))
    }
    # Templates leave this title in every presentation.
    found.title = metadata.pop("title", "").removeprefix("PowerPoint Presentation") or found.title
    if metadata.get("last_author") == metadata.get("author"):
        metadata.pop("last_author", None)
    date = _DATE.match(metadata.pop("date", ""))
    own_names = {tidy(name): text for name, value in custom if name and (text := tidy(value).strip())}
    metadata |= {"date": date and date[0], "properties": own_names}
    found.metadata |= {key: value for key, value in metadata.items() if value}


def describe_compound(found: Extracted, data: bytes) -> None:
    """Do the same for a DOC, XLS or PPT file. Damage to its properties does not cost its text."""
    import olefile

    with olefile.OleFileIO(io.BytesIO(data)) as file:
        try:
            stated = list(_stated(file.get_metadata()))
            custom = list(_custom(file.openstream(_SUMMARY).read())) if file.exists(_SUMMARY) else []
        except (struct.error, OSError, OverflowError, ValueError):
            found.notes.append("Left out: its properties, which are damaged.")
        else:
            describe(found, stated, custom)


def _stated(summary: Any) -> Iterator[tuple[str, str]]:
    for name in (*summary.SUMMARY_ATTRIBS, *summary.DOCSUM_ATTRIBS):
        value = getattr(summary, name, None)
        if isinstance(value, bytes) and any(name in names for names in _NAMES.values()):
            page = summary.codepage if name in summary.SUMMARY_ATTRIBS else summary.codepage_doc
            yield name, _decoded(value, (page or 1252) % 65536)
        elif isinstance(value, str | datetime):
            yield name, str(value)


def _custom(stream: bytes) -> Iterator[tuple[str, str]]:
    """Read the second property set, whose names are in a dictionary that olefile misreads in Unicode files."""
    if struct.unpack_from("<I", stream, 24)[0] < 2:
        return
    section = stream[struct.unpack_from("<I", stream, 64)[0] :]
    count = struct.unpack_from("<I", section, 4)[0]
    places = dict(struct.iter_unpack("<II", section[8 : 8 + 8 * count]))
    page = struct.unpack_from("<H", section, places[1] + 4)[0] if 1 in places else 1252
    at = places.get(0, 0) + 4
    for _ in range(struct.unpack_from("<I", section, at - 4)[0] if 0 in places else 0):
        number, size = struct.unpack_from("<II", section, at)
        size *= 2 if page == _UNICODE else 1
        name = _decoded(section[at + 8 : at + 8 + size], page)
        at += 8 + size + (-size % 4 if page == _UNICODE else 0)
        with suppress(KeyError):
            kind, size = struct.unpack_from("<Ii", section, places[number])
            value = section[places[number] + 8 :]
            texts = {_NARROW: (value[:size], page), _WIDE: (value[: 2 * size], _UNICODE)}
            yield name, str(size) if kind == _INTEGER else _decoded(*texts[kind])


def _decoded(data: bytes, page: int) -> str:
    if page == _UNICODE:
        return tidy(data.decode("utf-16-le", "replace"))
    return decode(data.rstrip(b"\0"), declared={10000: "mac-roman"}.get(page, f"cp{page}"))[0]
