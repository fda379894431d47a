"""Engines hold a collection's indexes. All other code knows them only through `protocol`."""

from collections.abc import Callable
from pathlib import Path

from retrieval.engine.protocol import Engine
from retrieval.store.sql.database import Database


def open_engine(database: Database, cache: Path, name: str, is_serving: Callable[[], bool] = bool) -> Engine:
    """A process that is not serving others finishes its own first build, however long a search then waits."""
    from retrieval.engine.local.engine import LocalEngine

    return LocalEngine(database, cache, name, is_serving)
