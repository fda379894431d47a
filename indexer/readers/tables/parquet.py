"""Parquet, whose columns bring their own names and types."""

from collections.abc import Iterator
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Any

import orjson

from indexer.processes import streamed
from indexer.readers.entry import Entry, Missing, Read, Unreadable
from indexer.readers.tables.header import Row, listed
from indexer.readers.tables.table import Table, read_table
from retrieval.documents.records import Notice


def read(entry: Entry) -> Iterator[Read]:
    with entry.on_disk() as path, closing(streamed(_batches, path)) as batches:
        names, binary, total = next(batches)
        if binary:
            yield Notice(entry.origin, f"Left out, as they hold bytes: columns {listed(binary)}.")
        yield from read_table(Table(_rows(batches, total, entry), entry.origin, names=names), entry.options)


def _batches(path: Path) -> Iterator[Any]:
    """Yield the columns that are read, those that are not and the count of rows; then the rows, as JSON."""
    try:
        import pyarrow.parquet
    except ImportError:
        raise Missing('Reading Parquet needs an extra: pip install ".[parquet]"') from None
    with pyarrow.parquet.ParquetFile(path) as source:
        binary = [column.name for column in source.schema_arrow if "binary" in str(column.type)]
        names = [c.name for c in source.schema_arrow if c.name not in binary and not _is_row_number(c)]
        yield names, binary, source.metadata.num_rows
        for batch in source.iter_batches(batch_size=256, columns=names, use_threads=False):
            yield orjson.dumps(
                [*zip(*(_values(batch.column(name)) for name in names), strict=True)], default=str
            )


def _is_row_number(column: Any) -> bool:
    """pandas stores an index that has no name under this one."""
    return column.name == "__index_level_0__" and "int" in str(column.type)


def _rows(batches: Iterator[bytes], total: int, entry: Entry) -> Iterator[Row | Unreadable]:
    number = 0
    for batch in entry.budget.metered(batches):
        for cells in orjson.loads(batch):
            number += 1
            yield number, cells
    if number < total:
        yield Unreadable(f"It is damaged: only {number:,} of its {total:,} rows were found.")


def _values(column: Any) -> list[Any]:
    import pyarrow

    # Python's datetime holds no nanoseconds, which is what pandas writes.
    if pyarrow.types.is_timestamp(column.type):
        column = column.cast(pyarrow.timestamp("us", column.type.tz), safe=False)
    return [_number(value) if isinstance(value, Decimal) else value for value in column.to_pylist()]


def _number(value: Decimal) -> int | float | str:
    """Databases export whole numbers as decimals, and as floats long ids would run together."""
    if (whole := int(value)) != value:
        return float(value)
    return whole if abs(whole) < 2**63 else str(whole)
