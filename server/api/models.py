"""Routes for models and reports. Long work is answered with a task."""

from typing import Any, Literal

from flask import Response, request
from pydantic import Field

import retrieval
from indexer.export.model import ModelFiles
from indexer.tasks.kinds import enqueue, enqueue_once
from indexer.training.options import TrainOptions
from retrieval.admin.reports import check_evaluation
from retrieval.base.requests import Request
from retrieval.collection import Collection
from retrieval.documents import Json
from retrieval.documents.checks import drafts_of
from server.api.routes import COLLECTION, JSON, check_received, json_reply, route
from server.pages.routes import REPORT_POLICY
from server.schemas.collections import DeletedModel, Model, Models, Report, Reports
from server.schemas.common import File, Task, Text
from server.schemas.searches import Untuned

_ZIP = "application/zip"


class Training(TrainOptions):
    activate: bool = True


class Evaluating(Request):
    test: list[dict[str, Any]] | None = None
    """Labelled documents. Without these or queries, the held-out documents or the collection are used."""
    queries: dict[str, str] | None = None
    """Text by query id."""
    qrels: dict[str, dict[str, int]] | None = None
    """Grades by query id, then document id."""
    exclude_self: bool = False
    """Leave out a hit whose id is its query's, as BEIR does."""
    models: list[int] = Field(default_factory=list, max_length=10)


class Tuning(Request):
    queries: dict[str, str]
    """Text by query id."""
    qrels: dict[str, dict[str, int]]
    """Grades by query id, then document id."""


class Form(Request):
    format: Literal["json", "html", "trec"] | None = None
    """By default as the Accept header says."""


def accepted(task: Json) -> Response:
    response = json_reply(task, 202)
    response.headers["Location"] = f"/v1/tasks/{task['id']}"
    return response


@route("POST", f"{COLLECTION}/train", "admin", Task, body=Training, statuses=(202,))
def train(collection: Collection, asked: Training) -> Response:
    """Train a new model. The old one serves until it is ready. The same request again joins the open task."""
    return accepted(enqueue_once(collection, "train", asked.model_dump()))


@route("GET", f"{COLLECTION}/models", "read", Models)
def list_models(collection: Collection) -> Json:
    """Every kept model, with how it was trained."""
    return {"models": collection.models()}


@route("GET", f"{COLLECTION}/model", "read", {_ZIP: File})
def export_model(collection: Collection) -> Response:
    """The active model as a zip: its weights, vocabulary and card, and each space's codes and FAISS index."""
    files = ModelFiles(collection)
    headers = {"Content-Disposition": f"attachment; filename=model-{files.summary['model']}.zip"}
    return Response(files.zipped(), mimetype=_ZIP, headers=headers)


@route(
    "POST",
    f"{COLLECTION}/models",
    "admin",
    Model,
    raw_body={_ZIP: File, "application/octet-stream": File},
    statuses=(201,),
)
def import_model(collection: Collection) -> Json:
    """Keep a model from an export's zip or its model.safetensors. It serves once it is activated."""
    body = request.get_data(cache=False)
    check_received(len(body))
    return collection.add_model(retrieval.Model.load(body))


@route("POST", f"{COLLECTION}/models/<int:version>/activate", "admin", Model)
def activate_model(collection: Collection, version: int) -> Json:
    """Serve another model, new or old."""
    return collection.activate(version)


@route("DELETE", f"{COLLECTION}/models/<int:version>", "admin", DeletedModel)
def delete_model(collection: Collection, version: int) -> Json:
    """Remove a model that is not active."""
    return collection.delete_model(version)


@route("POST", f"{COLLECTION}/evaluations", "write", Task, body=Evaluating, statuses=(202,))
def evaluate(collection: Collection, asked: Evaluating) -> Response:
    """Make a precision-recall report. The task's result names it."""
    check_evaluation(asked.test, asked.queries, asked.qrels)
    for _ in drafts_of(asked.test or []):
        pass
    return accepted(enqueue(collection, "evaluate", dict(asked)))


@route("POST", f"{COLLECTION}/tuning", "admin", Task, body=Tuning, statuses=(202,))
def tune(collection: Collection, asked: Tuning) -> Response:
    """Fit the ranking to judged queries. The task's result says whether the weights won, and were kept."""
    return accepted(enqueue(collection, "tune", dict(asked)))


@route("DELETE", f"{COLLECTION}/tuning", "admin", Untuned)
def untune(collection: Collection) -> Json:
    """Go back to the weights that ship."""
    return collection.untune()


@route("GET", f"{COLLECTION}/evaluations", "read", Reports)
def list_reports(collection: Collection) -> Json:
    """The stored reports, newest first."""
    return {"evaluations": collection.reports()}


@route(
    "GET",
    f"{COLLECTION}/evaluations/<int:id>",
    "read",
    {JSON: Report, "text/html": Text, "text/plain": Text},
    query=Form,
)
def get_report(collection: Collection, id: int, asked: Form) -> Json | Response:
    """A report as JSON or one HTML page, or a judged report's ranking as a TREC run."""
    from retrieval.evaluation.html import render
    from retrieval.evaluation.judged_report import trec_run_lines

    report = collection.report(id)
    prefers_html = request.accept_mimetypes.best_match(["application/json", "text/html"]) == "text/html"
    if asked.format == "trec":
        return Response("".join(f"{line}\n" for line in trec_run_lines(report)), mimetype="text/plain")
    if asked.format == "html" or (asked.format is None and prefers_html):
        return Response(
            render(report), mimetype="text/html", headers={"Content-Security-Policy": REPORT_POLICY}
        )
    return report
