"""Engines hold a collection's indexes. All other code knows them only through `protocol`."""

import shutil
from collections.abc import Callable
from pathlib import Path

from retrieval.engine.protocol import Engine
from retrieval.settings import engine_settings
from retrieval.store import collections
from retrieval.store.sql.database import Database


def open_engine(database: Database, cache: Path, name: str, is_serving: Callable[[], bool] = bool) -> Engine:
    """A process that is not serving others finishes its own first build, however long a search then waits."""
    if settings := engine_settings():
        from retrieval.engine.opensearch.cluster import connect
        from retrieval.engine.opensearch.engine import OpenSearchEngine

        return OpenSearchEngine(connect(settings), database, cache, name, is_serving)
    from retrieval.engine.local.engine import LocalEngine

    return LocalEngine(database, cache, name, is_serving)


def sweep(database: Database, cache: Path) -> None:
    """Remove the indexes of collections that were dropped, restored or rebuilt elsewhere."""
    folders = [path for path in cache.glob("[0-9a-f]" * 16) if path.is_dir()]
    with database.reading() as connection:
        epochs = {state.epoch for state in collections.every(connection)}
    for folder in folders:
        if folder.name not in epochs:
            shutil.rmtree(folder, ignore_errors=True)
    if settings := engine_settings():
        from retrieval.engine.opensearch import cluster, engine

        engine.sweep(cluster.connect(settings), database)
