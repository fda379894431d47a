"""Files that are written beside their target, and take its name only when they are whole."""

import os
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_ABANDONED_SECONDS = 86_400


def draft_of(target: Path) -> Path:
    """Name a new draft, and remove those that killed processes have left in its folder."""
    for old in target.parent.glob(".*.nearfold-*.part*"):
        with suppress(OSError, ValueError):
            if _is_abandoned(old):
                old.unlink()
    return target.with_name(f".{target.name[-150:]}.nearfold-{os.getpid()}-{secrets.token_hex(4)}.part")


def _is_abandoned(draft: Path) -> bool:
    if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
        return True
    if sys.platform == "win32":  # It refuses to remove a file that is open.
        return True
    try:
        os.kill(int(draft.name.rpartition(".nearfold-")[2].partition("-")[0]), 0)
    except ProcessLookupError:
        return True
    return False


@contextmanager
def replacing(target: Path) -> Iterator[BinaryIO]:
    """The file is its owner's alone. On Linux it has no name until it is whole, so a kill leaves nothing."""
    draft, unnamed = draft_of(target), None
    if sys.platform == "linux" and Path("/proc/self/fd").is_dir():
        with suppress(OSError):
            unnamed = os.open(target.parent, os.O_TMPFILE | os.O_RDWR, 0o600)
    try:
        flags = os.O_RDWR | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
        with os.fdopen(os.open(draft, flags, 0o600) if unnamed is None else unnamed, "wb") as stream:
            yield stream
            if unnamed is not None:
                stream.flush()
                # Only with a descriptor does Python make the call that follows the link.
                os.link(f"/proc/self/fd/{unnamed}", draft, src_dir_fd=unnamed)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
