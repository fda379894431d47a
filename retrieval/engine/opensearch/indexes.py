"""One index on OpenSearch, and bringing it up to the change sequence.

Its name holds all that decides its content, so a new model, analyzer or epoch gets a new index beside the old one.
Any number of processes may write to it at once, since every record carries the sequence number at which it was read.
"""

import base64
import logging
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np
import xxhash

from retrieval.base.arrays import Floats, unit
from retrieval.base.executor import spread
from retrieval.base.progress import Progress, Step
from retrieval.engine.opensearch.cluster import Cluster, Missing, unavailable, whole
from retrieval.engine.opensearch.records import LAYOUT, Batch, Recorder, action, body_of_index
from retrieval.errors import Unavailable
from retrieval.spaces.model import Model
from retrieval.store import collections, documents, models, vectors
from retrieval.store.collections import State
from retrieval.store.sql.database import Database

CELLED_FROM = 20_000
"""Documents. With fewer when its index is made, a collection's codes are all scanned."""
_STEP, _BATCH, _BULK_BYTES = 10_000, 500, 8_000_000
_DOCUMENTS_A_CELL, _MOST_CELLS, _SAMPLED_A_CELL = 100, 2048, 16
logger = logging.getLogger("nearfold")


def library_prefix(database: Database) -> str:
    """A copy of a library has the same epochs, and must not write to the original's indexes."""
    return f"nearfold-{xxhash.xxh3_64_hexdigest(database.place.encode(errors='replace'))}"


def name_of(database: Database, state: State) -> str:
    with database.reading() as connection:
        stamp = state.model and models.stamp(connection, state.key, state.model)
    tokens = sorted(own["token"] for own in state.stored_spaces.values())
    content = repr((LAYOUT, state.analyzer.fingerprint, state.time_zone, stamp, tokens))
    return f"{library_prefix(database)}-{state.epoch}-{state.model or 0}-{xxhash.xxh3_64_hexdigest(content.encode())}"


def names_like(cluster: Cluster, prefix: str) -> list[str]:
    return [name.removesuffix("-data") for name in cluster.call("GET", f"/{prefix}-*/_alias")]


def delete(cluster: Cluster, name: str) -> None:
    with suppress(Missing):
        cluster.call("DELETE", f"/{name}-data")


