"""The engine that keeps its indexes in files of the cache. It has its writer catch up when a searcher is old."""

import logging
import math
import shutil
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from retrieval.base.progress import Progress, silent
from retrieval.engine.local import audit
from retrieval.engine.local.chain import PUBLISH_AT, Target
from retrieval.engine.local.searcher import LocalSearcher
from retrieval.engine.local.writer import IndexWriter, is_outdated, is_same_index, stored_folder
from retrieval.errors import NearfoldError, NotFound
from retrieval.settings import search_wait_seconds
from retrieval.store import collections, documents, models
from retrieval.store.collections import State
from retrieval.store.sql.database import Database

logger = logging.getLogger("nearfold")
# Another process may still be working in a folder that was touched more recently than this.
_IDLE_SECONDS = 86_400
_POLL_SECONDS = 0.05
TRUST_SECONDS = 0.02
"""For so long after a look at the mapped files, searches take them to be whole."""


class LocalEngine:
    def __init__(
        self, database: Database, cache: Path, name: str, is_serving: Callable[[], bool] = bool
    ) -> None:
        self._database, self._cache, self._name, self._is_serving = database, cache, name, is_serving
        self._writing = threading.RLock()
        self._changed = threading.Condition()
        self._writer: IndexWriter | None = None
        self._searcher: LocalSearcher | None = None
        self._queued: Future[LocalSearcher] | None = None
        self._trusted_until = 0.0

    @property
    def is_loaded(self) -> bool:
        return self._writer is not None

    def folder(self, state: State) -> Path:
        return self._cache / state.epoch

    def state(self) -> State:
        return self._database.current(("state", self._name), partial(collections.get, name=self._name))

    def searcher(self, progress: Progress = silent) -> LocalSearcher:
        state = self.state()
        if searcher := self._holding(state):
            return searcher
        with self._writing:
            return self._catch_up(progress)

    def recent(self) -> tuple[LocalSearcher, int]:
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

    def _holding(self, state: State) -> LocalSearcher | None:
        searcher = self._searcher
        if searcher is None or searcher.lacking or searcher.version != state.model:
            return None
        own = searcher.state
        is_current = own == state or (own.sequence > state.sequence and own == self.state())
        return searcher if is_current and self._is_intact(searcher) else None

    def _is_intact(self, searcher: LocalSearcher) -> bool:
        if time.monotonic() >= self._trusted_until:
            if not all(segment.is_intact() for segment in searcher.segments):
                return False
            self._trusted_until = time.monotonic() + TRUST_SECONDS
        return True

    def _newest(self, state: State) -> LocalSearcher | None:
        searcher = self._searcher
        return (
            searcher
            if searcher and searcher.state.epoch == state.epoch and self._is_intact(searcher)
            else None
        )

    def _stand_in(self, state: State) -> LocalSearcher | None:
        """Return the searcher that answers past the deadline."""
        searcher, writer = self._newest(state), self._writer
        if searcher is None:
            return None
        is_shut_out = writer is not None and any(chain.is_shut_out for chain in writer.chains)
        return searcher if self._is_serving() or is_shut_out or not searcher.lacking else None

    def _behind(self, searcher: LocalSearcher, state: State) -> int:
        own, changes = searcher.state, searcher.lacking
        if own.epoch == state.epoch and own.sequence < state.sequence:
            with self._database.reading() as connection:
                changes += documents.count_written(connection, own.key, own.sequence)
                changes += len(documents.deleted_keys(connection, own.key, own.sequence, state.sequence))
        return changes or int(own.epoch == state.epoch and not is_same_index(own, self.state()))

    def _in_background(self) -> Future[LocalSearcher]:
        """Return a catch-up that has not begun yet. All who ask before it does share it."""
        with self._changed:
            if self._queued is None:
                self._queued = Future()
                threading.Thread(target=self._run, args=(self._queued,), daemon=True).start()
            return self._queued

    def _run(self, result: Future[LocalSearcher]) -> None:
        with self._writing:
            with self._changed:
                self._queued = None
            try:
                result.set_result(self._catch_up(silent))
            except Exception as error:
                result.set_exception(error)
        with self._changed:
            self._changed.notify_all()

    def _catch_up(self, progress: Progress) -> LocalSearcher:
        """It starts again if a restore or a rebuild takes the rows or the folder away in the middle."""
        while True:
            state = self.state()
            if searcher := self._holding(state):
                return searcher
            writer = self._writer = self._writer_for(state)
            try:
                searcher = writer.catch_up(state, progress, None if self._newest(state) else self._install)
            except (NearfoldError, OSError):
                if self._state_after(state).epoch == state.epoch:
                    raise
                continue
            later = self._state_after(state)
            if later.epoch == state.epoch and writer.is_ahead_of(later):
                self._new_epoch("it is ahead of the database, which must be an older copy")
            elif later.epoch == state.epoch:
                self._install(searcher)
                if not searcher.lacking:
                    return searcher
                if later == searcher.state:
                    return self._without_vanished(searcher)

    def _without_vanished(self, searcher: LocalSearcher) -> LocalSearcher:
        """Nothing was written meanwhile, so what it lacks is not in the database either."""
        logger.warning(
            "%r lacks %d documents that were never deleted. Run `nearfold verify`.",
            self._name,
            searcher.lacking,
        )
        self._install(searcher := replace(searcher, lacking=0))
        return searcher

    def _writer_for(self, state: State) -> IndexWriter:
        if (writer := self._writer) and writer.suits(state):
            return writer
        # Nothing reads an earlier layout, and it holds the words of documents that are deleted from now on.
        for path in self.folder(state).glob("*-*"):
            if is_outdated(path.name):
                shutil.rmtree(path, ignore_errors=True)
        return IndexWriter(self._database, self.folder(state), state)

    def _state_after(self, before: State) -> State:
        """Return the state, and remove what was just written for a collection that is gone by now."""
        try:
            return self.state()
        except NotFound:
            shutil.rmtree(self.folder(before), ignore_errors=True)
            raise

    def _install(self, searcher: LocalSearcher) -> None:
        with self._changed:
            # An index that was closed meanwhile stays closed.
            self._searcher = searcher if self._writer else None
            self._changed.notify_all()

    def index_texts(self) -> None:
        with self._writing:
            state = self.state()
            self._writer = self._writer_for(state)
            self._writer.publish_terms(state)

    def prepare(self, version: int, progress: Progress = silent) -> State:
        first = searcher = self.searcher(progress)
        writer = IndexWriter(self._database, self.folder(first.state), first.state)
        vectors = writer.open_vectors(version, lambda: [part.segment for part in searcher.terms.parts])
        for _ in range(2):  # The second turn takes in what was written meanwhile.
            if writer.suits(state := searcher.state):
                vectors.publish(
                    Target(state, searcher.alive[: state.next_key], self._database.reading, progress)
                )
            searcher = self.searcher(progress)
        return first.state

    def tidy(self, models: Collection[int | None] = ()) -> None:
        self._remove_unused(models, _IDLE_SECONDS)

    def _remove_unused(self, wanted: Collection[int | None], idle_seconds: float) -> None:
        """What was deleted goes at once. Another process may still want the rest, until that has long been idle."""
        state = self.state()
        folder, current = self.folder(state), self._writer_for(state)
        with self._database.reading() as connection:
            versions = {str(one["version"]) for one in models.described(connection, state.key)}
        suffix = current.terms.folder.name.removeprefix("terms")
        codes = tuple(f"vectors-{version}-" for version in (state.model, *wanted))
        stored = {stored_folder(definition) for definition in state.stored_spaces.values()}
        for path in [*folder.glob("*-*"), *folder.glob("scratch/*")]:
            kind, _, rest = path.name.partition("-")
            is_kept = path.name in stored or (
                path.name.startswith(("terms", "fields", *codes)) and path.name.endswith(suffix)
            )
            is_deleted = kind == "stored" or (kind == "vectors" and rest.partition("-")[0] not in versions)
            patience = _IDLE_SECONDS if path.parent != folder else -math.inf if is_deleted else idle_seconds
            with suppress(OSError):
                if not is_kept and time.time() - path.stat().st_mtime > patience:
                    shutil.rmtree(path)

    def expunge(self, progress: Progress = silent) -> None:
        with self._writing:
            state = self._catch_up(progress).state
            writer = self._writer_for(state)
            writer.expunge(state, progress)
        self.close()
        self._remove_unused((), -math.inf)

    def audit(self, progress: Progress = silent) -> tuple[list[str], list[str]]:
        """Files are looked at first, because opening the indexes mends most of their faults without a word."""
        state = self.state()
        folder = self.folder(state)
        mended = ["The indexes were missing."] if state.size >= PUBLISH_AT and not folder.exists() else []
        faults = (
            list(audit.file_faults(IndexWriter(self._database, folder, state), state))
            if folder.exists()
            else []
        )
        return mended, faults or list(audit.faults(self.searcher(progress)))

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

    def close(self) -> None:
        with self._changed:
            self._searcher = self._writer = None
