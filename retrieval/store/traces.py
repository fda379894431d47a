"""The ids and file names that deleted documents leave in other tables."""

from collections.abc import Sequence

import sqlalchemy as sa

from retrieval.documents.records import Place
from retrieval.store.documents import chunks
from retrieval.store.schema import documents, events, leases, production_items, skips, splits, versions


def deleted_ids(connection: sa.Connection, collection: int) -> set[str]:
    found: set[str] = set()
    for table in (events, versions, splits, leases, production_items):
        lives = sa.exists().where(documents.c.collection == collection, documents.c.id == table.c.document)
        query = sa.select(table.c.document).where(table.c.collection == collection, ~lives).distinct()
        found.update(connection.scalars(query))
    return found - {""}


def forget(connection: sa.Connection, collection: int, ids: Sequence[str]) -> None:
    for table in (splits, leases):
        for chunk in chunks(ids):
            connection.execute(
                table.delete().where(table.c.collection == collection, table.c.document.in_(chunk))
            )


def lose_produced(connection: sa.Connection, collection: int, ids: Sequence[str]) -> None:
    """A production keeps the number of a purged document, but not its id."""
    own = production_items.update().where(production_items.c.collection == collection)
    for chunk in chunks(ids):
        connection.execute(own.where(production_items.c.document.in_(chunk)), {"document": ""})


def forget_skips(connection: sa.Connection, collection: int, places: Sequence[Place]) -> None:
    for chunk in chunks(places):
        own = sa.tuple_(skips.c.source, skips.c.file).in_([tuple(place) for place in chunk])
        connection.execute(skips.delete().where(skips.c.collection == collection, own))
