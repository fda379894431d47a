"""An import's account: its skips and notices, and what became of every file.

It is stored before the first record, so that an import which is cut off leaves one too.
"""

import hashlib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa
from pydantic import Field

from retrieval.base.requests import Request
from retrieval.documents import Entry, Json
from retrieval.documents.checks import storable_ids
from retrieval.documents.records import (
    FileStart,
    Imported,
    Notice,
    Origin,
    Place,
    Scope,
    Skip,
    condensed,
    is_within,
)
from retrieval.errors import Conflict, NearfoldError
from retrieval.settings import limits
from retrieval.store import collections, documents, imports, versions
from retrieval.store.changes import Change
from retrieval.store.collections import LARGEST_NUMBER
from retrieval.store.sql import json_text
from retrieval.store.sql.database import Database

# What a form adds to a file: its boundary and headers, with a long name.
_FORM_BYTES = 5000
_SOURCES_NAMED = 20
_OUTCOMES = ("added", "updated", "unchanged")
# Browsers escape these in a form's file names, each in its own way.
_ESCAPED = re.compile(r'%22|%0D|%0A|["\\\r\n]')
# Such a file's ids start with its name. Any other may hold rows with ids of their own.
_ONE_DOCUMENT = re.compile(
    r"\.(pdf|docx?|pptx?|od[tp]|rtf|md|html?|eml|msg|mbox|pst|png|jpe?g|tiff?)\Z", re.IGNORECASE
)


@dataclass(slots=True)
class Tally:
    """One file's share of the import."""

    start: FileStart
    ids: list[str] = field(default_factory=list)
    digests: dict[str, int] = field(default_factory=dict)
    remarks: list[Skip | Notice] = field(default_factory=list)
    unwritten: int = 0
    used_ocr: bool = False

    @property
    def has_skips(self) -> bool:
        return any(isinstance(remark, Skip) for remark in self.remarks)

    def outcome(self) -> str:
        if self.start.left_out:
            return "left_out"
        if not (self.ids or self.start.unchanged) and self.has_skips:
            return "skipped"
        return "read" if self.start.unchanged is None else "unchanged"


