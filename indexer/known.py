"""What a collection knows of some files: which stored files they are, and how a user chose to read them."""

import hashlib
import json
import os
import stat
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import IO, Any

import sqlalchemy as sa

from indexer.readers.entry import ReadOptions, clean_name, fit_id, join, lasting_name
from indexer.readers.sources import File, Source
from retrieval.documents.records import FileStart, Imported, Notice, Origin, Place, Scope, Target
from retrieval.settings import limits
from retrieval.store import collections, documents, imports
from retrieval.writes.account import intact, printable, remarks_of

READERS = 2
"""Raise it when the readers find more in the same bytes, so that files are read again."""
EVERY_SHEET = "*"
_ROLES = ("id_column", "title_column", "text_columns", "label_column")
COLUMNS = (*_ROLES, "date_order", "decimal")
_CHOICES = (*COLUMNS, "tables", "header_row", "separator")
_CUSTODY = ("custodian", "custodian_folders")
# A file that is saved again may well have another encoding.
_CHOICES_FOR_THESE_BYTES = ("encoding", "format")
# A file can change again within one tick of its disk's clock, and so keep its times.
_TICK_NANOSECONDS = 2_000_000_000
_NO_BYTES = hashlib.sha256().hexdigest()
_MOST_NAMESAKES = 50


@dataclass(slots=True)
class Located:
    file: File
    start: FileStart
    passes: list[ReadOptions] = field(default_factory=list)
    """The options for each time that it is read, which is once for each sheet that has choices of its own."""
    remarks: list[Any] | None = None
    """If it need not be read, the skips and notices that it gave."""
    notices: list[Notice] = field(default_factory=list)


