"""Waiting for a condition, for benchmarks and tests."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
# Only a failure waits this long. Training on a busy machine may need minutes.
_SECONDS = 300


def wait_for(look: Callable[[], T], is_done: Callable[[T], object] = bool) -> T:
    deadline = time.monotonic() + _SECONDS
    while not is_done(found := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still waiting, and last saw {found!r}")
        time.sleep(0.05)
    return found
