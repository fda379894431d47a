"""Keys to the HTTP API. Only their hashes are kept."""

import json
import time
from typing import Any, NamedTuple

import sqlalchemy as sa

from retrieval.store.collections import as_json
from retrieval.store.schema import access_keys, flags, revocations


class Grant(NamedTuple):
    role: str
    collection: str | None
    name: str | None = None
    """None on a server without keys."""
    filters: tuple[str, ...] = ()
    """As JSON. It reaches only the documents that pass them all."""
    expires_at: float | None = None
    hash: str | None = None
    """A key signs its tokens with this. A token has none, and so can make no others."""


class Guard(NamedTuple):
    grants: dict[str, Grant]
    """By the hash of each key."""
    is_closed: bool
    """Whether it has lost its last key. Nobody is let in then, so that a revoked key does not become an admin."""

    @property
    def needs_key(self) -> bool:
        return self.is_closed or bool(self.grants)


_CLOSED = "closed"
_GRANTS = sa.select(*access_keys.c["hash", "role", "collection", "name", "filter", "expires_at"])


def guard(connection: sa.Connection) -> Guard:
    grants = {
        hash: Grant(role, collection, name, (filter,) if filter else (), expires_at, hash)
        for hash, role, collection, name, filter, expires_at in connection.execute(_GRANTS)
    }
    return Guard(
        grants,
        not grants and connection.execute(flags.select().where(flags.c.name == _CLOSED)).first() is not None,
    )


def close(connection: sa.Connection) -> None:
    """Keep the library closed whenever it has no key."""
    reopen(connection)
    connection.execute(flags.insert(), {"name": _CLOSED})


def reopen(connection: sa.Connection) -> None:
    connection.execute(flags.delete().where(flags.c.name == _CLOSED))


def add(connection: sa.Connection, **columns: Any) -> None:
    connection.execute(access_keys.insert(), {"created_at": time.time(), **columns})


def remove(connection: sa.Connection, name: str) -> bool:
    hash = connection.scalar(
        access_keys.delete().where(access_keys.c.name == name).returning(access_keys.c.hash)
    )
    if hash is not None:
        revoke_again(connection, {hash: time.time()})
    return hash is not None


def revoked(live: sa.Connection, backup: sa.Connection) -> dict[str, float]:
    """Return when the live library revoked each key that it has, by the key's hash."""
    found: dict[str, float] = dict(live.execute(revocations.select()).all())
    # Revocations from before they were recorded are known only by the keys that are missing.
    if until := found.get("*"):
        older = backup.scalars(sa.select(access_keys.c.hash).where(access_keys.c.created_at < until))
        found |= dict.fromkeys(set(older) - guard(live).grants.keys(), until)
    return found


def revoke_again(connection: sa.Connection, times: dict[str, float]) -> None:
    for hash, revoked_at in times.items():
        connection.execute(access_keys.delete().where(access_keys.c.hash == hash))
        connection.execute(revocations.delete().where(revocations.c.hash == hash))
        connection.execute(revocations.insert(), {"hash": hash, "revoked_at": revoked_at})


def described(connection: sa.Connection) -> list[dict[str, Any]]:
    query = sa.select(*access_keys.c["name", "role", "collection", "filter", "expires_at", "created_at"])
    rows = connection.execute(query.order_by(access_keys.c.created_at))
    return [as_json(row) | {"filter": row.filter and json.loads(row.filter)} for row in rows]
