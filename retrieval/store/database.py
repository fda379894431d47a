"""Connections and transactions, alike on SQLite and PostgreSQL."""

import sqlite3
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import sqlalchemy as sa

from retrieval.errors import InvalidInput, NearfoldError, Unavailable
from retrieval.store import json_text
from retrieval.store.timing import lock_seconds
from retrieval.store.upgrade import is_current, upgrade
from retrieval.store.watch import Watch

FILE_NAME = "nearfold.db"
# PostgreSQL's advisory locks are named by a number; any constant does.
_UPGRADE_LOCK = 0x6E656172
T = TypeVar("T")


class Database:
    def __init__(self, location: str | Path) -> None:
        """`location` is a SQLite file or a URL. The schema is brought up to date."""
        self._engine = _engine(location)
        self.is_sqlite = self._engine.dialect.name == "sqlite"
        self.file = Path(self._engine.url.database or "") if self.is_sqlite else None
        self._watch = Watch(self.file.absolute()) if self.file else None
        self._remembered: dict[Hashable, tuple[object, Any]] = {}
        try:
            self._bring_up_to_date()
        except BaseException:
            self.close()
            raise

    def _bring_up_to_date(self) -> None:
        with self.reading() as connection:
            if is_current(connection):
                return
        with self.writing() as connection:
            if not self.is_sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_UPGRADE_LOCK)))
            upgrade(connection)

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """Each statement sees all that was committed before it."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            if explained := _explain(error):
                raise explained from error
            raise

    def current(self, name: Hashable, read: Callable[[sa.Connection], T]) -> T:
        """For what every request reads. On SQLite it is read again only after a commit, by any process."""
        version = self._watch and self._watch.version()
        known, value = self._remembered.get(name, (None, None))
        if version is None or version != known:
            with self.reading() as connection:
                value = read(connection)
            self._remembered[name] = version, value
        return cast(T, value)

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One transaction, durable when the block ends."""
        with self.reading() as connection:
            # SQLite cannot wait for the write lock once a transaction has read, so take it first.
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN")
            yield connection
            connection.commit()

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """Every statement sees the same moment, and writers are not held up."""
        with self.reading() as connection:
            connection.exec_driver_sql("BEGIN" if self.is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ")
            yield connection

    def forget_deleted(self) -> None:
        """Deleted rows are zeroed, but SQLite's log holds their old pages until it is emptied."""
        if self.is_sqlite:
            with self.reading() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        if self._watch:
            self._watch.close()
        self._engine.dispose()


def _engine(location: str | Path) -> sa.Engine:
    options: dict[str, Any] = {
        # Transactions are begun by hand, so that a plain read costs one statement.
        "isolation_level": "AUTOCOMMIT",
        "json_serializer": json_text.dumps,
        "json_deserializer": json_text.loads,
        "max_overflow": -1,
        # Parameters are users' text, which must stay out of logs.
        "hide_parameters": True,
    }
    url = _url(location)
    if url.get_backend_name() == "sqlite":
        engine = sa.create_engine(url, connect_args={"timeout": lock_seconds()}, **options)
        sa.event.listen(engine, "connect", _configure_sqlite)
        return engine
    try:
        engine = sa.create_engine(url.set(drivername="postgresql+psycopg"), **options)
    except ImportError as error:
        raise InvalidInput('PostgreSQL needs an extra: pip install ".[postgres]"') from error
    sa.event.listen(engine, "connect", partial(_configure_postgresql, lock_seconds()))
    return engine


def _url(location: str | Path) -> sa.URL:
    if isinstance(location, Path):
        return sa.URL.create("sqlite", database=str(location))
    try:
        url = sa.make_url(location)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    kind = url and url.get_backend_name()
    # Each connection to SQLite in memory would see a database of its own.
    is_file = url and kind == "sqlite" and url.database not in (None, "", ":memory:")
    if url is None or not (is_file or kind in ("postgresql", "postgres")):
        raise InvalidInput("The database URL must be sqlite:///FILE or postgresql://USER@HOST/NAME.")
    return url


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in ("synchronous=FULL", "foreign_keys=ON", "secure_delete=ON", "journal_size_limit=67108864"):
        connection.execute(f"PRAGMA {pragma}")
    # Two processes that create the file together can collide here, and SQLite does not wait.
    for attempts_left in reversed(range(50)):
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if "locked" not in str(error) or not attempts_left:
                raise
            time.sleep(0.02)


def _configure_postgresql(patience: float, connection: Any, _record: object) -> None:
    connection.execute(f"SET lock_timeout = {max(1, round(1000 * patience))}")


def damaged(cause: str) -> NearfoldError:
    return NearfoldError(
        f"The database is damaged ({cause}). Restore a backup with `nearfold restore FILE --force`.",
        "database_damaged",
    )


def _explain(error: sa.exc.DBAPIError) -> NearfoldError | None:
    cause = str(error.orig).strip().partition("\n")[0]
    if cause.startswith("Could not decode"):  # The rest quotes a document.
        return damaged("it holds text that is not UTF-8")
    if "disk is full" in cause or "No space left" in cause or "disk I/O error" in cause:
        return Unavailable(
            f"The database could not be written ({cause}). The disk is probably full. "
            "Nothing stored earlier is lost: free some space and try again.",
            "disk_full",
        )
    if "locked" in cause or "lock timeout" in cause:
        return Unavailable(
            "Another program holds the database locked. Nothing is lost: try again when it has finished.",
            "database_locked",
        )
    if isinstance(error.orig, sqlite3.Error) and ("malformed" in cause or "not a database" in cause):
        return damaged(cause)
    if isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError):
        return Unavailable(f"The database cannot be used: {cause}", "database_unavailable")
    return None
