"""Which reviewer has which document. Leases end by the database's clock, so all replicas agree on them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from retrieval.documents import digest
from retrieval.store.documents import chunks
from retrieval.store.schema import leases
from retrieval.store.sql.clock import Now


class Lease(NamedTuple):
    document: str
    reviewer: str
    queue: str
    """The order in which it was offered."""


def _slot(label: str, reviewer: str, id: str) -> int:
    """A hash, since the three together can be too long for PostgreSQL to index."""
    return digest(f"{label}\0{reviewer}", id)


def current(connection: sa.Connection, collection: int, label: str) -> list[Lease]:
    query = sa.select(*leases.c["document", "reviewer", "queue"])
    own = (leases.c.collection == collection) & (leases.c.label == label)
    return list(map(Lease._make, connection.execute(query.where(own, leases.c.until > Now()))))


def grant(
    connection: sa.Connection, collection: int, label: str, new: Sequence[Lease], seconds: float
) -> None:
    """Begin or renew leases, and forget those that have ended. The caller holds the collection's lock."""
    now = connection.execute(sa.select(Now())).scalar_one()
    connection.execute(leases.delete().where(leases.c.collection == collection, leases.c.until <= now))
    rows = [{"slot": _slot(label, one.reviewer, one.document), **one._asdict()} for one in new]
    _drop(connection, collection, [row["slot"] for row in rows])
    if rows:
        connection.execute(
            leases.insert().values(collection=collection, label=label, until=now + seconds), rows
        )


def release(connection: sa.Connection, collection: int, label: str, reviewer: str, ids: Iterable[str]) -> int:
    return _drop(connection, collection, [_slot(label, reviewer, id) for id in ids])


def _drop(connection: sa.Connection, collection: int, slots: Sequence[int]) -> int:
    own = leases.delete().where(leases.c.collection == collection)
    return sum(connection.execute(own.where(leases.c.slot.in_(chunk))).rowcount for chunk in chunks(slots))