class Account:
    def __init__(self, sources: Sequence[str]) -> None:
        self.file: Tally | None = None
        """The file whose items are arriving."""
        self.arrivals: Counter[str] = Counter()
        self.skipped: list[Json] = []
        self.scopes: dict[str, set[str]] = defaultdict(set)
        self.spared: dict[str, set[str]] = defaultdict(set)
        """By source, the files that were not read whole, whose documents no prune may take."""
        self._uncleared: dict[str, set[str]] = defaultdict(set)
        self._notices: list[Notice] = []
        self._skips_stored = 0
        self._unsettled: list[Tally] = []
        self._files: Counter[str] = Counter()
        for source in sources:
            self.cover(Scope(source))

    def cover(self, scope: Scope) -> None:
        if scope.source and scope.under not in self.scopes[source := printable(scope.source)]:
            self.scopes[source].add(scope.under)
            self._uncleared[source].add(scope.under)

    def begin(self, start: FileStart | None) -> None:
        """End the current file, and begin the next if there is one."""
        self.file = Tally(start) if start else None
        if start and (start.left_out or start.is_partial):
            self.spared[printable(start.source)].add(printable(start.file))
        if start and start.file and not start.path:
            # Other requests may bring the rest of an uploaded folder.
            self.cover(Scope(start.source, start.file))
        if start and start.unchanged and not start.restamp:
            self._files["unchanged"] += 1
        elif self.file:
            self._unsettled.append(self.file)

    def remark(self, remark: Skip | Notice, file: Tally | None) -> None:
        if file:
            file.remarks.append(remark)
        if isinstance(remark, Notice):
            self._notices.append(remark)
            return
        origin = storable(remark.origin)
        self.skipped.append(
            {
                "source": origin.source,
                "file": origin.file,
                "line": origin.line,
                "reason": printable(remark.reason),
            }
        )

    def has_news(self) -> bool:
        has_files = any(one.start.file for one in self._unsettled)
        return has_files or bool(self._uncleared) or len(self.skipped) > self._skips_stored

    def store(self, change: Change) -> list[tuple[Place, Imported | None]]:
        """Store skips and finished files. Return each place that is written, with what it held.

        A scope's skips replace those of its last import. A caller with no source has them in the reply.
        """
        connection, collection = change.connection, change.state.key
        for source, places in self._uncleared.items():
            old = imports.skips_of_source(connection, collection, source)
            imports.forget_skips(connection, [number for number, file in old if is_within(file, places)])
        self._uncleared.clear()
        imports.add_skips(
            connection, collection, [skip for skip in self.skipped[self._skips_stored :] if skip["source"]]
        )
        self._skips_stored = len(self.skipped)
        settled = [one for one in self.settle() if one.start.file and not one.start.left_out]
        # An upload that gave nothing is not known to be the stored file that has its name.
        read = [
            one
            for one in settled
            if one.start.unchanged is None and (one.start.path or not one.start.is_taken)
        ]
        rows = [self._imported(one, change.sequence) for one in read]
        folders = {
            one.start.source: one.start.folder_choices for one in read if one.ids and one.start.folder_choices
        }
        rows += [Imported(printable(source), "", choices=choices) for source, choices in folders.items()]
        moved = [one.start.earlier for one in read if one.start.earlier and one.ids]
        written = list(dict.fromkeys(one.place for one in rows + moved))
        before = {one.place: one for one in imports.files_at(connection, collection, written)}
        imports.forget_files(
            connection, collection, [one.place for one in moved if before.get(one.place) == one]
        )
        imports.save_files(connection, collection, rows)
        touched = (one.start for one in settled if one.start.restamp)
        imports.restamp_files(
            connection, collection, [(start.source, start.file, start.stamp) for start in touched]
        )
        return [(place, before.get(place)) for place in written]

    def settle(self) -> list[Tally]:
        """Count and return the files that have nothing more to be written."""
        settled = [one for one in self._unsettled if not one.unwritten and one is not self.file]
        self._unsettled = [one for one in self._unsettled if one.unwritten or one is self.file]
        self._files.update(map(Tally.outcome, settled))
        return settled

    def _imported(self, tally: Tally, sequence: int) -> Imported:
        start = tally.start
        # A file that shares an id with another is read every time, so that the last of them goes on winning.
        is_alone = sum(map(self.arrivals.__getitem__, tally.digests)) == len(tally.ids)
        is_final = is_alone and not any(remark.retry for remark in tally.remarks)
        remarks = [
            [isinstance(one, Skip), printable(one.origin.file), one.origin.line, printable(_text_of(one))]
            for one in tally.remarks
        ]
        earlier, given = start.earlier or Imported("", ""), set(tally.ids)
        dropped = [id for id in dict.fromkeys([*earlier.ids, *earlier.dropped]) if id not in given]
        return Imported(
            printable(start.source),
            printable(start.file),
            printable(start.name),
            printable(start.path or (earlier.path if earlier.place == (start.source, start.file) else "")),
            printable(start.id),
            start.stamp,
            start.checksum,
            start.options + (start.stated if tally.has_skips else "")
            if is_final and not start.is_partial
            else "",
            start.ocr if tally.used_ocr or tally.has_skips or start.ocr.startswith("always") else "",
            # A mistyped column gives no document, and must not stick.
            start.choices if tally.ids else earlier.choices,
            sequence,
            _summed(tally.digests.values()),
            [*tally.ids, *earlier.ids] if start.is_partial else tally.ids,
            earlier.dropped if start.is_partial else dropped,
            remarks if is_final else [],
        )

    def to_json(self) -> Json:
        self.settle()
        told = (filter(None, (printable(str(one.origin)), one.message)) for one in condensed(self._notices))
        outcomes = {name: self._files[name] for name in ("read", "unchanged", "left_out", "skipped")}
        return {
            "repeated": [id for id, count in self.arrivals.items() if count > 1],
            "skipped": self.skipped,
            "notices": list(dict.fromkeys(map(": ".join, told))),
            "files": {"seen": self._files.total(), **outcomes},
        }


