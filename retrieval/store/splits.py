"""Documents that a user took out of their group of copies. Only those of the same part can be grouped."""

from collections.abc import Sequence

import sqlalchemy as sa

from retrieval.store.collections import next_number
from retrieval.store.documents import chunks
from retrieval.store.schema import splits


def parts(connection: sa.Connection, collection: int) -> dict[str, int]:
    """Return the part of each document that was split off. All others are in part zero."""
    query = sa.select(splits.c.document, splits.c.part).where(splits.c.collection == collection)
    return dict(connection.execute(query).all())


def set_apart(connection: sa.Connection, collection: int, ids: Sequence[str], together: bool) -> None:
    first = next_number(connection, splits.c.part, splits.c.collection == collection)
    forget(connection, collection, ids)
    rows = [{"document": id, "part": first if together else part} for part, id in enumerate(ids, first)]
    connection.execute(splits.insert().values(collection=collection), rows)


def forget(connection: sa.Connection, collection: int, ids: Sequence[str]) -> None:
    for chunk in chunks(ids):
        connection.execute(
            splits.delete().where(splits.c.collection == collection, splits.c.document.in_(chunk))
        )
