"""A checked production: its documents with their control numbers, and what is said of each in the load file."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple
from zoneinfo import ZoneInfo

from retrieval.documents import Json, Stored
from retrieval.engine.fields import is_date
from retrieval.errors import Conflict
from retrieval.store import collections, documents, originals
from retrieval.store.sql import json_text
from retrieval.store.sql.database import Database

DIGITS = 7
SLIP_SHEET = "This document is withheld."
_PEOPLE = ("from", "to", "cc", "bcc")
_NAMED_CHANGES = 5


class Status(StrEnum):
    PRODUCED = "produced"
    SLIP_SHEET = "slip_sheet"
    LOGGED = "logged"
    """Withheld, and in no family of the volume, so that only the privilege log has it."""


class Native(StrEnum):
    """Whether a document's file is written, or why its text stands for it."""

    WRITTEN = "written"
    NONE = "none"
    NOT_KEPT = "not_kept"
    HOLDS_MORE = "holds_more"
    EDITED = "edited"


REMARKS = {
    Native.NONE: "Withheld.",
    Native.NOT_KEPT: "No original is kept, so only its text is produced.",
    Native.HOLDS_MORE: "Its original also holds documents that are not produced, so only its text is.",
    Native.EDITED: "It, or a document in its original, was edited after its import, so only its text is produced.",
}


@dataclass(slots=True)
class Item:
    id: str
    status: Status
    reason: str
    """Why it is withheld. Only the privilege log says so."""
    native: Native
    family: str = ""
    """The id, and once they are numbered the number, of the first document of its family in the volume."""
    is_matched: bool = False
    is_nameless: bool = False
    """Whether its id, path and file name are left out, since they may repeat what was withheld or edited away."""
    number: str = ""
    thread: str | None = None
    fingerprint: str = ""
    """Of all that is written of it, so that writing the volume again gives the same or fails."""

    def to_json(self) -> Json:
        remark = REMARKS.get(self.native, "") if self.status is Status.PRODUCED else ""
        shown = {"number": self.number, "id": self.id, "status": self.status.value}
        return shown | {"native": self.native is Native.WRITTEN, "reason": self.reason or remark}


class Page(NamedTuple):
    """What a volume holds of one document."""

    row: dict[str, str]
    text: str
    native: Stored | None
    """The document whose original is written."""


