"""Documents as they were before an import, and the other steps that its undo takes back."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from retrieval.documents import Json
from retrieval.store.collections import next_number
from retrieval.store.documents import chunks
from retrieval.store.schema import steps, versions


class Version(NamedTuple):
    import_number: int
    """Zero if no undo brings it back."""
    created_at: float
    cause: str
    """`replaced`, `updated`, `moved`, `pruned`, `repeated` or `undone`."""
    document: str
    state: Json
    """The fields of its `Entry`, and the user's `vectors`."""
    title: str | None
    text: str | None
    """These two are None if the import left them as they were."""
    original: str | None
    after: int | None
    """The fingerprint of the document as the import left it. None if it left none."""
    last_event: int
    """The number of the collection's last event before the change."""
    number: int = 0


class Step(NamedTuple):
    import_number: int
    body: Json
    """The fingerprints of documents that were `added`, the ids that were `traced` to a newer original, or `files`."""
    original: str | None = None
    """The one that the traced documents had."""
    place: int | None = None


_VERSIONS = sa.select(*(versions.c[name] for name in Version._fields))


def add(connection: sa.Connection, collection: int, new: Sequence[Any]) -> None:
    """Add versions, or else steps. The caller holds the collection's lock."""
    if new:
        table = versions if isinstance(new[0], Version) else steps
        first = next_number(connection, table.c.number, table.c.collection == collection)
        rows = [one._asdict() | {"number": number} for number, one in enumerate(new, first)]
        connection.execute(table.insert().values(collection=collection), rows)


def of_documents(connection: sa.Connection, collection: int, ids: Sequence[str]) -> list[Version]:
    """Return the versions of some documents, oldest first."""
    query = _VERSIONS.where(versions.c.collection == collection)
    rows = (
        row
        for chunk in chunks(ids)
        for row in connection.execute(query.where(versions.c.document.in_(chunk)))
    )
    return sorted(map(Version._make, rows), key=lambda one: one.number)


def documents_of(connection: sa.Connection, collection: int, import_number: int) -> list[str]:
    query = sa.select(versions.c.document, versions.c.number).where(*_of(versions, collection, import_number))
    return list(dict.fromkeys(id for id, _ in sorted(connection.execute(query), key=lambda row: row[1])))


def steps_of(connection: sa.Connection, collection: int, import_number: int) -> list[Step]:
    query = sa.select(*(steps.c[name] for name in Step._fields)).where(*_of(steps, collection, import_number))
    return list(map(Step._make, connection.execute(query.order_by(steps.c.number))))


def _of(table: sa.Table, collection: int, import_number: int) -> tuple[sa.ColumnElement[bool], ...]:
    return table.c.collection == collection, table.c.import_number == import_number


def _remove(connection: sa.Connection, table: sa.Table, *conditions: Any) -> list[str | None]:
    """Return the original of each row."""
    return list(connection.scalars(table.delete().where(*conditions).returning(table.c.original)))


def remove(connection: sa.Connection, collection: int, by: str, values: Sequence[Any]) -> list[str | None]:
    """Remove versions by `number` or `document`. Return the original of each."""
    own = versions.c.collection == collection
    return [
        one
        for chunk in chunks(values)
        for one in _remove(connection, versions, own, versions.c[by].in_(chunk))
    ]


def set_apart(connection: sa.Connection, collection: int, import_number: int, ids: Sequence[str]) -> None:
    """Keep an import's other versions of some documents, which are taken back, from being restored again."""
    own = versions.update().where(*_of(versions, collection, import_number))
    for chunk in chunks(ids):
        connection.execute(own.where(versions.c.document.in_(chunk)), {"import_number": 0})


def remove_steps(connection: sa.Connection, collection: int, import_number: int) -> list[str | None]:
    return _remove(connection, steps, *_of(steps, collection, import_number))


def count(connection: sa.Connection, collection: int) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(versions.c.collection == collection)) or 0


def any_before(connection: sa.Connection, collection: int, seconds: float) -> bool:
    """The oldest has the lowest number, so this reads one row."""
    query = sa.select(versions.c.created_at).where(versions.c.collection == collection)
    return (connection.scalar(query.order_by(versions.c.number).limit(1)) or seconds) < seconds


def remove_before(connection: sa.Connection, collection: int, seconds: float) -> list[str | None]:
    return _remove(connection, versions, versions.c.collection == collection, versions.c.created_at < seconds)


def originals_at(connection: sa.Connection, collection: int, places: Sequence[int]) -> set[str]:
    """Return the earlier originals of some tables."""
    query = sa.select(steps.c.original).where(steps.c.collection == collection, steps.c.original.is_not(None))
    return {
        one for chunk in chunks(places) for one in connection.scalars(query.where(steps.c.place.in_(chunk)))
    }


def lose_originals(connection: sa.Connection, collection: int, checksums: Iterable[str]) -> None:
    for chunk in chunks(list(checksums)):
        connection.execute(
            steps.delete().where(steps.c.collection == collection, steps.c.original.in_(chunk))
        )
        own = versions.update().where(versions.c.collection == collection, versions.c.original.in_(chunk))
        connection.execute(own, {"original": None})
