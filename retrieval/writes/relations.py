"""Keeps each document's family and thread true as messages and attachments arrive."""

from collections.abc import Sequence

import sqlalchemy as sa

from retrieval.documents import Entry, Stored
from retrieval.documents.threads import is_message, message_of, threads_of
from retrieval.store import documents, links
from retrieval.store.changes import Change


def set_families(connection: sa.Connection, collection: int, batch: dict[str, Stored]) -> None:
    """A family is named by the id of the message or document that holds all the others."""
    parents = {id: parent for id, document in batch.items() if (parent := _parent(document))}
    absent = list({parent for parent in parents.values() if parent not in batch})
    known = {one.id: one.family for one in documents.entries(connection, collection, "id", absent)}
    # An attachment's id starts with its parent's, and so comes later.
    for id in sorted((id for id in batch if "file_type" in batch[id].metadata), key=len):
        document = batch[id]
        if parent := parents.get(id):
            document.family = known.get(parent) or parent
        else:
            document.family = id if is_message(document) or document.metadata.get("attachments") else None
        known[id] = document.family


def _parent(entry: Entry) -> str | None:
    parent = entry.metadata.get("parent")
    return (
        parent if "file_type" in entry.metadata and isinstance(parent, str) and len(parent) < 1000 else None
    )


def rethread(change: Change, written: Sequence[Stored]) -> None:
    """Thread the messages just written, with all stored ones that they may join. Attachments follow their message."""
    connection, collection = change.connection, change.state.key
    families = {document.family for document in written if document.family}
    if not families:
        return
    tokens = {one.key: message_of(one, one.title).tokens() for one in written if is_message(one)}
    links.replace(connection, collection, tokens)
    keys = list(links.connected(connection, collection, tokens))
    entries, subjects = (
        documents.entries(connection, collection, "key", keys),
        links.subjects(connection, collection, keys),
    )
    threads = threads_of(message_of(entry, subjects[entry.key]) for entry in entries)
    moved = _move(change, entries, threads)
    members = documents.entries(
        connection, collection, "family", list(families | {entry.id for entry in moved})
    )
    heads = {member.id: member.thread for member in members if member.thread and is_message(member)}
    attachments = [member for member in members if member.family in heads and not is_message(member)]
    _move(change, attachments, {member.id: heads[str(member.family)] for member in attachments})


def _move(change: Change, entries: list[Entry], threads: dict[str, str]) -> list[Entry]:
    moved = [entry for entry in entries if entry.thread != threads[entry.id]]
    for entry in moved:
        entry.thread = threads[entry.id]
    change.update(moved)
    return moved
