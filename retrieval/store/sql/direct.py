"""The few reads of SQLite that every request makes, without SQLAlchemy, which would triple their cost.

Each gives None where it fails. The caller then takes the usual way, which waits for locks and explains errors.
"""

import sqlite3
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

_CACHE_KILOBYTES = 6000
"""Enough for the pages that lead to the rows of 100,000 documents."""
_KEPT_CONNECTIONS = 2
"""A burst of searches opens more, and each would hold its cache for good."""


class Direct:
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
        connection = sqlite3.connect(self._file, timeout=0, check_same_thread=False)
        connection.execute(f"PRAGMA cache_size=-{_CACHE_KILOBYTES}")
        return connection

    def close(self) -> None:
        with self._lock:
            connections, self._idle, self._watcher = [self._watcher, *self._idle], [], None
        for connection in filter(None, connections):
            with suppress(sqlite3.Error):
                connection.close()
