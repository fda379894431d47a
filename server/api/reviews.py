"""Routes that judge documents, share out a review, and give its record."""

from typing import Literal

from flask import Response
from pydantic import AliasChoices, Field

from indexer.export.formats import MEDIA_TYPES, decision_lines, event_lines
from retrieval.base.requests import Request
from retrieval.collection import Collection
from retrieval.documents import Json
from retrieval.errors import Forbidden
from retrieval.review.conflicts import AnswersRequest, ConflictsRequest
from retrieval.review.html import render
from retrieval.review.judged import Scope
from retrieval.review.labels import Remarks
from retrieval.review.queue import ReviewRequest
from retrieval.review.record import EventsRequest
from retrieval.review.settings import Holding, ReviewSettings
from retrieval.review.stopping_rule import StoppingRequest
from retrieval.search.copies import DuplicatesRequest
from retrieval.search.requests import Id
from retrieval.store.access_keys import Grant
from server.api.documents import Chosen, Strings
from server.api.routes import COLLECTION, JSON, route
from server.schemas import reviews as replies
from server.schemas.common import Text

_REVIEW = f"{COLLECTION}/reviews/<anything:label>"


class Labelling(Chosen, Remarks):
    add: Strings = Field(default_factory=list)
    remove: Strings = Field(default_factory=list)
    reject: Strings = Field(default_factory=list)


class Undoing(Request):
    number: int | None = None
    """By default the reviewer's last labelling that stands, or the last that named no reviewer."""
    reviewer: str | None = None


class LabelRenaming(Request):
    label: str = Field(validation_alias=AliasChoices("label", "from"))
    to: str
    """If this label exists, the two are merged."""


class Splitting(Request):
    ids: list[Id]
    together: bool = False
    """Keep them as a group of their own."""
    undo: bool = False
    """Let them be grouped again."""


class EventListing(EventsRequest):
    format: Literal["json", "jsonl", "csv"] = "json"


class DecisionListing(Scope):
    format: Literal["jsonl", "csv", "ris"] = "jsonl"


class Reporting(StoppingRequest):
    format: Literal["json", "html"] = "json"


def _viewer(grant: Grant) -> str | None:
    """Return whom a blind review is kept from, which is every key but an admin's."""
    return None if grant.role == "admin" else grant.name


def _attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename={name}"}


@route("POST", f"{COLLECTION}/labels", "write", replies.Labelled, body=Labelling)
def label_documents(collection: Collection, grant: Grant, person: str | None, asked: Labelling) -> Json:
    """Add, remove or reject labels, by ids or by filter."""
    return collection.label(**dict(asked), key_name=grant.name, person=person)


@route("GET", f"{COLLECTION}/labels", "read", replies.Labellings)
def list_labellings(collection: Collection, grant: Grant) -> Json:
    """The latest labellings, newest first."""
    return {"labellings": collection.labellings(viewer=_viewer(grant))}


@route("POST", f"{COLLECTION}/labels/undo", "write", replies.Undone, body=Undoing)
def undo_labelling(collection: Collection, grant: Grant, asked: Undoing) -> Json:
    """Withdraw one of your own labellings."""
    return collection.undo(asked.number, reviewer=asked.reviewer, key_name=grant.name)


@route("POST", f"{COLLECTION}/labels/rename", "write", replies.RenamedLabel, body=LabelRenaming)
def rename_label(collection: Collection, grant: Grant, asked: LabelRenaming) -> Json:
    """Rename a label, or merge it into another. Its judgements and its review go with it."""
    return collection.rename_label(asked.label, asked.to, key_name=grant.name, is_admin=grant.role == "admin")


@route("GET", f"{COLLECTION}/reviews", "read", replies.Reviews)
def list_reviews(collection: Collection) -> Json:
    """The settings of each review that has any."""
    return {"reviews": collection.reviews()}


@route("GET", _REVIEW, "read", replies.ChangedReview)
def get_review(collection: Collection, label: str) -> Json:
    """A review's settings."""
    return collection.review_settings(label)


@route("PUT", _REVIEW, "write", replies.ChangedReview, body=ReviewSettings)
def set_review(collection: Collection, grant: Grant, label: str, asked: ReviewSettings) -> Json:
    """Change some of a review's settings. Only an admin can loosen it."""
    return collection.review_settings(
        label, **dict(asked), key_name=grant.name, is_admin=grant.role == "admin"
    )


