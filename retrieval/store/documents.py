"""Reading documents. `changes` writes them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import fields
from functools import cache
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from retrieval.documents import Entry, Stored
from retrieval.documents.records import Place
from retrieval.store.schema import deletions, documents, texts
from retrieval.store.sql import json_text, postgresql
from retrieval.store.sql.database import Database

T = TypeVar("T")
Text = tuple[int, str, str, str | None]
"""A doc id with its title, text and language."""

_PAGE = 50
_OWN = documents.c.collection == sa.bindparam("collection")
_WANTED: sa.BindParameter[Any] = sa.bindparam("wanted", expanding=True)
COLUMNS = {field.name: field.name for field in fields(Entry)} | {"doc_id": "key"}
"""The column of each attribute of an `Entry`."""
_ENTRIES = sa.select(*(documents.c[name] for name in COLUMNS.values())).where(_OWN)
_STORED = _ENTRIES.add_columns(texts.c.title, texts.c.text).where(
    texts.c.collection == documents.c.collection, texts.c.key == documents.c.key
)
_IDS = sa.select(documents.c.key, documents.c.id).where(_OWN)
_ENTRIES_BY = {
    name: _ENTRIES.where(documents.c[name].in_(_WANTED))
    for name in ("key", "id", "digest", "family", "original", "row_digest")
}
_STORED_BY = {name: _STORED.where(documents.c[name].in_(_WANTED)) for name in ("key", "id")}


def chunks(values: Sequence[T], size: int = 500) -> Iterator[Sequence[T]]:
    """Databases limit the length of an `IN` list."""
    return (values[start : start + size] for start in range(0, len(values), size))


def _rows(connection: sa.Connection, query: Any, collection: int, wanted: Sequence[Any]) -> Iterator[Any]:
    for chunk in chunks(wanted):
        yield from connection.execute(query, {"collection": collection, "wanted": chunk}).all()


def entries(connection: sa.Connection, collection: int, by: str, wanted: Sequence[Any]) -> list[Entry]:
    """Those with the wanted `key`, `id`, `digest`, `family`, `original` or `row_digest`, in no order."""
    return [Entry(*row) for row in _rows(connection, _ENTRIES_BY[by], collection, wanted)]


def stored(connection: sa.Connection, collection: int, by: str, wanted: Sequence[Any]) -> list[Stored]:
    """Those with the wanted `key` or `id`, in the order asked. Missing ones are left out."""
    rows = _rows(connection, _STORED_BY[by], collection, wanted)
    found = {
        (document.id if by == "id" else document.doc_id): document
        for document in (Stored(*row) for row in rows)
    }
    return [found[value] for value in wanted if value in found]


def by_doc_ids(database: Database, collection: int, docs: list[int]) -> list[Stored]:
    """`stored`, by a shorter way for a page of hits."""
    direct = database.direct if len(docs) <= _PAGE else None
    rows = direct.rows(_page_sql(len(docs), only_ids=False), [collection, *docs]) if direct and docs else None
    if rows is None:
        with database.reading() as connection:
            return stored(connection, collection, "key", docs)
    # Reading the four columns of JSON at once, for all the rows, takes a tenth of the calls.
    values = json_text.loads(
        "[" + ",".join([f"[{row[3]},{row[4]},{row[5]},{row[6] or 'null'}]" for row in rows]) + "]"
    )
    found = {row[0]: Stored(*row[:3], *own, *row[7:]) for row, own in zip(rows, values, strict=True)}
    return [found[doc] for doc in docs if doc in found]


def ids_of(database: Database, collection: int, docs: list[int]) -> dict[int, str]:
    direct = database.direct if len(docs) <= _PAGE else None
    rows = direct.rows(_page_sql(len(docs), only_ids=True), [collection, *docs]) if direct and docs else None
    if rows is None:
        with database.reading() as connection:
            rows = list(_rows(connection, _IDS.where(documents.c.key.in_(_WANTED)), collection, docs))
    return dict(rows)


@cache
def _page_sql(size: int, only_ids: bool) -> str:
    places = [sa.bindparam(f"key{number}", type_=sa.BigInteger) for number in range(size)]
    query = _IDS if only_ids else _STORED
    return str(query.where(documents.c.key.in_(places)).compile(dialect=sqlite.dialect()))


def sequences(connection: sa.Connection, collection: int, ids: Sequence[str]) -> dict[str, int]:
    """Return the sequence number at which each of the ids was last written."""
    query = sa.select(documents.c.id, documents.c.sequence).where(_OWN, documents.c.id.in_(_WANTED))
    return dict(_rows(connection, query, collection, ids))


def some_ids(
    connection: sa.Connection, collection: int, digests: Sequence[int], most: int
) -> list[tuple[str, int]]:
    """Return the id and digest of up to so many documents that have one of a few texts."""
    query = (
        sa.select(documents.c.id, documents.c.digest).where(_OWN, documents.c.digest.in_(_WANTED)).limit(most)
    )
    return [(id, own) for id, own in _rows(connection, query, collection, digests)]


def places_with(
    connection: sa.Connection, collection: int, digests: Sequence[int], below: int
) -> list[tuple[int, Place]]:
    """Return each of some digests with every file that gave it, among the doc ids `below` one."""
    query = sa.select(*documents.c["digest", "source", "file"]).distinct()
    # The sum keeps SQLite from walking the doc ids in place of the index of digests.
    query = query.where(_OWN, documents.c.digest.in_(_WANTED), documents.c.key + 0 < below)
    return [(own, Place(source, file)) for own, source, file in _rows(connection, query, collection, digests)]


def from_source(connection: sa.Connection, collection: int, source: str) -> Iterator[Entry]:
    query = _ENTRIES.where(documents.c.source == source)
    return (Entry(*row) for row in connection.execute(query, {"collection": collection}))


def sources(connection: sa.Connection, collection: int) -> list[tuple[str, int, str, str]]:
    """Return each named source with its number of documents, and the first and last of their files."""
    files = (sa.func.min(documents.c.file), sa.func.max(documents.c.file))
    query = sa.select(documents.c.source, sa.func.count(), *files).where(_OWN, documents.c.source != "")
    rows = connection.execute(query.group_by(documents.c.source), {"collection": collection})
    return [(source, count, first, last) for source, count, first, last in rows]


def digests(connection: sa.Connection, collection: int) -> Iterable[tuple[int, int]]:
    return connection.execute(
        sa.select(documents.c.key, documents.c.digest).where(_OWN), {"collection": collection}
    )


def titles(connection: sa.Connection, collection: int, start: int, end: int) -> Iterable[tuple[int, str]]:
    """Return the start of each title in a range of doc ids, which is enough to sort by."""
    query = sa.select(texts.c.key, sa.func.substr(texts.c.title, 1, 300))
    return connection.execute(
        query.where(texts.c.collection == collection, texts.c.key >= start, texts.c.key < end)
    )


def written(
    connection: sa.Connection, collection: int, since: int, until: int | None = None, most: int | None = None
) -> list[tuple[int, int]]:
    """Return the sequence number and doc id of each document written after the number `since`, in order."""
    query = sa.select(documents.c.sequence, documents.c.key).where(_OWN, documents.c.sequence > since)
    query = query if until is None else query.where(documents.c.sequence <= until)
    query = query if most is None else query.order_by(documents.c.sequence).limit(most)
    return sorted(map(tuple, connection.execute(query, {"collection": collection})))


def count_written(connection: sa.Connection, collection: int, since: int) -> int:
    query = sa.select(sa.func.count()).where(_OWN, documents.c.sequence > since)
    return connection.scalar(query, {"collection": collection}) or 0


def texts_between(
    connection: sa.Connection, collection: int, start: int, end: int, characters: int = 4_000_000
) -> list[Text]:
    """Return the texts from doc id `start` on. It stops early after about so many characters."""
    own = (documents.c.collection == texts.c.collection) & (documents.c.key == texts.c.key)
    language = sa.select(documents.c.language).where(own).scalar_subquery().label("language")
    query = sa.select(texts.c.key, texts.c.title, texts.c.text, language).where(
        texts.c.collection == collection, texts.c.key >= start, texts.c.key < end
    )
    query = query.order_by(texts.c.key).limit(2000)
    if connection.dialect.name == "postgresql":
        query = postgresql.within_bytes(query, characters)
    found = []
    with connection.execute(query) as rows:
        for doc, title, text, own_language in rows:
            found.append((doc, title, text, own_language))
            characters -= len(text)
            if characters < 0:
                break
    return found


def text_batches(
    connect: Callable[[], AbstractContextManager[sa.Connection]], collection: int, start: int, end: int
) -> Iterator[list[Text]]:
    """All of `texts_between`, holding no transaction while the caller works."""
    while start < end:
        with connect() as connection:
            batch = texts_between(connection, collection, start, end)
        if not batch:
            return
        yield batch
        start = batch[-1][0] + 1


def docs_in_other_languages(
    connection: sa.Connection, collection: int, language: str, start: int, end: int
) -> list[int]:
    """Return the doc ids in a range whose documents have a language of their own, other than this one."""
    query = sa.select(documents.c.key).where(_OWN, documents.c.key >= start, documents.c.key < end)
    return list(connection.scalars(query.where(documents.c.language != language), {"collection": collection}))


def deleted_docs(connection: sa.Connection, collection: int, since: int, until: int) -> list[int]:
    query = sa.select(deletions.c.key).where(
        deletions.c.collection == collection, deletions.c.sequence > since, deletions.c.sequence <= until
    )
    return list(connection.scalars(query))


def unsuggested_docs(connection: sa.Connection, collection: int, start: int) -> list[int]:
    """The documents from doc id `start` on that no classifier has seen."""
    query = sa.select(documents.c.key).where(_OWN, documents.c.key >= start, documents.c.suggested.is_(None))
    return list(connection.scalars(query.order_by(documents.c.key), {"collection": collection}))
