"""Looking before importing, and afterwards: a table's first rows, and an original's pages as pictures."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from indexer.processes import Crashed, TimedOut, isolated
from indexer.readers.documents.page_images import drawn
from indexer.readers.entry import Unreadable
from indexer.readers.options import ReadOptions
from indexer.readers.sources import Source, at_path, read_file
from indexer.readers.tables.table import Preview
from indexer.remembered import read_options
from retrieval.collection import Collection
from retrieval.documents import Json
from retrieval.documents.records import Skip
from retrieval.errors import InvalidInput, TooLarge
from retrieval.settings import limits
from retrieval.writes.account import printable

ROWS = 5


class Picture(NamedTuple):
    data: bytes
    """A JPEG file."""
    pages: int


def preview(collection: Collection, path: str | Path, **options: Any) -> Json:
    """Return the first rows of each table at a path, and the columns that an import would choose. Store nothing."""
    reading = preview_options(collection, options)
    return tables_in([at_path(path, reading)], reading)


def preview_options(collection: Collection, given: Mapping[str, Any]) -> ReadOptions:
    return replace(read_options(collection, given), preview_rows=ROWS)


def tables_in(sources: Iterable[Source], options: ReadOptions) -> Json:
    tables, skipped = [], []
    for file in (file for source in sources for file in source.files):
        for item in read_file(file, options):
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
