"""How a review is organised: its settings, its leases, and corrections to the groups of copies."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field

from retrieval.base.arrays import mask_of
from retrieval.base.requests import Request
from retrieval.documents import Json
from retrieval.documents.checks import checked_labels, checked_string
from retrieval.errors import InvalidInput
from retrieval.review.judged import checked_label
from retrieval.search.requests import Id
from retrieval.search.selection import Ids, listed
from retrieval.search.view import Index
from retrieval.store import collections, reviews
from retrieval.store.changes import changing
from retrieval.store.labellings import Author
from retrieval.store.sql.database import Database
from retrieval.writes import judgements, review_setup

MOST_BIAS = 1.5
"""With 2, the test for stopping missed its target in every run of one published review."""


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
    """Offer and count one of each group of certain copies, and let a reviewer's judgement cover the others."""
    lease_seconds: float | None = Field(None, gt=0, le=7 * 86_400)
    recall: float | None = Field(None, gt=0, le=1)
    """The target of the test for stopping. 0.95 unless set."""
    confidence: float | None = Field(None, gt=0, lt=1)
    bias: float | None = Field(None, ge=1, le=MOST_BIAS)
    """How many times likelier than another a relevant document is taken to be offered next. One unless set."""
    revision: str | None = None
    """That of the settings which you read. If they have changed since, nothing is saved."""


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


def present_names(database: Database, name: str) -> dict[str, str]:
    with database.reading() as connection:
        return reviews.renamed(connection, collections.get(connection, name).key)


def described(database: Database, name: str) -> list[Json]:
    return [review_setup.shown(*pair) for pair in sorted(settings_by_label(database, name).items())]


def configure(
    database: Database,
    name: str,
    label: str,
    settings: Mapping[str, Any],
    key_name: str | None,
    is_admin: bool,
) -> Json:
    label, given = checked_label(label), ReviewSettings.checked(settings).model_dump(exclude_none=True)
    if not given:
        label = present_names(database, name).get(label, label)
        own = settings_by_label(database, name).get(label, reviews.Settings())
        return review_setup.shown(label, own) | {"warnings": []}
    if "reasons" in given:
        given["reasons"] = tuple(checked_labels(given["reasons"]))
    with changing(database, name) as change:
        return review_setup.configure(change, label, given, key_name, is_admin)


def lease(database: Database, name: str, request: Holding, key_name: str | None) -> Json:
    reviewer = str(judgements.author(request.reviewer, key_name).reviewer)
    with changing(database, name) as change:
        return review_setup.hold(
            change, checked_label(request.label), reviewer, request.hold, request.release
        )


def split(
    database: Database, name: str, index: Index, ids: Ids, together: bool, undo: bool, key_name: str | None
) -> Json:
    """A document that is no longer a copy of one that was read loses the judgements that it had as a copy."""
    if not (named := listed(ids)):
        raise InvalidInput("Name the documents to take out of their group.")
    view = index.view()
    keys = view.doc_ids(named)
    members = view.ids(
        np.flatnonzero(view.searcher.copies().spread(mask_of(keys[keys >= 0], view.doc_limit)))
    )
    with changing(database, name) as change:
        reply = review_setup.split(change, named, together, undo)
    view = index.view()
    certain = view.searcher.copies().certain
    firsts = dict(zip(certain.docs.tolist(), certain.firsts.tolist(), strict=True))
    group_of = {
        id: firsts.get(key, key) for id, key in zip(members, view.doc_ids(members).tolist(), strict=True)
    }
    with changing(database, name) as change:
        standing = judgements.standing_of(change, members).values()
        read = {
            (one.labelling, group_of[one.document]) for own in standing for one in own if one.how != "copy"
        }
        reopened = judgements.withdraw(
            change,
            members,
            lambda one: one.how == "copy" and (one.labelling, group_of[one.document]) not in read,
            Author(None, key_name),
            "It is no copy of the document that was read.",
        )
    return reply | {"reopened": reopened}
