"""A production: a zip of documents' original files and texts, with load files and checksums. It is streamed."""

import hashlib
import io
import re
import time
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

from indexer.export.formats import csv_line
from indexer.readers.tables.cells import json_bytes
from retrieval.documents import Stored
from retrieval.errors import NotFound

if TYPE_CHECKING:
    from retrieval.search.export import Export

_MAIL = ("date", "from", "to", "cc", "bcc")
_COLUMNS = (
    "control_number", "family_first", "family_last", "parent", "id", "matched", "title", *_MAIL, "thread",
    "file_name", "native_path", "native_sha256", "native_bytes", "text_path", "remark", "metadata",
)  # fmt: skip
Row = dict[str, str]


class _Pipe(io.RawIOBase):
    """Takes what `zipfile` writes, to be sent on at once."""

    def __init__(self) -> None:
        self.parts: list[bytes] = []

    def write(self, data: Any) -> int:
        self.parts.append(bytes(data))
        return len(data)

    def drained(self) -> list[bytes]:
        parts, self.parts = self.parts, []
        return parts


class Production:
    def __init__(self, export: "Export") -> None:
        self._export, self._pipe = export, _Pipe()
        self._zip = zipfile.ZipFile(self._pipe, "w")
        self._checksums: dict[str, str] = {}
        self._natives: dict[tuple[str, str], str] = {}
        families = export.families()
        self._numbers = {
            id: f"DOC{number:07}" for number, id in enumerate((id for one in families for id in one), 1)
        }
        self._families = {id: family for family in families for id in family}

    def __iter__(self) -> Iterator[bytes]:
        rows = {
            id: self._place(id) | {"remark": "It was deleted while this was written."} for id in self._numbers
        }
        with self._zip:
            for document in self._export.stored(list(self._numbers)):
                row = rows[document.id] = self._place(document.id) | self._described(document)
                yield from self._write(row["text_path"], [document.text.encode()])
                yield from self._native(document, row)
            table = [_COLUMNS, *([row.get(name, "") for name in _COLUMNS] for row in rows.values())]
            yield from self._write("loadfile.csv", ["\ufeff".encode(), *map(csv_line, table)])
            yield from self._write("loadfile.dat", ["\ufeff".encode(), *map(_concordance_line, table)])
            yield from self._write(
                "SHA256SUMS", [f"{own}  {path}\n".encode() for path, own in self._checksums.items()]
            )
        yield from self._pipe.drained()

    def _place(self, id: str) -> Row:
        numbers, family = self._numbers, self._families[id]
        ends = {"family_first": numbers[family[0]], "family_last": numbers[family[-1]]}
        return {
            "control_number": numbers[id],
            **ends,
            "id": id,
            "matched": "yes" if id in self._export else "no",
        }

    def _described(self, document: Stored) -> Row:
        """Labels and notes are the reviewers' own work, and stay out of what is handed over."""
        metadata = document.metadata
        return {
            "parent": self._numbers.get(str(metadata.get("parent")), "") if document.family else "",
            "title": document.title,
            **{name: str(metadata.get(name) or "") for name in _MAIL},
            "thread": document.thread or "",
            "text_path": f"text/{self._numbers[document.id]}.txt",
            "metadata": json_bytes(metadata).decode(),
        }

    def _native(self, document: Stored, row: Row) -> Iterator[bytes]:
        if self._export.shares_original(document, self._numbers):
            row["remark"] = "Its original also holds documents that are not produced, so only its text is."
            return
        try:
            original = self._export.original(document)
        except NotFound:
            row["remark"] = "No original is kept, so only its text is produced."
            return
        suffix = re.sub(r"[^\w.]", "", PurePosixPath(original.name).suffix, flags=re.ASCII)[:10].rstrip(".")
        # The rows of a table share one file, while each copy of a file gets its own.
        owner = original.checksum, document.id if document.checksum else ""
        if owner not in self._natives:
            self._natives[owner] = f"natives/{row['control_number']}{suffix}"
            yield from self._write(self._natives[owner], original, original.size)
        path = self._natives[owner]
        row |= {"file_name": original.name, "native_path": path, "native_bytes": str(original.size)}
        row["native_sha256"] = self._checksums[path]
        if self._checksums[path] != original.checksum:
            row["remark"] = "Its original differs from what was imported. Run `nearfold verify`."

    def _write(self, path: str, parts: Iterable[bytes], size: int = 0) -> Iterator[bytes]:
        entry, checksum = zipfile.ZipInfo(path, time.gmtime()[:6]), hashlib.sha256()
        # `zipfile` goes by the size to choose the 64-bit format.
        entry.compress_type, entry.file_size, entry.external_attr = zipfile.ZIP_DEFLATED, size, 0o644 << 16
        with self._zip.open(entry, "w") as stream:
            for part in parts:
                checksum.update(part)
                stream.write(part)
                yield from self._pipe.drained()
        self._checksums[path] = checksum.hexdigest()


def _concordance_line(cells: Iterable[str]) -> bytes:
    """Concordance's delimiters: a thorn quotes, DC4 separates, and ® stands for a line break."""
    plain = (re.sub(r"\r\n?|\n", "®", cell).replace("þ", "þþ").replace("\x14", " ") for cell in cells)
    return ("\x14".join(f"þ{cell}þ" for cell in plain) + "\r\n").encode()
