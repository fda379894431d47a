"""What a reader is handed: one file from a disk, an archive or a message, with the options for reading it."""

import codecs
import hashlib
import io
import json
import re
import shutil
import tempfile
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, TypeAdapter, ValidationError

from indexer.processes import Crashed, TimedOut
from retrieval.documents.records import Notice, Origin, Record, Skip
from retrieval.errors import InvalidInput
from retrieval.settings import limits

if TYPE_CHECKING:
    from indexer.readers.neighbours import Neighbours

FORMATS = (
    "bibtex", "csl", "csv", "dat", "doc", "docx", "eml", "emlx", "endnote", "epub", "html", "ics", "ipynb", "json",
    "jsonl", "markdown", "mbox", "messenger", "msg", "nbib", "odp", "ods", "odt", "parquet", "pdf", "picture", "ppt",
    "pptx", "pst", "ris", "rtf", "slack", "subtitles", "telegram", "text", "tsv", "vcf", "whatsapp", "xls", "xlsb",
    "xlsx", "xml",
)  # fmt: skip
DATE_ORDERS = ("dmy", "mdy", "ymd")
DECIMALS = ("point", "comma")
OCR_MODES = ("auto", "always", "never")
_Role = Literal["id_column", "title_column", "text_column", "label_column"]
RATIO_FREE_BYTES = 10_000_000
MAILDIR_MESSAGE = re.compile(
    r"(?:^|(?<=/))(?:cur|new)/(\d{9,}[._][^/:;!]*|[^/:;!]+(?=[:;!]2,))(?:[:;!]2,\w*)?\Z"
)


@dataclass(frozen=True)
class ReadOptions:
    """A column of None is found by its usual names; an empty name says that there is no such column."""

    id_column: str | None = None
    title_column: str | None = None
    text_columns: tuple[str, ...] = ()
    label_column: str | None = None
    tables: str | None = None
    """JSON with choices of columns for each `header_name`, for a workbook or an archive that holds several tables."""
    sheet: str | None = None
    """A sheet's name, or its number from 1. Without it every visible sheet is read."""
    folder_labels: bool = False
    """Label a document with the name of the subfolder that holds its file."""
    custodian: str | None = None
    """Whose files these are."""
    custodian_folders: bool | None = None
    """Take each file's custodian from the name of the first subfolder on its path."""
    encoding: str | None = None
    format: str | None = None
    """Overrides what a file's name and content suggest. Archives and compressed files are still opened."""
    date_order: str | None = None
    decimal: str | None = None
    separator: str | None = None
    header_row: int | None = None
    """The line of a table's header, from 1; 0 when it has none, and columns are then named 1, 2, 3."""
    id_prefix: str | None = None
    """Starts the ids of file documents, in place of the name of the folder."""
    ocr: str = "auto"
    ocr_language: str = "eng"
    """Tesseract's names, such as `deu` or `deu+eng`."""
    originals: bool = False
    """Attach to each record the bytes that it was read from. An import does, unless told not to."""
    preview_rows: int = field(default=0, repr=False)
    """Give so many first rows of each table, in place of its documents."""
    remembered: frozenset[str] = frozenset()
    """Fields that come from an earlier import. A file that lacks what they name is read without them."""

    def __post_init__(self) -> None:
        columns = self.text_columns or ()
        object.__setattr__(self, "text_columns", (columns,) if isinstance(columns, str) else tuple(columns))
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        _check_choice("--format", self.format, FORMATS)
        _check_choice("--date-order", self.date_order, DATE_ORDERS)
        _check_choice("--decimal", self.decimal, DECIMALS)
        _check_choice("--ocr", self.ocr, OCR_MODES)
        if not re.fullmatch(r"\w[\w/-]*(\+\w[\w/-]*)*", self.ocr_language, re.ASCII):
            raise InvalidInput(
                f"--ocr-language takes names such as deu or deu+eng, not {self.ocr_language!r}."
            )
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise InvalidInput(f"--separator must be one character or 'tab', not {self.separator!r}.")
        if self.header_row is not None and self.header_row < 0:
            raise InvalidInput("--header-row must be a line number, or 0 for a table with no header.")
        if self.custodian and self.custodian_folders:
            raise InvalidInput("Give either --custodian or --custodian-folders.")
        if self.encoding is not None:
            _check_encoding(self.encoding)
        if self.tables is not None:
            _choices_by_header(self.tables)

    def for_header(self, names: Sequence[str]) -> Self:
        own = _choices_by_header(self.tables).get(header_name(names)) if self.tables else None
        return replace(self, **own, remembered=self.remembered - own.keys()) if own else self

    def columns(self) -> dict[str, tuple[str, ...]]:
        """The columns that the user named, by the field that they fill."""
        single = {"id": self.id_column, "title": self.title_column, "labels": self.label_column}
        named = {role: (name,) for role, name in single.items() if name is not None}
        named_text = {"text": self.text_columns} if self.text_columns else {}
        return {role: tuple(filter(None, names)) for role, names in (named | named_text).items()}


def header_name(names: Sequence[str]) -> str:
    """Return a short name for a table's columns, which stays the same when its sheet or file is renamed."""
    return hashlib.sha256(json.dumps(list(names)).encode()).hexdigest()[:16]


def _choices_by_header(text: str) -> dict[str, dict[str, Any]]:
    try:
        given = TypeAdapter(dict[str, dict[_Role, Annotated[list[str], Field(min_length=1)]]]).validate_json(
            text
        )
    except ValidationError:
        example = '{"HEADER": {"text_column": ["body"]}}'
        raise InvalidInput(f"tables takes JSON such as {example}, with a preview's `header`.") from None
    return {
        header: dict(
            ("text_columns", names) if role == "text_column" else (role, names[0])
            for role, names in own.items()
        )
        for header, own in given.items()
    }


def _check_choice(flag: str, value: str | None, choices: tuple[str, ...]) -> None:
    if value is not None and value not in choices:
        raise InvalidInput(f"{flag} must be one of {', '.join(choices)}, not {value!r}.")


def _check_encoding(name: str) -> None:
    try:
        # Encoding refuses the codecs that are not character sets, such as base64.
        "".encode(codecs.lookup(name).name)
    except (LookupError, ValueError):
        raise InvalidInput(f"--encoding {name!r} is not known. Try utf-8, cp1252 or shift_jis.") from None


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
    neighbours: "Neighbours | None" = None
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
