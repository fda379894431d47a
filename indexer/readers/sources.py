"""Where reading starts: paths and streams become files, and files become records, skips and notices.

What readers leave waiting is finished in order: files on a cluster, if one is lent, and OCR on every core.
"""

import io
import os
import stat
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

from indexer.readers.containers.folders import IN_VOLUME, left_out, parts_of_volumes, walk
from indexer.readers.documents.ocr import Scanned
from indexer.readers.entry import (
    Abandoned,
    Budget,
    Deferred,
    Entry,
    Read,
    ReadOptions,
    clean_name,
    custodian_of,
    folder_of,
    join,
    lasting_name,
    skip_for,
)
from indexer.readers.formats import read_entry, stamped
from indexer.readers.neighbours import Neighbours, Opener
from indexer.readers.streams import chunks_of, stream_of
from retrieval.base.executor import is_spread, spread, usable_cores
from retrieval.base.progress import Progress, Step, silent
from retrieval.documents.records import Notice, Origin, Record, Scope, Skip, condensed
from retrieval.errors import NotFound
from retrieval.settings import limits

STANDARD_INPUT = "standard input"
_BATCH_FILES = 32
_BATCH_ITEMS = 2000
_BATCH_BYTES = 4_000_000
_WAITING_BYTES = 200_000_000


@dataclass(slots=True)
class File:
    source: str
    name: str
    """The path within the source. Empty for a stream with no name."""
    id: str
    content: str | IO[bytes]
    """A path, or a stream that is left open."""
    refusal: Skip | Notice | None = None
    """Why it is skipped or left out unopened."""
    path: str = ""
    """Where it lies on disk, with the links above its source resolved."""
    neighbours: Neighbours | None = None
    place: str = ""
    """Its path among its neighbours."""


@dataclass
class Source:
    """What a user named: a folder, a file or a stream."""

    scope: Scope
    files: list[File]
    is_folder: bool = False
    notices: list[Notice] = field(default_factory=list)


def check_exists(path: str | Path) -> None:
    if str(path) != "-" and not (str(path) and os.path.lexists(Path(path).expanduser())):
        raise NotFound(f"There is no file or folder {clean_name(str(path))}.", "path_not_found")


def at_path(path: str | Path, options: ReadOptions) -> Source:
    """List a file or a folder. `-` is standard input."""
    check_exists(path)
    if str(path) == "-":
        return of_stream(sys.stdin.buffer, STANDARD_INPUT, options)
    # Links are not resolved: `latest` keeps its ids when it is pointed at a newer folder.
    full = Path(os.path.normpath(Path(path).expanduser().absolute()))
    name, source = clean_name(full.name), clean_name(os.path.realpath(Path(path).expanduser()))
    if os.path.isdir(full):  # noqa: PTH112  (Path.is_dir raises where access is denied)
        top = source.rstrip("/")
        files = [File(source, file, "", at, why, f"{top}/{file}") for file, at, why in walk(full, source)]
        return _folder(source, name, files, options)
    if os.path.exists(full) and not os.path.isfile(full):  # noqa: PTH110, PTH113
        # A pipe, as the shell's <(...) gives: its name says nothing about what it carries.
        return Source(Scope(STANDARD_INPUT), [File(STANDARD_INPUT, "", "", str(full))])
    file = File(source, name, join(_prefix(options, ""), name), str(full), path=source)
    if full.suffix.lower() == ".dat":
        # A volume keeps its load file at its top, or in a folder named DATA.
        root = full.parents[full.parent.name.lower() == "data"]
        file.neighbours = Neighbours(lambda: {one.name: _opener(one.path) for one in walk(root, source)})
        file.place = clean_name(full.relative_to(root).as_posix())
    return Source(Scope(source), [file])


def _opener(content: str | IO[bytes]) -> Opener:
    def opened() -> IO[bytes]:
        if isinstance(content, str):
            return Path(content).open("rb") if Path(content).is_file() else io.BytesIO()
        # An upload is read again when its own turn comes.
        content.seek(0)
        data = content.read(limits().file_bytes + 1)
        content.seek(0)
        return io.BytesIO(data)

    return opened


