"""Building a server's indexes before it reports ready, and keeping a replica's level between requests."""

import logging
import threading
import time
from contextlib import suppress

from retrieval.admin.spaces import renew_pretrained
from retrieval.errors import NotFound, Unavailable
from retrieval.library import Library
from retrieval.store import collections
from retrieval.store.collections import State

logger = logging.getLogger("nearfold")
_FOLLOW_SECONDS = 2
_TIDY_SECONDS = 30
# Every process would otherwise hold every model from its start. The others load at their first request.
_LOADED_AT_START = 8
_building = threading.Event()


def reached(path: str, database: str | None) -> Library:
    while True:
        try:
            return Library(path, database)
        except Unavailable as error:
            # This process may replace one that died during an outage. Dying too would end the whole server.
            logger.warning("The server is waiting: %s", error)
            time.sleep(_FOLLOW_SECONDS)


def opened(path: str, database: str | None, stop: threading.Event | None = None) -> Library:
    """Its indexes are built in the background. A search that comes early waits up to its deadline."""
    library = reached(path, database)
    _building.set()
    threading.Thread(target=_follow, args=(library, stop or threading.Event()), daemon=True).start()
    return library


def check_ready() -> None:
    if _building.is_set():
        raise Unavailable(
            "The indexes are still being built. The server's log says if that fails.", "not_ready"
        )


def _follow(library: Library, stop: threading.Event) -> None:
    seen: dict[str, State] = {}
    tidied = time.monotonic()
    while not stop.is_set():
        try:
            _level_all(library, seen)
            _building.clear()
            # With a database of its own, whoever writes shares this cache and keeps it level.
            if library.url is None:
                return
            if time.monotonic() - tidied > _TIDY_SECONDS:
                # A replica may run no task worker, and its cache is its own.
                tidied = time.monotonic()
                library.tidy()
        except Unavailable as error:
            logger.warning("The indexes are waiting: %s", error)
        stop.wait(_FOLLOW_SECONDS)


def _level_all(library: Library, seen: dict[str, State]) -> None:
    with library.database.reading() as connection:
        states = collections.every(connection)
    _forget_gone(library, seen, {state.epoch for state in states})
    for rank, state in enumerate(sorted(states, key=lambda state: -state.size)):
        if (before := seen.get(state.name)) != state:
            _level(library, state.name, keep=rank < _LOADED_AT_START or not _building.is_set())
            if not before:
                renew_pretrained(library.database, state)
            if before and before.model != state.model:
                with suppress(NotFound):
                    library.collection(state.name).index.engine.tidy([before.model, state.model])
            seen[state.name] = state


def _forget_gone(library: Library, seen: dict[str, State], epochs: set[str]) -> None:
    """A collection that was dropped or restored elsewhere must not leave its words in this cache."""
    gone = [name for name, state in seen.items() if state.epoch not in epochs]
    if gone or _building.is_set():
        library.sweep()
    for name in gone:
        library.collection(name).close()
        del seen[name]


def _level(library: Library, name: str, keep: bool) -> None:
    index = library.collection(name).index
    keep |= index.engine.is_loaded
    try:
        with suppress(NotFound):  # Dropped since it was listed.
            index.view()
    except Unavailable:
        raise
    except Exception as error:
        # One damaged collection must not keep the others from being served.
        logger.error("%r could not be indexed (%s). Run `nearfold verify`.", name, type(error).__name__)
    if not keep:
        index.close()
