"""The engine whose indexes are on OpenSearch, in shards. A process holds only the model."""

import logging
import time
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np

from retrieval.base.progress import Progress, silent
from retrieval.engine.follower import Follower
from retrieval.engine.opensearch import indexes
from retrieval.engine.opensearch.cluster import Cluster, Missing
from retrieval.engine.opensearch.copies import CopyCache
from retrieval.engine.opensearch.indexes import IndexWriter
from retrieval.engine.opensearch.queries import all_of
from retrieval.engine.opensearch.searcher import OpenSearcher
from retrieval.engine.tree import Among, And, OneOf
from retrieval.errors import NotFound, Unavailable
from retrieval.store import collections, documents, models
from retrieval.store.collections import State
from retrieval.store.sql.database import Database

_AUDITED = 100
_TRIES = 4
logger = logging.getLogger("nearfold")


def sweep(cluster: Cluster, database: Database) -> None:
    """The indexes are listed first, so that one of a collection which is made meanwhile is not among them."""
    prefix = indexes.library_prefix(database)
    names = indexes.names_like(cluster, prefix)
    with database.reading() as connection:
        living = tuple(f"{prefix}-{state.epoch}-" for state in collections.every(connection))
    for name in names:
        if not name.startswith(living):
            indexes.delete(cluster, name)


class OpenSearchEngine(Follower[OpenSearcher]):
    def __init__(
        self, cluster: Cluster, database: Database, cache: Path, name: str, is_serving: Callable[[], bool]
    ) -> None:
        super().__init__(database, cache, name, is_serving)
        self._cluster, self._copies = cluster, CopyCache()
        self._writer: IndexWriter | None = None

    @property
    def is_loaded(self) -> bool:
        return self._writer is not None

    def _is_intact(self, searcher: OpenSearcher) -> bool:
        return not searcher.is_broken

    def _catch_up(self, progress: Progress) -> OpenSearcher:
        """Documents that are counted short were deleted by another indexer, or else the index has lost them."""
        failures, was_rebuilt = 0, False
        while not (searcher := self._holding(before := self.state())):
            self._cluster.release_points()
            try:
                state, searcher = self._opened(before, progress)
            except Unavailable as error:
                # A cluster that has just lost a node takes a moment to make other copies of its shards the primaries.
                if (failures := failures + 1) == _TRIES:
                    raise
                time.sleep(0.1 * 2**failures * (not isinstance(error, Missing)))
                continue
            if searcher and (searcher.count_held() == state.size or (was_rebuilt and self.state() == state)):
                self._install(searcher)
                return searcher
            if self.state() == state and self._writer and self._writer.suits(state):
                was_rebuilt = True
                self._new_epoch("it does not hold what the database does")
        return searcher

    def _opened(self, state: State, progress: Progress) -> tuple[State, OpenSearcher | None]:
        writer, is_new = self._writer, self._writer is None or not self._writer.suits(state)
        if writer is None or is_new:
            writer, self._copies = IndexWriter(self._cluster, self._database, state), CopyCache()
        self._writer = writer
        state = self._reached(writer, progress)
        if not writer.suits(state) or (writer.reached() or 0) > self.state().sequence:
            return state, None
        if is_new:
            self._remove_replaced(state, writer.name)
        arguments = (self._database, state, writer.model, writer.centres, self._copies, self._renewed)
        return state, OpenSearcher(self._cluster, writer.name, *arguments)

    def _reached(self, writer: IndexWriter, progress: Progress) -> State:
        try:
            return writer.catch_up(progress)
        except NotFound:
            indexes.delete(self._cluster, writer.name)
            raise

    def _renewed(self) -> OpenSearcher:
        return self.recent()[0]

    def _remove_replaced(self, state: State, name: str) -> None:
        """The index of an earlier epoch, analyzer or model goes once the one that replaces it is whole."""
        sweep(self._cluster, self._database)
        for other, version in self._indexes(state):
            if (
                other != name
                and version in (0, state.model)
                and self._writer
                and self._writer.suits(self.state())
            ):
                indexes.delete(self._cluster, other)

    def _indexes(self, state: State) -> list[tuple[str, int]]:
        """Return each index of an epoch with the version of its model."""
        found = indexes.names_like(self._cluster, f"{indexes.library_prefix(self._database)}-{state.epoch}")
        return [(name, int(name.split("-")[3])) for name in found]

    def index_texts(self) -> None:
        self.searcher()

    def prepare(self, version: int, progress: Progress = silent) -> State:
        state = self.state()
        self._reached(IndexWriter(self._cluster, self._database, state._replace(model=version)), progress)
        return state

    def tidy(self, models: Collection[int | None] = ()) -> None:
        """An index is a whole copy of the collection, so none is kept for a model that is older than the active one."""
        state = self.state()
        for name, version in self._indexes(state):
            if version != (state.model or 0) and (
                version < (state.model or 0) or version in models or not self._is_stored(state, version)
            ):
                indexes.delete(self._cluster, name)

    def _is_stored(self, state: State, version: int) -> bool:
        with self._database.reading() as connection:
            return any(one["version"] == version for one in models.described(connection, state.key))

    def expunge(self, progress: Progress = silent, at_once: bool = True) -> None:
        """A merge drops deleted records only once OpenSearch no longer keeps them for recovery, which takes minutes."""
        if at_once:
            self.rebuild("deleted documents are purged", progress)
            return
        name = self.searcher(progress).index
        self.close()
        self._cluster.call("POST", f"/{name}/_flush")
        self._cluster.call("POST", f"/{name}/_forcemerge", only_expunge_deletes="true")

    def audit(self, progress: Progress = silent) -> tuple[list[str], list[str]]:
        """Opening the index compares the number of documents. A sample is compared by its ids and words."""
        before = self.state()
        was_there = IndexWriter(self._cluster, self._database, before).reached() is not None
        searcher = self.searcher(progress)
        mended = ["The index on OpenSearch was missing."] * (not was_there and before.size > 0)
        mended += ["The index on OpenSearch lacked documents."] * (searcher.state.epoch != before.epoch)
        living = searcher.matching(all_of())
        for one in documents.by_doc_ids(
            self._database, before.key, living[:: len(living) // _AUDITED + 1].tolist()
        ):
            own, terms = (
                Among(np.array([one.doc_id])),
                searcher.state.analyzer.for_language(one.language).terms(one.title + "\n" + one.text),
            )
            found = searcher.statistics(terms[:1], And((own, OneOf("id", (one.id,)))))
            if [counts.occurrences for counts in found] != [
                min(terms.count(term), 65_535) for term in terms[:1]
            ]:
                return mended, [f"The index on OpenSearch had other words for {one.id!r}."]
        return mended, []

    def remove(self, state: State) -> None:
        super().remove(state)
        for name, _ in self._indexes(state):
            indexes.delete(self._cluster, name)

    def close(self) -> None:
        with self._changed:
            self._searcher = self._writer = None
        self._copies = CopyCache()
        self._cluster.release_points()
