"""One collection's index in one process: it hands out snapshots, and has the writer catch up when one is old."""

import logging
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
from retrieval.documents import Json
from retrieval.errors import NearfoldError, NotFound
from retrieval.index.chain import Target
from retrieval.index.snapshot import Snapshot
from retrieval.index.writer import IndexWriter, is_same_index, stored_folder
from retrieval.settings import search_wait_seconds
from retrieval.store import collections, documents
from retrieval.store.collections import State
from retrieval.store.sql.database import Database

logger = logging.getLogger("nearfold")
# Another process may still be working in a folder that was touched more recently than this.
_IDLE_SECONDS = 86_400
_POLL_SECONDS = 0.05
TRUST_SECONDS = 0.02
"""For so long after a look at the mapped files, searches take them to be whole."""


class Index:
    def __init__(
        self,
        database: Database,
        cache: Path,
        name: str,
        is_serving: Callable[[], bool] = bool,
        note_use: Callable[[], object] = object,
    ) -> None:
        """A process that is not serving others finishes its own first build, however long a search then waits."""
        self._database, self._cache, self._name = database, cache, name
        self.is_serving, self._note_use = is_serving, note_use
        self._writing = threading.RLock()
        self._changed = threading.Condition()
        self._writer: IndexWriter | None = None
        self._snapshot: Snapshot | None = None
        self._queued: Future[Snapshot] | None = None
        self._trusted_until = 0.0

    @property
    def is_loaded(self) -> bool:
        return self._writer is not None

    def folder(self, state: State) -> Path:
        """Whatever is put here goes when the collection does."""
        return self._cache / state.epoch

    def exists(self) -> bool:
        with self._database.reading() as connection:
            return collections.find(connection, self._name) is not None

    def state(self) -> State:
        return self._database.current(("state", self._name), partial(collections.get, name=self._name))

    def snapshot(self, progress: Progress = silent) -> Snapshot:
        """Return one with every write that was committed before the call, working in this thread if need be."""
        state = self.state()
        self._note_use()
        if snapshot := self._holding(state):
            return snapshot
        with self._writing:
            return self._catch_up(progress)

    def recent(self) -> tuple[Snapshot, int]:
        """Wait for the background writer until a deadline. Return the newest snapshot, and the changes it lacks."""
        state = self.state()
        self._note_use()
        if snapshot := self._holding(state):
            return snapshot, 0
        started, caught_up = time.monotonic(), self._in_background()
        with self._changed:
            while not (snapshot := self._holding(state)) and not caught_up.done():
                left = started + search_wait_seconds() - time.monotonic()
                if left <= 0 and (snapshot := self._stand_in(state)):
                    break
                self._changed.wait(max(left, _POLL_SECONDS))
        snapshot = snapshot or caught_up.result()
        return snapshot, self._behind(snapshot, state)

    def _holding(self, state: State) -> Snapshot | None:
        snapshot = self._snapshot
        if snapshot is None or snapshot.lacking or snapshot.model != state.model:
            return None
        own = snapshot.state
        is_current = own == state or (own.sequence > state.sequence and own == self.state())
        return snapshot if is_current and self._is_intact(snapshot) else None

    def _is_intact(self, snapshot: Snapshot) -> bool:
        if time.monotonic() >= self._trusted_until:
            if not all(segment.is_intact() for segment in snapshot.segments):
                return False
            self._trusted_until = time.monotonic() + TRUST_SECONDS
        return True

    def _newest(self, state: State) -> Snapshot | None:
        snapshot = self._snapshot
        return (
            snapshot
            if snapshot and snapshot.state.epoch == state.epoch and self._is_intact(snapshot)
            else None
        )

    def _stand_in(self, state: State) -> Snapshot | None:
        """Return the snapshot that answers past the deadline."""
        snapshot, writer = self._newest(state), self._writer
        if snapshot is None:
            return None
        is_shut_out = writer is not None and any(chain.is_shut_out for chain in writer.chains)
        return snapshot if self.is_serving() or is_shut_out or not snapshot.lacking else None

    def _behind(self, snapshot: Snapshot, state: State) -> int:
        own, changes = snapshot.state, snapshot.lacking
        if own.epoch == state.epoch and own.sequence < state.sequence:
            with self._database.reading() as connection:
                changes += documents.count_written(connection, own.key, own.sequence)
                changes += len(documents.deleted_keys(connection, own.key, own.sequence, state.sequence))
        return changes or int(own.epoch == state.epoch and not is_same_index(own, self.state()))

    def _in_background(self) -> Future[Snapshot]:
        """Return a catch-up that has not begun yet. All who ask before it does share it."""
        with self._changed:
            if self._queued is None:
                self._queued = Future()
                threading.Thread(target=self._run, args=(self._queued,), daemon=True).start()
            return self._queued

    def _run(self, result: Future[Snapshot]) -> None:
        with self._writing:
            with self._changed:
                self._queued = None
            try:
                result.set_result(self._catch_up(silent))
            except Exception as error:
                result.set_exception(error)
        with self._changed:
            self._changed.notify_all()

    def _catch_up(self, progress: Progress) -> Snapshot:
        """It starts again if a restore or a rebuild takes the rows or the folder away in the middle."""
        while True:
            state = self.state()
            if snapshot := self._holding(state):
                return snapshot
            writer = self._writer = self._writer_for(state)
            try:
                snapshot = writer.catch_up(state, progress, None if self._newest(state) else self._install)
            except (NearfoldError, OSError):
                if self._state_after(state).epoch == state.epoch:
                    raise
                continue
            later = self._state_after(state)
            if later.epoch == state.epoch and writer.is_ahead_of(later):
                self._new_epoch("it is ahead of the database, which must be an older copy")
            elif later.epoch == state.epoch:
                self._install(snapshot)
                if not snapshot.lacking:
                    return snapshot
                if later == snapshot.state:
                    return self._without_vanished(snapshot)

    def _without_vanished(self, snapshot: Snapshot) -> Snapshot:
        """Nothing was written meanwhile, so what it lacks is not in the database either."""
        logger.warning(
            "%r lacks %d documents that were never deleted. Run `nearfold verify`.",
            self._name,
            snapshot.lacking,
        )
        self._install(snapshot := replace(snapshot, lacking=0))
        return snapshot

    def _writer_for(self, state: State) -> IndexWriter:
        if (writer := self._writer) and writer.suits(state):
            return writer
        # Nothing reads the first release's layout, and it holds the words of deleted documents.
        for path in [*self.folder(state).glob("keywords-*"), *self.folder(state).glob("codes-*")]:
            shutil.rmtree(path, ignore_errors=True)
        return IndexWriter(self._database, self.folder(state), state)

    def _state_after(self, before: State) -> State:
        """Return the state, and remove what was just written for a collection that is gone by now."""
        try:
            return self.state()
        except NotFound:
            shutil.rmtree(self.folder(before), ignore_errors=True)
            raise

    def _install(self, snapshot: Snapshot) -> None:
        with self._changed:
            # An index that was closed meanwhile stays closed.
            self._snapshot = snapshot if self._writer else None
            self._changed.notify_all()

    def publish_terms(self) -> None:
        """Index the texts that are stored so far, and make no snapshot."""
        with self._writing:
            state = self.state()
            self._writer = self._writer_for(state)
            self._writer.publish_terms(state)

    def prepare(self, version: int, progress: Progress = silent) -> State:
        """Publish a model's codes, so that every process can switch to it at once."""
        first = snapshot = self.snapshot(progress)
        writer = IndexWriter(self._database, self.folder(first.state), first.state)
        vectors = writer.open_vectors(version, lambda: [part.segment for part in snapshot.terms.parts])
        for _ in range(2):  # The second turn takes in what was written meanwhile.
            if writer.suits(state := snapshot.state):
                vectors.publish(
                    Target(state, snapshot.alive[: state.next_key], self._database.reading, progress)
                )
            snapshot = self.snapshot(progress)
        return first.state

    def tidy(self, models: Collection[int | None]) -> None:
        """Free the disk of other models' codes, other analyzers' indexes and what killed trainings left."""
        state = self.state()
        folder, current = self.folder(state), self._writer_for(state)
        kept = (current.terms.folder.name, current.fields.folder.name, *(f"vectors-{one}-" for one in models))
        stored = [folder / stored_folder(definition) for definition in state.stored_spaces.values()]
        suffix = current.terms.folder.name.removeprefix("terms")
        for path in [*folder.glob("*-*"), *folder.glob("scratch/*")]:
            is_kept = path in stored or (path.name.startswith(kept) and path.name.endswith(suffix))
            with suppress(OSError):
                if not is_kept and time.time() - path.stat().st_mtime > _IDLE_SECONDS:
                    shutil.rmtree(path)

    def forget_model(self, version: int) -> None:
        self._forget(f"vectors-{version}-*")

    def forget_space(self, definition: Json) -> None:
        self._forget(stored_folder(definition))

    def _forget(self, pattern: str) -> None:
        for path in self.folder(self.state()).glob(pattern):
            shutil.rmtree(path, ignore_errors=True)

    def rebuild(self, cause: str, progress: Progress = silent) -> Snapshot:
        self._new_epoch(cause)
        return self.snapshot(progress)

    def _new_epoch(self, cause: str) -> None:
        """Make every process, on every machine, start its index afresh."""
        logger.warning("The index of %r is built again: %s.", self._name, cause)
        with self._database.writing() as connection:
            state = collections.get(connection, self._name, lock=True)
            collections.update(connection, state.key, epoch=collections.new_epoch())
        shutil.rmtree(self.folder(state), ignore_errors=True)

    def close(self) -> None:
        """Let go of the files and the model, which searches under way keep until they end. Any use reopens it."""
        with self._changed:
            self._snapshot = self._writer = None
