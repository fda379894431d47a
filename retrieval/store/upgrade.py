"""Bringing a database's schema up to date."""

import threading
from pathlib import Path

import sqlalchemy as sa

from retrieval.errors import Conflict
from retrieval.store.tables import REVISION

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
    # Alembic takes a third of a second to import, and is rarely needed.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_migrations()).replace("%", "%%"))
    with _alembic:
        command.upgrade(config, "head")


def _migrations() -> Path:
    """Beside this file in a wheel, at the top of a checkout."""
    shipped = Path(__file__).with_name("migrations")
    return shipped if shipped.is_dir() else Path(__file__).parents[2] / "migrations"
