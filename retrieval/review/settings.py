"""How a review is organised: its settings, its leases, and corrections to the groups of copies."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from retrieval.base.requests import Request
from retrieval.documents import Json
from retrieval.documents.checks import checked_labels, checked_string
from retrieval.errors import InvalidInput
from retrieval.review.judged import checked_label
from retrieval.search.requests import Id
from retrieval.search.selection import Ids, listed
from retrieval.store import collections, reviews
from retrieval.store.changes import changing
from retrieval.store.sql.database import Database
from retrieval.writes import judgements, review_setup


class ReviewSettings(Request):
    """Those that are left out stay as they are."""

    opinions: int | None = Field(None, ge=1, le=10)
    """How many named reviewers must agree on a document. One unless set."""
    share: float | None = Field(None, ge=0, le=1)
    """The share of documents that need so many. The others need one."""
    blind: bool | None = None
    """Keep a reviewer's opinion from the others until the document has all that it needs."""
    criteria: (
        Annotated[
            str, Field(max_length=50_000), AfterValidator(lambda text: checked_string(text, "criteria"))
        ]
        | None
    ) = None
    reasons: Annotated[list[Annotated[str, Field(max_length=500)]], Field(max_length=100)] | None = None
    """The reasons for exclusion. Once there are any, no other is taken."""
    distinct: bool | None = None
    """Offer and count one document of each group of copies, and let a reviewer's judgement cover the others."""
    lease_seconds: float | None = Field(None, gt=0, le=7 * 86_400)


class Holding(Request):
    label: str
    reviewer: str
    hold: list[Id] = Field(default_factory=list, max_length=1000)
    """Documents whose leases begin or are renewed."""
    release: list[Id] | None = None
    """Documents to give back. By default, all of the reviewer's others."""


def settings_by_label(database: Database, name: str) -> dict[str, reviews.Settings]:
    with database.reading() as connection:
        return reviews.every(connection, collections.get(connection, name).key)


def described(database: Database, name: str) -> list[Json]:
    return [
        {"label": label, **own.to_json()} for label, own in sorted(settings_by_label(database, name).items())
    ]


def configure(
    database: Database, name: str, label: str, settings: Mapping[str, Any], key_name: str | None
) -> Json:
    label, given = checked_label(label), ReviewSettings.checked(settings).model_dump(exclude_none=True)
    if not given:
        return {
            "label": label,
            **settings_by_label(database, name).get(label, reviews.Settings()).to_json(),
            "warnings": [],
        }
    if "reasons" in given:
        given["reasons"] = tuple(checked_labels(given["reasons"]))
    with changing(database, name) as change:
        return review_setup.configure(change, label, given, key_name)


def lease(database: Database, name: str, request: Holding, key_name: str | None) -> Json:
    reviewer = str(judgements.author(request.reviewer, key_name).reviewer)
    with changing(database, name) as change:
        return review_setup.hold(
            change, checked_label(request.label), reviewer, request.hold, request.release
        )


def split(database: Database, name: str, ids: Ids, together: bool, undo: bool) -> Json:
    if not (named := listed(ids)):
        raise InvalidInput("Name the documents to take out of their group.")
    with changing(database, name) as change:
        return review_setup.split(change, named, together, undo)