def of_stream(stream: IO[bytes], name: str, options: ReadOptions) -> Source:
    name = clean_name(name)
    file = "" if name == STANDARD_INPUT else name
    return Source(Scope(name), [File(name, file, file and join(_prefix(options, ""), file), stream)])


def of_uploads(uploads: Iterable[tuple[str, IO[bytes]]], options: ReadOptions) -> Iterator[Source]:
    """Take a name with slashes for a file in a folder. Other requests may bring the rest of that folder."""
    folders: dict[str, list[File]] = {}
    for name, stream in uploads:
        top, *rest = [part for part in clean_name(name).split("/") if part not in ("", ".", "..")] or [
            "upload"
        ]
        if rest:
            folders.setdefault(top, []).append(File(top, "/".join(rest), "", stream))
        else:
            # A browser's user picks files by the hundred, and has not named a hidden one as a command line would.
            source = of_stream(stream, top, options)
            source.files[0].refusal = left_out([top], top).get(top)
            yield source
    for top, files in folders.items():
        yield replace(
            _folder(top, top, sorted(files, key=lambda file: file.name.split("/")), options), notices=[]
        )


def _folder(source: str, name: str, files: list[File], options: ReadOptions) -> Source:
    prefix, unread = _prefix(options, name), left_out([file.name for file in files], source)
    neighbours = Neighbours(lambda: {file.place: _opener(file.content) for file in files})
    for file in files:
        file.id, file.refusal = join(prefix, lasting_name(file.name)), unread.get(file.name, file.refusal)
        file.neighbours, file.place = neighbours, file.name
    in_volumes = (
        parts_of_volumes(neighbours) if any(file.name[-4:].lower() == ".dat" for file in files) else ()
    )
    for file in (file for file in files if file.name in in_volumes):
        file.refusal = Notice(Origin(source, file.name), IN_VOLUME)
    empty = [Notice(Origin(source), "The folder holds no files to read.")] * (len(unread) == len(files))
    return Source(Scope(source), files, True, empty)


def _prefix(options: ReadOptions, default: str) -> str:
    return default if options.id_prefix is None else options.id_prefix.rstrip("/")


def read_path(path: str | Path, options: ReadOptions) -> Iterator[Read]:
    return read_sources([at_path(path, options)], options)


def read_stream(stream: IO[bytes], name: str, options: ReadOptions) -> Iterator[Read]:
    return read_sources([of_stream(stream, name, options)], options)


def read_sources(sources: Iterable[Source], options: ReadOptions) -> Iterator[Read]:
    for source in sources:
        yield from condensed(finished(item for file in source.files for item in read_file(file, options)))
        yield from source.notices


def read_file(file: File, options: ReadOptions) -> Iterator[Any]:
    """Yield a file's items, some still to be `finished`. A stream's own errors reach the caller."""
    origin = Origin(file.source, file.name)
    if file.refusal:
        yield file.refusal
    elif not isinstance(file.content, str):
        yield from _read_open(file, file.content, options)
    else:
        path = Path(file.content)
        try:
            if file.name and not stat.S_ISREG(path.stat().st_mode):
                yield Skip(origin, "It is a pipe, socket or device, not a file.")
                return
            stream = path.open("rb")
        except OSError as error:
            yield skip_for(origin, error)
            return
        with stream:
            yield from _read_open(file, stream, options, path if file.name else None)


def _read_open(
    file: File, stream: IO[bytes], options: ReadOptions, path: Path | None = None
) -> Iterator[Any]:
    budget = Budget(packed=os.fstat(stream.fileno()).st_size if path else 0)
    entry = Entry(
        stream if path else stream_of(_guarded(stream, budget)),
        name=file.name.rpartition("/")[2],
        id=file.id,
        origin=Origin(file.source, file.name),
        options=options,
        budget=budget,
        path=path,
        label=folder_of(file.name) if options.folder_labels else "",
        custodian=custodian_of(file.name, options),
        neighbours=file.neighbours,
        place=file.place,
    )
    try:
        yield from read_entry(entry, is_spread())
    except Abandoned as error:
        raise (error.__cause__ or error) from None


def _guarded(stream: IO[bytes], budget: Budget) -> Iterator[bytes]:
    try:
        for chunk in chunks_of(stream):
            budget.packed += len(chunk)
            yield chunk
    except Exception as error:
        raise Abandoned from error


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
