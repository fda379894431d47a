"""The index writer alone builds, merges and publishes segments, and makes searchers of them."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import sqlalchemy as sa

from retrieval.base.arrays import Mask
from retrieval.base.progress import Progress, silent
from retrieval.copies.groups import CopyFinder
from retrieval.documents import Json
from retrieval.engine.follower import is_same_index
from retrieval.engine.local import chain
from retrieval.engine.local.chain import Chain, Target
from retrieval.engine.local.column_cache import Columns
from retrieval.engine.local.fields import FieldChain
from retrieval.engine.local.searcher import LocalSearcher
from retrieval.engine.local.term_segment import TermChain, TermSegment
from retrieval.engine.local.vector_chains import CodeChain, StoredChain, shared_weights
from retrieval.store import collections, documents, models
from retrieval.store.collections import State
from retrieval.store.sql.database import Database

LAYOUT = 9
"""Part of the folders' names, so that raising it rebuilds every index."""
T = TypeVar("T")
logger = logging.getLogger("nearfold")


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
        # One transaction, or a document that is rewritten between two reads would be in neither its keys.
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
                alive[documents.deleted_keys(reading, state.key, self._sequence, state.sequence)] = False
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
