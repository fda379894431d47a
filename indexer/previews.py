"""Looking before importing, and afterwards: a table's first rows, and an original's pages as pictures."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from indexer.ingest import Reading, read, read_located
from indexer.processes import Crashed, TimedOut, isolated
from indexer.readers.documents.page_images import drawn
from indexer.readers.entry import Unreadable
from indexer.readers.tables.table import Preview
from retrieval.base.progress import silent
from retrieval.collection import Collection
from retrieval.documents import Json
from retrieval.documents.records import Skip, Target
from retrieval.errors import InvalidInput, TooLarge
from retrieval.settings import limits
from retrieval.store import collections
from retrieval.writes.account import printable

ROWS = 5


class Picture(NamedTuple):
    data: bytes
    """A JPEG file."""
    pages: int


def preview(collection: Collection, path: str | Path, **options: Any) -> Json:
    """Return the first rows of each table at a path, and the columns that an import would choose. Store nothing."""
    return tables_in(collection, read(path, **options))


def tables_in(collection: Collection, reading: Reading) -> Json:
    with collection.database.reading() as connection:
        state = collections.find(connection, collection.name)
    tables, skipped = [], []
    for file in reading.located(
        Target(collection.database, state.key if state else -1, True, False, (), silent)
    ):
        file.passes = [replace(options, preview_rows=ROWS) for options in file.passes]
        for item in read_located(file):
            if not isinstance(item, Preview | Skip):
                continue
            place = {"source": printable(item.origin.source), "file": printable(item.origin.file)}
            if isinstance(item, Skip):
                skipped.append(place | {"line": item.origin.line, "reason": printable(item.reason)})
            else:
                tables.append(
                    place | {name: value for name, value in asdict(item).items() if name != "origin"}
                )
    return {"tables": tables, "skipped": skipped}


def page_picture(collection: Collection, id: str | int, page: int = 1) -> Picture:
    """Draw one page of a document's original, which must be a PDF or a picture. Pages count from 1."""
    download = collection.original(id)
    if download.size > limits().file_bytes:
        raise TooLarge("The original is too large to draw. Download it.")
    try:
        return Picture(*isolated(drawn, download.read(), page))
    except Unreadable as error:
        raise InvalidInput(str(error), "no_picture") from None
    except (Crashed, TimedOut, MemoryError):
        raise InvalidInput(f"Page {page} could not be drawn. Download the original.", "no_picture") from None
