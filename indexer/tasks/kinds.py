"""What each kind of task does. A job takes a collection, its JSON options and `progress`, and returns JSON."""

import pkgutil
from collections.abc import Callable
from typing import Any

from retrieval.base.progress import Progress
from retrieval.collection import Collection
from retrieval.documents import Json
from retrieval.store import collections, tasks

# By name, so that enqueueing imports none of them.
_JOBS = {
    "train": "indexer.training.collection:train",
    "pretrained": "indexer.training.pretrained:add_pretrained",
    "encode": "indexer.training.pretrained:encode_new",
    "evaluate": "indexer.tasks.kinds:evaluate",
    "tune": "retrieval.collection:Collection.tune",
    "classifier": "indexer.training.classifier.collection:train_classifier",
    "evaluate-classifier": "indexer.tasks.kinds:evaluate_classifier",
    "suggest": "retrieval.collection:Collection.suggest",
    "tangents": "indexer.training.classifier.collection:train_tangents",
}


def job(kind: str) -> Callable[..., Json]:
    found: Callable[..., Json] = pkgutil.resolve_name(_JOBS[kind])
    return found


def evaluate(collection: Collection, progress: Progress, **options: Any) -> Json:
    report = collection.evaluate(**options, progress=progress)
    return {"report": report["id"], "verdict": report["verdict"]}


def evaluate_classifier(collection: Collection, progress: Progress, **options: Any) -> Json:
    from indexer.training.classifier import learning_curve

    report = learning_curve.evaluate_classifier(collection, **options, progress=progress)
    return {"report": report["id"], "verdict": report["verdict"]}


def enqueue(collection: Collection, kind: str, options: Json) -> Json:
    """The task, for a worker to take."""
    with collection.database.writing() as connection:
        state = collections.get(connection, collection.name, lock=True)
        return tasks.get(connection, tasks.enqueue(connection, state.key, kind, options))


def enqueue_once(collection: Collection, kind: str, options: Json | None = None) -> Json:
    """The task of this kind and these options that is already waiting or running, or else a new one."""
    with collection.database.writing() as connection:
        state = collections.get(connection, collection.name, lock=True)
        for id in tasks.unfinished(connection, state.key, kind, options or {}):
            if (task := tasks.get(connection, id))["status"] in tasks.OPEN:
                return task
        return tasks.get(connection, tasks.enqueue(connection, state.key, kind, options or {}))
