"""Where reading starts: a path or a stream becomes records, skips and notices."""

import gzip
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from indexer.readers.options import ReadOptions
from retrieval.errors import NotFound
from retrieval.records import Notice, Origin, Record, Skip


class Reading:
    """Iterating gives the documents and warns of skips; `items` gives skips and notices too."""

    def __init__(self, path: str | Path, options: ReadOptions) -> None:
        self.path, self.options = path, options

    def items(self) -> Iterator[Record | Skip | Notice]:
        return read_path(self.path, self.options)

    def __iter__(self) -> Iterator[Record]:
        for item in self.items():
            if isinstance(item, Record):
                yield item
            elif isinstance(item, Skip):
                warnings.warn(f"Skipped {item.origin}: {item.reason}", stacklevel=2)


def read(path: str | Path, **options: Any) -> Reading:
    return Reading(path, ReadOptions(**options))


def source_of(path: str | Path) -> str:
    """The `Origin.source` of everything read from `path`."""
    return "standard input" if str(path) == "-" else str(Path(path).expanduser().resolve())


def read_path(path: str | Path, options: ReadOptions) -> Iterator[Record | Skip | Notice]:
    if str(path) == "-":
        return read_stream(sys.stdin.buffer, source_of(path), options)
    if not Path(path).exists():
        raise NotFound(f"There is no file or folder {path}.", "path_not_found")
    return _read_file(Path(source_of(path)))


def read_stream(stream: BinaryIO, name: str, options: ReadOptions) -> Iterator[Record | Skip | Notice]:
    return _json_lines(stream, name, name)


def _read_file(path: Path) -> Iterator[Record | Skip | Notice]:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
        yield from _json_lines(stream, str(path), path.name)


def _json_lines(stream: Any, source: str, file: str) -> Iterator[Record | Skip | Notice]:
    for number, line in enumerate(stream, 1):
        if line.strip():
            origin = Origin(source, file, number)
            try:
                yield Record(orjson.loads(line), origin)
            except ValueError as error:
                yield Skip(origin, f"The line is not valid JSON: {error}.")
