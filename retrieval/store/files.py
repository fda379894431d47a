"""What each imported file was and what it gave. The row with no `file` holds the choices for a whole source."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from retrieval.documents import digest
from retrieval.documents.records import Imported, Place
from retrieval.store.documents import chunks
from retrieval.store.schema import files

_NAME_CHARACTERS = 200
_ROWS = sa.select(*(files.c[name] for name in Imported._fields))
_ANY = sa.select(files.c.place).where(files.c.collection == sa.bindparam("collection")).limit(1)


def _where(connection: sa.Connection, collection: int, *conditions: sa.ColumnElement[bool]) -> list[Imported]:
    query = _ROWS.where(files.c.collection == collection, *conditions)
    return list(map(Imported._make, connection.execute(query)))


def _among(connection: sa.Connection, collection: int, column: str, values: Sequence[Any]) -> list[Imported]:
    return [
        one for chunk in chunks(values) for one in _where(connection, collection, files.c[column].in_(chunk))
    ]


def any_in(connection: sa.Connection, collection: int) -> bool:
    return connection.scalar(_ANY, {"collection": collection}) is not None


def every(connection: sa.Connection, collection: int) -> list[Imported]:
    return _where(connection, collection, files.c.file != "")


def at(connection: sa.Connection, collection: int, places: Sequence[Place]) -> list[Imported]:
    return _among(connection, collection, "place", [digest(*place) for place in places])


def named(connection: sa.Connection, collection: int, names: Sequence[str]) -> list[Imported]:
    """Return those that came with one of some names, in any folder."""
    return _among(connection, collection, "name", list(set(map(name_of, names))))


def with_checksums(connection: sa.Connection, collection: int, checksums: Sequence[str]) -> list[Imported]:
    return _among(connection, collection, "checksum", checksums)


def of_source(connection: sa.Connection, collection: int, source: str) -> list[Imported]:
    return _where(connection, collection, files.c.source == source, files.c.file != "")


def under(connection: sa.Connection, collection: int, folder: str) -> list[Imported]:
    """Return those that lay in a folder on disk, whichever source they were imported with."""
    start = folder.rstrip("/") + "/"
    return _where(connection, collection, sa.func.substr(files.c.path, 1, len(start)) == start)


def save(connection: sa.Connection, collection: int, imported: Sequence[Imported]) -> None:
    if rows := {one.place: one for one in imported}:
        forget(connection, collection, list(rows))
        own = [one._asdict() | {"place": digest(*place)} for place, one in rows.items()]
        connection.execute(files.insert().values(collection=collection), own)


def forget(connection: sa.Connection, collection: int, places: Sequence[Place]) -> None:
    for chunk in chunks([digest(*place) for place in places]):
        connection.execute(files.delete().where(files.c.collection == collection, files.c.place.in_(chunk)))


def restamp(connection: sa.Connection, collection: int, stamps: Sequence[tuple[str, str, str]]) -> None:
    """Set new stamps, each given after its source and file."""
    if stamps:
        own = files.update().where(files.c.collection == collection, files.c.place == sa.bindparam("own"))
        connection.execute(own, [{"own": digest(source, file), "stamp": new} for source, file, new in stamps])


def name_of(file: str) -> str:
    return file.rpartition("/")[2].replace("\0", "\\0")[-_NAME_CHARACTERS:]
