"""The accounts that imports leave. The long lists have a column of their own, so that a listing reads none."""

import time
from typing import Any

import sqlalchemy as sa

from retrieval.errors import NotFound
from retrieval.store.rows import as_json, next_number, numbered
from retrieval.store.schema import imports

Account = dict[str, Any]
LISTS = ("skipped", "unsent", "notices", "repeated", "pruned", "clashes")
_HEAD = (imports.c.number, imports.c.created_at, imports.c.finished, imports.c.summary, imports.c.undo)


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
