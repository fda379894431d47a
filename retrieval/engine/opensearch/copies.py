"""Groups of copies for a collection on OpenSearch.

Finding them compares every document with every other, which no query can do. So a process that is asked for them reads
the texts once, and keeps each one's sketch and the few fields that matter. It then reads only what changes.
"""

import threading
from typing import TYPE_CHECKING, Any

import numpy as np

from retrieval.base import budget
from retrieval.base.arrays import mask_of
from retrieval.copies.groups import CopyFinder, Groups
from retrieval.copies.sketches import Sketches, sketch
from retrieval.engine.columns import Column, Values
from retrieval.engine.fields import METADATA, items_at, typed
from retrieval.errors import InvalidInput
from retrieval.store import documents, splits
from retrieval.store.sql.database import Database
from retrieval.text.analysis import analyse_texts

if TYPE_CHECKING:
    from retrieval.engine.opensearch.searcher import OpenSearcher

MOST_DOCUMENTS = 2_000_000


class CopyCache:
    """It serves one epoch and one analyzer."""

    def __init__(self) -> None:
        self._finder, self._lock = CopyFinder(), threading.Lock()
        self._sketches: list[Sketches] = []
        self._next_key = 0
        self._fields: dict[str, tuple[int, Values, dict[int, list[int]]]] = {}
        """By name: the sequence number that it has reached, its values, and their numbers by doc id."""

    def groups(self, database: Database, searcher: "OpenSearcher") -> Groups:
        state = searcher.state
        if state.size > MOST_DOCUMENTS:
            raise InvalidInput(
                f"On OpenSearch, copies are found in collections of up to {MOST_DOCUMENTS:,} documents. "
                "Leave out `distinct`, and judge with `copies` off.",
                "not_on_opensearch",
            )
        alive, parts = (
            mask_of(searcher.matching({"match_all": {}}), state.next_key),
            np.zeros(state.next_key, np.int64),
        )
        with database.reading() as connection:
            split = splits.parts(connection, state.key)
        docs = searcher.doc_ids(list(split))
        parts[docs[docs >= 0]] = np.array(list(split.values()))[docs >= 0]
        names = [name.removeprefix(METADATA) for name in searcher.field_names()]
        with self._lock:
            for batch in documents.text_batches(database.reading, state.key, self._next_key, state.next_key):
                budget.check()
                self._sketches.append(sketch(analyse_texts(state.analyzer, batch)))
                self._next_key = batch[-1][0] + 1
            known = [own.rows(np.flatnonzero(own.docs < state.next_key)) for own in self._sketches]
            alive &= mask_of(
                np.concatenate([np.empty(0, np.int64), *(own.docs for own in known)]), len(alive)
            )
            return self._finder.groups(
                lambda: known,
                alive,
                names,
                lambda name: self._column(database, searcher, name, alive),
                parts,
                lambda wanted: documents.by_doc_ids(database, state.key, wanted),
            )

    def _column(self, database: Database, searcher: "OpenSearcher", name: str, alive: Any) -> Column:
        state = searcher.state
        since, shared, numbers = self._fields.get(name, (0, Values(), {}))
        with database.reading() as connection:
            for block in documents.chunks(documents.written(connection, state.key, since), 5000):
                for entry in documents.entries(connection, state.key, "key", [doc for _, doc in block]):
                    numbers[entry.doc_id] = [
                        shared.number(own)
                        for own in dict.fromkeys(map(typed, items_at(entry.metadata, name)))
                    ]
        self._fields[name] = max(since, state.sequence), shared, numbers
        pairs = np.array(
            [(doc, one) for doc, own in numbers.items() if doc < len(alive) and alive[doc] for one in own],
            np.int64,
        ).reshape(-1, 2)
        return Column(pairs[:, 0], pairs[:, 1], shared, len(alive))
