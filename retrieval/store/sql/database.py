"""Opening a database at the current schema, and its transactions, alike on SQLite and PostgreSQL."""

import re
import sqlite3
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import sqlalchemy as sa

from retrieval.errors import Conflict, InvalidInput, NearfoldError, Unavailable
from retrieval.store.schema import REVISION
from retrieval.store.sql import json_text, postgresql, sqlite

FILE_NAME = "nearfold.db"
T = TypeVar("T")
# Alembic keeps the migration in progress in global variables.
_alembic = threading.Lock()
_KEPT_CONNECTIONS = 2
"""A burst of searches opens more, and each would hold its cache for good."""


class Database:
    def __init__(self, location: str | Path) -> None:
        """`location` is a SQLite file or a URL. The schema is brought up to date."""
        self._engine = _engine(location)
        self.is_sqlite = self._engine.dialect.name == "sqlite"
        self.file = Path(self._engine.url.database or "") if self.is_sqlite else None
        self.direct = Direct(self.file.absolute()) if self.file else None
        url = self._engine.url
        self.place = str(self.file.resolve()) if self.file else f"{url.host}:{url.port}/{url.database}"
        """What tells it from a copy of itself."""
        self.is_upgraded = False
        """Whether opening it has made or migrated the schema."""
        self._remembered: dict[Hashable, tuple[object, Any]] = {}
        if self.file:
            # Made here, so that it is never open to others. SQLite gives its log the same mode.
            with suppress(OSError):
                self.file.touch(0o600, exist_ok=False)
        try:
            self._bring_up_to_date()
        except BaseException:
            self.close()
            raise

    def _bring_up_to_date(self) -> None:
        with self.reading() as connection:
            if is_current(connection):
                return
        with self.reading() as connection:
            # The connection is not reused, since the pragma would outlast the upgrade.
            connection.detach()
            if self.is_sqlite:
                # Inside a transaction this pragma does nothing.
                connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
            with self._transaction(connection):
                if not self.is_sqlite:
                    postgresql.lock_for_upgrade(connection)
                upgrade(connection)
        self.is_upgraded = True

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """Each statement sees all that was committed before it."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            if explained := (sqlite if self.is_sqlite else postgresql).explain(error):
                raise explained from error
            raise

    def current(self, name: Hashable, read: Callable[[sa.Connection], T]) -> T:
        """For what every request reads. On SQLite it is read again only after a commit, by any process."""
        version = self.direct and self.direct.version()
        known, value = self._remembered.get(name, (None, None))
        if version is None or version != known:
            with self.reading() as connection:
                value = read(connection)
            self._remembered[name] = version, value
        return cast(T, value)

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One transaction, durable when the block ends."""
        with self.reading() as connection, self._transaction(connection):
            yield connection

    @contextmanager
    def _transaction(self, connection: sa.Connection) -> Iterator[None]:
        # SQLite cannot wait for the write lock once a transaction has read, so take it first.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN")
        yield
        connection.commit()

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """Every statement sees the same moment, and writers are not held up."""
        with self.reading() as connection:
            connection.exec_driver_sql("BEGIN" if self.is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ")
            yield connection

    def note_growth(self, before: int, after: int) -> None:
        """Of a collection, in keys. PostgreSQL samples its tables by itself, but too late for an import."""
        if not self.is_sqlite and (after >> 8).bit_length() > (before >> 8).bit_length():
            # The write is committed, and only speed is at stake.
            with suppress(Unavailable), self.reading() as connection:
                postgresql.analyze(connection)

    def forget_deleted(self) -> None:
        """Deleted rows are zeroed, but SQLite's log holds their old pages until it is emptied."""
        if self.is_sqlite:
            with self.reading() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        if self.direct:
            self.direct.close()
        self._engine.dispose()


class Direct:
    """The few reads of SQLite that every request makes, without SQLAlchemy, which would triple their cost.

    Each gives None where it fails. The caller then takes the usual way, which waits for locks and explains errors.
    """

    def __init__(self, file: Path) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._watcher: sqlite3.Connection | None = None
        self._openings = 0
        # The last one used is taken first, since its pages are the likeliest to be cached.
        self._idle: list[sqlite3.Connection] = []

    def version(self) -> tuple[int, int] | None:
        """It differs from the last one if anyone has committed since."""
        with self._lock:
            try:
                if self._watcher is None:
                    # SQLite counts only others' commits, so this connection never writes.
                    self._watcher = self._connect()
                    self._openings += 1
                return self._openings, self._watcher.execute("PRAGMA data_version").fetchall()[0][0]
            except sqlite3.Error:
                return None

    def rows(self, sql: str, parameters: Sequence[Any]) -> list[Any] | None:
        with self._lock:
            connection = self._idle.pop() if self._idle else None
        try:
            connection = connection or self._connect()
            return connection.execute(sql, parameters).fetchall()
        except sqlite3.Error:
            return None
        finally:
            if connection:
                self._give_back(connection)

    def _give_back(self, connection: sqlite3.Connection) -> None:
        with self._lock:
            if len(self._idle) < _KEPT_CONNECTIONS:
                self._idle.append(connection)
                return
        connection.close()

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._file, timeout=0, check_same_thread=False)

    def close(self) -> None:
        with self._lock:
            connections, self._idle, self._watcher = [self._watcher, *self._idle], [], None
        for connection in filter(None, connections):
            with suppress(sqlite3.Error):
                connection.close()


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
    return (sqlite.engine if url.get_backend_name() == "sqlite" else postgresql.engine)(url, **options)


