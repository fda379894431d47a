"""What engines share: being opened, and handing out searchers that have reached the change sequence."""

import logging
import shutil
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from retrieval.base.progress import Progress, silent
from retrieval.engine.protocol import Engine
from retrieval.settings import engine_settings, search_wait_seconds
from retrieval.store import collections, documents
from retrieval.store.collections import State
from retrieval.store.sql.database import Database

logger = logging.getLogger("nearfold")
_POLL_SECONDS = 0.05


class _Held(Protocol):
    state: State
    version: int | None
    lacking: int
    """How many of the state's changes it does not hold."""


S = TypeVar("S", bound=_Held)


def is_same_index(one: State, other: State) -> bool:
    return (one.epoch, one.language, one.analyzer_version) == (
        other.epoch,
        other.language,
        other.analyzer_version,
    )


class Follower(ABC, Generic[S]):
    def __init__(self, database: Database, cache: Path, name: str, is_serving: Callable[[], bool]) -> None:
        self._database, self._cache, self._name, self._is_serving = database, cache, name, is_serving
        self._writing = threading.RLock()
        self._changed = threading.Condition()
        self._searcher: S | None = None
        self._queued: Future[S] | None = None

    @property
    @abstractmethod
    def is_loaded(self) -> bool: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _catch_up(self, progress: Progress) -> S:
        """Return and `_install` a searcher with all that is committed. The caller holds `_writing`."""

    @abstractmethod
    def _is_intact(self, searcher: S) -> bool: ...

    @property
    def _is_shut_out(self) -> bool:
        """Whether the catch-up is waiting for another process."""
        return False

    def folder(self, state: State) -> Path:
        return self._cache / state.epoch

    def state(self) -> State:
        return self._database.current(("state", self._name), partial(collections.get, name=self._name))

    def searcher(self, progress: Progress = silent) -> S:
        state = self.state()
        if searcher := self._holding(state):
            return searcher
        with self._writing:
            return self._catch_up(progress)

    def recent(self) -> tuple[S, int]:
        state = self.state()
        if searcher := self._holding(state):
            return searcher, 0
        started, caught_up = time.monotonic(), self._in_background()
        with self._changed:
            while not (searcher := self._holding(state)) and not caught_up.done():
                left = started + search_wait_seconds() - time.monotonic()
                if left <= 0 and (searcher := self._stand_in(state)):
                    break
                self._changed.wait(max(left, _POLL_SECONDS))
        searcher = searcher or caught_up.result()
        return searcher, self._behind(searcher, state)

    def _holding(self, state: State) -> S | None:
        searcher = self._searcher
        if searcher is None or searcher.lacking or searcher.version != state.model:
            return None
        own = searcher.state
        is_current = own == state or (own.sequence > state.sequence and own == self.state())
        return searcher if is_current and self._is_intact(searcher) else None

    def _newest(self, state: State) -> S | None:
        searcher = self._searcher
        return (
            searcher
            if searcher and searcher.state.epoch == state.epoch and self._is_intact(searcher)
            else None
        )

    def _stand_in(self, state: State) -> S | None:
        """Return the searcher that answers past the deadline."""
        searcher = self._newest(state)
        return (
            searcher
            if searcher and (self._is_serving() or self._is_shut_out or not searcher.lacking)
            else None
        )

    def _behind(self, searcher: S, state: State) -> int:
        own, changes = searcher.state, searcher.lacking
        if own.epoch == state.epoch and own.sequence < state.sequence:
            with self._database.reading() as connection:
                changes += documents.count_written(connection, own.key, own.sequence)
                changes += len(documents.deleted_docs(connection, own.key, own.sequence, state.sequence))
        return changes or int(own.epoch == state.epoch and not is_same_index(own, self.state()))

    def _in_background(self) -> Future[S]:
        """Return a catch-up that has not begun yet. All who ask before it does share it."""
        with self._changed:
            if self._queued is None:
                self._queued = Future()
                threading.Thread(target=self._run, args=(self._queued,), daemon=True).start()
            return self._queued

    def _run(self, result: Future[S]) -> None:
        with self._writing:
            with self._changed:
                self._queued = None
            try:
                result.set_result(self._catch_up(silent))
            except Exception as error:
                result.set_exception(error)
        with self._changed:
            self._changed.notify_all()

    def _install(self, searcher: S) -> None:
        with self._changed:
            # An index that was closed meanwhile stays closed.
            self._searcher = searcher if self.is_loaded else None
            self._changed.notify_all()

    def rebuild(self, cause: str, progress: Progress = silent) -> None:
        self._new_epoch(cause)
        self.searcher(progress)

    def remove(self, state: State) -> None:
        self.close()
        shutil.rmtree(self.folder(state), ignore_errors=True)

    def _new_epoch(self, cause: str) -> None:
        """Make every process, on every machine, start its index afresh."""
        logger.warning("The index of %r is built again: %s.", self._name, cause)
        with self._database.writing() as connection:
            state = collections.get(connection, self._name, lock=True)
            collections.update(connection, state.key, epoch=collections.new_epoch())
        shutil.rmtree(self.folder(state), ignore_errors=True)


def open_engine(database: Database, cache: Path, name: str, is_serving: Callable[[], bool] = bool) -> Engine:
    """A process that is not serving others finishes its own first build, however long a search then waits."""
    if settings := engine_settings():
        from retrieval.engine.opensearch.cluster import connect
        from retrieval.engine.opensearch.engine import OpenSearchEngine

        return OpenSearchEngine(connect(settings), database, cache, name, is_serving)
    from retrieval.engine.local.engine import LocalEngine

    return LocalEngine(database, cache, name, is_serving)


def sweep(database: Database, cache: Path) -> None:
    """Remove the indexes of collections that were dropped, restored or rebuilt elsewhere."""
    folders = [path for path in cache.glob("[0-9a-f]" * 16) if path.is_dir()]
    with database.reading() as connection:
        epochs = {state.epoch for state in collections.every(connection)}
    for folder in folders:
        if folder.name not in epochs:
            shutil.rmtree(folder, ignore_errors=True)
    if settings := engine_settings():
        from retrieval.engine.opensearch import cluster, engine

        engine.sweep(cluster.connect(settings), database)
