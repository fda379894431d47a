"""Storing a classifier's suggestions beside the documents."""

from collections.abc import Sequence

import numpy as np

from retrieval.base.progress import Progress, Step, silent
from retrieval.classify.stored import Active, ClassifierCache
from retrieval.documents import Json
from retrieval.search.view import Index, View
from retrieval.store import collections, documents
from retrieval.store.changes import changing

_BLOCK = 500


def store(view: View, active: Active, docs: Sequence[int], progress: Progress) -> int:
    """How many of the documents got a suggestion. It stops if another classifier takes over."""
    suggested = 0
    for start in range(0, len(docs), _BLOCK):
        block = view.fetch(docs[start : start + _BLOCK])
        results = active.classifier.classify(active.classifier.features.of_documents(view, block))
        found = {document.doc_id: labels for document, labels in zip(block, results, strict=True)}
        with changing(view.database, view.state.name) as change:
            if (change.state.key, change.state.classifier) != (view.state.key, active.version):
                break
            # Read again under the lock, or a label given meanwhile would be overwritten.
            changed = []
            for entry in documents.entries(change.connection, change.state.key, "key", list(found)):
                kept = [
                    one for one in found[entry.doc_id] if entry.review.get(one["label"], "added") == "added"
                ]
                suggested += bool(kept)
                if kept != entry.suggested:
                    entry.suggested = kept
                    changed.append(entry)
            change.update(changed)
        progress(Step("Suggesting labels", min(start + _BLOCK, len(docs)), len(docs)))
    return suggested


def suggest_for_all(index: Index, cache: ClassifierCache, progress: Progress) -> Json:
    view = index.view(progress)
    cache.active(view)
    with view.database.writing() as connection:
        collections.update(connection, view.state.key, suggesting=True)
    view = index.view(progress)
    active, docs = cache.active(view), np.flatnonzero(view.alive).tolist()
    suggested = store(view, active, docs, progress)
    return {"classifier": active.version, "documents": len(docs), "suggested": suggested}


def suggest_for_new(index: Index, cache: ClassifierCache, progress: Progress = silent) -> None:
    """The first call looks at every document, in case a writer was killed before it got this far."""
    view = index.view(progress)
    state = view.state
    with view.database.reading() as connection:
        docs = documents.unsuggested_docs(connection, state.key, cache.suggested_until.get(state.epoch, 0))
    if docs:
        store(view, cache.active(view), docs, progress)
    cache.suggested_until = {state.epoch: state.next_key}
