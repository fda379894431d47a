"""The row that says where a collection stands, and the numbered, dated rows that belong to one."""

import json
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from retrieval.documents.vectors import PRETRAINED
from retrieval.errors import Dropped, NearfoldError, NotFound, Unavailable
from retrieval.store.schema import collections
from retrieval.store.sql.database import Database
from retrieval.text.analyzer import VERSION, Analyzer


class State(NamedTuple):
    key: int
    name: str
    epoch: str
    """Names the cache folder. It is renewed whenever the sequence may have gone back."""
    sequence: int
    next_key: int
    size: int
    language: str
    analyzer_version: int
    language_settled: bool
    model: int | None
    classifier: int | None
    suggesting: bool
    languages: str | None
    """Those found in its documents, between spaces. None if `language` is used for every document."""
    synonyms: str
    """As JSON, which is parsed only when it changes."""
    spaces: str
    """The definitions of the stored spaces, as JSON."""
    time_zone: str
    """That of dates without an offset, whether they are stored or asked for."""

    @property
    def stored_spaces(self) -> dict[str, dict[str, Any]]:
        return _parsed(self.spaces)

    @property
    def supplied_spaces(self) -> list[str]:
        return [name for name in self.stored_spaces if name != PRETRAINED]

    @property
    def analyzer(self) -> Analyzer:
        return Analyzer(self.language, self.analyzer_version)

    @property
    def other_languages(self) -> list[str]:
        """Those beside `language` that a document has or once had."""
        return [other for other in (self.languages or "").split() if other != self.language]

    def to_json(self) -> dict[str, Any]:
        versions = {"model": self.model, "classifier": self.classifier}
        return {"name": self.name, "documents": self.size, "language": self.language, **versions}


_parsed: Callable[[str], dict[str, Any]] = lru_cache(maxsize=256)(json.loads)
_STATES = sa.select(*(collections.c[field] for field in State._fields))
_BY_NAME = _STATES.where(collections.c.name == sa.bindparam("name"))


def new_epoch() -> str:
    return secrets.token_hex(8)


def find(connection: sa.Connection, name: str, lock: bool = False) -> State | None:
    row = connection.execute(_BY_NAME.with_for_update() if lock else _BY_NAME, {"name": name}).first()
    return State(*row) if row else None


def get(connection: sa.Connection, name: str, lock: bool = False) -> State:
    """`lock` makes the collection's other writers wait until this transaction ends."""
    if state := find(connection, name, lock):
        return state
    raise NotFound(
        f"There is no collection named {name!r}. Check the name, or add documents to create it.",
        "collection_not_found",
    )


def every(connection: sa.Connection) -> list[State]:
    return [State(*row) for row in connection.execute(_STATES.order_by(collections.c.name))]


def create(connection: sa.Connection, name: str) -> bool:
    """False if it was there already."""
    if find(connection, name):
        return False
    counters = {"sequence": 0, "next_key": 0, "size": 0}
    analyzer = {"language": "en", "analyzer_version": VERSION, "language_settled": False, "languages": ""}
    rest = {"epoch": new_epoch(), "suggesting": False, "read_options": {}, "created_at": time.time()}
    insert = collections.insert()
    if connection.dialect.name == "postgresql":  # It has several writers, and another may be a step ahead.
        from sqlalchemy.dialects import postgresql

        insert = postgresql.insert(collections).on_conflict_do_nothing()
    row = {"name": name, **counters, **analyzer, **rest}
    return connection.scalar(insert.returning(collections.c.key), row) is not None


def update(connection: sa.Connection, collection: int, **values: Any) -> None:
    connection.execute(collections.update().where(collections.c.key == collection), values)


def read_options(connection: sa.Connection, collection: int) -> dict[str, Any]:
    """Return the latest choices of any import."""
    return (
        connection.scalar(sa.select(collections.c.read_options).where(collections.c.key == collection)) or {}
    )


def erased_at(connection: sa.Connection, collection: int) -> float:
    """Return when a document was last deleted or a version purged, or zero."""
    return connection.scalar(sa.select(collections.c.erased_at).where(collections.c.key == collection)) or 0.0


def note_erasure(connection: sa.Connection, collection: int) -> None:
    """The time only rises, even if the machines that write disagree about it."""
    update(connection, collection, erased_at=max(time.time(), erased_at(connection, collection) + 0.001))


def drop(connection: sa.Connection, collection: int) -> None:
    connection.execute(collections.delete().where(collections.c.key == collection))


@contextmanager
def noticing_drop(database: Database, name: str) -> Iterator[None]:
    """A drop takes rows, files and leases away, so work fails in many ways. Each is given its true cause."""
    with database.reading() as connection:
        get(connection, name)
    try:
        yield
    except (NearfoldError, OSError) as error:
        with suppress(Unavailable), database.reading() as connection:
            if find(connection, name) is None:
                raise Dropped.of(name) from error
        raise


LARGEST_NUMBER = 2**31 - 1


def as_json(row: Any) -> dict[str, Any]:
    return {
        name: timestamp(value) if name.endswith("_at") and value else value
        for name, value in row._asdict().items()
    }


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def next_number(connection: sa.Connection, column: sa.Column[int], *conditions: Any) -> int:
    """The caller holds the collection's lock."""
    return (connection.scalar(sa.select(sa.func.max(column)).where(*conditions)) or 0) + 1


def numbered(column: sa.Column[int], number: int) -> sa.ColumnElement[bool]:
    """A number from a user may be too large for the driver, and is then simply not found."""
    return column == number if 0 <= number <= LARGEST_NUMBER else sa.false()
