"""Noticing that a mapped file was cut short or replaced. Reading past its new end would kill the process."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

# Looking takes one part in this many of a busy process's time, and happens at least once a second.
PATIENCE = 200


class Files:
    """A folder's files as they were when they were opened."""

    def __init__(self, folder: Path) -> None:
        self._seen: list[tuple[str, int, int]] = []
        with suppress(FileNotFoundError), os.scandir(folder) as entries:
            # The others are read whole, and are replaced all the time.
            for entry in (e for e in entries if not e.name.startswith(".") and not e.name.endswith(".json")):
                with suppress(FileNotFoundError):
                    found = entry.stat()
                    self._seen.append((entry.path, found.st_ino, found.st_size))

    def are_intact(self) -> bool:
        """One that has gone may have been cut first, and then cleared away by another process."""
        try:
            for path, inode, size in self._seen:
                found = os.stat(path)  # noqa: PTH116 (a Path would double the time)
                if found.st_ino != inode or found.st_size < size:
                    return False
        except OSError:
            return False
        return True


class Watch:
    """Asks `are_intact` now and then, so that most requests pay for nothing but a look at the clock."""

    def __init__(self, are_intact: Callable[[], bool]) -> None:
        self._are_intact, self._next_look = are_intact, 0.0

    def is_quiet(self) -> bool:
        now = time.monotonic()
        if now < self._next_look:
            return True
        # Other threads need not look while this one does.
        self._next_look = now + 1
        intact = self._are_intact()
        self._next_look = now + min(PATIENCE * (time.monotonic() - now), 1) if intact else 0.0
        return intact