@route("GET", f"{COLLECTION}/review", "read", replies.Queue, query=ReviewRequest)
def review(collection: Collection, grant: Grant, asked: ReviewRequest) -> Json:
    """The documents most worth judging next for a label. It learns from each judgement at once."""
    if asked.reviewer is not None and grant.role == "read":
        raise Forbidden("Leasing documents takes a key with the write role. To look, leave `reviewer` out.")
    return collection.review(**dict(asked), key_name=grant.name)


@route("POST", f"{COLLECTION}/leases", "write", replies.Leases, body=Holding)
def lease(collection: Collection, grant: Grant, asked: Holding) -> Json:
    """Renew a reviewer's leases, or give documents back."""
    return collection.lease(**dict(asked), key_name=grant.name)


@route("GET", f"{COLLECTION}/conflicts", "read", replies.Conflicts, query=ConflictsRequest)
def conflicts(collection: Collection, grant: Grant, asked: ConflictsRequest) -> Json:
    """The documents on which reviewers disagree. In a blind review, only an admin may list them."""
    return collection.conflicts(**dict(asked), viewer=_viewer(grant))


@route("GET", f"{COLLECTION}/answers", "read", replies.Answers, query=AnswersRequest)
def answers(collection: Collection, grant: Grant, asked: AnswersRequest) -> Json:
    """A reviewer's own answers, the latest first."""
    return collection.answers(**dict(asked), key_name=grant.name)


@route("GET", f"{COLLECTION}/agreement", "read", replies.Agreement, query=Scope)
def agreement(collection: Collection, asked: Scope) -> Json:
    """How often reviewers agreed, and Cohen's kappa."""
    return collection.agreement(**dict(asked))


@route("GET", f"{COLLECTION}/stopping", "read", replies.Stopping, query=StoppingRequest)
def stopping(collection: Collection, asked: StoppingRequest) -> Json:
    """Whether "recall is under the target" can be rejected, from the order in which documents were judged."""
    return collection.stopping(**dict(asked))


@route("GET", f"{COLLECTION}/recall", "read", replies.Recall, query=Scope)
def recall(collection: Collection, asked: Scope) -> Json:
    """The share of a label's documents found so far, estimated from those judged in random order."""
    return collection.recall(**dict(asked))


@route(
    "GET",
    f"{COLLECTION}/events",
    "read",
    {JSON: replies.Events, MEDIA_TYPES["jsonl"]: Text, MEDIA_TYPES["csv"]: Text},
    query=EventListing,
)
def list_events(collection: Collection, grant: Grant, asked: EventListing) -> Json | Response:
    """Every judgement and undo, in order."""
    found = collection.events(**asked.model_dump(exclude={"format"}), viewer=_viewer(grant))
    if asked.format == "json":
        return found
    lines = event_lines(found["events"], asked.format)
    return Response(lines, mimetype=MEDIA_TYPES[asked.format], headers=_attachment(f"events.{asked.format}"))


@route(
    "GET",
    f"{COLLECTION}/decisions",
    "read",
    {MEDIA_TYPES[format]: Text for format in ("jsonl", "csv", "ris")},
    query=DecisionListing,
)
def list_decisions(collection: Collection, grant: Grant, asked: DecisionListing) -> Response:
    """Stream every document of a review with its decision."""
    found = collection.decisions(**asked.model_dump(exclude={"format"}), viewer=_viewer(grant))
    headers = _attachment(f"decisions.{asked.format}") | {"X-Total-Count": str(len(found))}
    return Response(decision_lines(found, asked.format), mimetype=MEDIA_TYPES[asked.format], headers=headers)


@route(
    "GET",
    f"{COLLECTION}/review-report",
    "read",
    {JSON: replies.ReviewReport, "text/html": Text},
    query=Reporting,
)
def review_report(collection: Collection, asked: Reporting) -> Json | Response:
    """The PRISMA counts, the curve, the test for stopping, agreement and the settings."""
    found = collection.review_report(**asked.model_dump(exclude={"format"}))
    if asked.format == "json":
        return found
    headers = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; sandbox"}
    return Response(render(found), mimetype="text/html", headers=headers)


@route("GET", f"{COLLECTION}/duplicates", "read", replies.Duplicates, query=DuplicatesRequest)
def list_duplicates(collection: Collection, asked: DuplicatesRequest) -> Json:
    """A page of the groups of exact and near copies."""
    return collection.duplicates(**dict(asked))


@route("POST", f"{COLLECTION}/duplicates/split", "write", replies.Split, body=Splitting)
def split_duplicates(collection: Collection, grant: Grant, asked: Splitting) -> Json:
    """Take documents out of their groups of copies. Nothing is deleted."""
    return collection.split(asked.ids, together=asked.together, undo=asked.undo, key_name=grant.name)
