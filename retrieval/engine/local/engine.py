"""The engine that keeps its indexes in files of the cache, and its writer, which alone builds and publishes them."""

import logging
import math
import shutil
import threading
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import sqlalchemy as sa

from retrieval.base.arrays import Mask
from retrieval.base.progress import Progress, silent
from retrieval.copies.groups import CopyFinder
from retrieval.documents import Json
from retrieval.engine.follower import Follower, is_same_index
from retrieval.engine.local import audit, chain
from retrieval.engine.local.chain import Chain, Target
from retrieval.engine.local.column_cache import Columns
from retrieval.engine.local.fields import FieldChain
from retrieval.engine.local.searcher import LocalSearcher
from retrieval.engine.local.term_segment import TermChain, TermSegment
from retrieval.engine.local.vector_chains import CodeChain, StoredChain, shared_weights
from retrieval.errors import NearfoldError, NotFound
from retrieval.store import collections, documents, models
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
        return (writer := self._writer) is not None and any(one.is_shut_out for one in writer.chains)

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

    def _writer_for(self, state: State) -> "IndexWriter":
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
        mended = (
            ["The indexes were missing."] if state.size >= chain.PUBLISH_AT and not folder.exists() else []
        )
        faults = (
            list(audit.file_faults(IndexWriter(self._database, folder, state), state))
            if folder.exists()
            else []
        )
        return mended, faults or list(audit.faults(self.searcher(progress)))

    def close(self) -> None:
        with self._changed:
            self._searcher = self._writer = None


LAYOUT = 11
"""Part of the folders' names, so that raising it rebuilds every index."""
T = TypeVar("T")


