"""Whether the database agrees with itself."""

import hashlib
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from retrieval.base.arrays import Ints
from retrieval.documents import digest
from retrieval.errors import NearfoldError
from retrieval.store import collections
from retrieval.store.collections import State
from retrieval.store.documents import chunks
from retrieval.store.originals import unpacked
from retrieval.store.schema import deletions, documents, links, originals, texts, vectors


class Miscount(NamedTuple):
    """How a collection's bookkeeping differs from the documents that it holds."""

    size: int
    next_key: int
    vanished: Ints
    """Neither stored nor recorded as deleted."""
    undead: Ints
    """Both stored and recorded as deleted."""


def damage(connection: sa.Connection) -> list[str]:
    """What SQLite finds wrong with its file. PostgreSQL looks after its own."""
    if connection.dialect.name != "sqlite":
        return []
    found = connection.exec_driver_sql("PRAGMA integrity_check(5)").scalars().all()
    if found != ["ok"]:
        return [" ".join(str(line).split())[:200] for line in found]
    orphaned = {row[0] for row in connection.exec_driver_sql("PRAGMA foreign_key_check")}
    return [f"rows of {table} belong to no collection" for table in sorted(orphaned)]


def garbled(connection: sa.Connection, collection: int) -> list[str]:
    """The ids whose text is missing or is not what was stored. SQLite's own check does not read it."""
    same = (texts.c.collection == documents.c.collection) & (texts.c.key == documents.c.key)
    query = (
        sa.select(documents.c.id, documents.c.digest, texts.c.title, texts.c.text)
        .outerjoin_from(documents, texts, same)
        .where(documents.c.collection == collection)
    )
    rows = connection.execute(query.execution_options(yield_per=200))
    return [id for id, expected, title, text in rows if text is None or digest(title, text) != expected]


def garbled_originals(connection: sa.Connection, collection: int) -> list[str]:
    """Return the names of the originals whose bytes are not what was stored."""
    query = sa.select(*originals.c["checksum", "name", "data", "is_packed"]).where(
        originals.c.collection == collection
    )
    rows = connection.execute(
        query.order_by(originals.c.checksum, originals.c.part).execution_options(yield_per=8)
    )
    names = []
    for (checksum, name), parts in groupby(rows, lambda row: row[:2]):
        found = hashlib.sha256()
        with suppress(NearfoldError):
            for part in parts:
                found.update(unpacked(part.data, part.is_packed))
        names += [name or checksum] if found.hexdigest() != checksum else []
    return names


def miscount(connection: sa.Connection, state: State) -> Miscount | None:
    """Indexes take every key below `next_key` that is not recorded as deleted for a document."""
    stored, deleted = (_keys(connection, table, state.key) for table in (documents, deletions))
    next_key = max(state.next_key, int(stored.max(initial=-1)) + 1)
    vanished = np.setdiff1d(np.arange(next_key), np.concatenate([stored, deleted]))
    found = Miscount(len(stored), next_key, vanished, np.intersect1d(stored, deleted))
    agrees = (found.size, next_key) == (state.size, state.next_key)
    return None if agrees and not len(vanished) and not len(found.undead) else found


def _keys(connection: sa.Connection, table: sa.Table, collection: int) -> Ints:
    query = sa.select(table.c.key).where(table.c.collection == collection)
    return np.fromiter(connection.scalars(query), dtype=np.int64)


def recount(connection: sa.Connection, state: State) -> None:
    """Makes the bookkeeping follow the documents. The caller holds the collection's lock."""
    found = miscount(connection, state)
    if found is None:
        return
    sequence = state.sequence + 1
    for table, keys in (
        (deletions, found.undead),
        *((own, found.vanished) for own in (texts, links, vectors)),
    ):
        for chunk in chunks(keys.tolist()):
            connection.execute(table.delete().where(table.c.collection == state.key, table.c.key.in_(chunk)))
    for chunk in chunks(found.vanished.tolist()):
        stamp = {"collection": state.key, "sequence": sequence}
        connection.execute(deletions.insert(), [stamp | {"key": key} for key in chunk])
    collections.update(connection, state.key, size=found.size, next_key=found.next_key, sequence=sequence)