class IndexWriter:
    def __init__(self, cluster: Cluster, database: Database, state: State) -> None:
        """The state says which index it is. Its model need not be the active one."""
        self._cluster, self._database, self._state = cluster, database, state
        self.name, self.model = name_of(database, state), None
        if state.model is not None:
            with database.reading() as connection:
                self.model = Model.from_bytes(models.data(connection, state.key, state.model))
        self.centres: Floats | None = None
        self._has_centres = False

    def suits(self, state: State) -> bool:
        return all(
            getattr(state, name) == getattr(self._state, name)
            for name in ("epoch", "language", "analyzer_version", "time_zone", "model", "spaces")
        )

    def _stored(self, id: str, field: str) -> str | None:
        """This reads the primary, and sees what has not been refreshed."""
        with suppress(Missing):
            reply = self._cluster.call(
                "GET", f"/{self.name}/_doc/{id}", stored_fields=field, preference="_primary"
            )
            return str(reply["fields"][field][0])
        return None

    def reached(self) -> int | None:
        """Return the sequence number up to which the rows are indexed, or None if there is no index."""
        return None if (note := self._stored("progress", "note")) is None else int(note)

    def catch_up(self, progress: Progress) -> State:
        """Return a state all of whose changes are searchable. After a kill, it goes on from the last step."""
        if (since := self.reached()) is None:
            since = self._create()
        if not self._has_centres and (data := self._stored("cells", "centres")) is not None and self.model:
            self.centres = (
                np.frombuffer(base64.b64decode(data), "<f4").reshape(
                    -1, self.model.encoders["detail"].network.sizes[-1]
                )
                if data
                else None
            )
        self._has_centres, done = True, 0
        while True:
            state, until, docs, deleted = self._changes(since)
            if state.epoch != self._state.epoch or state.sequence < since:
                return state
            recorder = Recorder(self._state, self.model, self.centres)
            for actions in spread(partial(Recorder.actions, recorder), self._batches(docs)):
                self._send(actions)
                progress(
                    Step("Indexing on OpenSearch", min(done := done + len(actions), state.size), state.size)
                )
            self._send([action("delete", doc, until) for doc in deleted])
            if until > since:
                self._cluster.bulk(self.name, [action("index", "progress", until, {"note": str(until)})])
            if (since := until) == state.sequence:
                self._refresh()
                return state

    def _refresh(self) -> None:
        """A copy that is not assigned is counted in `total`, and searches never reach it."""
        # A refresh waits a minute for a shard that is missing, and a search says so at once.
        whole(self._cluster.call("POST", f"/{self.name}/_search", {"size": 0, "track_total_hits": False}))
        if self._cluster.call("POST", f"/{self.name}/_refresh")["_shards"]["failed"]:
            raise unavailable("a shard could not be refreshed")

    def _create(self) -> int:
        logger.info("OpenSearch has no index %s, which is built from the start.", self.name)
        try:
            self._cluster.call("PUT", f"/{self.name}-data", body_of_index(self._cluster.settings, self.name))
        except Unavailable as error:
            if "resource_already_exists" not in error.message:
                raise
        # Of processes that start together, the first decides the cells for all.
        centres = base64.b64encode(self._trained_centres().tobytes())
        self._cluster.bulk(self.name, [b'{"create":{"_id":"cells"}}\n{"centres":"%b"}\n' % centres])
        self._has_centres, self.centres = False, None
        return 0

    def _trained_centres(self) -> Floats:
        import faiss

        with self._database.reading() as connection:
            state = collections.get(connection, self._state.name)
        if self.model is None or state.size < CELLED_FROM:
            return np.empty(0, np.float32)
        cells = min(state.size // _DOCUMENTS_A_CELL, _MOST_CELLS)
        docs = np.linspace(
            0, state.next_key - 1, cells * _SAMPLED_A_CELL * state.next_key // state.size, dtype=np.int64
        )
        blocks = (
            documents.by_doc_ids(self._database, state.key, list(own))
            for own in documents.chunks(np.unique(docs).tolist())
        )
        codes = unit(
            np.concatenate(
                [self.model.encode([one.full_text[:20_000] for one in block], "detail") for block in blocks]
            )
        )
        means = faiss.Kmeans(
            codes.shape[1], min(cells, len(codes)), niter=8, spherical=True, min_points_per_centroid=1
        )
        means.train(codes)
        return np.asarray(means.centroids)

    def _changes(self, since: int) -> tuple[State, int, list[int], list[int]]:
        """Return the state, the number that one step reaches, and the doc ids that it writes and deletes."""
        with self._database.snapshot() as connection:
            state = collections.get(connection, self._state.name)
            sources = [
                partial(vectors.written, connection, state.key, name) for name in self._state.stored_spaces
            ]
            sources.append(partial(documents.written, connection, state.key))
            firsts = [source(since, most=_STEP) for source in sources]
            until = min([state.sequence, *(own[-1][0] for own in firsts if len(own) == _STEP)])
            docs = {doc for source in sources for _, doc in source(since, until=until)}
            return (
                state,
                until,
                sorted(docs),
                documents.deleted_docs(connection, state.key, since, until) if since else [],
            )

    def _batches(self, docs: list[int]) -> Iterator[Batch]:
        for block in documents.chunks(docs, _BATCH):
            with self._database.snapshot() as connection:
                state = collections.get(connection, self._state.name)
                found = documents.stored(connection, state.key, "key", block)
                held = vectors.of_docs(connection, state.key, list(self._state.stored_spaces), block)
            yield Batch(state.sequence, found, held)

    def _send(self, actions: list[bytes]) -> None:
        block, size = list[bytes](), 0
        for one in (*actions, b""):
            if block and (not one or size + len(one) > _BULK_BYTES):
                self._cluster.bulk(self.name, block)
                block, size = [], 0
            block.append(one)
            size += len(one)
