"""What one request may spend. The steps of a search ask here, so that no query can hold a worker or fill its memory."""

import math
import time
from collections.abc import Callable
from contextvars import ContextVar

from retrieval.errors import TooCostly
from retrieval.settings import limits

_CURE = "Use fewer wildcards, rarer words, smaller distances or a smaller page"
_current: ContextVar["Budget | None"] = ContextVar("budget", default=None)


class Abandoned(Exception):
    """Whoever asked for the work is no longer there to take the answer."""


class Budget:
    """Inside it, `check` ends the work after so many seconds, or once `is_wanted` says no. Budgets can be nested.

    Only the thread's own time counts. By the clock, a cheap search on a busy server would be refused as too costly.
    """

    def __init__(self, seconds: float = math.inf, is_wanted: Callable[[], bool] | None = None) -> None:
        self._seconds, self._is_wanted = seconds, is_wanted

    def __enter__(self) -> None:
        self._deadline = time.thread_time() + self._seconds if self._seconds < math.inf else math.inf
        # A thread's time takes a system call to read, and cannot be up before the clock's is.
        self._soonest, self._outer = time.monotonic() + self._seconds, _current.get()
        self._token = _current.set(self)

    def __exit__(self, *exception: object) -> None:
        _current.reset(self._token)

    def seconds_left(self) -> float:
        return min(
            self._deadline - time.thread_time(), self._outer.seconds_left() if self._outer else math.inf
        )

    def check(self) -> None:
        if time.monotonic() >= self._soonest and time.thread_time() > self._deadline:
            raise TooCostly(
                f"The search was stopped after {self._seconds:g} s. {_CURE}, or raise NEARFOLD_MAX_QUERY_SECONDS."
            )
        if self._is_wanted and not self._is_wanted():
            raise Abandoned
        if self._outer:
            self._outer.check()


def check() -> None:
    """Any loop whose length a request decides calls this in each turn."""
    if budget := _current.get():
        budget.check()


def seconds_left() -> float:
    """Return how long another program may be given."""
    budget = _current.get()
    return budget.seconds_left() if budget else math.inf


def reserve(size: int) -> None:
    """A step calls this with the bytes that it needs, before it takes them."""
    if size > limits().query_bytes:
        raise TooCostly(
            f"The query would need {size / 1e6:,.0f} MB of memory. {_CURE}, or raise NEARFOLD_MAX_QUERY_BYTES."
        )
    check()