def intact(connection: sa.Connection, collection: int, imported: Sequence[Imported]) -> list[Imported]:
    """Return the files whose documents are as the import left them, but for what users said of their labels."""
    sequences = documents.sequences(connection, collection, [id for one in imported for id in one.ids])

    def is_intact(one: Imported) -> bool:
        if not all(map(sequences.__contains__, one.ids)):
            return False
        if max(map(sequences.__getitem__, one.ids), default=0) <= one.sequence:
            return True
        entries = documents.entries(connection, collection, "id", list(set(one.ids)))
        return _summed(map(fingerprint, entries)) == one.digest

    return [one for one in imported if one.options and is_intact(one)]


def remarks_of(imported: Imported) -> list[Skip | Notice]:
    return [
        (Skip if is_skip else Notice)(Origin(imported.source, file, line), text)
        for is_skip, file, line, text in imported.remarks
    ]


def fingerprint(entry: Entry) -> int:
    """Hash all of a document that an import writes. Users' judgements are no part of it."""
    labels = [label for label in entry.labels if label not in entry.review]
    written = json_text.dumps([entry.id, entry.digest, labels, entry.metadata, entry.source, entry.file])
    return int.from_bytes(hashlib.blake2b(written.encode(), digest_size=8).digest()) % 2**63


def _summed(digests: Iterable[int]) -> int:
    return sum(digests) % 2**63


def _text_of(remark: Skip | Notice) -> str:
    return remark.reason if isinstance(remark, Skip) else remark.message


def printable(name: str) -> str:
    """File names need not be valid Unicode."""
    return name.encode(errors="backslashreplace").decode().replace("\0", "\\0")


def storable(origin: Origin) -> Origin:
    names = origin.source + origin.file
    if names.isascii() and "\0" not in names:
        return origin
    return Origin(printable(origin.source), printable(origin.file), origin.line, origin.checksum)


class AnnouncedFile(Request):
    path: str = Field(min_length=1, max_length=4096)
    """The name that it will have in the form."""
    size: int = Field(0, ge=0)


class Announcement(Request):
    files: list[AnnouncedFile] = Field(min_length=1)


class ImportsPage(Request):
    limit: int = Field(20, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=LARGEST_NUMBER)


@contextmanager
def _locked(database: Database, name: str) -> Iterator[tuple[sa.Connection, int]]:
    with database.writing() as connection:
        yield connection, collections.get(connection, name, lock=True).key


def blank(sources: Sequence[str]) -> Json:
    named = list(dict.fromkeys(map(printable, sources)))
    return {
        "finished": False,
        "sources": named[:_SOURCES_NAMED],
        "more_sources": len(named[_SOURCES_NAMED:]),
        **dict.fromkeys((*_OUTCOMES, "sent_later"), 0),
        "files": dict.fromkeys(("seen", "read", "unchanged", "left_out", "skipped"), 0),
        "error": None,
        **{name: [] for name in imports.LISTS},
    }


def announce(database: Database, name: str, request: Announcement) -> Json:
    """Open the account of an upload in several requests. A file that no request could hold is a skip at once."""
    most = limits().request_bytes - _FORM_BYTES
    reason = (
        f"It is larger than the {limits().request_bytes:,} bytes that an upload may have. Whoever runs the "
        "server can add it there, or raise NEARFOLD_MAX_REQUEST_BYTES."
    )
    account = blank([file.path.partition("/")[0] for file in request.files])
    for file in request.files:
        path = printable(file.path)
        if file.size <= most:
            account["unsent"].append(path)
            continue
        top, _, rest = unicodedata.normalize("NFC", path).partition("/")
        account["skipped"].append({"source": top, "file": rest or top, "line": None, "reason": reason})
    account["announced"] = list(account["unsent"])
    account["files"] |= dict.fromkeys(("seen", "skipped"), len(account["skipped"]))
    account["finished"] = not account["unsent"]
    with database.writing() as connection:
        collections.create(connection, name)
    with _locked(database, name) as (connection, key):
        known = imports.every_skip(connection, key) if account["skipped"] else []
        imports.add_skips(connection, key, [skip for skip in account["skipped"] if skip not in known])
        return _shown(imports.get(connection, key, imports.add(connection, key, account))) | {
            "request_bytes": most
        }


