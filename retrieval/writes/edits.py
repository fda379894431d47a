"""Changing documents that are named by id or by key."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from retrieval.documents import Entry, Json, Stored, checks
from retrieval.documents.records import Origin
from retrieval.errors import InvalidInput, NotFound
from retrieval.store import collections, documents
from retrieval.store.changes import Change, changing
from retrieval.store.labellings import Author
from retrieval.store.sql.database import Database
from retrieval.writes import judgements
from retrieval.writes.upsert import Incoming, plan


class Chosen(NamedTuple):
    by: str
    wanted: list[Any]
    warnings: list[str]
    copies: tuple[int, ...] = ()
    """The keys of their copies, where those are meant too."""

    def entries(self, change: Change) -> tuple[list[Entry], list[str]]:
        """Return those that exist, and the ids that do not."""
        wanted = checks.storable_ids(self.wanted) if self.by == "id" else self.wanted
        found = documents.entries(change.connection, change.state.key, self.by, wanted)
        # In the order given, since the test for stopping goes by the order of judgements.
        places = {value: place for place, value in enumerate(wanted)}
        found.sort(key=lambda entry: places[getattr(entry, self.by)])
        ids = {entry.id for entry in found}
        return found, [id for id in self.wanted if id not in ids] if self.by == "id" else []


Choice = Callable[[], Chosen]
"""It is called inside the transaction, so that no write comes between deciding and acting."""


def not_found(id: object) -> NotFound:
    return NotFound(f"There is no document with the id {id!r}. Ids are exact strings.", "document_not_found")


def find(database: Database, name: str, id: str | int) -> Stored:
    with database.reading() as connection:
        state = collections.get(connection, name)
        for document in documents.stored(connection, state.key, "id", checks.storable_ids([id])):
            return document
    raise not_found(id)


def delete(database: Database, name: str, choose: Choice, key_name: str | None = None) -> Json:
    with changing(database, name) as change:
        chosen = choose()
        if chosen.warnings and chosen.wanted:
            # With $ne or $nin a mistyped key matches every document, and missing brackets can match too many.
            raise InvalidInput(
                f"{chosen.warnings[0]} Nothing was deleted, in case that is a slip.", "invalid_filter"
            )
        entries, missing = chosen.entries(change)
        judgements.remove(change, entries, key_name)
    return {"deleted": len(entries), "missing": missing, "warnings": chosen.warnings}


def label(database: Database, name: str, choose: Choice, judging: judgements.Judging) -> Json:
    with changing(database, name) as change:
        chosen = choose()
        entries, missing = chosen.entries(change)
        if missing:
            raise not_found(missing[0])
        copies = documents.entries(change.connection, change.state.key, "key", chosen.copies)
        how = "id" if chosen.by == "id" else "filter"
        reply = judgements.label(change, entries + copies, judging, how, {entry.id for entry in copies})
    if disputed := reply.get("conflicts"):
        more = f" and {len(disputed) - 1:,} more" if len(disputed) > 1 else ""
        chosen.warnings.append(
            f"Reviewers disagree on {disputed[0]!r}{more}. Decide it in the list of conflicts."
        )
    return reply | {"warnings": chosen.warnings}


def undo(database: Database, name: str, number: int | None, author: Author) -> Json:
    with changing(database, name) as change:
        return judgements.undo(change, number, author)


def update(
    database: Database, name: str, id: str | int, changes: Mapping[str, Any], key_name: str | None
) -> Stored:
    draft = checks.draft(changes)
    labels, given = draft.labels, (draft.metadata or {}) | draft.loose
    with changing(database, name) as change:
        found = documents.entries(change.connection, change.state.key, "id", checks.storable_ids([id]))
        if not found:
            raise not_found(id)
        old = found[0]
        if draft.id not in (None, old.id):
            raise InvalidInput(
                "An id cannot be changed. Add the document under the new id and delete this one."
            )
        if labels is not None:
            verdicts = dict.fromkeys(old.labels, "removed") | dict.fromkeys(labels, "added")
            news = {label: said for label, said in verdicts.items() if old.review.get(label) != said}
            judgements.label(change, found, judgements.Judging(news, Author(None, key_name)))
        merged = {
            key: value for key, value in (old.metadata | given).items() if given.get(key, 0) is not None
        }
        draft.metadata = checks.checked_metadata(merged) if any(given.values()) else merged
        draft.labels, draft.loose = None, {}
        plan(change.connection, change.state.key, [Incoming(old.id, draft, Origin())], False).apply(change)
        return documents.stored(change.connection, change.state.key, "id", [old.id])[0]
