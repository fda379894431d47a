"""Sharing the cache folder among processes that may be killed at any moment."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from retrieval.errors import Unavailable


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """One writer a folder. The system frees the lock of a process that dies."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock").acquire(poll_interval=0.002):
            yield
    except (OSError, ValueError) as error:
        # tantivy passes on the system's errors as the text of a ValueError.
        if isinstance(error, OSError) or "os error" in str(error) or "Os {" in str(error):
            raise _unwritable(folder, error) from error
        raise


def is_disk_full(error: BaseException) -> bool:
    return getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def _unwritable(folder: Path, error: Exception) -> Unavailable:
    """It cannot tell whether the caller's own write came first, so it promises only what holds either way."""
    full = is_disk_full(error) or any(
        cause in str(error) for cause in ("No space left", "too large", "uota exceeded")
    )
    return Unavailable(
        f"The index in {folder} could not be written ({'the disk is full' if full else error}). "
        "Nothing in the database is lost, and the index catches up once this is put right. "
        "Then try again: repeating an import is harmless.",
        "disk_full" if full else "cache_unwritable",
    )
