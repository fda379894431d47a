"""Making, revoking and recognising keys to the HTTP API."""

import hashlib
import secrets

from retrieval.documents import Json
from retrieval.documents.checks import checked_name, checked_string
from retrieval.errors import Conflict, InvalidInput, NotFound
from retrieval.store import access_keys, transfer
from retrieval.store.access_keys import Grant, Guard
from retrieval.store.sql.database import Database

ROLES = ("read", "write", "admin")
"""Each may do all that those before it may."""
CLOSED = (
    "The library has no key left, and stays closed to every request. "
    "Make a key with `nearfold keys create`, or let this machine in without one with `nearfold keys open`."
)


def hashed(key: str) -> str:
    """A key is 256 random bits, so a fast hash protects it as well as a slow one."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


class AccessKeys:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, role: str = "read", collection: str | None = None, name: str | None = None) -> Json:
        """The reply's `key` is shown this once."""
        if role not in ROLES:
            raise InvalidInput(f"Unknown role {role!r}. Use one of: {', '.join(ROLES)}.")
        key = f"nf_{secrets.token_urlsafe(32)}"
        name = checked_string(name or f"{role}-{hashed(key)[:6]}", "name")
        grant = Grant(role, None if collection is None else checked_name(collection), name)
        with self._database.writing() as connection:
            if any(other["name"] == name for other in access_keys.described(connection)):
                raise Conflict(f"There is a key named {name!r} already. Revoke it, or choose another name.")
            access_keys.add(connection, hashed(key), grant)
        return {"name": name, **grant._asdict(), "key": key}

    def revoke(self, name: str) -> None:
        """Without its last key, a library stays closed until `create` or `open`."""
        with self._database.writing() as connection:
            transfer.shut_out_writers(connection)
            access_keys.close(connection)
            if not access_keys.remove(connection, checked_string(name, "name")):
                raise NotFound(
                    f"There is no key named {name!r}. `nearfold keys` lists them.", "key_not_found"
                )

    def close(self) -> None:
        with self._database.writing() as connection:
            access_keys.close(connection)

    def open(self) -> None:
        """Let this machine in without a key again."""
        with self._database.writing() as connection:
            if access_keys.guard(connection).grants:
                raise Conflict(
                    "This library has keys, so every request needs one. Revoke them first.", "has_keys"
                )
            access_keys.reopen(connection)

    def described(self) -> list[Json]:
        with self._database.reading() as connection:
            return access_keys.described(connection)

    def grants(self) -> dict[str, Grant]:
        """By the hash of each key."""
        return self.guard().grants

    def guard(self) -> Guard:
        return self._database.current("guard", access_keys.guard)
