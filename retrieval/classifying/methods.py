"""The methods of a collection that classify and review."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np
from pydantic import Field

from retrieval.classifying import stored, suggestions
from retrieval.classifying.bags import Bags
from retrieval.classifying.recall import RecallRequest, recall
from retrieval.classifying.review import ReviewRequest, queue
from retrieval.classifying.tangent_words import tangent_words
from retrieval.documents import Json
from retrieval.errors import Conflict
from retrieval.index.indexes import Indexes
from retrieval.index.view import View
from retrieval.progress import Progress, silent
from retrieval.requests import Request
from retrieval.search.requests import Id
from retrieval.store import collections, documents
from retrieval.store.database import Database
from retrieval.writing import editing
from retrieval.writing.checks import drafts_of

Texts = str | Iterable[str | Mapping[str, Any]]
_BLOCK = 500


class ClassifyOptions(Request):
    top: int | None = Field(None, ge=1, le=1000)
    """Give this many of the best labels, whether or not they are suggested."""


class TangentsRequest(Request):
    id: Id
    limit: int = Field(5, ge=1, le=30)


class Classifying:
    def __init__(self, name: str, database: Database, indexes: Indexes) -> None:
        self.name, self.database, self.indexes = name, database, indexes
        self._active: stored.Active | None = None
        self._bags: Bags | None = None
        self._suggested_until: dict[str, int] = {}

    def classifier(self) -> Json:
        """How the active classifier was trained, and how well it did in cross-validation."""
        with self.database.snapshot() as connection:
            return stored.describe(connection, self.name)

    def _load(self, view: View) -> stored.Active:
        active = self._active = stored.load(view, self._active)
        return active

    def classify(self, texts: Texts, top: int | None = None) -> Json:
        """A result for each text or document, storing nothing. Its `labels` are empty where it abstains."""
        top = ClassifyOptions.checked({"top": top}).top
        active, drafts = self._load(self.indexes.view()), drafts_of(texts)
        results = []
        while block := list(islice(drafts, _BLOCK)):
            found = active.classifier.classify([draft.full_text for draft in block], top)
            results += [
                {"id": draft.id, "labels": labels} for draft, labels in zip(block, found, strict=True)
            ]
        return {"results": results, "classifier": active.version}

    def suggest(self, progress: Progress = silent) -> Json:
        """Stores suggestions for every document, and from now on for those that are added or rewritten."""
        view = self.indexes.view(progress)
        self._load(view)
        with self.database.writing() as connection:
            collections.update(connection, view.state.key, suggesting=True)
        view = self.indexes.view(progress)
        active, keys = self._load(view), np.flatnonzero(view.alive).tolist()
        suggested = suggestions.store(view, active, keys, progress)
        return {"classifier": active.version, "documents": len(keys), "suggested": suggested}

    def _suggest_for_new(self, progress: Progress = silent) -> None:
        """The first call looks at every document, in case a writer was killed before it got this far."""
        if not self.indexes.state().suggesting:
            return
        view = self.indexes.view(progress)
        state = view.state
        with self.database.reading() as connection:
            keys = documents.unsuggested_keys(
                connection, state.key, self._suggested_until.get(state.epoch, 0)
            )
        if keys:
            suggestions.store(view, self._load(view), keys, progress)
        self._suggested_until = {state.epoch: state.next_key}

    def review(self, label: str, **parameters: Any) -> Json:
        """The documents most worth judging next for a label. Takes `order`, `limit` and `filter`."""
        request = ReviewRequest.checked({"label": label, **parameters})

        def answer(view: View) -> Json:
            bags = self._bags
            self._bags = bags = bags if bags and bags.suits(view) else Bags(view)
            return queue(view, bags, request)

        return self.indexes.read(answer)

    def recall(self, label: str, **parameters: Any) -> Json:
        """The share of a label's documents found so far, from those judged in `random` order. Takes `filter`."""
        request = RecallRequest.checked({"label": label, **parameters})
        return self.indexes.read(lambda view: recall(view, request))

    def tangents(self, id: str | int, limit: int | None = None) -> Json:
        """The ways in which a document could vary and stay typical, as words added and removed."""
        request, view = TangentsRequest.checked({"id": id, "limit": limit}), self.indexes.view()
        document, model = editing.find(self.database, self.name, id), view.trained("Finding tangents").model
        autoencoder = stored.autoencoder(view, view.model)
        if autoencoder is None:
            message = "This model's tangents are not trained yet. Call `indexer.train_tangents(collection)`."
            raise Conflict(message, "no_tangents")
        found = tangent_words(model, autoencoder, document.full_text, request.limit)
        return {"id": document.id, "model": view.model, "tangents": found}
