"""The record of judgements. Rows are never removed, and only a deletion or a purge changes any."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from retrieval.documents import digest
from retrieval.store.collections import next_number
from retrieval.store.documents import chunks
from retrieval.store.schema import events, notes

_PAGE = 5000


class Event(NamedTuple):
    kind: str
    """`judgement`, `resolution`, `undo`, or `cleared` where all earlier ones cease to count. After `outdated` they
    are of a text that has changed much, and after `reinstated` that text is back."""
    document: str
    label: str
    labelling: int = 0
    """The call that made it, or that an undo withdraws. Zero for what cannot be undone."""
    created_at: float | None = None
    decision: str | None = None
    reviewer: str | None = None
    key_name: str | None = None
    note: str | None = None
    reason: str | None = None
    how: str | None = None
    """How the document was chosen: by `id`, by a `filter`, or as a `copy` of one that was."""
    before: list[Any] | None = None
    """Whether the document had the label, and its verdict, before any judgement stood."""
    number: int = 0
    is_outdated: bool = False
    """It is not stored, but follows from later events."""

    @property
    def is_opinion(self) -> bool:
        """One reviewer's view, as against a resolution or an unnamed call, which decide."""
        return self.kind == "judgement" and self.reviewer is not None

    @property
    def accepts(self) -> bool:
        return self.decision == "added"


_EVENTS = (
    sa.select(*(events.c["note_digest" if name == "note" else name] for name in Event._fields[:-1]))
    .where(events.c.collection == sa.bindparam("collection"))
    .order_by(events.c.number)
)
# With an ORDER BY, SQLite would walk the whole collection's events by number in place of using the index.
_OF_DOCUMENTS = _EVENTS.order_by(None).where(events.c.document.in_(sa.bindparam("ids", expanding=True)))


def append(connection: sa.Connection, collection: int, new: Sequence[Event]) -> None:
    """The caller holds the collection's lock, so numbers follow the order of commits."""
    if not new:
        return
    first = next_number(connection, events.c.number, events.c.collection == collection)
    digests = _keep_notes(connection, collection, {event.note for event in new if event.note})
    for chunk in chunks(range(len(new)), _PAGE):
        rows: list[dict[str, Any]] = [
            new[at]._asdict() | {"collection": collection, "number": first + at} for at in chunk
        ]
        for row in rows:
            del row["is_outdated"]
            row["note_digest"] = digests.get(row.pop("note"))
        connection.execute(events.insert().values(collection=collection), rows)


def _keep_notes(connection: sa.Connection, collection: int, texts: set[str]) -> dict[str, int]:
    digests = {text: digest("", text) for text in texts}
    known = _notes(connection, collection, list(digests.values()))
    if rows := [{"digest": own, "text": text} for text, own in digests.items() if own not in known]:
        connection.execute(notes.insert().values(collection=collection), rows)
    return digests


def _notes(connection: sa.Connection, collection: int, digests: Sequence[int]) -> dict[int, str]:
    query = sa.select(notes.c.digest, notes.c.text).where(notes.c.collection == collection)
    found = (connection.execute(query.where(notes.c.digest.in_(chunk))) for chunk in chunks(digests))
    return {own: text for rows in found for own, text in rows}


def _read(connection: sa.Connection, collection: int, rows: Sequence[Any]) -> list[Event]:
    """Events that have the same note share one string."""
    at = Event._fields.index("note")
    texts = _notes(connection, collection, list({row[at] for row in rows} - {None}))
    return [
        Event(*(row if row[at] is None else (*row[:at], texts.get(row[at]), *row[at + 1 :]))) for row in rows
    ]


def of_documents(
    connection: sa.Connection, collection: int, ids: Sequence[str], labels: Sequence[str] | None = None
) -> list[Event]:
    """Return the events of some documents, in order, by default under any label."""
    query = (
        _OF_DOCUMENTS
        if labels is None or len(labels) > 500
        else _OF_DOCUMENTS.where(events.c.label.in_(labels))
    )
    rows = [
        row
        for chunk in chunks(ids)
        for row in connection.execute(query, {"collection": collection, "ids": chunk})
    ]
    return sorted(_read(connection, collection, rows), key=lambda event: event.number)


def last_number(connection: sa.Connection, collection: int) -> int:
    return next_number(connection, events.c.number, events.c.collection == collection) - 1


def documents_of(connection: sa.Connection, collection: int, labelling: int) -> list[str]:
    query = sa.select(events.c.document, events.c.number).where(
        events.c.collection == collection, events.c.labelling == labelling
    )
    return list(dict.fromkeys(id for id, _ in sorted(connection.execute(query), key=lambda row: row[1])))


def every(connection: sa.Connection, collection: int, label: str | None, after: int = 0) -> Iterator[Event]:
    """Yield the events whose numbers are above `after`, in order."""
    query = _EVENTS if label is None else _EVENTS.where(events.c.label == label)
    query = query.where(events.c.number > sa.bindparam("after", type_=sa.BigInteger)).limit(_PAGE)
    while rows := connection.execute(query, {"collection": collection, "after": after}).all():
        yield from _read(connection, collection, rows)
        after = rows[-1].number


def lose_notes(connection: sa.Connection, collection: int, ids: Sequence[str]) -> None:
    """Remove what reviewers wrote about some documents, since a note can quote its document."""
    own = events.c.collection == collection
    written = own & events.c.kind.in_(("judgement", "resolution")) & events.c.note_digest.is_not(None)
    lost = 0
    for chunk in chunks(ids):
        update = events.update().where(written, events.c.document.in_(chunk))
        lost += connection.execute(update, {"note_digest": None}).rowcount
    if lost:
        used = sa.select(events.c.note_digest).where(own, events.c.note_digest.is_not(None))
        connection.execute(
            notes.delete().where(notes.c.collection == collection, notes.c.digest.not_in(used))
        )


def lose_documents(connection: sa.Connection, collection: int, ids: Sequence[str]) -> None:
    """Blank the events of some documents. The rows stay, so that the record has no gap in its numbers."""
    for chunk in chunks(ids):
        own = events.update().where(events.c.collection == collection, events.c.document.in_(chunk))
        connection.execute(own, {"document": "", "kind": "purged", "decision": None, "reason": None})