class Known:
    def __init__(self, target: Target, given: Mapping[str, Any]) -> None:
        self._target, self._given = target, given
        self._prefix = None if given.get("id_prefix") is None else given["id_prefix"].rstrip("/")
        with target.database.reading() as connection:
            self._is_first = not imports.any_file(connection, target.collection)
            last = collections.read_options(connection, target.collection)
        self._options: dict[str, Any] = (
            {"ocr_language": last.get("ocr_language", "eng")} | dict(given) | {"originals": target.originals}
        )
        options = ReadOptions(**self._options)
        self._ocr, always = f"{options.ocr} {options.ocr_language}", f"always {options.ocr_language}"
        self._enough_ocr = (always,) if options.ocr == "always" else ("", self._ocr, always)
        self._passes: dict[str, tuple[dict[str, Any], list[ReadOptions], str]] = {}
        self._claimed: set[Place] = set()
        self._uploaded = {clean_name(path) for path in target.announced}

    def expect(self, sources: Sequence[Source]) -> None:
        """A stored file that comes in this upload under its own name has not been renamed."""
        self._uploaded |= {_given_path(file) for source in sources for file in source.files if not file.path}

    def locate(self, source: Source) -> list[Located]:
        """Recognise a source's files. This may make the source a part of a folder that was imported before."""
        with self._target.database.reading() as connection:
            is_named = bool(source.files and source.files[0].name)
            stored = self._stored(connection, source) if is_named else []
            folder = self._folder_choices(connection, source) if source.files else {}
            found = [Located(file, _start(file)) for file in source.files]
            own = [one for one in found if one.file.name and not one.file.refusal]
            if stored or not self._is_first:
                self._recognise(connection, source, own, stored)
            earlier = [one.start.earlier for one in own if one.start.earlier and not self._target.rereads]
            unchanged = {one.place for one in intact(connection, self._target.collection, earlier)}
        new_choices = self._new_folder_choices(source, folder)
        for one in found:
            one.start.folder_choices = new_choices
            self._choose(one, folder)
            if (
                (before := one.start.earlier)
                and before.place in unchanged
                and self._still_holds(before, one.start)
            ):
                one.start.unchanged, one.start.restamp = before.ids, one.start.stamp not in (before.stamp, "")
                one.remarks = remarks_of(before)
        return found

    # Which stored file each one is

    def _stored(self, connection: sa.Connection, source: Source) -> list[Imported]:
        """Return the stored files with these paths or names, after settling which source these are part of."""
        collection, first = self._target.collection, source.files[0]
        if first.path and source.is_folder:
            stored = imports.files_under(connection, collection, source.scope.source)
        else:
            stored = imports.files_named(
                connection, collection, [printable(file.name) for file in source.files]
            )
        if first.path and self._prefix is None:
            stored = stored or _released(connection, collection, source)
            _join_folder_on_disk(source, stored)
        elif source.is_folder and self._prefix is None:
            _join_uploaded_folder(source, stored)
        return stored

    def _recognise(
        self, connection: sa.Connection, source: Source, found: list[Located], stored: list[Imported]
    ) -> None:
        by_place = {one.place: one for one in stored}
        # Of the sources that a file on disk was imported with, the present one comes first, and then the outermost.
        ranked = sorted(stored, key=lambda one: (one.source == source.scope.source, -len(one.source)))
        by_path = {one.path: one for one in ranked if one.path}
        same_path, new = {}, []
        for one in found:
            start = one.start
            before = by_path.get(start.path) if start.path else by_place.get(Place(start.source, start.file))
            identify(one, before)
            if before and not self._has_prefix(before, start):
                start.is_taken, before = not start.path, None
            if before and before.checksum == start.checksum and before.place not in self._claimed:
                self._claim(one, before)
            else:
                same_path[id(one)] = before
                new.append(one)
        self._follow_renames(connection, source, new)
        by_name = defaultdict(list)
        for row in sorted(stored, key=lambda row: -row.sequence):
            by_name[row.name].append(row)
        for one in (one for one in new if not one.start.earlier):
            start, before = one.start, same_path[id(one)]
            if before and start.path and before.place not in self._claimed:
                self._claim(one, before)
                continue
            start.is_taken |= before is not None
            if not start.path:
                start.namesakes = self._namesakes(one, by_name[start.name])
            elif not source.is_folder and (twin := next((row for row in stored if row.id != start.id), None)):
                message = (
                    f"A file of this name was imported before, as {twin.id!r}. This one is kept beside it."
                )
                one.notices.append(Notice(Origin(start.source, start.file), message))
        reserved = {one.start.id for one in found if one.start.earlier}
        for one in found:
            one.start.reserved = () if one.start.earlier else reserved

    def _has_prefix(self, stored: Imported, start: FileStart) -> bool:
        """A file that is given another prefix is meant to give other documents."""
        return (
            self._prefix is None or stored.choices.get("id_prefix") == self._prefix or stored.id == start.id
        )

    def _claim(self, one: Located, stored: Imported) -> None:
        self._claimed.add(stored.place)
        one.start.follow(stored)
        one.start.is_taken = False
        one.file.id = one.start.id

    def _follow_renames(self, connection: sa.Connection, source: Source, new: list[Located]) -> None:
        """Take a file for a stored one with the same bytes that is no longer where it was."""
        checksums = list({one.start.checksum for one in new} - {"", _NO_BYTES})
        by_checksum, candidates = (
            defaultdict(list),
            imports.files_with_checksums(connection, self._target.collection, checksums),
        )
        for stored in candidates:
            by_checksum[stored.checksum].append(stored)
        matches = Counter(source for source, _ in {(one.source, one.checksum) for one in candidates})
        renamed = {other for other, count in matches.items() if 2 * count > len(source.files) > 1}
        changed = {one.start.path or _given_path(one.file) for one in new}
        for one in new:
            path = _given_path(one.file)
            gone = [
                stored
                for stored in by_checksum[one.start.checksum]
                if stored.place not in self._claimed and self._has_prefix(stored, one.start)
                if self._has_left(stored, one, changed, renamed)
            ]
            if gone:
                stored = max(gone, key=lambda other: len({*other.given_path.split("/")} & {*path.split("/")}))
                if stored.name != one.start.name:
                    message = "It has the bytes of a file imported under another name, and is that file."
                    one.notices.append(Notice(Origin(*one.start.given), message))
                self._claim(one, stored)

    def _has_left(self, stored: Imported, one: Located, changed: set[str], renamed: set[str]) -> bool:
        """Two custodians can hold the same bytes, so a copy in another folder is a document of its own."""
        if stored.path and one.start.path:
            return stored.path in changed or not os.path.lexists(stored.path)
        old, new = stored.given_path, _given_path(one.file)
        if old != new and old in self._uploaded and old not in changed:
            return False
        is_lone = "/" not in old or "/" not in new
        return is_lone or _ends_alike(old, new) or stored.source in (one.start.source, *renamed)

    def _namesakes(self, one: Located, named: list[Imported]) -> list[Imported]:
        path = _given_path(one.file)
        alike = [
            stored
            for stored in named
            if stored.place not in self._claimed and self._has_prefix(stored, one.start)
            if stored.given_path == path
            or (_ends_alike(stored.given_path, path) and stored.given_path not in self._uploaded)
        ]
        return sorted(alike, key=lambda stored: stored.given_path != path)[:_MOST_NAMESAKES]

    # How each one is read

    def _folder_choices(self, connection: sa.Connection, source: Source) -> Mapping[str, Any]:
        """Return the choices for a whole source, and give its files the ids that those call for."""
        name = source.scope.source
        # The row with no source has the choices that an earlier release kept for the whole collection.
        found = imports.files_at(
            connection, self._target.collection, [Place(printable(name), ""), Place("", "")]
        )
        choices = max(found, key=lambda one: one.source).choices if found else {}
        if self._prefix is None and "id_prefix" in choices:
            for file in source.files:
                file.id = join(choices["id_prefix"], lasting_name(file.name))
        elif (
            source.is_folder
            and not source.files[0].path
            and choices.get("id_prefix", self._prefix) != self._prefix
        ):
            # An uploaded folder of the same name with another prefix is another source.
            source.scope = Scope(f"{name} ({self._prefix})", source.scope.under)
            for file in source.files:
                file.source = source.scope.source
            return {}
        return choices

    def _new_folder_choices(self, source: Source, stored: Mapping[str, Any]) -> dict[str, Any] | None:
        """The tables of an uploaded folder come with choices of their own, so only its prefix is for all."""
        if not source.is_folder or source.scope.under:
            return None
        choices = self._merged(stored)
        if source.files and not source.files[0].path:
            choices.pop("sheets", None)
        return choices if choices != stored else None

    def _merged(self, stored: Mapping[str, Any], is_same: bool = False) -> dict[str, Any]:
        """Lay the given options over stored choices. The sheet that was chosen last comes first."""
        names = (*_CHOICES, *_CHOICES_FOR_THESE_BYTES)
        chosen = {name: self._given[name] for name in names if name in self._given}
        sheets = {
            sheet: {name: value for name, value in own.items() if is_same or name in _CHOICES}
            for sheet, own in stored.get("sheets", {}).items()
        }
        if "tables" not in chosen and chosen.keys() & _ROLES:
            # Columns that are named now come before those that were once picked for a header.
            sheets = {sheet: {k: v for k, v in own.items() if k != "tables"} for sheet, own in sheets.items()}
        if (sheet := self._given.get("sheet")) is None:
            sheets = {sheet: own | chosen for sheet, own in (sheets or {"": {}}).items()}
        elif sheet == EVERY_SHEET:
            sheets[""] = sheets.get("", {}) | chosen
        else:
            sheets = {str(sheet): sheets.pop(str(sheet), sheets.get("", {})) | chosen} | sheets
        prefix = stored.get("id_prefix") if self._prefix is None else self._prefix
        custody = {name: self._given[name] for name in _CUSTODY if self._given.get(name)} or stored.get(
            "custody"
        )
        merged = {"id_prefix": prefix, "custody": custody, "sheets": None if sheets == {"": {}} else sheets}
        return {name: value for name, value in merged.items() if value is not None}

    def _choose(self, one: Located, folder: Mapping[str, Any]) -> None:
        start = one.start
        if start.earlier:
            stored, is_same = start.earlier.choices, start.earlier.checksum == start.checksum
        else:
            # A namesake lends its columns, which do no harm to a table that lacks them, but not its prefix.
            lent = {
                name: own
                for row in start.namesakes[:1]
                for name, own in row.choices.items()
                if name == "sheets"
            }
            stored, is_same = {**folder, **lent}, False
        if (key := json.dumps([stored, is_same]) if stored else "") not in self._passes:
            self._passes[key] = self._planned(self._merged(stored, is_same))
        start.choices, one.passes, start.options = self._passes[key]
        start.is_partial = len(one.passes) < len(start.choices.get("sheets", ()))
        start.stated, start.ocr = ",".join(["", *sorted(one.passes[0].remembered)]), self._ocr

    def _planned(self, choices: dict[str, Any]) -> tuple[dict[str, Any], list[ReadOptions], str]:
        sheets = sorted(choices.get("sheets", {"": {}}).items(), key=lambda pair: not pair[0])
        passes = []
        for sheet, own in sheets[:1] if self._given.get("sheet") not in (None, EVERY_SHEET) else sheets:
            own = own | {"sheet": sheet or None}
            remembered = frozenset(
                name for name, value in own.items() if value is not None and name not in self._given
            )
            passes.append(
                ReadOptions(**self._options | own | choices.get("custody", {}), remembered=remembered)
            )
        deciding = [
            replace(one, ocr="auto", ocr_language="eng", id_prefix=None, remembered=frozenset())
            for one in passes
        ]
        decided = repr((READERS, deciding, choices.get("id_prefix"), limits()))
        return choices, passes, hashlib.sha256(decided.encode()).hexdigest()[:16]

    def _still_holds(self, earlier: Imported, start: FileStart) -> bool:
        """Text that OCR has found is not given up because a later import asks for less of it."""
        return (
            (earlier.checksum, earlier.id, earlier.place)
            == (start.checksum, start.id, (start.source, start.file))
            and earlier.options in (start.options, start.options + start.stated)
            and (earlier.ocr in self._enough_ocr or self._ocr.startswith("never"))
        )


