"""Saved searches."""

import time
from typing import Any

import sqlalchemy as sa

from retrieval.store.collections import as_json
from retrieval.store.revisions import revision_of
from retrieval.store.schema import searches


def every(connection: sa.Connection, collection: int) -> list[dict[str, Any]]:
    query = sa.select(searches.c.name, searches.c.saved_at, searches.c.parameters)
    found = connection.execute(query.where(searches.c.collection == collection))
    shown = (one | {"revision": revision_of(one["parameters"])} for one in map(as_json, found))
    return sorted(shown, key=lambda one: (one["name"].casefold(), one["name"]))


def save(connection: sa.Connection, collection: int, name: str, parameters: dict[str, Any]) -> None:
    """The caller holds the collection's lock."""
    remove(connection, collection, name)
    row = {"collection": collection, "name": name, "saved_at": time.time(), "parameters": parameters}
    connection.execute(searches.insert(), row)


def remove(connection: sa.Connection, collection: int, name: str) -> bool:
    own = searches.delete().where(searches.c.collection == collection, searches.c.name == name)
    return bool(connection.execute(own).rowcount)
