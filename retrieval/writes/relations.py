"""Keeps each document's family and thread true as messages and attachments arrive."""

from collections.abc import Sequence

import sqlalchemy as sa

from retrieval.documents import Entry, Stored
from retrieval.documents.threads import Message, is_message, message_of, threads_joined, threads_of
from retrieval.store import documents, links
from retrieval.store.changes import Change

_FEW = 20
"""More messages than this are threaded together, by reading all that they may join."""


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
    new = [one for one in written if is_message(one)]
    has_old_links = False
    while 0 < len(new) <= _FEW and not new[0].thread:
        message = message_of(new[0], new[0].title)
        near = links.neighbours(connection, collection, message)
        has_old_links = near is not None and links.UNDATED in near.values()
        if near is None or has_old_links or not _join(change, new[0], message, list(near)):
            break
        new.pop(0)
    links.replace(connection, collection, {one.doc_id: message_of(one, one.title) for one in new})
    entries, messages = _messages(
        change, list(links.connected(connection, collection, [one.doc_id for one in new]))
    )
    if has_old_links:
        links.replace(connection, collection, messages)
    moved = _move(change, entries, threads_of(messages.values()))
    members = documents.entries(
        connection, collection, "family", list(families | {entry.id for entry in moved})
    )
    heads = {member.id: member.thread for member in members if member.thread and is_message(member)}
    attachments = [member for member in members if member.family in heads and not is_message(member)]
    _move(change, attachments, {member.id: heads[str(member.family)] for member in attachments})


def _join(change: Change, new: Entry, message: Message, near: list[int]) -> bool:
    """Put a message in the one thread that it continues, without reading that thread. Return whether that will do."""
    entries, messages = _messages(change, near)
    joined = {one.id for one in threads_joined(message, list(messages.values())) or ()}
    threads = {entry.thread for entry in entries if entry.id in joined}
    if len(threads) != 1 or None in threads:
        return False
    links.replace(change.connection, change.state.key, {new.doc_id: message})
    _move(change, [new], {new.id: str(threads.pop())})
    return True


def _messages(change: Change, keys: list[int]) -> tuple[list[Entry], dict[int, Message]]:
    entries = documents.entries(change.connection, change.state.key, "key", keys)
    subjects = links.subjects(change.connection, change.state.key, keys)
    return entries, {entry.doc_id: message_of(entry, subjects[entry.doc_id]) for entry in entries}


def _move(change: Change, entries: list[Entry], threads: dict[str, str]) -> list[Entry]:
    moved = [entry for entry in entries if entry.thread != threads[entry.id]]
    for entry in moved:
        entry.thread = threads[entry.id]
    change.update(moved)
    return moved
