"""Finishes what readers leave waiting, in order: files on a cluster, if one is lent, and OCR on every core."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from indexer.readers.dispatch import read_entry, stamped
from indexer.readers.documents.ocr import Scanned
from indexer.readers.entry import Deferred
from retrieval.base.cores import usable_cores
from retrieval.base.executor import is_spread, spread
from retrieval.base.progress import Progress, Step, silent
from retrieval.documents.records import Record

_BATCH_FILES = 32
_BATCH_ITEMS = 2000
_BATCH_BYTES = 4_000_000
_WAITING_BYTES = 200_000_000


def finished(items: Iterable[Any], progress: Progress = silent) -> Iterator[Any]:
    """Replace each `Deferred` and `Scanned` with what it holds. Other items pass through."""
    cores = usable_cores()
    return _Recognition(cores, progress).run(_spread(items) if is_spread() else items)


class _Recognition:
    """Reads on past a scan while OCR runs, so that many files of one page also keep every core busy."""

    def __init__(self, cores: int, progress: Progress) -> None:
        self._cores, self._progress = cores, progress
        self._waiting: deque[Any] = deque()
        self._started = self._done = self._bytes = 0

    def run(self, items: Iterable[Any]) -> Iterator[Any]:
        pool = ThreadPoolExecutor(self._cores)
        try:
            for item in items:
                if isinstance(item, Scanned):
                    item.start(pool)
                    self._started += len(item.jobs)
                elif not self._waiting:
                    yield item
                    continue
                self._waiting.append(item)
                self._bytes += _size(item)
                while self._waiting and (self._is_full() or not isinstance(self._waiting[0], Scanned)):
                    yield from self._next()
            while self._waiting:
                yield from self._next()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _is_full(self) -> bool:
        busy = self._started - self._done > 4 * self._cores
        return busy or len(self._waiting) > _BATCH_ITEMS or self._bytes > _WAITING_BYTES

    def _next(self) -> list[Any]:
        item = self._waiting.popleft()
        self._bytes -= _size(item)
        if not isinstance(item, Scanned):
            return [item]
        for job in item.jobs:
            job.exception()
            self._done += 1
            self._progress(Step("Reading scanned pages", self._done, self._started))
        return [stamped(one, item.entry) if isinstance(one, Record) else one for one in item.items()]


def _spread(items: Iterable[Any]) -> Iterator[Any]:
    """Only the files travel. Archives, mailboxes and tables are opened here, since they are streams."""
    waiting: deque[list[Any]] = deque()

    def files() -> Iterator[list[Deferred]]:
        for batch in _batches(items):
            waiting.append(batch)
            yield [item for item in batch if isinstance(item, Deferred)]

    for results in map(iter, spread(_read_files, files())):
        for item in waiting.popleft():
            yield from next(results) if isinstance(item, Deferred) else [item]


def _read_files(files: list[Deferred]) -> list[list[Any]]:
    return [list(_Recognition(1, silent).run(read_entry(file.entry, defer=False))) for file in files]


def _size(item: object) -> int:
    if isinstance(item, Record):
        return len(str(item.get("text"))) + (item.original.size if item.original and not item.row else 0)
    return item.size if isinstance(item, Deferred) else len(item.data) if isinstance(item, Scanned) else 0


def _batches(items: Iterable[Any]) -> Iterator[list[Any]]:
    batch, files, size = [], 0, 0
    for item in items:
        batch.append(item)
        files, size = files + isinstance(item, Deferred), size + _size(item)
        if files >= _BATCH_FILES or len(batch) >= _BATCH_ITEMS or size >= _BATCH_BYTES:
            yield batch
            batch, files, size = [], 0, 0
    if batch:
        yield batch
