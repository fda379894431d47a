"""Zip, tar, 7z, RAR and compressed files. Members are read as streams and never written out by their own paths."""

import bz2
import gzip
import io
import lzma
import os
import re
import stat
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any, Self

from indexer.processes import streamed
from indexer.readers.containers.folders import HIDDEN, hidden_part, parts_of_volumes
from indexer.readers.entry import Entry, Found, Missing, Unreadable, clean_name, skip_for
from indexer.readers.neighbours import Neighbours
from indexer.readers.streams import CHUNK, chunks_of, guess_encoding, stream_of
from retrieval.documents.records import Notice, Skip

_OPENERS: dict[str, Callable[[IO[bytes]], io.BufferedIOBase]] = {
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
}
_LINK = "It is a link or a device, which is not followed in an archive."
_LOCKED = "It is encrypted. Unpack the archive with its password first."
# A zip's names are in UTF-8, which macOS and Linux write without saying so, or in the code page of DOS.
_NAME_ENCODINGS = ("cp437", "utf-8", "cp866", "gb18030", "big5hkscs", "cp932", "cp949")
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800


def read_compressed(entry: Entry, kind: str) -> Iterator[Found]:
    name = re.sub(r"\.(gz|gzip|bz2|xz)$", "", entry.name, flags=re.IGNORECASE)
    name = re.sub(r"\.(tgz|tbz2?|txz)$", ".tar", name, flags=re.IGNORECASE)
    with _OPENERS[kind](entry.stream) as expanded:
        chunks = entry.budget.metered(chunks_of(expanded))
        yield replace(entry, stream=stream_of(chunks), name=name, path=None, depth=entry.depth + 1)


def read_zip(entry: Entry, archive: zipfile.ZipFile) -> Iterator[Found]:
    members = archive.infolist()
    unmarked = {info: info.filename.encode("cp437") for info in members if not info.flag_bits & _UTF8_NAME}
    sample = b"\n".join(name for name in unmarked.values() if not name.isascii())
    encoding = guess_encoding(sample[:50_000], _NAME_ENCODINGS) if sample else "utf-8"
    if encoding != "utf-8":
        yield Notice(entry.origin, f"The names of its files are not UTF-8; read as {encoding}.")
    names = {
        info: unmarked[info].decode(encoding, "surrogateescape") if info in unmarked else info.filename
        for info in members
    }
    readable = (info for info in members if not info.flag_bits & _ENCRYPTED)
    neighbours = Neighbours(
        lambda: {_member_name(names[info]): partial(archive.open, info) for info in readable}
    )
    in_volumes = set() if entry.parent else parts_of_volumes(neighbours)
    for info, written in names.items():
        entry.budget.count_member()
        name = _member_name(written)
        # Windows PowerShell writes backslashes, which `is_dir` does not know.
        if written.endswith(("/", "\\")) or name in in_volumes:
            continue
        if hidden_part(name):
            yield Notice(entry.origin_of(name), HIDDEN)
        elif stat.S_ISLNK(info.external_attr >> 16):
            yield Skip(entry.origin_of(name), _LINK)
        elif info.flag_bits & _ENCRYPTED:
            yield Skip(entry.origin_of(name), _LOCKED)
        else:
            yield from _zip_member(entry, archive, info, name, neighbours)


def _zip_member(
    entry: Entry,
    archive: zipfile.ZipFile,
    info: zipfile.ZipInfo,
    name: str,
    neighbours: Neighbours,
) -> Iterator[Found]:
    try:
        member = archive.open(info)
    except NotImplementedError:
        yield Skip(
            entry.origin_of(name), "Its kind of compression is not supported. Unpack the archive first."
        )
    except (zipfile.BadZipFile, OSError, ValueError) as error:
        yield skip_for(entry.origin_of(name), error)
    else:
        with member:
            own = entry.member(name, stream_of(entry.budget.metered(chunks_of(member))))
            yield replace(own, neighbours=neighbours, place=name)


class _CheckedHeader(tarfile.TarInfo):
    """`tarfile` takes a bad or missing header for the end, which would lose the later files in silence."""

    @classmethod
    def fromtarfile(cls, archive: Any) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise Unreadable("The archive is damaged or cut short; the rest of it was not read.") from None


def read_tar(entry: Entry) -> Iterator[Found]:
    with tarfile.open(fileobj=entry.stream, mode="r|", tarinfo=_CheckedHeader, encoding="utf-8") as archive:
        while info := archive.next():
            entry.budget.count_member()
            name = _member_name(info.name)
            if info.isdir():
                continue
            if hidden_part(name):
                yield Notice(entry.origin_of(name), HIDDEN)
            elif info.isfile() and (member := archive.extractfile(info)):
                if info.issparse():
                    entry.budget.expand(info.size)
                yield entry.member(name, member)
            else:
                yield Skip(entry.origin_of(name), _LINK)
    # The checksum of a compressed archive is tested at its very end.
    for _ in chunks_of(entry.stream):
        pass


def _member_name(name: str) -> str:
    parts = clean_name(name).replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", ".", "..")) or "unnamed"


def read_packed(entry: Entry) -> Iterator[Found]:
    """Read a 7z or RAR archive, which a child process unpacks."""
    with entry.on_disk() as path, closing(streamed(_unpacked, path)) as pieces:
        for written, is_file in pieces:
            entry.budget.count_member()
            name = _member_name(written)
            # A member is held whole, so that an error in unpacking ends the archive and not just that member.
            with tempfile.SpooledTemporaryFile(1 << 24) as member:
                for chunk in entry.budget.metered(iter(pieces.__next__, b"")):
                    member.write(chunk)
                member.seek(0)
                if hidden_part(name):
                    yield Notice(entry.origin_of(name), HIDDEN)
                else:
                    yield entry.member(name, member) if is_file else Skip(entry.origin_of(name), _LINK)


def _unpacked(path: Path) -> Iterator[Any]:
    """Yield for each member its name and whether it is a file, then its chunks, then an empty chunk."""
    try:
        import libarchive
    except (OSError, AttributeError, TypeError):
        raise Missing("Reading 7z and RAR takes libarchive: apt install libarchive13.") from None
    try:
        with libarchive.file_reader(str(path)) as archive:
            for member in (member for member in archive if not member.isdir):
                yield os.fsdecode(member.pathname or ""), member.isfile
                yield from member.get_blocks(CHUNK)
                yield b""
    except libarchive.ArchiveError as error:
        if "encrypt" in str(error.msg).lower():
            raise Unreadable(_LOCKED) from None
        raise Unreadable(
            f"The archive is damaged or cut short ({error.msg}); the rest was not read."
        ) from None
