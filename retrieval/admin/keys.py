"""Making, revoking and recognising keys to the HTTP API."""

import hashlib
import json
import re
import secrets
import time
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from retrieval.documents import Json
from retrieval.documents.checks import checked_name, checked_string
from retrieval.errors import Conflict, InvalidInput, NotFound
from retrieval.search.confinement import check_fit
from retrieval.search.view import Index
from retrieval.store import access_keys, transfer
from retrieval.store.access_keys import Grant, Guard
from retrieval.store.sql.database import Database

ROLES = ("search", "read", "write", "admin")
"""Each may do all that those before it may."""
CLOSED = (
    "The library has no key left, and stays closed to every request. "
    "Make a key with `nearfold keys create`, or let this machine in without one with `nearfold keys open`."
)
_SPAN = re.compile(r"(\d{1,12}) ?([smhdw]?)", re.ASCII)
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_LONGEST_SECONDS = 30 * 365 * 86_400


def hashed(key: str) -> str:
    """A key is 256 random bits, so a fast hash protects it as well as a slow one."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def checked_filter(filter: object) -> str:
    """Return it as JSON."""
    if not isinstance(filter, Mapping) or not filter:
        raise InvalidInput(
            'A filter is an object with a condition, such as {"owner": "ann"}.', "invalid_filter"
        )
    try:
        return json.dumps(filter, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"The filter is not JSON: {error}.", "invalid_filter") from None


def checked_expiry(when: object) -> float:
    """Return seconds since 1970. A time without an offset is in UTC."""
    now = time.time()
    try:
        if span := _SPAN.fullmatch(str(when)):
            moment = now + int(span[1]) * _SECONDS[span[2]]
        else:
            given = datetime.fromisoformat(str(when))
            moment = (given if given.tzinfo else given.replace(tzinfo=UTC)).timestamp()
    except ValueError:
        cure = "Give seconds, a span such as 15m, 12h or 30d, or a time such as 2031-05-17T12:00Z."
        raise InvalidInput(f"{when!r} is not an expiry. {cure}", "invalid_parameter") from None
    if moment <= now:
        raise InvalidInput(f"The expiry {when!r} has passed already.", "invalid_parameter")
    # Seconds since 1970, taken for seconds from now, would make a key that all but never ends.
    if span and moment > now + _LONGEST_SECONDS:
        raise InvalidInput(
            f"The expiry {when!r} is over 30 years from now. Give a date.", "invalid_parameter"
        )
    return moment


class AccessKeys:
    def __init__(self, database: Database, indexes: Callable[[str | None], Iterable[Index]]) -> None:
        """`indexes` gives that of a named collection if it exists, or those of all."""
        self._database, self.indexes = database, indexes

    def create(
        self,
        role: str = "read",
        collection: str | None = None,
        name: str | None = None,
        *,
        filter: Mapping[str, Any] | None = None,
        expires: int | str | datetime | None = None,
    ) -> Json:
        """The reply's `key` is shown this once. It reaches only the documents that pass the `filter`."""
        if role not in ROLES:
            raise InvalidInput(f"Unknown role {role!r}. Use one of: {', '.join(ROLES)}.")
        if filter is not None and role not in ("search", "read"):
            raise InvalidInput(
                f"A key with a filter cannot write. Give it the search or read role, not {role}."
            )
        key = f"nf_{secrets.token_urlsafe(32)}"
        name = checked_string(name or f"{role}-{hashed(key)[:6]}", "name")
        collection = None if collection is None else checked_name(collection)
        expires_at = None if expires is None else checked_expiry(expires)
        if text := None if filter is None else checked_filter(filter):
            check_fit(self.indexes(collection), text)
        with self._database.writing() as connection:
            if any(other["name"] == name for other in access_keys.described(connection)):
                raise Conflict(f"There is a key named {name!r} already. Revoke it, or choose another name.")
            limits = {"role": role, "collection": collection, "filter": text, "expires_at": expires_at}
            access_keys.add(connection, name=name, hash=hashed(key), **limits)
            return next(one for one in access_keys.described(connection) if one["name"] == name) | {
                "key": key
            }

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