def _start(file: File) -> FileStart:
    is_left_out = isinstance(file.refusal, Notice)
    start = FileStart(
        file.source, file.name, file.path, file.id, is_left_out, name=imports.file_name(file.name)
    )
    start.given = Place(file.source, file.name)
    return start


def _given_path(file: File) -> str:
    return Imported(file.source, file.name, imports.file_name(file.name)).given_path


def _ends_alike(one: str, other: str) -> bool:
    return f"/{one}".endswith(f"/{other}") or other.endswith(f"/{one}")


def identify(one: Located, earlier: Imported | None = None) -> None:
    """Give a file its stamp and checksum. Its bytes are read only if the stamp is new."""
    start, content = one.start, one.file.content
    # Reading the file will meet the same error, and report it.
    with suppress(OSError):
        if not isinstance(content, str):
            start.checksum = _checksum(content)
        # Making a Path would double the cost of an unchanged file.
        elif stat.S_ISREG((found := os.stat(content)).st_mode):  # noqa: PTH116
            stamp = f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns} {found.st_ino}"
            if earlier and earlier.checksum and stamp == earlier.stamp:
                start.stamp, start.checksum = stamp, earlier.checksum
                return
            with open(content, "rb", buffering=0) as stream:  # noqa: PTH123
                start.stamp = stamp if time.time_ns() - found.st_ctime_ns > _TICK_NANOSECONDS else ""
                start.checksum = _checksum(stream)


