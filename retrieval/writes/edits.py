"""Changing documents that are named by id or by key."""

from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any, NamedTuple

from retrieval.documents import Entry, Json, Stored, checks
from retrieval.documents.records import Origin
from retrieval.errors import InvalidInput, NotFound
from retrieval.store import collections, documents, labellings, reviews
from retrieval.store.changes import Change, changing, in_turns
from retrieval.store.labellings import Author
from retrieval.store.sql.database import Database
from retrieval.writes import judgements
from retrieval.writes.upsert import Caller, Incoming, Rules, plan

_EVENTS_A_TURN = 20_000
"""So many take about a second to write, during which all other writers of a SQLite library wait."""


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
        found.sort(key=lambda entry: places[entry.id if self.by == "id" else entry.doc_id])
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


def label(database: Database, name: str, choose: Choice, judging: judgements.Judging) -> Json:
    """A call that is cut off between its transactions is listed as `unfinished`, and repeating it completes it."""
    with changing(database, name) as change:
        chosen = choose()
        entries, missing = chosen.entries(change)
        if missing:
            raise not_found(missing[0])
        copies = documents.entries(change.connection, change.state.key, "key", chosen.copies)
        entries += copies
        labelling = judgements.Labelling(
            judging, "id" if chosen.by == "id" else "filter", {one.id for one in copies}
        )
        labelling.resume(change)
        # A resolution can be refused at any document, and must then have changed nothing.
        size = len(entries) + 1 if judging.resolve else max(_EVENTS_A_TURN // len(judging.verdicts), 1)
        labelling.write(change, entries[:size], is_last=len(entries) <= size)
    for some in islice(in_turns(entries, size), 1, None):
        with changing(database, name) as change:
            current, _ = Chosen("id", [entry.id for entry in some], []).entries(change)
            labelling.write(change, current, is_last=some[-1] is entries[-1])
    reply: Json = {"matched": len(entries), "changed": labelling.changed, "number": labelling.number}
    chosen.warnings.extend(labelling.warnings)
    if labelling.is_opinion:
        reply["conflicts"] = list(dict.fromkeys(labelling.conflicts))
        if judging.author.reviewer is None:
            chosen.warnings.append(
                f"The label is under review, so this counts as the opinion of {judging.actor}."
            )
    if disputed := reply.get("conflicts"):
        more = f" and {len(disputed) - 1:,} more" if len(disputed) > 1 else ""
        chosen.warnings.append(
            f"Reviewers disagree on {disputed[0]!r}{more}. Decide it in the list of conflicts."
        )
    return reply | {"warnings": chosen.warnings}


def undo(database: Database, name: str, number: int | None, author: Author) -> Json:
    """The labelling counts as undone only at the end, so an undo that is cut off can be repeated."""
    with changing(database, name) as change:
        number, ids, labels = judgements.begin_undo(change, number, author)
        size = max(_EVENTS_A_TURN // len(labels), 1)
        touched = judgements.undo(change, number, ids[:size], author)
        if len(ids) <= size:
            labellings.mark_undone(change.connection, change.state.key, number)
    for some in islice(in_turns(ids, size), 1, None):
        with changing(database, name) as change:
            touched += judgements.undo(change, number, some, author)
            if some[-1] == ids[-1]:
                labellings.mark_undone(change.connection, change.state.key, number)
    return {"changed": len(touched), "number": number, "ids": touched}


def update(
    database: Database, name: str, id: str | int, changes: Mapping[str, Any], caller: Caller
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
            judgements.Labelling(caller.judging(_label_changes(change, old, labels))).write(change, found)
        merged = {
            key: value for key, value in (old.metadata | given).items() if given.get(key, 0) is not None
        }
        draft.metadata = checks.checked_metadata(merged) if any(given.values()) else merged
        draft.labels, draft.loose = None, {}
        edit = Incoming(old.id, draft, Origin(), is_edit=True)
        plan(change.connection, change.state.key, [edit], Rules(caller=caller)).apply(change)
        return documents.stored(change.connection, change.state.key, "id", [old.id])[0]


def _label_changes(change: Change, old: Entry, labels: list[str]) -> dict[str, str]:
    """Listing a label that is under review, and that the document has, gives no opinion on it."""
    names, settings = (
        reviews.renamed(change.connection, change.state.key),
        reviews.every(change.connection, change.state.key),
    )
    verdicts = dict.fromkeys(old.labels, "removed") | {names.get(label, label): "added" for label in labels}
    return {
        label: said
        for label, said in verdicts.items()
        if old.review.get(label) != said
        and not (said == "added" and label in old.labels and label in settings)
    }
