"""The record of productions. It holds numbers, decisions and checksums, and nothing of what was produced."""

import time
from collections.abc import Iterable, Sequence

import sqlalchemy as sa

from retrieval.documents import Json
from retrieval.errors import NotFound
from retrieval.store.collections import as_json, next_number, numbered
from retrieval.store.documents import chunks
from retrieval.store.schema import production_items, productions

_ROWS = sa.select(productions.c.number, productions.c.created_at, productions.c.summary)


def add(connection: sa.Connection, collection: int, summary: Json, items: Iterable[tuple[str, Json]]) -> int:
    """Each item is a document's id with what became of it. The caller holds the collection's lock."""
    number = next_number(connection, productions.c.number, productions.c.collection == collection)
    own = {"collection": collection, "number": number, "created_at": time.time(), "summary": summary}
    connection.execute(productions.insert(), own)
    rows = [{"position": at, "document": id, "body": body} for at, (id, body) in enumerate(items)]
    for chunk in chunks(rows, 5000):
        connection.execute(production_items.insert().values(collection=collection, production=number), chunk)
    return number


def every(connection: sa.Connection, collection: int) -> list[Json]:
    query = _ROWS.where(productions.c.collection == collection).order_by(productions.c.number)
    return [_shown(as_json(row)) for row in connection.execute(query)]


def get(connection: sa.Connection, collection: int, number: int) -> Json:
    query = _ROWS.where(productions.c.collection == collection, numbered(productions.c.number, number))
    if row := connection.execute(query).first():
        return _shown(as_json(row))
    raise NotFound(
        f"There is no production {number}. List the collection's productions.", "production_not_found"
    )


def items(connection: sa.Connection, collection: int, number: int) -> Sequence[tuple[str, Json]]:
    table = production_items.c
    query = sa.select(table.document, table.body).where(
        table.collection == collection, table.production == number
    )
    return [(id, body) for id, body in connection.execute(query.order_by(table.position))]


def _shown(row: Json) -> Json:
    return {**row.pop("summary"), **row}
