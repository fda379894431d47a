"""The methods of a collection that classify."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np
from pydantic import Field

from retrieval.base.progress import Progress, silent
from retrieval.base.requests import Request
from retrieval.classify import stored, suggestions
from retrieval.classify.tangent_words import tangent_words
from retrieval.documents import Json
from retrieval.documents.checks import drafts_of
from retrieval.errors import Conflict
from retrieval.index.index import Index
from retrieval.index.snapshot import Snapshot
from retrieval.review.reviewing import Reviewing
from retrieval.search.requests import Id
from retrieval.store import collections, documents
from retrieval.store.sql.database import Database
from retrieval.writes import edits

Texts = str | Iterable[str | Mapping[str, Any]]
_BLOCK = 500


class ClassifyOptions(Request):
    top: int | None = Field(None, ge=1, le=1000)
    """Give this many of the best labels, whether or not they are suggested."""


class TangentsRequest(Request):
    id: Id
    limit: int = Field(5, ge=1, le=30)


class Classifying(Reviewing):
    def __init__(self, name: str, database: Database, index: Index) -> None:
        super().__init__(name, database, index)
        self._active: stored.Active | None = None
        self._suggested_until: dict[str, int] = {}

    def close(self) -> None:
        """Let go of the index, the model and the classifier. Any use loads them again."""
        super().close()
        self._active = None

    def classifier(self) -> Json:
        """How the active classifier was trained, and how well it did in cross-validation."""
        with self.database.snapshot() as connection:
            return stored.describe(connection, self.name)

    def _load(self, snapshot: Snapshot) -> stored.Active:
        active = self._active = stored.load(snapshot, self._active)
        return active

    def classify(self, texts: Texts, top: int | None = None) -> Json:
        """A result for each text or document, storing nothing. Its `labels` are empty where it abstains."""
        top = ClassifyOptions.checked({"top": top}).top
        active, drafts = self._load(self.index.snapshot()), drafts_of(texts)
        results = []
        while block := list(islice(drafts, _BLOCK)):
            rows = active.classifier.features.of_drafts(block)
            found = active.classifier.classify(rows, top, [draft.full_text for draft in block])
            results += [
                {"id": draft.id, "labels": labels} for draft, labels in zip(block, found, strict=True)
            ]
        return {"results": results, "classifier": active.version}

    def suggest(self, progress: Progress = silent) -> Json:
        """Stores suggestions for every document, and from now on for those that are added or rewritten."""
        snapshot = self.index.snapshot(progress)
        self._load(snapshot)
        with self.database.writing() as connection:
            collections.update(connection, snapshot.state.key, suggesting=True)
        snapshot = self.index.snapshot(progress)
        active, keys = self._load(snapshot), np.flatnonzero(snapshot.alive).tolist()
        suggested = suggestions.store(snapshot, active, keys, progress)
        return {"classifier": active.version, "documents": len(keys), "suggested": suggested}

    def _suggest_for_new(self, progress: Progress = silent) -> None:
        """The first call looks at every document, in case a writer was killed before it got this far."""
        if not self.index.state().suggesting:
            return
        snapshot = self.index.snapshot(progress)
        state = snapshot.state
        with self.database.reading() as connection:
            keys = documents.unsuggested_keys(
                connection, state.key, self._suggested_until.get(state.epoch, 0)
            )
        if keys:
            suggestions.store(snapshot, self._load(snapshot), keys, progress)
        self._suggested_until = {state.epoch: state.next_key}

    def tangents(self, id: str | int, limit: int | None = None) -> Json:
        """The ways in which a document could vary and stay typical, as words added and removed."""
        request, snapshot = TangentsRequest.checked({"id": id, "limit": limit}), self.index.snapshot()
        document, model = (
            edits.find(self.database, self.name, id),
            snapshot.trained("Finding tangents").model,
        )
        autoencoder = stored.autoencoder(snapshot, snapshot.model)
        if autoencoder is None:
            message = "This model's tangents are not trained yet. Call `indexer.train_tangents(collection)`."
            raise Conflict(message, "no_tangents")
        found = tangent_words(model, autoencoder, document.full_text, request.limit)
        return {"id": document.id, "model": snapshot.model, "tangents": found}
