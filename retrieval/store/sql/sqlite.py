"""Connecting to SQLite, and what its errors mean for a user."""

import sqlite3
import time
from typing import Any

import sqlalchemy as sa

from retrieval.errors import NearfoldError, Unavailable
from retrieval.settings import lock_seconds


def engine(url: sa.URL, **options: Any) -> sa.Engine:
    made = sa.create_engine(url, connect_args={"timeout": lock_seconds()}, **options)
    sa.event.listen(made, "connect", _configure)
    return made


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    # This holds only for a new file. Texts of a few paragraphs leave a fifth of each page empty at half this size.
    connection.execute("PRAGMA page_size=8192")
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


def damaged(cause: str) -> NearfoldError:
    return NearfoldError(
        f"The database is damaged ({cause}). Restore a backup with `nearfold restore FILE --force`.",
        "database_damaged",
    )


def explain(error: sa.exc.DBAPIError) -> NearfoldError | None:
    cause = str(error.orig).strip().partition("\n")[0]
    if cause.startswith("Could not decode"):  # The rest quotes a document.
        return damaged("it holds text that is not UTF-8")
    if "disk is full" in cause or "disk I/O error" in cause:
        return Unavailable(
            f"The database could not be written ({cause}). The disk is probably full. "
            "Nothing stored earlier is lost: free some space and try again.",
            "disk_full",
        )
    if "locked" in cause:
        return Unavailable(
            "Another program holds the database locked. Nothing is lost: try again when it has finished.",
            "database_locked",
        )
    if "malformed" in cause or "not a database" in cause:
        return damaged(cause)
    if isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError):
        return Unavailable(f"The database cannot be used: {cause}", "database_unavailable")
    return None
