"""Knowing, for a few microseconds, that nothing in a SQLite file has changed."""

import sqlite3
import threading
from pathlib import Path


class Watch:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._openings = 0

    def version(self) -> tuple[int, int] | None:
        """It differs from the last one if anyone has committed since. None if that cannot be told now."""
        with self._lock:
            try:
                if self._connection is None:
                    # SQLite counts only others' commits, so this connection never writes.
                    self._connection = sqlite3.connect(self._file, timeout=0, check_same_thread=False)
                    self._openings += 1
                return self._openings, self._connection.execute("PRAGMA data_version").fetchall()[0][0]
            except sqlite3.Error:
                return None

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None
