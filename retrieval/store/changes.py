"""Writing documents. Each change raises the collection's sequence number and stamps its rows with it."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from operator import attrgetter
from typing import Any, TypeVar

import sqlalchemy as sa

from retrieval.documents import Entry, Stored
from retrieval.store import collections, originals, schema, vectors
from retrieval.store.documents import COLUMNS, chunks
from retrieval.store.schema import deletions, documents, links, texts
from retrieval.store.sql.database import Database
from retrieval.store.sql.json_text import dumps

T = TypeVar("T")
# A writer that waits for SQLite's lock tries again every 0.1 s.
_TURN_SECONDS = 0.11
_JSON = [name for name, column in COLUMNS.items() if isinstance(documents.c[column].type, sa.JSON)]
_PLAIN = [name for name in COLUMNS if name not in _JSON]
_plain, _json = attrgetter(*_PLAIN), attrgetter(*_JSON)
_TRACES = ("original", "row_digest", "text_column", "edited")


class Change:
    def __init__(self, connection: sa.Connection, state: collections.State) -> None:
        self.connection = connection
        self.state = state
        """As it was when the change began."""
        self.counters: dict[str, int] = {}
        self.released: set[str] = set()
        """Originals that are removed at the end, unless a document still uses them."""

    @property
    def sequence(self) -> int:
        return self.counters.get("sequence", self.state.sequence)

    def insert(self, new: Sequence[Stored]) -> None:
        """Gives each document its doc id."""
        if not new:
            return
        first = self._count("next_key", len(new)) - len(new)
        self._count("size", len(new))
        for doc, document in enumerate(new, first):
            document.doc_id = doc
        owner, sequence = self.state.key, self.advance()
        rows = [
            (owner, sequence, *_plain(one), *[None if own is None else dumps(own) for own in _json(one)])
            for one in new
        ]
        self._insert(
            documents, ("collection", "sequence", *(COLUMNS[name] for name in (*_PLAIN, *_JSON))), rows
        )
        self._insert(
            texts, ("collection", "key", "title", "text"), [(owner, d.doc_id, d.title, d.text) for d in new]
        )

    def _insert(self, table: sa.Table, columns: Sequence[str], rows: list[tuple[Any, ...]]) -> None:
        """The rows go straight to the driver, since SQLAlchemy takes as long over each as the database does."""
        marks = ", ".join(["?" if self.connection.dialect.name == "sqlite" else "%s"] * len(columns))
        self.connection.exec_driver_sql(
            f"INSERT INTO {table.name} ({', '.join(columns)}) VALUES ({marks})", rows
        )

    def update(self, changed: Sequence[Entry]) -> None:
        if not changed:
            return
        own = (documents.c.collection == self.state.key) & (documents.c.key == sa.bindparam("own_key"))
        rows = [self._row(entry) | {"own_key": entry.doc_id} for entry in changed]
        self.connection.execute(documents.update().where(own), rows)

    def trace(self, changed: Sequence[Entry]) -> None:
        """Write only where the documents came from. No index holds that, so the sequence number stays."""
        if changed:
            own = (documents.c.collection == self.state.key) & (documents.c.key == sa.bindparam("own_key"))
            rows = [
                {name: getattr(one, name) for name in _TRACES} | {"own_key": one.doc_id} for one in changed
            ]
            self.connection.execute(documents.update().where(own), rows)

    def remove(self, docs: Sequence[int]) -> None:
        """The documents must exist."""
        if not docs:
            return
        self._count("size", -len(docs))
        used = sa.select(documents.c.original).where(documents.c.collection == self.state.key)
        for chunk in chunks(docs):
            self.released.update(
                filter(None, self.connection.scalars(used.where(documents.c.key.in_(chunk))))
            )
        for table in (documents, texts, links, schema.vectors):
            own = table.delete().where(table.c.collection == self.state.key)
            for chunk in chunks(docs):
                self.connection.execute(own.where(table.c.key.in_(chunk)))
        stamp = self._stamp()
        self.connection.execute(deletions.insert(), [stamp | {"key": doc} for doc in docs])

    def put_vectors(self, rows: Mapping[int, vectors.Vectors]) -> None:
        if rows:
            vectors.put(self.connection, self.state.key, self.advance(), rows)

    def advance(self) -> int:
        """Give this change its sequence number."""
        self.counters["sequence"] = self.state.sequence + 1
        return self.sequence

    def _row(self, entry: Entry) -> dict[str, Any]:
        return {column: getattr(entry, name) for name, column in COLUMNS.items()} | self._stamp()

    def _stamp(self) -> dict[str, int]:
        return {"collection": self.state.key, "sequence": self.advance()}

    def _count(self, name: str, step: int) -> int:
        self.counters[name] = self.counters.get(name, getattr(self.state, name)) + step
        return self.counters[name]


@contextmanager
def changing(database: Database, name: str) -> Iterator[Change]:
    """One transaction. If it writes no document, the sequence number stays."""
    with database.writing() as connection:
        change = Change(connection, collections.get(connection, name, lock=True))
        yield change
        if change.released:
            originals.drop_unused(connection, change.state.key, change.released)
        if change.counters:
            collections.update(connection, change.state.key, **change.counters)
    database.note_growth(change.state.next_key, change.counters.get("next_key", 0))


def in_turns(values: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    """Yield the slices of a long write, each for a transaction of its own, and let other writers in between."""
    for number, chunk in enumerate(chunks(values, max(size, 1))):
        if number:
            time.sleep(_TURN_SECONDS)
        yield chunk
