"""Vectors that cannot be made again quickly: those of a pretrained model, and the user's own.

A row holds a document's vector and then those of its passages, as little-endian float32. An empty row says that
the document has none, so that indexes learn of a removal.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import sqlalchemy as sa

from retrieval.documents import Json
from retrieval.documents.vectors import PRETRAINED, shown_vectors
from retrieval.store.collections import State
from retrieval.store.documents import chunks
from retrieval.store.schema import documents, vectors

NUMBER = np.dtype("<f4")
Vectors = dict[str, bytes]
"""A document's rows, by space."""


def _of(collection: int, space: str) -> sa.ColumnElement[bool]:
    return (vectors.c.collection == collection) & (vectors.c.space == space)


def written(
    connection: sa.Connection,
    collection: int,
    space: str,
    since: int,
    until: int | None = None,
    most: int | None = None,
) -> list[tuple[int, int]]:
    """Return the sequence number and doc id of each row written after the number `since`, in order."""
    query = sa.select(vectors.c.sequence, vectors.c.key).where(
        _of(collection, space), vectors.c.sequence > since
    )
    query = query if until is None else query.where(vectors.c.sequence <= until)
    query = query if most is None else query.order_by(vectors.c.sequence).limit(most)
    return sorted(map(tuple, connection.execute(query)))


def of_docs(
    connection: sa.Connection, collection: int, spaces: Sequence[str] | None, docs: Sequence[int]
) -> dict[int, Vectors]:
    """Return rows by doc id. None stands for every space of the user's own."""
    found: dict[int, Vectors] = {}
    query = sa.select(vectors.c.key, vectors.c.space, vectors.c.data).where(
        vectors.c.collection == collection,
        vectors.c.space != PRETRAINED if spaces is None else vectors.c.space.in_(spaces),
    )
    for chunk in chunks(docs if spaces is None or spaces else ()):
        for doc, space, data in connection.execute(query.where(vectors.c.key.in_(chunk))):
            found.setdefault(doc, {})[space] = bytes(data)
    return found


def supplied(connection: sa.Connection, state: State, docs: Sequence[int]) -> dict[int, Json]:
    """Return the `_vectors` field of each document that has any of the user's own."""
    found = of_docs(connection, state.key, state.supplied_spaces, docs)
    return {doc: {"_vectors": shown} for doc, own in found.items() if (shown := shown_vectors(own))}


def put(connection: sa.Connection, collection: int, sequence: int, rows: Mapping[int, Vectors]) -> None:
    named = [
        {"collection": collection, "key": doc, "space": space, "sequence": sequence, "data": data}
        for doc, own in rows.items()
        for space, data in own.items()
    ]
    for space in {space for own in rows.values() for space in own}:
        for chunk in chunks([doc for doc, own in rows.items() if space in own]):
            connection.execute(vectors.delete().where(_of(collection, space), vectors.c.key.in_(chunk)))
    connection.execute(vectors.insert(), named)


def any_in(connection: sa.Connection, collection: int, space: str) -> bool:
    query = sa.select(vectors.c.key).where(_of(collection, space), sa.func.length(vectors.c.data) > 0)
    return connection.execute(query.limit(1)).first() is not None


def lacking(connection: sa.Connection, collection: int, space: str, start: int) -> list[int]:
    """Return the doc ids from `start` on that have no row in a space, ascending."""
    held = sa.exists().where(_of(collection, space), vectors.c.key == documents.c.key)
    query = sa.select(documents.c.key).where(
        documents.c.collection == collection, documents.c.key >= start, ~held
    )
    return list(connection.scalars(query.order_by(documents.c.key)))


def drop(connection: sa.Connection, collection: int, space: str) -> None:
    connection.execute(vectors.delete().where(_of(collection, space)))
