"""Where reading starts: paths and streams become files, and files become records, skips and notices."""

import io
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

from indexer.readers.backlog import finished
from indexer.readers.containers.folders import IN_VOLUME, left_out, parts_of_volumes, walk
from indexer.readers.dispatch import read_entry
from indexer.readers.entry import (
    Abandoned,
    Budget,
    Entry,
    Read,
    clean_name,
    custodian_of,
    folder_of,
    join,
    lasting_name,
    skip_for,
)
from indexer.readers.neighbours import Neighbours, Opener
from indexer.readers.options import ReadOptions
from indexer.readers.streams import chunks_of, stream_of
from retrieval.base.executor import is_spread
from retrieval.documents.records import Notice, Origin, Scope, Skip, condensed
from retrieval.errors import NotFound
from retrieval.settings import limits

STANDARD_INPUT = "standard input"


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
