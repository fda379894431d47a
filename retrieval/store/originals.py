"""The files that documents were read from, each kept once by its hash, in parts so that none is held whole."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from retrieval.documents import Entry
from retrieval.documents.records import Original
from retrieval.errors import NotFound
from retrieval.store import collections
from retrieval.store.documents import chunks
from retrieval.store.schema import documents, originals, steps, versions
from retrieval.store.sql.database import Database
from retrieval.store.sql.sqlite import damaged

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_PART_BYTES = 4_000_000
_LEVEL = 3


def keep(connection: sa.Connection, collection: int, offered: Iterable[Original]) -> None:
    """Store those that are not stored yet."""
    new = {original.checksum: original for original in offered}
    stored = sa.select(originals.c.checksum).where(
        originals.c.collection == collection, originals.c.part == 0
    )
    for chunk in chunks(list(new)):
        for checksum in connection.scalars(stored.where(originals.c.checksum.in_(chunk))).all():
            del new[checksum]
    rows: list[dict[str, Any]] = []
    held = 0
    for checksum, name, size, read in new.values():
        for part, offset in enumerate(range(0, size or 1, _PART_BYTES)):
            data = read(offset, _PART_BYTES)
            packed = zstd.compress(data, _LEVEL)
            rows.append(
                {
                    "checksum": checksum,
                    "part": part,
                    "name": name.replace("\0", ""),
                    "size": size,
                    "data": min(data, packed, key=len),
                    "is_packed": len(packed) < len(data),
                }
            )
            if (held := held + len(data)) >= _PART_BYTES:
                connection.execute(originals.insert().values(collection=collection), rows)
                rows, held = [], 0
    if rows:
        connection.execute(originals.insert().values(collection=collection), rows)


def unpacked(data: bytes, is_packed: bool) -> bytes:
    try:
        return zstd.decompress(data) if is_packed else data
    except zstd.ZstdError as error:
        raise damaged("an original cannot be decompressed") from error


def drop_unused(connection: sa.Connection, collection: int, checksums: Iterable[str]) -> None:
    users = (documents, versions, steps)
    used = sa.or_(
        *(
            sa.exists().where(one.c.collection == collection, one.c.original == originals.c.checksum)
            for one in users
        )
    )
    for chunk in chunks(list(checksums)):
        connection.execute(
            originals.delete().where(
                originals.c.collection == collection, originals.c.checksum.in_(chunk), ~used
            )
        )


def mark_edited(connection: sa.Connection, collection: int, checksums: Iterable[str]) -> None:
    """Note that some tables hold a row as it no longer is."""
    rows = documents.update().where(documents.c.collection == collection, ~documents.c.edited)
    for chunk in chunks(list(checksums)):
        connection.execute(rows.where(documents.c.original.in_(chunk)), {"edited": True})


def disown(
    connection: sa.Connection, collection: int, checksums: Iterable[str], only_rows: bool = False
) -> int:
    """Take some originals from the documents that have them, and return how many those were."""
    own = documents.update().where(documents.c.collection == collection).values(original=None)
    own = own.where(documents.c.checksum == "") if only_rows else own
    return sum(
        connection.execute(own.where(documents.c.original.in_(chunk))).rowcount
        for chunk in chunks(list(checksums))
    )


@dataclass
class Download:
    name: str
    size: int
    checksum: str
    _database: Database
    _collection: int

    def __iter__(self) -> Iterator[bytes]:
        """Yield the bytes, holding no transaction while the caller sends them."""
        for part in range(-(-self.size // _PART_BYTES)):
            with self._database.reading() as connection:
                query = sa.select(*originals.c["data", "is_packed"])
                row = connection.execute(query.where(*_part(self._collection, self.checksum, part))).first()
            if row is None:
                raise NotFound("The original was deleted while it was being read.", "original_not_found")
            yield unpacked(*row)

    def read(self) -> bytes:
        return b"".join(self)


def download(database: Database, name: str, entry: Entry) -> Download:
    with database.reading() as connection:
        collection = collections.get(connection, name).key
        query = sa.select(originals.c.name, originals.c.size).where(
            *_part(collection, entry.original or "", 0)
        )
        found = connection.execute(query).first()
    if found is None:
        raise NotFound(
            f"No original of {entry.id!r} is kept: its file was added with --no-originals, or a part of that file "
            "was deleted. Add the file again to keep one.",
            "original_not_found",
        )
    # The same bytes may have come under several names, and a message in a mailbox has none.
    own = entry.file.rpartition("/")[2]
    if entry.metadata.get("file_type") in ("mbox", "pst"):
        own = f"{entry.id.rpartition('/')[2]}.eml"
    elif not entry.checksum or (found.name and own.startswith(f"{found.name}.")):
        own = found.name
    return Download(own or "original", found.size, str(entry.original), database, collection)


def _part(collection: int, checksum: str, part: int) -> tuple[sa.ColumnElement[bool], ...]:
    return originals.c.collection == collection, originals.c.checksum == checksum, originals.c.part == part