class IndexWriter:
    """It serves one epoch and one analyzer, in which the sequence only goes forward. Not thread-safe."""

    def __init__(self, database: Database, folder: Path, state: State) -> None:
        self._database, self._folder, self._state = database, folder, state
        self._suffix = f"{LAYOUT}-{state.analyzer.fingerprint}"
        self.terms = TermChain(folder / f"terms-{self._suffix}", state.analyzer)
        self.fields = FieldChain(folder / f"fields-{self._suffix}", state.analyzer)
        self.vectors: CodeChain | None = None
        self.stored: dict[str, StoredChain] = {}
        self._coming: tuple[CodeChain, threading.Thread] | None = None
        self._columns, self._copies = cache(Columns), cache(CopyFinder)
        self._alive: Mask = np.ones(0, dtype=bool)
        self._sequence = 0

    def suits(self, state: State) -> bool:
        return is_same_index(self._state, state)

    @property
    def chains(self) -> list[Chain[Any]]:
        """In the order of work: codes are made from terms."""
        return [self.fields, self.terms, *([self.vectors] if self.vectors else []), *self.stored.values()]

    def is_ahead_of(self, state: State) -> bool:
        return self._sequence > state.sequence or any(one.reach > one.position(state) for one in self.chains)

    def catch_up(
        self, state: State, progress: Progress, meanwhile: Callable[[LocalSearcher], None] | None
    ) -> LocalSearcher:
        """Return a searcher of `state` or a later one. Before any long work, `meanwhile` gets what there is."""
        target = self._target(state, progress)
        self._choose_model(target)
        self.open_stored(state)
        for one in self.chains:
            one.refresh()
        if meanwhile and any(one.is_due(target) for one in self.chains):
            meanwhile(self._searcher(state))
        self._publish_if_due([self.fields, self.terms], target)
        # One transaction, or a document that is rewritten between two reads would be in neither its doc ids.
        with self._database.snapshot() as connection:
            now = collections.get(connection, state.name)
            if self.suits(now) and 0 <= now.next_key - state.next_key < chain.PUBLISH_AT:
                state = now
            target = self._target(state, progress, connection)
            self.fields.extend(target)
            self.terms.extend(target)
        target = target._replace(connect=self._database.reading)
        self.open_stored(state)
        self._publish_if_due(self.chains, target)
        for one in self.chains[2:]:
            one.extend(target)
        return self._searcher(state)

    def publish_terms(self, state: State) -> None:
        self.terms.refresh()
        self._publish_if_due([self.terms], self._target(state, silent))

    def expunge(self, state: State, progress: Progress) -> None:
        target = self._target(state, progress)
        for one in self.chains:
            one.expunge(target)

    def _publish_if_due(self, chains: Sequence[Chain[Any]], target: Target) -> None:
        for one in chains:
            if one.is_due(target):
                one.publish(target)

    def _target(self, state: State, progress: Progress, connection: sa.Connection | None = None) -> Target:
        connect: Any = self._database.reading if connection is None else lambda: nullcontext(connection)
        if state.sequence > self._sequence and state.next_key >= len(self._alive):
            alive = np.concatenate([self._alive, np.ones(state.next_key - len(self._alive), dtype=bool)])
            with connect() as reading:
                alive[documents.deleted_docs(reading, state.key, self._sequence, state.sequence)] = False
            self._alive, self._sequence = alive, state.sequence
        return Target(state, self._alive, connect, progress)

    def _searcher(self, state: State) -> LocalSearcher:
        """Segments that another process published may hold more than the state, or less."""
        terms, fields = self.terms.segments, self.fields.segments
        segments = [one for own in self.chains for one in own.segments]
        size = max([len(self._alive), *(one.limit for one in segments)])
        alive = np.concatenate([self._alive, np.zeros(size - len(self._alive), dtype=bool)])
        for own in (terms, fields):
            held = np.zeros(size, dtype=bool)
            for segment in own:
                held[segment.where] = True
            alive &= held
        lacking = int(np.count_nonzero(self._alive) - np.count_nonzero(alive))
        vectors = self.vectors
        lacking += int(np.count_nonzero(alive[vectors.reach :])) if vectors else 0
        return LocalSearcher(
            self._database,
            state,
            alive,
            terms,
            fields,
            (vectors.readers(alive) if vectors else {})
            | {name: one.reader(alive) for name, one in self.stored.items()},
            vectors.model if vectors else None,
            vectors.version if vectors else None,
            lacking
            or int(min([self.fields.reach, *(one.reach for one in self.stored.values())]) < state.sequence),
            self._columns,
            self._copies,
            [*segments, vectors.weights] if vectors else segments,
        )

    def open_stored(self, state: State) -> None:
        opened, self.stored = {one.folder: one for one in self.stored.values()}, {}
        for name, definition in state.stored_spaces.items():
            folder = self._folder / stored_folder(definition)
            self.stored[name] = opened.get(folder) or StoredChain(folder, name, definition["dimensions"])

    def open_vectors(self, version: int, terms: Callable[[], Sequence[TermSegment]]) -> CodeChain:
        def read(part: Callable[[sa.Connection, int, int], T]) -> T:
            with self._database.reading() as connection:
                return part(connection, self._state.key, version)

        folder = self._folder / f"vectors-{version}-{read(models.stamp)}-{self._suffix}"
        return CodeChain(folder, shared_weights(folder, partial(read, models.data)), version, terms)

    def _choose_model(self, target: Target) -> None:
        """A process with its own cache has to encode everything itself. It serves the old model meanwhile."""
        version = target.state.model
        if self.vectors and not self.vectors.weights.is_intact():
            self.vectors = None
        if version is None or (self.vectors and self.vectors.version == version):
            self.vectors, self._coming = self.vectors if version else None, None
            return
        if self._coming and self._coming[0].version == version:
            vectors, builder = self._coming
            if builder.is_alive():
                return
        else:
            terms, reach = self.terms.segments, self.terms.reach
            vectors = self.open_vectors(version, lambda: terms)
            vectors.refresh()
            if self.vectors and vectors.is_due(target):
                known = Target(
                    target.state._replace(next_key=reach), self._alive[:reach], target.connect, silent
                )
                if len(known.alive) == reach:
                    builder = threading.Thread(target=_build, args=(vectors, known), daemon=True)
                    self._coming = vectors, builder
                    builder.start()
                    return
        vectors.terms = lambda: self.terms.segments
        self.vectors, self._coming = vectors, None


def stored_folder(definition: Json) -> str:
    return f"stored-{definition['token']}-{LAYOUT}"


def is_outdated(name: str) -> bool:
    """Whether a folder of the cache has an earlier layout. A later one may belong to a process that is upgraded."""
    kind, *parts = name.split("-")
    place = {"terms": 0, "fields": 0, "stored": 1, "vectors": 2}.get(kind)
    layout = "" if place is None or place >= len(parts) else parts[place]
    return kind in ("keywords", "codes") or (layout.isdecimal() and int(layout) < LAYOUT)


def _build(vectors: CodeChain, target: Target) -> None:
    try:
        vectors.publish(target)
    except Exception:
        logger.exception("Building a new model's codes failed; the next request tries again.")
