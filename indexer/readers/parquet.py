"""Parquet, whose columns bring their own names and types."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from indexer.readers.entry import Entry, Read, Unreadable
from indexer.readers.header import Row
from indexer.readers.names import listed
from indexer.readers.tables import Table, read_table
from retrieval.records import Notice


def read(entry: Entry) -> Iterator[Read]:
    try:
        import pyarrow.parquet
    except ImportError:
        raise Unreadable('Reading Parquet needs an extra: pip install ".[parquet]"') from None
    with entry.seekable() as file:
        source = pyarrow.parquet.ParquetFile(file)
        binary = [column.name for column in source.schema_arrow if "binary" in str(column.type)]
        if binary:
            yield Notice(entry.origin, f"Left out, as they hold bytes: columns {listed(binary)}.")
        # pandas stores its row numbers under this name.
        names = [name for name in source.schema_arrow.names if name not in (*binary, "__index_level_0__")]
        yield from read_table(Table(_rows(source, names, entry), entry.origin, names=names), entry.options)


def _rows(source: Any, names: list[str], entry: Entry) -> Iterator[Row]:
    number = 0
    for batch in source.iter_batches(batch_size=256, columns=names, use_threads=False):
        entry.budget.expand(batch.nbytes)
        for cells in zip(*(_values(batch.column(name)) for name in names), strict=True):
            number += 1
            yield number, list(cells)


def _values(column: Any) -> list[Any]:
    import pyarrow

    # Python's datetime holds no nanoseconds, which is what pandas writes.
    if pyarrow.types.is_timestamp(column.type):
        column = column.cast(pyarrow.timestamp("us", column.type.tz), safe=False)
    return [float(value) if isinstance(value, Decimal) else value for value in column.to_pylist()]
