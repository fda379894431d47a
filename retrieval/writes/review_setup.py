"""Writes that organise a review: its settings, its leases, and corrections to the groups of copies."""

from collections.abc import Sequence
from typing import Any

from retrieval.documents import PENDING, Entry, Json
from retrieval.documents.checks import storable_ids
from retrieval.errors import Forbidden
from retrieval.store import documents, events, leases, reviews, splits
from retrieval.store.changes import Change
from retrieval.store.leases import Lease
from retrieval.store.revisions import check_revision, revision_of
from retrieval.writes.consensus import derive, outcome, readers, standing
from retrieval.writes.edits import Chosen, not_found


def configure(
    change: Change, label: str, given: dict[str, Any], key_name: str | None, is_admin: bool
) -> Json:
    """Change some of a review's settings, and derive its labels anew if documents need more or fewer opinions."""
    connection, collection = change.connection, change.state.key
    known, label = reviews.every(connection, collection), reviews.present_name(connection, collection, label)
    old = known.get(label, reviews.Settings())
    check_revision(given.pop("revision", None), old.to_json(), "this review's settings")
    new = old._replace(**given)
    if not is_admin and label in known and (less := old.loosened_by(new)):
        raise Forbidden(
            f"Only an admin can loosen a review, as this change of {' and '.join(less)} would.", "needs_admin"
        )
    if new != known.get(label):
        reviews.save(connection, collection, label, new, key_name)
    moved: list[Entry] = []
    if (new.opinions, new.share) != (old.opinions, old.share):
        judged = {id: own for (id, _), own in standing(events.every(connection, collection, label)).items()}
        ids = [
            id for id, own in judged.items() if outcome(own, old.needed(id)) != outcome(own, new.needed(id))
        ]
        moved = documents.entries(connection, collection, "id", ids)
        for entry in moved:
            derive(entry, label, judged[entry.id], new.needed(entry.id))
        change.update(moved)
    reopened = sum(entry.review[label] == PENDING for entry in moved)
    warning = f"Documents that were decided, and now wait for another opinion: {reopened:,}. Their judgements stand."
    return shown(label, new) | {"warnings": [warning] * bool(reopened)}


def shown(label: str, settings: reviews.Settings) -> Json:
    return {"label": label, **settings.to_json(), "revision": revision_of(settings.to_json())}


def hold(
    change: Change, label: str, reviewer: str, wanted: Sequence[str], released: Sequence[str] | None
) -> Json:
    """Lease the wanted documents that have room for the reviewer, after releasing others. None releases all."""
    connection, collection = change.connection, change.state.key
    label = reviews.present_name(connection, collection, label)
    settings, current = (
        reviews.get(connection, collection, label),
        leases.current(connection, collection, label),
    )
    queues = {one.document: one.queue for one in current if one.reviewer == reviewer}
    ended = leases.release(
        connection, collection, label, reviewer, queues if released is None else storable_ids(released)
    )
    ids = [entry.id for entry in documents.entries(connection, collection, "id", storable_ids(wanted))]
    known, held = standing(events.of_documents(connection, collection, ids)), []
    for id in ids:
        others = readers(known.get((id, label), ()))
        others |= {one.reviewer for one in current if one.document == id}
        if len(others - {reviewer}) < settings.needed(id):
            held.append(id)
    granted = [Lease(id, reviewer, queues.get(id, "likely")) for id in held]
    leases.grant(connection, collection, label, granted, settings.lease_seconds)
    return {"held": held, "lost": [id for id in wanted if id not in held], "released": ended}


def split(change: Change, ids: list[str], together: bool, undo: bool) -> Json:
    entries, missing = Chosen("id", ids, []).entries(change)
    if missing:
        raise not_found(missing[0])
    found = [entry.id for entry in entries]
    if undo:
        splits.forget(change.connection, change.state.key, found)
    else:
        splits.set_apart(change.connection, change.state.key, found, together)
    # This raises the sequence number, so every process groups them anew.
    change.update(entries)
    return {"ids": found}
