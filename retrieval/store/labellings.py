"""The calls that labelled documents. Each has a number, by which it is undone; its judgements are `events`."""

import time
from typing import Any, NamedTuple

import sqlalchemy as sa

from retrieval.store.collections import as_json, next_number, numbered
from retrieval.store.schema import labellings


class Author(NamedTuple):
    reviewer: str | None = None
    key_name: str | None = None
    """Of the access key that made the call."""


def add(
    connection: sa.Connection, collection: int, summary: dict[str, Any], author: Author, token: str | None
) -> int:
    number = next_number(connection, labellings.c.number, labellings.c.collection == collection)
    row = {"created_at": time.time(), "undone": False, "summary": summary, "token": token, **author._asdict()}
    connection.execute(labellings.insert(), {"collection": collection, "number": number, **row})
    return number


def get(connection: sa.Connection, collection: int, number: int) -> Any:
    own = (labellings.c.collection == collection) & (labellings.c.number == number)
    return connection.execute(labellings.select().where(own)).first()


def update(connection: sa.Connection, collection: int, number: int, summary: dict[str, Any]) -> None:
    own = (labellings.c.collection == collection) & (labellings.c.number == number)
    connection.execute(labellings.update().where(own), {"summary": summary})


def with_token(connection: sa.Connection, collection: int, token: str, author: Author) -> Any:
    """Return the row of an author's earlier call with this token, or None."""
    query = labellings.select().where(labellings.c.collection == collection, labellings.c.token == token)
    return next(
        (
            row
            for row in connection.execute(query).all()
            if row.key_name == author.key_name and author.reviewer in (None, row.reviewer)
        ),
        None,
    )


def standing(connection: sa.Connection, collection: int, number: int | None, author: Author) -> Any:
    """Return the row of a labelling that is not undone, by default the author's last, or None."""
    if number is not None:
        wanted = numbered(labellings.c.number, number)
    elif author.reviewer is not None:
        wanted = sa.func.coalesce(labellings.c.reviewer, labellings.c.key_name) == author.reviewer
    elif author.key_name is not None:
        name = sa.func.coalesce(labellings.c.reviewer, labellings.c.key_name, author.key_name)
        wanted = name == author.key_name
    else:
        wanted = labellings.c.reviewer.is_(None)
    query = labellings.select().where(labellings.c.collection == collection, ~labellings.c.undone, wanted)
    return connection.execute(query.order_by(labellings.c.number.desc()).limit(1)).first()


def mark_undone(connection: sa.Connection, collection: int, number: int) -> None:
    own = (labellings.c.collection == collection) & (labellings.c.number == number)
    connection.execute(labellings.update().where(own), {"undone": True})


def recent(connection: sa.Connection, collection: int, limit: int) -> list[dict[str, Any]]:
    reviewer = sa.func.coalesce(labellings.c.reviewer, labellings.c.key_name).label("reviewer")
    query = sa.select(*labellings.c["number", "created_at", "undone", "summary"], reviewer)
    query = (
        query.where(labellings.c.collection == collection).order_by(labellings.c.number.desc()).limit(limit)
    )
    return [{**row.pop("summary"), **row} for row in map(as_json, connection.execute(query))]
