"""What imports leave: their accounts, what each file was and gave, and the input that gave no document.

An account's long lists have a column of their own, so that a listing reads none. The file with no name holds the
choices for a whole source.
"""

import time
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from retrieval.documents import digest
from retrieval.documents.records import Imported, Place
from retrieval.errors import NotFound
from retrieval.store.collections import as_json, next_number, numbered
from retrieval.store.documents import chunks
from retrieval.store.schema import files, imports, skips

Account = dict[str, Any]
LISTS = ("skipped", "unsent", "notices", "repeated", "pruned", "clashes")
_HEAD = (imports.c.number, imports.c.created_at, imports.c.finished, imports.c.summary, imports.c.undo)
_NAME_CHARACTERS = 200
_ROWS = sa.select(*(files.c[name] for name in Imported._fields))
_ANY = sa.select(files.c.place).where(files.c.collection == sa.bindparam("collection")).limit(1)


def add(connection: sa.Connection, collection: int, account: Account) -> int:
    """The caller holds the collection's lock."""
    number = next_number(connection, imports.c.number, imports.c.collection == collection)
    own = {"collection": collection, "number": number, "created_at": time.time(), "undo": "possible"}
    connection.execute(imports.insert(), own | _row(account))
    return number


def update(connection: sa.Connection, collection: int, account: Account) -> None:
    own = imports.update().where(imports.c.collection == collection, imports.c.number == account["number"])
    connection.execute(own, _row(account))


def get(connection: sa.Connection, collection: int, number: int) -> Account:
    query = sa.select(*_HEAD, imports.c.lists).where(
        imports.c.collection == collection, numbered(imports.c.number, number)
    )
    if row := connection.execute(query).first():
        return _shown(row)
    raise NotFound(f"There is no import {number}. List the imports to see their numbers.", "import_not_found")


def recent(connection: sa.Connection, collection: int, limit: int, offset: int) -> list[Account]:
    query = sa.select(*_HEAD).where(imports.c.collection == collection).order_by(imports.c.number.desc())
    return list(map(_shown, connection.execute(query.limit(limit).offset(offset))))


def unfinished(connection: sa.Connection, collection: int) -> list[Account]:
    query = sa.select(*_HEAD).where(imports.c.collection == collection, ~imports.c.finished)
    return list(map(_shown, connection.execute(query)))


def set_undo(connection: sa.Connection, collection: int, number: int, undo: str) -> None:
    """`undo` is `possible`, `partial`, `done` or `expired`."""
    own = imports.update().where(imports.c.collection == collection, imports.c.number == number)
    connection.execute(own, {"undo": undo})


def undoable_before(connection: sa.Connection, collection: int, seconds: float) -> list[int]:
    query = sa.select(imports.c.number).where(
        imports.c.collection == collection, imports.c.created_at < seconds
    )
    return list(connection.scalars(query.where(imports.c.undo.in_(("possible", "partial")))))


def remove(connection: sa.Connection, collection: int, number: int) -> None:
    connection.execute(imports.delete().where(imports.c.collection == collection, imports.c.number == number))


def _row(account: Account) -> dict[str, Any]:
    apart = ("number", "created_at", "finished", "undo", "announced", *LISTS)
    summary = {name: value for name, value in account.items() if name not in apart}
    return {
        "finished": account["finished"],
        "summary": summary | {"counts": {name: len(account[name]) for name in LISTS}},
        "lists": {name: account[name] for name in (*LISTS, "announced") if name in account},
    }


def _shown(row: Any) -> Account:
    found = as_json(row)
    summary, lists = found.pop("summary"), found.pop("lists", {})
    summary["counts"].setdefault("clashes", 0)
    return {
        **found,
        "undo": found["undo"] or "expired",
        **summary,
        **({"clashes": []} if lists else {}),
        **lists,
    }


