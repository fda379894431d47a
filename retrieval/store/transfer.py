"""Copying every row from one database to another, whichever kind each is."""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from retrieval.base.progress import Progress, Step
from retrieval.store.collections import new_epoch
from retrieval.store.schema import access_keys, collections, metadata, originals, vectors

_BATCH_ROWS = 2000
_BATCH_BYTES = 8_000_000
Row = dict[str, Any]


def is_empty(connection: sa.Connection) -> bool:
    return not any(
        connection.execute(table.select().limit(1)).first() for table in (collections, access_keys)
    )


def shut_out_writers(connection: sa.Connection) -> None:
    """For the rest of the transaction. SQLite has one writer anyway."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("LOCK TABLE collections, access_keys IN EXCLUSIVE MODE")


def replace_all(source: sa.Connection, target: sa.Connection, progress: Progress) -> None:
    """Collections get new keys and epochs, so that work begun on the old ones cannot touch or read them."""
    for table in reversed(metadata.sorted_tables):
        target.execute(table.delete())
    keys = {}
    for row in [row for batch in _batches(source, collections) for row in batch]:
        old = row.pop("key")
        keys[old] = target.scalar(
            collections.insert().returning(collections.c.key), row | {"epoch": new_epoch()}
        )
    for table in (table for table in metadata.sorted_tables if table is not collections):
        done, total = 0, source.scalar(sa.select(sa.func.count()).select_from(table)) or 0
        for batch in _batches(source, table):
            for row in batch if table.foreign_keys else ():
                row["collection"] = keys[row["collection"]]
            target.execute(table.insert(), batch)
            done += len(batch)
            progress(Step(f"Copying {table.name}", done, total))
        _continue_numbering(target, table)


def read_all(source: sa.Connection) -> None:
    """Raises where a copy would."""
    for table in metadata.sorted_tables:
        for _ in _batches(source, table):
            pass


def _batches(source: sa.Connection, table: sa.Table) -> Iterator[list[Row]]:
    has_blobs = any(isinstance(column.type, sa.LargeBinary) for column in table.columns)
    query = table.select().execution_options(
        yield_per=8 if table in (originals, vectors) else 1 if has_blobs else 200
    )
    batch, size = [], 0
    with source.execute(query) as rows:
        for row in rows:
            batch.append(row._asdict())
            size += sum(len(value) for value in row if isinstance(value, str | bytes))
            if len(batch) >= _BATCH_ROWS or size >= _BATCH_BYTES:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch


def _continue_numbering(target: sa.Connection, table: sa.Table) -> None:
    """PostgreSQL's counters take no notice of rows that bring their own number."""
    column = table.autoincrement_column
    if column is not None and target.dialect.name == "postgresql":
        counter = sa.func.pg_get_serial_sequence(table.name, column.name)
        furthest = sa.func.greatest(sa.func.max(column), sa.func.nextval(counter))
        target.execute(sa.select(sa.func.setval(counter, furthest)))
