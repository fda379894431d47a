"""Where batches of extraction, analysis and encoding run: in this process, unless others are lent."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Batch = TypeVar("Batch")
Result = TypeVar("Result")
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

_mapper: ContextVar[Mapper | None] = ContextVar("mapper", default=None)


def spread(function: Callable[[Batch], Result], batches: Iterable[Batch]) -> Iterator[Result]:
    """`map`, but it may read ahead and run elsewhere. So all must pickle, and `function` may use no file."""
    return (_mapper.get() or map)(function, batches)


def is_spread() -> bool:
    return _mapper.get() is not None


@contextmanager
def spread_by(mapper: Mapper) -> Iterator[None]:
    """For the calling thread alone, so that no search ever waits for a cluster."""
    token = _mapper.set(mapper)
    try:
        yield
    finally:
        _mapper.reset(token)


def usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    else:  # noqa: RET505 (mypy skips a branch for another platform, but not what follows one)
        return os.cpu_count() or 1
