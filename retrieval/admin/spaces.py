"""The methods of a collection that list its spaces and look after the stored ones."""

from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from retrieval.base.arrays import Array
from retrieval.base.executor import spread
from retrieval.base.progress import Progress, silent
from retrieval.documents import Json
from retrieval.documents.checks import drafts_of
from retrieval.documents.vectors import PRETRAINED
from retrieval.errors import Conflict, InvalidInput
from retrieval.index.index import Index
from retrieval.index.snapshot import Snapshot
from retrieval.store import collections, tasks, vectors
from retrieval.store.changes import changing
from retrieval.store.collections import State
from retrieval.store.sql.database import Database
from retrieval.writes import spaces


class Spaces:
    name: str
    database: Database
    index: Index

    def spaces(self) -> list[Json]:
        """Each space with its kind, the length of its vectors, and how many documents have one."""
        return _described(self.index.snapshot())

    def encode(self, texts: Any, space: str = "topic") -> Array:
        """A row for each text or document, storing nothing."""
        snapshot = self.index.snapshot()
        if space in snapshot.state.supplied_spaces:
            raise InvalidInput(f"The space {space!r} holds your own vectors, and can read no text.")
        encode = (
            snapshot.space(space).encode
            if space == PRETRAINED
            else partial(snapshot.trained("Encoding").model.encode, space=space)
        )
        remaining = (draft.full_text for draft in drafts_of(texts))
        return np.concatenate([encode([]), *spread(encode, iter(lambda: list(islice(remaining, 1000)), []))])

    def encode_pretrained(self, model: str | None = None, progress: Progress = silent) -> Json:
        """Gives each document that lacks one a `pretrained` vector. `model` names the model, or replaces it."""
        from retrieval.writes import pretrained

        if model is not None:
            pretrained.choose(self.database, self.name, str(model))
        pretrained.encode_missing(self.database, self.name, progress, download=True)
        return next(one for one in _described(self.index.snapshot(progress)) if one["name"] == PRETRAINED)

    def delete_space(self, space: str) -> Json:
        """Removes the pretrained space or a supplied one, with its vectors."""
        with changing(self.database, self.name) as change:
            definition = spaces.remove(change, space)
        self.index.forget_space(definition)
        self.database.forget_deleted()
        return {"deleted_space": space}

    def _supplied(self, key: int) -> Json:
        with self.database.reading() as connection:
            return vectors.supplied(connection, self.index.state(), [key]).get(key, {})

    def _encode_new(self, before: State, progress: Progress = silent) -> list[str]:
        """Encode the texts that were stored since a state, or in a server leave them to a task. Return notices."""
        state = self.index.state()
        if PRETRAINED not in state.stored_spaces or state.next_key == before.next_key:
            return []
        if self.index.is_serving():
            self._enqueue_encoding()
            return []
        from retrieval.writes import pretrained

        try:
            pretrained.encode_missing(
                self.database, self.name, progress, download=False, start=before.next_key
            )
        except Conflict as error:
            return [f"The documents are stored, but have no pretrained vectors yet. {error.message}"]
        return []

    def _enqueue_encoding(self) -> None:
        """A task that is already running has made its list, so only one that still waits will do."""
        with self.database.writing() as connection:
            key = collections.get(connection, self.name, lock=True).key
            waiting = (
                tasks.get(connection, id)["status"] for id in tasks.unfinished(connection, key, "encode", {})
            )
            if "enqueued" not in waiting:
                tasks.enqueue(connection, key, "encode", {})


def _described(snapshot: Snapshot) -> list[Json]:
    found = []
    for name in snapshot.space_names:
        held = snapshot.reader(name).holding(snapshot.space(name).tables[0], None)
        own: Json = {"name": name, "documents": int(np.count_nonzero(held))}
        if (definition := snapshot.state.stored_spaces.get(name)) is None:
            own |= {
                "kind": "learned",
                "dimensions": snapshot.trained(name).model.encoders[name].network.sizes[-1],
            }
        elif name == PRETRAINED:
            shown = ("dimensions", "model", "revision", "pooling", "query_prefix", "passage_prefix")
            own |= {"kind": PRETRAINED} | {part: definition[part] for part in shown}
        else:
            own |= {"kind": "supplied", "dimensions": definition["dimensions"]}
        found.append(own)
    return found
