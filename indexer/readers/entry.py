"""One file on its way to a reader, whether it lies on disk, in an archive or in a message."""

import hashlib
import io
import re
import shutil
import tempfile
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

from indexer.processes import Crashed, TimedOut
from indexer.readers.neighbours import Neighbours
from indexer.readers.options import ReadOptions
from retrieval.documents.records import Notice, Origin, Record, Skip
from retrieval.settings import limits

RATIO_FREE_BYTES = 10_000_000
MAILDIR_MESSAGE = re.compile(
    r"(?:^|(?<=/))(?:cur|new)/(\d{9,}[._][^/:;!]*|[^/:;!]+(?=[:;!]2,))(?:[:;!]2,\w*)?\Z"
)


class Unreadable(Exception):
    """Ends the reading of one file. The message is the reason of its `Skip`."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.line = line


class Missing(Unreadable):
    """Reading the file takes a program or an extra that is not installed."""


class NoTable(Unreadable):
    """The cells have no header or no column of text, so they are no list of documents."""


class Abandoned(Exception):
    """Ends the reading of a file and of all the archives around it."""


def past_limit(name: str) -> str:
    return f"the limit of {getattr(limits(), name):,} (NEARFOLD_MAX_{name.upper()})"


def record_limit() -> int:
    """How much of one row is held. Escapes and metadata make a row longer than its text."""
    return 3 * limits().document_bytes + 1_000_000


@dataclass
class Budget:
    """What one outermost file has expanded to. Declared sizes can lie, so bytes count as they are read."""

    packed: int = 0
    expanded: int = 0
    members: int = 0

    def expand(self, size: int) -> None:
        self.expanded += size
        if self.expanded > limits().archive_bytes:
            raise Abandoned(f"It expands to more bytes than {past_limit('archive_bytes')}.")
        if self.expanded > max(RATIO_FREE_BYTES, self.packed * limits().archive_ratio):
            raise Abandoned(f"It expands to more times its size than {past_limit('archive_ratio')}.")

    def metered(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self.expand(len(chunk))
            yield chunk

    def count_member(self) -> None:
        self.members += 1
        if self.members > limits().archive_members:
            raise Abandoned(f"It holds more files than {past_limit('archive_members')}.")


@dataclass(frozen=True)
class Entry:
    stream: IO[bytes]
    name: str
    """Suggests the format, and the title of a document that has none. Empty for standard input."""
    id: str
    origin: Origin
    options: ReadOptions
    budget: Budget
    path: Path | None = None
    head: str = ""
    """The first characters, whose bytes `stream` still holds."""
    label: str = ""
    parent: str = ""
    """The id of the message or document to which this is attached."""
    inherited: Mapping[str, Any] = field(default_factory=dict)
    """The people and the date of the message to which this is attached."""
    depth: int = 0
    custodian: str = ""
    is_whole: bool = False
    """Whether it is one document even if it is a table."""
    neighbours: Neighbours | None = None
    place: str = ""
    """Its own path among its neighbours."""

    def beside(self, path: str) -> bytes:
        """Return a neighbouring file, or nothing if it is absent or out of reach, as in a stream."""
        return self.neighbours.beside(self.place, path) if self.neighbours else b""

    def member(self, name: str, stream: IO[bytes]) -> "Entry":
        labelled = self.options.folder_labels and not self.parent
        return replace(
            self,
            stream=stream,
            name=name.rpartition("/")[2],
            id=join(self.id, lasting_name(name)),
            origin=self.origin_of(name),
            path=None,
            label=(labelled and folder_of(name)) or self.label,
            depth=self.depth + 1,
            custodian=self.custodian or ("" if self.parent else custodian_of(name, self.options)),
            neighbours=None,
        )

    def origin_of(self, member: str) -> Origin:
        return Origin(self.origin.source, join(self.origin.file, member))

    def at(self, line: int | None) -> Origin:
        return Origin(self.origin.source, self.origin.file, line)

    def whole(self) -> bytes:
        data = bytearray()
        while chunk := self.stream.read(1 << 20):
            data += chunk
            if len(data) > limits().file_bytes:
                raise Unreadable(f"It has more bytes than {past_limit('file_bytes')}.")
        return bytes(data)

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """Give the file's path, for formats whose index is at the end. A stream is copied to a temporary file."""
        if self.path:
            yield self.path
            return
        # Windows lets nobody else open a temporary file that is still open.
        with tempfile.TemporaryDirectory(prefix="nearfold-", ignore_cleanup_errors=True) as folder:
            with Path(folder, "copy").open("wb") as copy:
                shutil.copyfileobj(self.stream, copy)
            yield Path(copy.name)


@dataclass(frozen=True)
class Deferred:
    """A file held in memory, which any machine can read."""

    entry: Entry
    size: int

    @classmethod
    def of(cls, entry: Entry) -> "Deferred":
        data = entry.whole()
        return cls(replace(entry, stream=io.BytesIO(data), path=None, head="", neighbours=None), len(data))


Read = Record | Skip | Notice
Found = Read | Entry
"""A reader of a container yields its members as entries, and each is read before it goes on."""


def join(*parts: str) -> str:
    return "/".join(filter(None, parts))


def lasting_name(path: str) -> str:
    """Drop what changes in a Maildir when a message is opened: its subfolder and its flags."""
    return MAILDIR_MESSAGE.sub(r"\1", path) if "cur/" in path or "new/" in path else path


def folder_of(path: str) -> str:
    """Name the folder that directly holds a file, or a message of a Maildir."""
    return ["", *lasting_name(path).split("/")][-2].lstrip(".")


def custodian_of(path: str, options: ReadOptions) -> str:
    first, is_nested, _ = path.partition("/")
    return options.custodian or (first if is_nested and options.custodian_folders else "")


def clean_name(name: str) -> str:
    """The same on every machine: macOS decomposes accents, and old disks hold names that are not UTF-8."""
    if name.isascii():
        return name
    data = name.encode("utf-8", "surrogateescape")
    try:
        return unicodedata.normalize("NFC", data.decode())
    except UnicodeDecodeError:
        return data.decode("latin-1")


def fit_id(path: str) -> str:
    """A path too long for an id keeps its end, after a hash of the whole."""
    data = path.encode()
    if len(data) <= limits().id_bytes:
        return path
    tail = data[len(data) - limits().id_bytes + 17 :].decode(errors="ignore")
    return f"{hashlib.sha256(data).hexdigest()[:16]}~{tail}"


def skip_for(origin: Origin, error: Exception) -> Skip:
    """Make the skip that an error in reading stands for."""
    line = error.line if isinstance(error, Unreadable) and error.line else origin.line
    return Skip(Origin(origin.source, origin.file, line), reason_for(error), may_pass(error))


def may_pass(error: Exception) -> bool:
    """Whether the fault may lie with the machine, so that the next import should try again."""
    return isinstance(error, Missing | TimedOut | Crashed | MemoryError) or bool(getattr(error, "errno", 0))


def reason_for(error: Exception) -> str:
    if isinstance(error, Unreadable):
        return str(error)
    if isinstance(error, TimedOut):
        return f"Reading it took more seconds than {past_limit('extract_seconds')}."
    if isinstance(error, Crashed):
        return f"It crashed the parser, so it is damaged or takes more memory than {past_limit('extract_bytes')}."
    if isinstance(error, OSError) and error.strerror:
        return f"It could not be read: {error.strerror}."
    if isinstance(error, MemoryError):
        return f"Reading it takes more memory than {past_limit('extract_bytes')}."
    return f"It is damaged or cut short ({str(error)[:200].rstrip('.') or type(error).__name__})."
