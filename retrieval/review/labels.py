"""Judging documents, listing the labellings, and renaming a label."""

from collections.abc import Mapping
from typing import Any

from retrieval.base.requests import Request
from retrieval.documents import Json
from retrieval.documents.checks import new_labels
from retrieval.engine.tree import OneOf, Or
from retrieval.errors import InvalidInput
from retrieval.review.judged import checked_label
from retrieval.review.settings import present_names, settings_by_label
from retrieval.search.selection import Ids, choice, with_copies
from retrieval.search.view import Index, View
from retrieval.store import collections, documents, labellings
from retrieval.store.changes import changing
from retrieval.store.reviews import Settings
from retrieval.store.sql.database import Database
from retrieval.writes import edits, judgements, label_renames
from retrieval.writes.upsert import Caller

_LABEL_FIELDS = ("labels", "_reviewed", "_conflict", "_pending", "_suggested", "_undecided")


class Remarks(Request):
    reviewer: str | None = None
    """Who judges. With keys it must be the key's name.
    Without it, a call by a key is still an opinion where the label is under review. Any other decides alone."""
    note: str | None = None
    reason: str | None = None
    """Why the document is excluded."""
    resolve: bool = False
    """Decide a conflict."""
    copies: bool | None = None
    """Judge the documents' certain copies too. By default, where a named reviewer judges a `distinct` review."""
    token: str | None = None
    """Any unique text. A call that is repeated with it changes nothing, and gets the first one's `number`."""


def label(
    database: Database,
    name: str,
    index: Index,
    ids: Ids | None,
    filter: Mapping[str, Any] | None,
    verdicts: dict[str, str],
    given: Remarks,
    caller: Caller,
) -> Json:
    texts = {
        what: judgements.checked_text(getattr(given, what), what) for what in ("note", "reason", "token")
    }
    judging = judgements.Judging(
        verdicts,
        judgements.author(given.reviewer, caller.key_name),
        resolve=given.resolve,
        person=caller.person,
        **texts,
    )
    choose, covers = choice(index, ids, filter, verdicts), given.copies
    if covers is None and (judging.actor or given.resolve):
        settings, names = settings_by_label(database, name), present_names(database, name)
        covers = all(settings.get(names.get(label, label), Settings()).distinct for label in verdicts)
    return edits.label(database, name, with_copies(index, choose) if covers else choose, judging)


def recent(database: Database, name: str, limit: int, viewer: str | None) -> list[Json]:
    with database.reading() as connection:
        found = labellings.recent(connection, collections.get(connection, name).key, limit)
    blind = {
        label for label, own in settings_by_label(database, name).items() if own.blind and viewer is not None
    }
    blind |= {old for old, new in present_names(database, name).items() if new in blind}
    for one in found:
        if one["reviewer"] not in (None, viewer):
            one["verdicts"] = {label: said for label, said in one["verdicts"].items() if label not in blind}
    return found


def rename(
    database: Database, name: str, index: Index, label: str, to: str, key_name: str | None, is_admin: bool
) -> Json:
    old, new = checked_label(label), new_labels(checked_label(to))[0]
    if old == new:
        raise InvalidInput(f"The label is named {old!r} already.")
    # This does the long part of catching up and loading columns, before other writers are shut out.
    _marked(index.view(), old)
    with changing(database, name) as change:
        view = index.view()
        entries = documents.entries(change.connection, change.state.key, "key", _marked(view, old))
        reply = label_renames.rename(change, entries, old, new, bool(_marked(view, new)), key_name, is_admin)
        return reply | {"warnings": label_renames.left_behind(change, old)}


def _marked(view: View, label: str) -> list[int]:
    """Return the keys of the documents that have a label, or are judged or suggested for it."""
    return list(view.docs(Or(tuple(OneOf(field, (label,)) for field in _LABEL_FIELDS))).tolist())
