"""Bringing a database's schema up to date."""

import threading
from collections import Counter
from pathlib import Path

import sqlalchemy as sa

from retrieval.errors import Conflict, NearfoldError
from retrieval.store.schema import REVISION

# Alembic keeps the migration in progress in global variables.
_alembic = threading.Lock()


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
