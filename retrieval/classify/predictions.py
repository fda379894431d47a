"""What a trained classifier or autoencoder says of a text, storing nothing."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from pydantic import Field

from retrieval.base.requests import Request
from retrieval.classify import stored
from retrieval.classify.tangent_words import tangent_words
from retrieval.documents import Json
from retrieval.documents.checks import drafts_of
from retrieval.errors import Conflict
from retrieval.search.requests import Id
from retrieval.search.results.words import still_said
from retrieval.search.view import View
from retrieval.writes import edits

Texts = str | Iterable[str | Mapping[str, Any]]
_BLOCK = 500


class ClassifyOptions(Request):
    top: int | None = Field(None, ge=1, le=1000)
    """Give this many of the best labels, whether or not they are suggested."""


class TangentsRequest(Request):
    id: Id
    limit: int = Field(5, ge=1, le=30)


def classify(view: View, cache: stored.ClassifierCache, texts: Texts, top: int | None) -> Json:
    active, drafts = cache.active(view), drafts_of(texts)
    results = []
    while block := list(islice(drafts, _BLOCK)):
        rows = active.classifier.features.of_drafts(block)
        found = active.classifier.classify(rows, top, [draft.full_text for draft in block])
        results += [{"id": draft.id, "labels": labels} for draft, labels in zip(block, found, strict=True)]
    return {"results": results, "classifier": active.version}


def tangents(view: View, request: TangentsRequest) -> Json:
    document = edits.find(view.database, view.state.name, request.id)
    model = view.trained("Finding tangents")
    autoencoder = stored.autoencoder(view, view.version)
    if autoencoder is None:
        message = "This model's tangents are not trained yet. Call `indexer.train_tangents(collection)`."
        raise Conflict(message, "no_tangents")
    found = tangent_words(model, autoencoder, document.full_text, request.limit)
    found = [one | {"added": still_said(view, one["added"])} for one in found]
    return {"id": document.id, "model": view.version, "tangents": found}
