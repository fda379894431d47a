"""Indexing on a second core while a large import is still being read and stored."""

import time
from contextlib import suppress
from pathlib import Path

from indexer.processes import Child
from retrieval.errors import NearfoldError
from retrieval.library import Library

WORTHWHILE = 5000
"""Starting a process takes about as long as indexing this many documents."""


def start_follower(library: Library, name: str) -> Child:
    """The import levels the indexes itself at its end, so the follower only saves time. Close it then."""
    child = Child("follower", log=None)
    child.send(_follow, library.path, library.url, name)
    return child


def _follow(path: Path, database: str | None, name: str) -> None:
    # The import meets the same fault, and reports it.
    with suppress(NearfoldError), Library(path, database) as library:
        index = library.collection(name).index
        while True:
            # The texts are most of the work. The import does the rest at its end, while this finishes.
            index.engine.index_texts()
            time.sleep(0.05)