def _checksum(stream: IO[bytes]) -> str:
    digest = hashlib.sha256()
    while chunk := stream.read(1 << 16):
        digest.update(chunk)
    stream.seek(0)
    return digest.hexdigest()


def _released(connection: sa.Connection, collection: int, source: Source) -> list[Imported]:
    """Look for a lone file among the documents themselves, as a library from before files were recorded needs."""
    path = PurePosixPath(source.files[0].path)
    if source.is_folder or not path.is_absolute():
        return []
    ids = {fit_id(join(folder.name, str(path.relative_to(folder)))): str(folder) for folder in path.parents}
    return [
        Imported(entry.source, entry.file, path.name, str(path), entry.id)
        for entry in documents.entries(connection, collection, "id", list(ids))
        if entry.source == ids[entry.id]
    ]


def _join_folder_on_disk(source: Source, stored: list[Imported]) -> None:
    """A file or subfolder that is named alone stays a part of the folder that it was imported with."""
    here, paths = source.scope.source, {file.path for file in source.files}
    outer = [one for one in stored if one.path in paths and here.startswith(one.source.rstrip("/") + "/")]
    if outer and not (source.is_folder and any(one.source == here for one in stored)):
        outermost = min(outer, key=lambda one: len(one.source))
        _move_into(source, outermost, here[len(outermost.source) :].lstrip("/"))


def _join_uploaded_folder(source: Source, stored: list[Imported]) -> None:
    """So does an uploaded subfolder, if some file of it is there with the same bytes."""
    if any(one.source == source.scope.source for one in stored):
        return
    by_name: dict[str, list[Imported]] = defaultdict(list)
    for one in stored:
        by_name[one.name] += [] if one.path else [one]
    for file in (file for file in source.files if not (file.refusal or isinstance(file.content, str))):
        path = f"{file.source}/{file.name}"
        for one in by_name[imports.file_name(file.name)]:
            if f"/{one.file}".endswith(f"/{path}") and one.checksum == _checksum(file.content) != _NO_BYTES:  # type: ignore[arg-type]
                _move_into(source, one, one.file.removesuffix(f"/{file.name}"))
                return


def _move_into(source: Source, outer: Imported, under: str) -> None:
    prefix = outer.choices.get("id_prefix")
    if prefix is None:
        is_plain = outer.id.endswith(lasting_name(outer.file))
        prefix = (
            outer.id.removesuffix(lasting_name(outer.file)) if is_plain else outer.source.rpartition("/")[2]
        )
    source.scope = Scope(outer.source, under)
    for file in source.files:
        name = join(under, file.name) if source.is_folder else under
        file.id, file.source, file.name = join(prefix.rstrip("/"), lasting_name(name)), outer.source, name
        if file.refusal:
            origin = Origin(outer.source, join(under, file.refusal.origin.file))
            file.refusal = replace(file.refusal, origin=origin)