def _url(location: str | Path) -> sa.URL:
    if isinstance(location, Path):
        return sa.URL.create("sqlite", database=str(location))
    if re.match(r"postgres[^:]*://[^:/]*:[^@]*@.*@", location):
        # The driver would take the rest of the password for a host, and quote it.
        raise InvalidInput("The database URL has more than one @. Write any in the password as %40.")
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


def is_current(connection: sa.Connection) -> bool:
    if not sa.inspect(connection).has_table("alembic_version"):
        return False
    found: str = connection.scalar(sa.text("SELECT version_num FROM alembic_version")) or ""
    if found and not (len(found) == len(REVISION) and found.isdecimal()):
        raise Conflict("The database has another program's tables. Give nearfold its own.")
    if found > REVISION:
        raise Conflict(
            f"This library was written by a newer nearfold (schema {found}; this version reads up to "
            f"{REVISION}). Upgrade nearfold to open it. Nothing was changed.",
            "newer_version",
        )
    return found == REVISION


def upgrade(connection: sa.Connection) -> None:
    """Run the migrations in the caller's transaction, and raise if they lost a row or broke a reference.

    On SQLite the caller turns foreign keys off before it begins. Alembic alters a table by dropping a copy of it,
    which would otherwise delete every row that refers to it.
    """
    # Alembic takes a third of a second to import, and is rarely needed.
    from alembic import command
    from alembic.config import Config

    # A migration that moves a table's rows elsewhere adds the table's name to `emptied`.
    emptied: set[str] = set()
    config = Config(attributes={"connection": connection, "emptied": emptied})
    config.set_main_option("script_location", str(_migrations()).replace("%", "%%"))
    rows, orphans = _row_counts(connection), _orphans(connection)
    with _alembic:
        command.upgrade(config, "head")
    left = _row_counts(connection)
    lost = [table for table in rows if left.get(table, 0) < rows[table] and table not in emptied]
    if harmed := lost + list(_orphans(connection) - orphans):
        raise NearfoldError(
            f"Upgrading this library would have lost or orphaned rows of {', '.join(harmed)}, so nothing was "
            "changed. This is a bug in nearfold: keep using the version that wrote the library.",
            "upgrade_failed",
        )


def _row_counts(connection: sa.Connection) -> dict[str, int]:
    tables = sa.inspect(connection).get_table_names()
    # Without our version table, any others belong to another program.
    ours = tables if "alembic_version" in tables else []
    return {
        name: connection.scalar(sa.select(sa.func.count()).select_from(sa.table(name))) or 0 for name in ours
    }


def _orphans(connection: sa.Connection) -> Counter[str]:
    """Count the rows whose owner is missing, by table. PostgreSQL never allows any."""
    if connection.dialect.name != "sqlite":
        return Counter()
    return Counter(row[0] for row in connection.exec_driver_sql("PRAGMA foreign_key_check"))


def _migrations() -> Path:
    """Beside this file in a wheel, at the top of a checkout."""
    shipped = Path(__file__).with_name("migrations")
    return shipped if shipped.is_dir() else Path(__file__).parents[3] / "migrations"
