"""Routes that classify documents."""

from typing import Any

from flask import Response

from indexer.tasks.kinds import enqueue, enqueue_once
from indexer.training.classifier.options import ClassifierOptions
from retrieval.classify.predictions import ClassifyOptions, TangentsRequest
from retrieval.collection import Collection
from retrieval.documents import Json
from retrieval.documents.checks import drafts_of
from retrieval.errors import Conflict, NotFound
from server.api.models import accepted
from server.api.routes import COLLECTION, route
from server.schemas.classifiers import Classifications, Classifier, Tangents
from server.schemas.common import Task


class ClassifierTraining(ClassifierOptions):
    suggest: bool = False
    """Store suggestions once it is trained, and for later documents as they come."""


class ClassifierEvaluating(ClassifierOptions):
    test: list[dict[str, Any]] | None = None
    """Labelled documents. Without them, a part of the collection's labels is held out."""


class Classifying(ClassifyOptions):
    texts: list[str | dict[str, Any]]
    """Texts, or documents."""


@route("POST", f"{COLLECTION}/classifier", "write", Task, body=ClassifierTraining, statuses=(202,))
def train_classifier(collection: Collection, asked: ClassifierTraining) -> Response:
    """Train a classifier on the labelled documents, helped by the unlabelled. The task's result describes it."""
    return accepted(enqueue(collection, "classifier", asked.model_dump()))


@route("GET", f"{COLLECTION}/classifier", "read", Classifier)
def get_classifier(collection: Collection) -> Json:
    """The active classifier."""
    try:
        return collection.classifier()
    except Conflict as error:
        raise NotFound(error.message, error.code) from None


@route(
    "POST", f"{COLLECTION}/classifier/evaluations", "write", Task, body=ClassifierEvaluating, statuses=(202,)
)
def evaluate_classifier(collection: Collection, asked: ClassifierEvaluating) -> Response:
    """Make a classification report. The task's result names it."""
    for _ in drafts_of(asked.test or []):
        pass
    return accepted(enqueue(collection, "evaluate-classifier", dict(asked)))


@route("POST", f"{COLLECTION}/classify", "read", Classifications, body=Classifying)
def classify(collection: Collection, asked: Classifying) -> Json:
    """Labels for each text, best first, storing nothing. The list is empty where the classifier abstains."""
    return collection.classify(asked.texts, asked.top)


@route("POST", f"{COLLECTION}/suggestions", "write", Task, statuses=(202,))
def store_suggestions(collection: Collection) -> Response:
    """Store suggestions for every document, and for later ones as they come."""
    collection.classifier()
    return accepted(enqueue(collection, "suggest", {}))


@route("GET", f"{COLLECTION}/tangents", "read", Tangents, query=TangentsRequest, may_queue=True)
def tangents(collection: Collection, asked: TangentsRequest) -> Json | Response:
    """A document's tangents as words. On first need the reply is 202, with the task that trains them."""
    try:
        return collection.tangents(asked.id, asked.limit)
    except Conflict as error:
        if error.code != "no_tangents":
            raise
    return accepted(enqueue_once(collection, "tangents"))
