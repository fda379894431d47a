"""A checked volume as a zip of texts, original files, load files and checksums, and its privilege log."""

import hashlib
import re
import zipfile
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import chain
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

from indexer.export.files import Pipe
from indexer.export.formats import csv_line
from indexer.readers import formats
from indexer.readers.tables.load_files import OUR_COLUMNS, concordance_line
from retrieval.errors import Conflict

if TYPE_CHECKING:
    from retrieval.documents import Stored
    from retrieval.productions.volume import Volume

_LOG_COLUMNS = ("number", "date", "from", "to", "cc", "bcc", "author", "custodian", "type", "reason")
# For each kind of file, the extensions that are right for it. The first is given to one that has none of them.
_EXTENSIONS = {
    "eml": "eml mht mhtml", "mbox": "eml", "pst": "eml", "emlx": "emlx", "msg": "msg dat", "pdf": "pdf", "rtf": "rtf",
    "docx": "docx docm dotx dotm xml", "xlsx": "xlsx xlsm xltx xltm", "pptx": "pptx pptm ppsx potx xml", "xlsb": "xlsb",
    "doc": "doc dot", "xls": "xls xlt xml", "ppt": "ppt pps pot", "odt": "odt ott fodt", "ods": "ods ots fods",
    "odp": "odp odg otp fodp", "html": "html htm xhtml", "epub": "epub", "ics": "ics vcs", "vcf": "vcf",
}  # fmt: skip
_PICTURES = {
    b"\x89P": "png",
    b"\xff\xd8": "jpg jpeg",
    b"II": "tif tiff",
    b"MM": "tif tiff",
    b"GI": "gif",
    b"BM": "bmp",
}
Row = dict[str, str]


def volume_bytes(volume: "Volume") -> Iterator[bytes]:
    """A volume that can no longer be written as it was is refused here, before its first byte."""
    if volume.summary:
        volume.verify(volume.numbered)
    return iter(_Zip(volume))


def log_lines(volume: "Volume") -> Iterator[bytes]:
    rows = volume.log()
    return _table(csv_line, _LOG_COLUMNS, rows)


def _table(line: Any, columns: tuple[str, ...], rows: Iterable[Row]) -> Iterator[bytes]:
    yield "\ufeff".encode() + line(columns)
    yield from (line([row.get(name, "") for name in columns]) for row in rows)


class _Zip:
    def __init__(self, volume: "Volume") -> None:
        self._volume, self._pipe = volume, Pipe()
        self._zip = zipfile.ZipFile(self._pipe, "w")
        # The time of the record, so that a volume has the same bytes whenever it is written.
        made = volume.summary.get("created_at")
        self._time = (datetime.fromisoformat(made) if made else datetime.now(UTC)).timetuple()[:6]
        self._checksums: dict[str, tuple[str, str]] = {}
        self._natives: dict[str, Row] = {}

    def __iter__(self) -> Iterator[bytes]:
        """If this fails, the zip is left without its end, so that no program takes it for a whole one."""
        rows = []
        for row, text, native in self._volume.pages():
            row["text_path"] = f"text/{row['control_number']}.txt"
            yield from self._write(row["text_path"], [text.encode()])
            if native:
                yield from self._native(native, row)
            rows.append(row | {"md5": self._checksums[row.get("native_path", row["text_path"])][1]})
        yield from self._write("loadfile.csv", _table(csv_line, OUR_COLUMNS, rows))
        yield from self._write("loadfile.dat", _table(concordance_line, OUR_COLUMNS, rows))
        yield from self._write(
            "SHA256SUMS", [f"{own}  {path}\n".encode() for path, (own, _) in self._checksums.items()]
        )
        self._zip.close()
        yield from self._pipe.drained()

    def _native(self, document: "Stored", row: Row) -> Iterator[bytes]:
        # The rows of a table share one file, while each copy of a file gets its own.
        shared = "" if document.checksum else str(document.original)
        if shared in self._natives:
            row |= self._natives[shared]
            return
        original = self._volume.original(document)
        parts = iter(original)
        first = next(parts, b"")
        extension = _extension(
            original.name, document.metadata.get("file_type") if document.checksum else None, first
        )
        path = f"natives/{row['control_number']}.{extension}"
        yield from self._write(path, chain([first], parts), original.size)
        if self._checksums[path][0] != original.checksum:
            raise Conflict(
                f"The original of {document.id!r} is damaged. Run `nearfold verify`.", "original_damaged"
            )
        own = {"native_path": path, "native_sha256": original.checksum, "native_bytes": str(original.size)}
        row |= own | {"file_name": original.name if row["source_path"] else ""}
        if shared:
            self._natives[shared] = own | {"file_name": row["file_name"]}

    def _write(self, path: str, parts: Iterable[bytes], size: int = 0) -> Iterator[bytes]:
        entry, hashes = (
            zipfile.ZipInfo(path, self._time),
            (hashlib.sha256(), hashlib.md5(usedforsecurity=False)),
        )
        # `zipfile` goes by the size to choose the 64-bit format.
        entry.compress_type, entry.file_size, entry.external_attr = zipfile.ZIP_DEFLATED, size, 0o644 << 16
        with self._zip.open(entry, "w") as stream:
            for part in parts:
                for own in hashes:
                    own.update(part)
                stream.write(part)
                yield from self._pipe.drained()
        self._checksums[path] = hashes[0].hexdigest(), hashes[1].hexdigest()


def _extension(name: str, kind: object, start: bytes) -> str:
    """A file's own extension stands if it fits the content. Mail in a folder often has a number or none."""
    own = PurePosixPath(name).suffix[1:].lower()
    if kind == "dat":
        kind = formats.signature(start)
    right = (_PICTURES.get(start[:2], "") if kind == "picture" else _EXTENSIONS.get(str(kind), "")).split()
    if right:
        return own if own in right else right[0]
    is_misnamed = kind and not formats.signature(start) and formats.names_binary(name)
    return own if re.fullmatch(r"[a-z][a-z0-9]{0,9}", own) and not is_misnamed else "txt"
