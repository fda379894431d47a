"""Each review's settings. A change adds a row, so that the record shows what held when."""

import time
from typing import Any, NamedTuple

import sqlalchemy as sa

from retrieval.documents import digest
from retrieval.store.collections import as_json, next_number
from retrieval.store.schema import renames, reviews


class Settings(NamedTuple):
    opinions: int = 1
    share: float = 1.0
    blind: bool = False
    criteria: str = ""
    reasons: tuple[str, ...] = ()
    distinct: bool = False
    lease_seconds: float = 600.0
    recall: float = 0.95
    confidence: float = 0.95
    bias: float = 1.0

    def loosened_by(self, new: "Settings") -> list[str]:
        """Name the settings in which another asks for less."""
        names = ("opinions", "share", "blind", "recall", "confidence")
        return [name for name in names if getattr(new, name) < getattr(self, name)] + ["bias"] * (
            new.bias > self.bias
        )

    def needed(self, id: str) -> int:
        """Return how many opinions a document needs. A larger share keeps the documents of a smaller one."""
        is_drawn = self.share >= 1 or digest("opinions", id) / 2**64 + 0.5 < self.share
        return self.opinions if is_drawn else 1

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"reasons": list(self.reasons)}


def every(connection: sa.Connection, collection: int) -> dict[str, Settings]:
    query = sa.select(reviews.c.label, reviews.c.settings).where(reviews.c.collection == collection)
    latest = dict(connection.execute(query.order_by(reviews.c.number)).all())
    return {
        label: Settings(**one | {"reasons": tuple(one["reasons"])}) for label, one in latest.items() if one
    }


def get(connection: sa.Connection, collection: int, label: str) -> Settings:
    return every(connection, collection).get(label, Settings())


def save(
    connection: sa.Connection, collection: int, label: str, settings: Settings | None, key_name: str | None
) -> None:
    """None ends the review under this label."""
    number = next_number(connection, reviews.c.number, reviews.c.collection == collection)
    row = {"label": label, "settings": settings.to_json() if settings else {}, "key_name": key_name}
    connection.execute(
        reviews.insert(), {"collection": collection, "number": number, "created_at": time.time(), **row}
    )


def renamed(connection: sa.Connection, collection: int) -> dict[str, str]:
    """Return the present name of each label that had another."""
    query = sa.select(renames.c.old, renames.c.new).where(renames.c.collection == collection)
    names: dict[str, str] = {}
    for old, new in connection.execute(query.order_by(renames.c.number)):
        names = {one: new if now == old else now for one, now in names.items() if one != new} | {old: new}
    return names


def rename(connection: sa.Connection, collection: int, old: str, new: str) -> None:
    number = next_number(connection, renames.c.number, renames.c.collection == collection)
    connection.execute(renames.insert(), {"collection": collection, "number": number, "old": old, "new": new})


def present_name(connection: sa.Connection, collection: int, label: str) -> str:
    return renamed(connection, collection).get(label, label)


def names_of(connection: sa.Connection, collection: int, label: str) -> list[str]:
    """Return a label with its former names."""
    return [label, *(old for old, new in renamed(connection, collection).items() if new == label)]


def history(connection: sa.Connection, collection: int, label: str) -> list[dict[str, Any]]:
    query = sa.select(*reviews.c["created_at", "key_name", "settings"]).order_by(reviews.c.number)
    own = reviews.c.label.in_(names_of(connection, collection, label))
    return [
        as_json(row)
        for row in connection.execute(query.where(reviews.c.collection == collection, own))
        if row.settings
    ]
