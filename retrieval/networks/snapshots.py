"""Saving a long fit between epochs, so that the same fit can go on from there after it is stopped."""

import itertools
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from retrieval.base.arrays import Array
from retrieval.base.tensor_file import pack, unpack


class Snapshot:
    """The latest state of one training loop."""

    def __init__(self, path: Path, every: float) -> None:
        self.path, self.every = path, every
        self._saved_at = time.monotonic()

    def is_due(self) -> bool:
        return time.monotonic() - self._saved_at >= self.every

    def load(self) -> tuple[dict[str, Any], dict[str, Array]] | None:
        return unpack(self.path.read_bytes()) if self.path.exists() else None

    def save(self, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
        """By rename, so that a stop leaves the old state or the new."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_suffix(".partial")
        partial.write_bytes(pack(header, arrays))
        partial.replace(self.path)
        self._saved_at = time.monotonic()


_snapshots: ContextVar[Iterator[Snapshot] | None] = ContextVar("snapshots", default=None)


@contextmanager
def resumable(folder: str | Path, every: float = 60) -> Iterator[None]:
    """Fits in this block save to `folder` after an epoch, at most once in `every` seconds, and resume from it.

    Loops are told apart by their order, so a folder serves one block with the same data and settings.
    """
    paths = (Path(folder) / f"{number}.safetensors" for number in itertools.count(1))
    token = _snapshots.set(Snapshot(path, every) for path in paths)
    try:
        yield
    finally:
        _snapshots.reset(token)


def next_snapshot() -> Snapshot | None:
    """For the loop that is starting, if it is inside `resumable`."""
    snapshots = _snapshots.get()
    return None if snapshots is None else next(snapshots)
