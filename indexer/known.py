"""Recognises the files that a collection has imported before, unchanged or under another path."""

import hashlib
import os
import stat
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath
from typing import IO, Any

import sqlalchemy as sa

from indexer.readers.entry import fit_id, join, lasting_name
from indexer.readers.options import ReadOptions
from indexer.readers.sources import File, Source
from retrieval.collection import Collection
from retrieval.documents.records import FileStart, Notice, Origin, Scope
from retrieval.settings import limits
from retrieval.store import collections, documents, files
from retrieval.store.files import Imported
from retrieval.writes.account import intact, remarks_of

READERS = 1
"""Raise it when the readers find more in the same bytes, so that files are read again."""
# A file can change again within one tick of its disk's clock, and so keep its times.
_TICK_NANOSECONDS = 2_000_000_000


class Known:
    def __init__(self, collection: Collection, options: ReadOptions, rereads: bool) -> None:
        """With `rereads`, no file counts as unchanged."""
        self._collection, self._options, self._rereads = collection, options, rereads
        deciding = replace(options, ocr="auto", ocr_language="eng", remembered=frozenset())
        self._digest = hashlib.sha256(repr((READERS, deciding, limits())).encode()).hexdigest()[:16]
        self._stated = ",".join(["", *sorted(options.remembered)])
        self._ocr = f"{options.ocr} {options.ocr_language}"
        always = f"always {options.ocr_language}"
        self._enough_ocr = (always,) if options.ocr == "always" else ("", self._ocr, always)
        self._intact: dict[str, Imported] = {}

    def locate(self, source: Source) -> None:
        """Load what is known of a source's files, and give them the ids that they had under another path."""
        self._intact = {}
        with self._collection.database.reading() as connection:
            state = collections.find(connection, self._collection.name)
            if state is None or not source.files or not source.files[0].name:
                return
            earlier = _earlier(connection, state.key, source)
            if self._options.id_prefix is None:
                _adopt(source, earlier or _released(connection, state.key, source))
            names = {file.name for file in source.files}
            own = [one for one in earlier if one.source == source.scope.source and one.file in names]
            if not self._rereads:
                self._intact = {one.file: one for one in intact(connection, state.key, own)}

    def start(self, file: File) -> tuple[FileStart, list[Any] | None]:
        """Return a file's first item and, if it need not be read, the skips and notices that it gave."""
        start = FileStart(file.source, file.name, file.path, file.id, isinstance(file.refusal, Notice))
        if file.refusal or not file.name:
            return start, None
        start.options, start.stated, start.ocr = self._digest, self._stated, self._ocr
        earlier = self._intact.get(file.name)
        # Reading the file will meet the same error, and report it.
        with suppress(OSError):
            start.stamp, start.checksum = _identify(file.content, earlier)
        if not (earlier and self._still_holds(earlier, start)):
            return start, None
        start.unchanged, start.restamp = earlier.ids, start.stamp != earlier.stamp
        return start, remarks_of(earlier) if earlier.remarks else []

    def _still_holds(self, earlier: Imported, start: FileStart) -> bool:
        """Text that OCR has found is not given up because a later import asks for less of it."""
        return (
            (earlier.checksum, earlier.id) == (start.checksum, start.id)
            and earlier.options in (start.options, start.options + start.stated)
            and (earlier.ocr in self._enough_ocr or self._options.ocr == "never")
        )


def _identify(content: str | IO[bytes], earlier: Imported | None) -> tuple[str, str]:
    """Return a file's stamp and checksum. Its bytes are read only if the stamp is new."""
    if not isinstance(content, str):
        return "", _checksum(content)
    found = os.stat(content)  # noqa: PTH116  (making a Path would double the cost of an unchanged file)
    if not stat.S_ISREG(found.st_mode):
        return "", ""
    stamp = f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns} {found.st_ino}"
    if earlier and stamp == earlier.stamp:
        return stamp, earlier.checksum
    with open(content, "rb", buffering=0) as stream:  # noqa: PTH123
        return stamp if time.time_ns() - found.st_ctime_ns > _TICK_NANOSECONDS else "", _checksum(stream)


def _checksum(stream: IO[bytes]) -> str:
    digest = hashlib.sha256()
    while chunk := stream.read(1 << 16):
        digest.update(chunk)
    stream.seek(0)
    return digest.hexdigest()


def _earlier(connection: sa.Connection, collection: int, source: Source) -> list[Imported]:
    first = source.files[0]
    if not source.is_folder:
        return files.named_like(connection, collection, first.name)
    if first.path:
        return files.under(connection, collection, source.scope.source)
    return files.at(connection, collection, first.source, first.name)


def _released(connection: sa.Connection, collection: int, source: Source) -> list[Imported]:
    """Look for a lone file among the documents themselves, as a library from before files were recorded needs."""
    path = PurePosixPath(source.files[0].path)
    if source.is_folder or not path.is_absolute():
        return []
    ids = {fit_id(join(folder.name, str(path.relative_to(folder)))): str(folder) for folder in path.parents}
    return [
        Imported(entry.source, entry.file, str(path), entry.id, "", "", "", "", 0, 0, [], [])
        for entry in documents.entries(connection, collection, "id", list(ids))
        if entry.source == ids[entry.id]
    ]


def _adopt(source: Source, earlier: list[Imported]) -> None:
    """A file at the same path on disk is certainly the same file, whichever folder above it was named."""
    here, first = source.scope.source, source.files[0]
    others = [one for one in earlier if one.source != here]
    by_path = {one.path: one for one in sorted(others, key=lambda one: -len(one.source)) if one.path}
    same = {file.name: by_path[file.path] for file in source.files if file.path in by_path} if by_path else {}
    is_new = len(others) == len(earlier)
    outer = next((one for one in same.values() if here.startswith(one.source.rstrip("/") + "/")), None)
    if outer and (is_new or not source.is_folder):
        _move_into(source, outer, same)
    elif not outer:
        for file in source.files if same else ():
            file.id = same[file.name].id if file.name in same else file.id
    twin = next((one for one in others if one.id != first.id), None)
    if twin and is_new and not (same or source.is_folder):
        message = (
            f"A file of this name was imported before, as {twin.id!r}. This one is kept beside it. "
            "If it is a new version of that file, delete it, and add it with its folder."
        )
        source.notices.append(Notice(Origin(here, first.name), message))


def _move_into(source: Source, outer: Imported, same: dict[str, Imported]) -> None:
    """Make a file or a subfolder a part of the folder that it was imported with."""
    under = source.scope.source[len(outer.source) :].lstrip("/")
    prefix = outer.id.removesuffix(lasting_name(outer.file)).rstrip("/")
    source.scope = Scope(outer.source, under)
    for file in source.files:
        name = join(under, file.name) if source.is_folder else under
        file.id = same[file.name].id if file.name in same else join(prefix, lasting_name(name))
        file.source, file.name = outer.source, name
        if file.refusal:
            origin = Origin(outer.source, join(under, file.refusal.origin.file))
            file.refusal = replace(file.refusal, origin=origin)
