"""Indexing on a second core while a large import is still being read and stored."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from indexer.processes import Child
from retrieval.base.executor import is_spread
from retrieval.base.progress import Progress, Step
from retrieval.errors import NearfoldError
from retrieval.library import Library
from retrieval.writes.imports import STAGE

# Starting a process takes about as long as indexing this many documents.
_WORTHWHILE = 5000


@contextmanager
def followed(library: Library, name: str, watcher: Progress) -> Iterator[Progress]:
    """The `progress` for `add`. The import levels the indexes itself at its end, so the follower only saves time."""
    if is_spread():  # It would take the cluster's work, and do it on one core.
        yield watcher
        return
    with ExitStack() as stack:
        started = False

        def report(step: Step) -> None:
            nonlocal started
            if not started and step.stage == STAGE and step.done >= _WORTHWHILE:
                started = True
                stack.enter_context(Child("follower", log=None)).send(
                    _follow, library.path, library.url, name
                )
            watcher(step)

        yield report


def _follow(path: Path, database: str | None, name: str) -> None:
    # The import meets the same fault, and reports it.
    with suppress(NearfoldError), Library(path, database) as library:
        index = library.collection(name).index
        while True:
            # The texts are most of the work. The import does the rest at its end, while this finishes.
            index.engine.index_texts()
            time.sleep(0.05)
