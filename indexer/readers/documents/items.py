"""From a parser's text to a document, its attachments, and what must be said about them."""

import hashlib
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from indexer.readers.entry import Entry, Read, clean_name, fit_id
from indexer.readers.streams import original_of
from indexer.readers.tables.header import made_unique
from retrieval.documents import MAIL_TYPES
from retrieval.documents.records import PAGE_END, Notice, Record, Skip

_PASSED_ON = ("date", "from", "sender", "to", "cc", "bcc", "from_address", "recipients")
Box = tuple[float, float, float, float]
"""The left, bottom, right and top of a part of a page."""


class Scan(NamedTuple):
    """A page or a picture for OCR."""

    data: bytes
    """A PDF or a picture."""
    number: int
    """The page or frame in those bytes, from 0."""
    needed: bool = True
    """Whether text is missing without it, so that failing to read it is a skip."""
    box: Box | None = None


@dataclass
class Extracted:
    """What a format's `extract` returns. It is plain data, so it can come from another process."""

    text: str = ""
    title: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    """Parts that gave no text, each a reason for a `Skip`."""
    retry: bool = False
    """Whether the next import may be able to close a gap."""
    pages: list[str] | None = None
    """Stands in for `text` in a paged format."""
    scans: list[Scan] = field(default_factory=list)
    attachments: list[tuple[str, bytes]] = field(default_factory=list)


Extractor = Callable[[bytes, str | None], Extracted]


def document_items(entry: Entry, file_type: str, data: bytes, found: Extracted) -> Iterator[Read]:
    """Yield the document, unless it is only gaps, and then its notices and skips."""
    text = found.text if found.pages is None else "".join(page + PAGE_END for page in found.pages)
    if text.strip() or found.attachments or not found.scans:
        metadata = {**found.metadata, "file_type": file_type} | (
            {"parent": entry.parent} if entry.parent else {}
        )
        metadata |= _inherited(entry, found, file_type)
        if found.attachments:
            metadata["attachments"] = attachment_names(found)
        title = " ".join(found.title.split()) or _title_from_name(entry.name)
        fields = {"title": title, "text": text, "metadata": metadata}
        origin = replace(entry.origin, checksum=hashlib.sha256(data).hexdigest())
        record = Record({"id": fit_id(entry.id), **fields} if entry.id else fields, origin)
        if entry.options.originals:
            record.original = original_of(data, origin.checksum, entry.name)
        yield record
        if not text.strip():
            yield Notice(entry.origin, "There is no text; kept as an empty document.")
    yield from (Notice(entry.origin, note, found.retry) for note in found.notes)
    yield from (Skip(entry.origin, gap, found.retry) for gap in found.gaps)


def _inherited(entry: Entry, found: Extracted, file_type: str) -> dict[str, Any]:
    """A search by people or dates must find a message's attachments. An attached message has its own of both."""
    if file_type in MAIL_TYPES and "from" in found.metadata:
        kept = (key for key in entry.inherited if key == "date" or key not in _PASSED_ON)
        return {key: entry.inherited[key] for key in kept if key not in found.metadata}
    clashes = [key for key, own in entry.inherited.items() if found.metadata.get(key, own) != own]
    return {**entry.inherited, **{f"document_{key}": found.metadata[key] for key in clashes}}


def attachment_names(found: Extracted) -> list[str]:
    names = (clean_name(name).replace("\\", "/").rpartition("/")[2] for name, _ in found.attachments)
    return made_unique([name if name.strip(".") else "attachment" for name in names], "({copy}) {name}")


def attached(entry: Entry, found: Extracted) -> Iterator[Entry]:
    """Yield the files that a document holds. They count towards the limits of an archive."""
    own = {key: found.metadata[key] for key in _PASSED_ON if key in found.metadata}
    is_message = "from" in own or not entry.inherited
    holder = replace(entry, parent=fit_id(entry.id), inherited=own if is_message else entry.inherited)
    for name, (_, data) in zip(attachment_names(found), found.attachments, strict=True):
        entry.budget.expand(len(data))
        yield holder.member(name, io.BytesIO(data))


def _title_from_name(name: str) -> str:
    path = PurePosixPath(name)
    return path.stem if path.suffix[1:2].isalpha() and len(path.suffix) <= 9 else name
