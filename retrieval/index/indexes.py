"""One collection's indexes in one process. They catch up with the store before they answer."""

import logging
import shutil
import threading
import time
import zlib
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from retrieval.arrays import Mask
from retrieval.codes.model import Model
from retrieval.errors import NearfoldError
from retrieval.index.code_index import CodeIndex
from retrieval.index.columns import Columns
from retrieval.index.keyword_index import KeywordIndex, home_name
from retrieval.index.keywords import DamagedIndex
from retrieval.index.view import View
from retrieval.index.watch import Watch
from retrieval.progress import Progress, silent
from retrieval.store import collections, documents, models
from retrieval.store.collections import State
from retrieval.store.database import Database

logger = logging.getLogger("nearfold")
_CODES_LAYOUT = 1
# Another process may still be working in a folder that was touched more recently than this.
_IDLE_SECONDS = 86_400
T = TypeVar("T")


class Indexes:
    def __init__(self, database: Database, cache: Path, name: str) -> None:
        self._database, self._cache, self._name = database, cache, name
        self._lock = threading.RLock()
        self._view: View | None = None
        self._epoch: _Epoch | None = None

    @property
    def is_loaded(self) -> bool:
        return self._epoch is not None

    def folder(self, state: State) -> Path:
        """Whatever is put here goes when the collection does."""
        return self._cache / state.epoch

    def exists(self) -> bool:
        with self._database.reading() as connection:
            return collections.find(connection, self._name) is not None

    def state(self) -> State:
        return self._database.current(("state", self._name), partial(collections.get, name=self._name))

    def view(self, progress: Progress = silent) -> View:
        """Holds every write that was committed before the call."""
        state, view, epoch = self.state(), self._view, self._epoch
        if view and epoch and view.state == state and view.model == state.model and epoch.watch.is_quiet():
            return view
        with self._lock:
            # Others may have moved on while this thread waited, and an index cannot go back.
            state, newer = self.state(), self._view
            if newer and newer is not view and (newer.state, newer.model) == (state, state.model):
                return newer
            self._view = view = self._caught_up(state, progress)
            return view

    def _caught_up(self, state: State, progress: Progress) -> View:
        """It starts again if a restore or a rebuild takes the rows or the folder away in the middle."""
        if self._epoch is None or self._epoch.name != state.epoch:
            self._epoch = _Epoch(self._database, self._cache, state)
        try:
            view = self._epoch.level(state, progress)
        except (NearfoldError, OSError):
            if self.state().epoch == state.epoch:
                raise
            return self.view(progress)
        later, reached = self.state(), view.keywords.position
        if later.epoch != state.epoch:
            return self.view(progress)
        # An older copy of the database was put back under a newer cache.
        if max(reached.sequence, self._epoch.sequence) > later.sequence or reached.next_key > later.next_key:
            return self.rebuild(progress)
        return view

    def prepare(self, version: int, progress: Progress = silent) -> State:
        """Publishes a model's codes, so that every process can switch to it at once."""
        view = self.view(progress)
        codes = open_codes(self._database, self.folder(view.state), view.state, version)
        codes.level(view.state, view.alive, progress)
        later = self.view(progress)
        if later.state.epoch == view.state.epoch:  # Takes in what was written meanwhile.
            codes.level(later.state, later.alive, progress)
        return view.state

    def read(self, work: Callable[[View], T]) -> T:
        """Runs `work` on a current view. If it runs into a damaged keyword index, that is rebuilt."""
        view = self.view()
        try:
            return work(view)
        except DamagedIndex:
            with self._lock:
                if self._epoch and self._view is view:
                    self._epoch.keywords.discard()
                    self._view = None
        return work(self.view())

    def tidy(self, models: Collection[int | None]) -> None:
        """Frees the disk of other models' codes, other analyzers' keywords and what killed trainings left."""
        state = self.state()
        folder = self.folder(state)
        kept = (home_name(state), *(f"codes-{_CODES_LAYOUT}-{version}-" for version in models))
        for path in [*folder.glob("codes-*"), *folder.glob("keywords-*"), *folder.glob("scratch/*")]:
            with suppress(OSError):
                if not path.name.startswith(kept) and time.time() - path.stat().st_mtime > _IDLE_SECONDS:
                    shutil.rmtree(path)

    def rebuild(self, progress: Progress = silent) -> View:
        """A new epoch makes every process, on every machine, start its indexes afresh."""
        with self._database.writing() as connection:
            state = collections.get(connection, self._name, lock=True)
            collections.update(connection, state.key, epoch=collections.new_epoch())
        shutil.rmtree(self.folder(state), ignore_errors=True)
        return self.view(progress)

    def close(self) -> None:
        with self._lock:
            self._view = self._epoch = None


def open_codes(database: Database, folder: Path, state: State, version: int) -> CodeIndex:
    with database.reading() as connection:
        data = models.data(connection, state.key, version)
    name = f"codes-{_CODES_LAYOUT}-{version}-{zlib.crc32(data):08x}"
    return CodeIndex(database, folder / name, Model.from_bytes(data))


class _Epoch:
    """The parts, for as long as the sequence only goes forward."""

    def __init__(self, database: Database, cache: Path, state: State) -> None:
        self.name, self.sequence = state.epoch, 0
        self._database, self._folder = database, cache / state.epoch
        self.keywords = KeywordIndex(database, self._folder, state)
        self._columns = Columns(database)
        self._alive: Mask = np.ones(0, dtype=bool)
        self._codes: CodeIndex | None = None
        self._model: int | None = None
        self._coming: tuple[int, CodeIndex, threading.Thread] | None = None
        self.watch = Watch(self._is_intact)

    def _is_intact(self) -> bool:
        codes = self._codes
        return self.keywords.is_intact() and (codes is None or codes.is_intact())

    def level(self, state: State, progress: Progress) -> View:
        if self.keywords.analyzer != state.analyzer:
            self.keywords = KeywordIndex(self._database, self._folder, state)
        keywords = self.keywords.level(state, progress)
        self._mask_deleted(state)
        if state.model != self._model:
            self._switch_model(state)
        codes = self._codes.level(state, self._alive, progress) if self._codes else None
        return View(
            self._database,
            state,
            self.keywords.analyzer,
            self._alive,
            keywords,
            self._columns,
            codes,
            self._model,
        )

    def _mask_deleted(self, state: State) -> None:
        if state.sequence <= self.sequence:
            return
        alive = np.concatenate([self._alive, np.ones(state.next_key - len(self._alive), dtype=bool)])
        with self._database.reading() as connection:
            alive[documents.deleted_keys(connection, state.key, self.sequence, state.sequence)] = False
        self._alive, self.sequence = alive, state.sequence

    def _switch_model(self, state: State) -> None:
        """A process with its own cache has to encode everything itself. It serves the old model meanwhile."""
        if state.model is None:
            self._codes = self._model = None
            return
        if self._coming and self._coming[0] == state.model:
            _, codes, builder = self._coming
            if builder.is_alive():
                return
        else:
            codes = open_codes(self._database, self._folder, state, state.model)
            if self._codes and not codes.is_ready(state):
                builder = threading.Thread(target=_build, args=(codes, state, self._alive), daemon=True)
                self._coming = (state.model, codes, builder)
                builder.start()
                return
        self._codes, self._model, self._coming = codes, state.model, None


def _build(codes: CodeIndex, state: State, alive: Mask) -> None:
    try:
        codes.level(state, alive, silent)
    except Exception:
        logger.exception("Building a new model's codes failed; the next request tries again.")
