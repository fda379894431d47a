"""The engine that keeps its indexes in files of the cache. It has its writer catch up when a searcher is old."""

import logging
import math
import shutil
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from retrieval.base.progress import Progress, silent
from retrieval.engine.follower import Follower
from retrieval.engine.local import audit
from retrieval.engine.local.chain import PUBLISH_AT, Target
from retrieval.engine.local.searcher import LocalSearcher
from retrieval.engine.local.writer import IndexWriter, is_outdated, stored_folder
from retrieval.errors import NearfoldError, NotFound
from retrieval.store import models
from retrieval.store.collections import State
from retrieval.store.sql.database import Database

logger = logging.getLogger("nearfold")
# Another process may still be working in a folder that was touched more recently than this.
_IDLE_SECONDS = 86_400
TRUST_SECONDS = 0.02
"""For so long after a look at the mapped files, searches take them to be whole."""


class LocalEngine(Follower[LocalSearcher]):
    def __init__(
        self, database: Database, cache: Path, name: str, is_serving: Callable[[], bool] = bool
    ) -> None:
        super().__init__(database, cache, name, is_serving)
        self._writer: IndexWriter | None = None
        self._trusted_until = 0.0

    @property
    def _is_shut_out(self) -> bool:
        return (writer := self._writer) is not None and any(chain.is_shut_out for chain in writer.chains)

    @property
    def is_loaded(self) -> bool:
        return self._writer is not None

    def _is_intact(self, searcher: LocalSearcher) -> bool:
        if time.monotonic() >= self._trusted_until:
            if not all(segment.is_intact() for segment in searcher.segments):
                return False
            self._trusted_until = time.monotonic() + TRUST_SECONDS
        return True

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

    def expunge(self, progress: Progress = silent, at_once: bool = True) -> None:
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

    def close(self) -> None:
        with self._changed:
            self._searcher = self._writer = None