@dataclass
class Volume:
    database: Database
    collection: str
    items: Sequence[Item]
    time_zone: str
    summary: Json = field(default_factory=dict)
    """What the record says of it, if it is recorded."""

    @property
    def numbered(self) -> list[Item]:
        return [item for item in self.items if item.status is not Status.LOGGED]

    def counts(self) -> Json:
        statuses = Counter(item.status for item in self.items)
        natives = Counter(item.native for item in self.items)
        return {
            "documents": statuses[Status.PRODUCED],
            "slip_sheets": statuses[Status.SLIP_SHEET],
            "left_out": statuses[Status.LOGGED],
            "natives": natives[Native.WRITTEN],
            "natives_withheld": natives[Native.HOLDS_MORE] + natives[Native.EDITED],
            "natives_not_kept": natives[Native.NOT_KEPT],
        }

    def number(self, prefix: str, start: int) -> None:
        """Give each item its number, and take the fingerprint of what it is now."""
        numbers = {item.id: f"{prefix}{at:0{DIGITS}}" for at, item in enumerate(self.numbered, start)}
        logged = (item.id for item in self.items if item.status is Status.LOGGED)
        numbers |= {id: f"{prefix}{start:0{DIGITS}}-W{at}" for at, id in enumerate(logged, 1)}
        for item in self.items:
            item.number, item.family = numbers[item.id], numbers.get(item.family, "")
        for item, document in self._with_documents(self.items):
            item.thread = document.thread if document else None
            item.fingerprint = self._fingerprint(item, document)

    def verify(self, items: Sequence[Item]) -> None:
        """Refuse if any of these would not be written as it was when the volume was checked."""
        pairs = self._with_documents(items)
        if changed := [pair for pair in pairs if self._fingerprint(*pair) != pair[0].fingerprint]:
            raise _changed(changed)

    def pages(self) -> Iterator[Page]:
        return (self._page(item, document) for item, document in self._verified(self.numbered))

    def log(self) -> Iterator[dict[str, str]]:
        """Yield a row for each withheld document."""
        withheld = [item for item in self.items if item.status is not Status.PRODUCED]
        self.verify(withheld)
        return (self._log_row(item, document) for item, document in self._verified(withheld))

    def original(self, document: Stored) -> originals.Download:
        return originals.download(self.database, self.collection, document)

    def _verified(self, items: Sequence[Item]) -> Iterator[tuple[Item, Stored | None]]:
        for item, document in self._with_documents(items):
            if self._fingerprint(item, document) != item.fingerprint:
                raise _changed([(item, document)])
            yield item, document

    def _with_documents(self, items: Sequence[Item]) -> Iterator[tuple[Item, Stored | None]]:
        for some in documents.chunks(items, 200):
            with self.database.reading() as connection:
                key = collections.get(connection, self.collection).key
                found = {
                    one.id: one for one in documents.stored(connection, key, "id", [own.id for own in some])
                }
            yield from ((item, found.get(item.id)) for item in some)

    def _fingerprint(self, item: Item, document: Stored | None) -> str:
        if document is None:
            return "deleted"
        row, text, native = self._page(item, document)
        log = self._log_row(item, document) if item.reason else None
        written = json_text.dumps([row, text, native and native.original, log])
        return hashlib.blake2b(written.encode(), digest_size=12).hexdigest()

    @cached_property
    def _by_id(self) -> dict[str, Item]:
        return {item.id: item for item in self.numbered}

    @cached_property
    def _family_ends(self) -> dict[str, str]:
        return {item.family: item.number for item in self.numbered}

    def _page(self, item: Item, document: Stored | None) -> Page:
        if document is None:
            raise _changed([(item, None)])
        parent = self._by_id.get(str(document.metadata.get("parent"))) if document.family else None
        row = {
            "control_number": item.number,
            "end_number": item.number,
            "family_first": item.family,
            "family_last": self._family_ends.get(item.family, ""),
            "parent": parent.number if parent else "",
            "remark": REMARKS.get(item.native, ""),
        }
        if item.status is not Status.PRODUCED:
            return Page(row, SLIP_SHEET, None)
        metadata = self._disclosed_metadata(document, parent)
        row |= {name: _cell(metadata.get(name)) for name in (*_PEOPLE, "custodian")} | {
            "id": _shown_id(item),
            "matched": "yes" if item.is_matched else "no",
            "title": document.title,
            "date": self._local(metadata.get("date")),
            "time_zone": self.time_zone,
            "thread": item.thread or "",
            "source_path": "" if item.is_nameless else document.file,
            "metadata": json_text.dumps(metadata),
        }
        return Page(row, document.text, document if item.native is Native.WRITTEN else None)

    def _disclosed_metadata(self, document: Stored, parent: Item | None) -> Json:
        """Labels and notes are the reviewers' own work, and the names of other files may be withheld."""
        metadata = dict(document.metadata)
        if document.family and metadata.pop("parent", None) and parent:
            metadata["parent"] = _shown_id(parent)
        if self._by_id[document.id].native is not Native.WRITTEN and "file_type" in metadata:
            names = metadata.pop("attachments", None)
            shown = (
                [name for name in names if self._is_named(f"{document.id}/{name}")]
                if isinstance(names, list)
                else []
            )
            metadata |= {"attachments": shown} if shown else {}
        return metadata

    def _is_named(self, id: str) -> bool:
        return id in self._by_id and _shown_id(self._by_id[id]) == id

    def _log_row(self, item: Item, document: Stored | None) -> dict[str, str]:
        metadata = document.metadata if document else {}
        people = {name: _cell(metadata.get(name)) for name in (*_PEOPLE, "author", "custodian")}
        own = {"type": _cell(metadata.get("file_type")), "reason": item.reason}
        return {"number": item.number, "date": self._local(metadata.get("date")), **people, **own}

    def _local(self, date: object) -> str:
        """Return a moment in the collection's zone, with its offset. A day stays as it is."""
        if not (isinstance(date, str) and len(date) > len("2000-12-13") and is_date(date)):
            return _cell(date)
        moment, zone = datetime.fromisoformat(date), ZoneInfo(self.time_zone)
        try:
            return (moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)).isoformat()
        except OverflowError:
            return date


def _shown_id(item: Item) -> str:
    return item.number if item.is_nameless or item.status is not Status.PRODUCED else item.id


def _cell(value: object) -> str:
    return "; ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)


def _changed(pairs: Sequence[tuple[Item, Stored | None]]) -> Conflict:
    def what(item: Item, document: Stored | None) -> str:
        if document is None:
            return "was deleted"
        return (
            "has lost its original"
            if item.native is Native.WRITTEN and not document.original
            else "has changed"
        )

    named = "; ".join(f"{pair[0].number} {what(*pair)}" for pair in pairs[:_NAMED_CHANGES])
    more = f", and {len(pairs) - _NAMED_CHANGES:,} more differ" * (len(pairs) > _NAMED_CHANGES)
    return Conflict(f"The volume cannot be written as it was checked: {named}{more}.", "production_changed")