def record(
    database: Database,
    name: str,
    number: int,
    summary: Json,
    uploaded: Sequence[str],
    choices: Mapping[str, Any],
) -> None:
    """Add one request's outcome. The `uploaded` files are no longer awaited, here or by an earlier import."""
    with _locked(database, name) as (connection, key):
        # A mistyped column gives no document, and must not stick.
        if choices and any(summary[outcome] for outcome in _OUTCOMES):
            collections.update(
                connection, key, read_options=collections.read_options(connection, key) | dict(choices)
            )
        if not number:
            return
        account = imports.get(connection, key, number)
        for outcome in _OUTCOMES:
            account[outcome] += summary[outcome]
        for outcome, count in summary["files"].items():
            account["files"][outcome] += count
        for listed in ("skipped", "repeated", "pruned", "clashes"):
            account[listed] += summary[listed]
        account["notices"] = list(dict.fromkeys(account["notices"] + summary["notices"]))
        _strike(account, uploaded)
        imports.update(connection, key, account | {"error": None})
        for other in imports.unfinished(connection, key) if uploaded else ():
            if other["number"] != number and other["counts"]["unsent"]:
                earlier = imports.get(connection, key, other["number"])
                if arrived := _strike(earlier, uploaded):
                    imports.update(connection, key, earlier | {"sent_later": earlier["sent_later"] + arrived})


def announced(database: Database, name: str, number: int) -> list[str]:
    """Return the paths of all files of an upload in several requests."""
    with database.reading() as connection:
        account = imports.get(connection, collections.get(connection, name).key, number)
    if account["undo"] in ("done", "partial"):
        raise Conflict(f"Import {number} was undone. Announce the files again.", "not_undoable")
    return list(account.get("announced", ()))


def doubtful(database: Database, name: str, request: Announcement) -> Json:
    """Name the files of a planned upload that could clash, so that only those need a dry run."""
    paths = [file.path for file in request.files]
    with database.reading() as connection:
        if (state := collections.find(connection, name)) is None or not state.size:
            return {"paths": []}
        known = {
            one.name for one in imports.files_named(connection, state.key, [_normal(path) for path in paths])
        }
        known |= {
            imports.file_name(one.id)
            for one in documents.entries(connection, state.key, "id", storable_ids(map(_normal, paths)))
        }
    return {
        "paths": [
            path
            for path in paths
            if imports.file_name(_normal(path)) in known or not _ONE_DOCUMENT.search(path)
        ]
    }


def _normal(path: str) -> str:
    return unicodedata.normalize("NFC", printable(path))


def discard(database: Database, name: str, number: int) -> None:
    with _locked(database, name) as (connection, key):
        versions.remove_steps(connection, key, number)
        imports.remove(connection, key, number)


@contextmanager
def noting_failure(database: Database, name: str, number: int) -> Iterator[None]:
    try:
        yield
    except NearfoldError as error:
        if number:
            with suppress(NearfoldError), _locked(database, name) as (connection, key):
                imports.update(
                    connection,
                    key,
                    imports.get(connection, key, number) | {"error": printable(error.message)},
                )
        raise


def _strike(account: Json, uploaded: Sequence[str]) -> int:
    """Take files off the account's `unsent`, and return how many."""
    arrived, left = Counter(_ESCAPED.sub("", printable(path)) for path in uploaded), []
    for path in account["unsent"]:
        arrived[plain := _ESCAPED.sub("", path)] -= 1
        if arrived[plain] < 0:
            left.append(path)
    struck = len(account["unsent"]) - len(left)
    account.update(unsent=left, finished=not left)
    return struck


def recent(database: Database, name: str, page: ImportsPage) -> list[Json]:
    with database.reading() as connection:
        return imports.recent(connection, collections.get(connection, name).key, **dict(page))


def get(database: Database, name: str, number: int) -> Json:
    with database.reading() as connection:
        return _shown(imports.get(connection, collections.get(connection, name).key, number))


def _shown(account: Json) -> Json:
    return {name: value for name, value in account.items() if name != "announced"}