def _where(connection: sa.Connection, collection: int, *conditions: sa.ColumnElement[bool]) -> list[Imported]:
    query = _ROWS.where(files.c.collection == collection, *conditions)
    return list(map(Imported._make, connection.execute(query)))


def _among(connection: sa.Connection, collection: int, column: str, values: Sequence[Any]) -> list[Imported]:
    return [
        one for chunk in chunks(values) for one in _where(connection, collection, files.c[column].in_(chunk))
    ]


def any_file(connection: sa.Connection, collection: int) -> bool:
    return connection.scalar(_ANY, {"collection": collection}) is not None


def every_file(connection: sa.Connection, collection: int) -> list[Imported]:
    return _where(connection, collection, files.c.file != "")


def files_at(connection: sa.Connection, collection: int, places: Sequence[Place]) -> list[Imported]:
    return _among(connection, collection, "place", [digest(*place) for place in places])


def files_named(connection: sa.Connection, collection: int, names: Sequence[str]) -> list[Imported]:
    """Return those that came with one of some names, in any folder."""
    return _among(connection, collection, "name", list(set(map(file_name, names))))


def files_with_checksums(
    connection: sa.Connection, collection: int, checksums: Sequence[str]
) -> list[Imported]:
    return _among(connection, collection, "checksum", checksums)


def files_of_source(connection: sa.Connection, collection: int, source: str) -> list[Imported]:
    return _where(connection, collection, files.c.source == source, files.c.file != "")


def files_under(connection: sa.Connection, collection: int, folder: str) -> list[Imported]:
    """Return those that lay in a folder on disk, whichever source they were imported with."""
    start = folder.rstrip("/") + "/"
    return _where(connection, collection, sa.func.substr(files.c.path, 1, len(start)) == start)


def save_files(connection: sa.Connection, collection: int, imported: Sequence[Imported]) -> None:
    if rows := {one.place: one for one in imported}:
        forget_files(connection, collection, list(rows))
        own = [one._asdict() | {"place": digest(*place)} for place, one in rows.items()]
        connection.execute(files.insert().values(collection=collection), own)


def forget_files(connection: sa.Connection, collection: int, places: Sequence[Place]) -> None:
    for chunk in chunks([digest(*place) for place in places]):
        connection.execute(files.delete().where(files.c.collection == collection, files.c.place.in_(chunk)))


def restamp_files(connection: sa.Connection, collection: int, stamps: Sequence[tuple[str, str, str]]) -> None:
    """Set new stamps, each given after its source and file."""
    if stamps:
        own = files.update().where(files.c.collection == collection, files.c.place == sa.bindparam("own"))
        connection.execute(own, [{"own": digest(source, file), "stamp": new} for source, file, new in stamps])


def file_name(file: str) -> str:
    return file.rpartition("/")[2].replace("\0", "\\0")[-_NAME_CHARACTERS:]


def add_skips(connection: sa.Connection, collection: int, found: Sequence[dict[str, Any]]) -> None:
    if found:
        connection.execute(skips.insert(), [{"collection": collection, **skip} for skip in found])


def skips_of_source(connection: sa.Connection, collection: int, source: str) -> list[tuple[int, str]]:
    """Return each skip's number and file."""
    query = sa.select(skips.c.number, skips.c.file).where(
        skips.c.collection == collection, skips.c.source == source
    )
    return [(number, file) for number, file in connection.execute(query)]


def forget_skips(connection: sa.Connection, numbers: Sequence[int]) -> None:
    for chunk in chunks(numbers):
        connection.execute(skips.delete().where(skips.c.number.in_(chunk)))


def every_skip(connection: sa.Connection, collection: int) -> list[dict[str, Any]]:
    query = sa.select(skips.c.source, skips.c.file, skips.c.line, skips.c.reason)
    rows = connection.execute(query.where(skips.c.collection == collection).order_by(skips.c.number))
    return [as_json(row) for row in rows]


def count_skips(connection: sa.Connection, collection: int) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(skips.c.collection == collection)) or 0
