"""Extracting files' text on a cluster. Archives, mailboxes and tables are opened here, since they are streams."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import cast

from indexer.readers.dispatch import read_entry
from indexer.readers.entry import Read, Unread
from retrieval.records import Record
from retrieval.spreading import is_spread, spread

_BATCH_FILES = 32
_BATCH_ITEMS = 2000
_BATCH_BYTES = 4_000_000


def extracted(items: Iterable[Read | Unread]) -> Iterator[Read]:
    """Each unread file gives way to what it holds."""
    if is_spread():
        yield from _spread(items)
        return
    for item in items:
        if isinstance(item, Unread):
            yield from _read_files([item])[0]
        else:
            yield item


def _spread(items: Iterable[Read | Unread]) -> Iterator[Read]:
    """Only the files travel. Other items wait here for their turn."""
    waiting: deque[list[Read | Unread]] = deque()

    def files() -> Iterator[list[Unread]]:
        for batch in _batches(items):
            waiting.append(batch)
            yield [item for item in batch if isinstance(item, Unread)]

    for results in map(iter, spread(_read_files, files())):
        for item in waiting.popleft():
            yield from next(results) if isinstance(item, Unread) else [item]


def _read_files(files: list[Unread]) -> list[list[Read]]:
    return cast(list[list[Read]], [list(read_entry(file.entry, defer=False)) for file in files])


def _batches(items: Iterable[Read | Unread]) -> Iterator[list[Read | Unread]]:
    batch, files, size = [], 0, 0
    for item in items:
        batch.append(item)
        if isinstance(item, Unread):
            files, size = files + 1, size + item.size
        elif isinstance(item, Record):
            size += len(str(item.get("text")))
        if files >= _BATCH_FILES or len(batch) >= _BATCH_ITEMS or size >= _BATCH_BYTES:
            yield batch
            batch, files, size = [], 0, 0
    if batch:
        yield batch
