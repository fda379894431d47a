"""What readers hand to `Collection.add`: documents that know where they came from, and what was left out."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, NamedTuple, Protocol, TypeVar, runtime_checkable

T = TypeVar("T")
PAGE_END = "\f"
"""Ends every page of a paged document's text, which is how a hit knows its page."""


@dataclass(frozen=True, slots=True)
class Origin:
    source: str = ""
    """What the user named: an absolute path, or the name of an uploaded file or folder."""
    file: str = ""
    """The file within the source, as `box/mail.zip/a.eml`; for a source that is one file, its name."""
    line: int | None = None
    checksum: str = ""
    """SHA-256 of a file that is one document. Empty for the rows of a table."""

    def __str__(self) -> str:
        name = self.file or self.source
        return ", ".join(filter(None, (name, f"line {self.line}" if self.line else "")))


class Place(NamedTuple):
    """A file as a collection knows it: a source, and a path within it."""

    source: str
    file: str

    def __str__(self) -> str:
        return self.source if self.is_lone else f"{self.source}/{self.file}"

    @property
    def is_lone(self) -> bool:
        """A source that is one file gives its own name to the `file` of all its documents."""
        return self.file.partition("/")[0] in ("", self.source.rpartition("/")[2])

    def holds(self, other: "Place") -> bool:
        return other.source == self.source and is_within(other.file, (self.file,))

    def numbered(self, number: int) -> "Place":
        name = numbered(self.file, number)
        return Place(name if self.source == self.file else self.source, name)


def numbered(path: str, number: int) -> str:
    """Name a second file as a browser does: `report (2).txt`."""
    suffix = PurePosixPath(path).suffix
    return f"{path.removesuffix(suffix)} ({number}){suffix}"


class Original(NamedTuple):
    """The bytes that a document was read from."""

    checksum: str
    name: str
    size: int
    read: Callable[[int, int], bytes]
    """Gives up to so many bytes from an offset."""


class TableRow(NamedTuple):
    """What tells a row from those of other tables, whichever columns were chosen."""

    digest: int | None
    """Of all its cells, if it has no id."""
    text_column: str | None = None
    """None for a JSON object."""


class Record(dict[str, Any]):
    """A document as read, not yet checked. It holds only the fields that its input carried."""

    __slots__ = ("origin", "original", "row", "text_guess")

    def __init__(
        self, fields: Mapping[str, Any], origin: Origin, text_guess: str = "", row: TableRow | None = None
    ) -> None:
        super().__init__(fields)
        self.origin = origin
        self.text_guess = text_guess
        """The key taken for the text, if in a plain upsert it might instead be a remark on a stored document."""
        self.row = row
        self.original: Original | None = None


@dataclass(frozen=True, slots=True)
class Skip:
    """A file, row or page that gave no document. It is reported and stored, and `--prune` spares its file."""

    origin: Origin
    reason: str
    retry: bool = False
    """Whether the same bytes may be readable later, as when a program was missing."""


@dataclass(frozen=True, slots=True)
class Notice:
    """A choice that a reader made and the user should see, such as which column holds the text."""

    origin: Origin
    message: str
    retry: bool = False


@dataclass(frozen=True, slots=True)
class Scope:
    """The part of a source that an import covers: its old skips are replaced, and it may be pruned."""

    source: str
    under: str = ""
    """A file or folder within the source, or nothing for all of it."""


class Imported(NamedTuple):
    """What a collection remembers of a file. The fields up to `choices` are those of `FileStart`."""

    source: str
    file: str
    name: str = ""
    path: str = ""
    id: str = ""
    stamp: str = ""
    checksum: str = ""
    options: str = ""
    """Empty if the file must be read again, whatever the options."""
    ocr: str = ""
    choices: Mapping[str, Any] = {}
    sequence: int = 0
    """The collection's, once the file's documents were written."""
    digest: int = 0
    """Of those documents as they then stood."""
    ids: Sequence[str] = ()
    dropped: Sequence[str] = ()
    """The ids that it once gave, and gives no longer."""
    remarks: Sequence[list[Any]] = ()
    """Each skip and notice, as whether it is a skip, its file, its line and its text."""

    @property
    def place(self) -> Place:
        return Place(self.source, self.file)

    @property
    def given_path(self) -> str:
        """The path that it would have in an upload."""
        folder = (
            "" if self.place.is_lone else f"{self.source.rpartition('/')[2]}/{self.file}".rpartition("/")[0]
        )
        return f"{folder}/{self.name}".lstrip("/")


@dataclass(slots=True)
class FileStart:
    """Precedes the items of one file on disk or in an upload, so that the import can account for it."""

    source: str
    file: str
    path: str
    """Where it lies on disk. Empty for an upload."""
    id: str
    left_out: bool = False
    stamp: str = ""
    """Size and times, which spare reading the file to learn its checksum."""
    checksum: str = ""
    """Empty if the file cannot be recognised at the next import."""
    options: str = ""
    """A digest of all that decides how it is read."""
    stated: str = ""
    """Which options were remembered and not given. That only decides about skips."""
    ocr: str = ""
    """The mode and language of OCR."""
    given: Place = Place("", "")  # noqa: RUF009
    """Where its reader has it. The import may find that it belongs elsewhere."""
    name: str = ""
    """The name that it came with, which `file` loses if another file has it."""
    choices: dict[str, Any] = field(default_factory=dict)
    """The `id_prefix` and, under `sheets`, the columns that a user chose for it."""
    folder_choices: dict[str, Any] | None = None
    """New choices for its whole source, which files that join that later will take."""
    earlier: Imported | None = None
    """The stored file that it certainly is, having its path on disk or its bytes."""
    namesakes: Sequence[Imported] = ()
    """Stored files of which it may be an edition."""
    reserved: Container[str] = ()
    """Ids that belong to other files of the same import."""
    is_taken: bool = False
    """Whether its place is that of a stored file which it is not known to be."""
    is_certain: bool = False
    """Whether the caller vouches that the name tells its source."""
    is_plain: bool = False
    """Whether it holds records that a program sent, which are plain upserts."""
    is_partial: bool = False
    """Whether only some of the sheets that it has given are read."""
    unchanged: Sequence[str] | None = None
    """The ids of its documents, if it need not be read."""
    restamp: bool = False
    """Whether it is unchanged, but has a new `stamp`."""

    def follow(self, earlier: Imported) -> None:
        """Take this for a stored file. An upload of a part of a folder leaves the file in that folder."""
        self.earlier, self.id = earlier, earlier.id
        if "id_prefix" in earlier.choices:
            self.choices = {"id_prefix": earlier.choices["id_prefix"]} | self.choices
        own, other = Imported(self.source, self.file, self.name).given_path, earlier.given_path
        is_part = other.endswith(f"/{own}") or ("/" in other and "/" not in own)
        if not self.path and (is_part or (other == own and not earlier.path)):
            self.source, self.file = earlier.place


Item = Mapping[str, Any] | Skip | Notice


class Target(NamedTuple):
    """The import that a `Reading` is read for."""

    database: Any
    collection: int
    rereads: bool
    """Whether no file counts as unchanged."""
    originals: bool
    announced: Sequence[str]
    """The paths of all files of an upload that comes in several requests."""
    progress: Any


@runtime_checkable
class Reading(Protocol):
    """What `indexer.read` gives. Iterating over it hides skips and notices; `items` does not."""

    choices: Mapping[str, Any]
    """The options that the collection remembers for reading files that are not imported, such as test sets."""
    uploaded: Sequence[str]
    """The names that its files were sent under."""

    def names(self) -> list[str]:
        """Name its sources."""

    def items(self) -> Iterable[Item]: ...

    def items_for(self, target: Target) -> Iterable[Item | FileStart | Scope]:
        """Mark where each file starts, and pass over those that the collection has as they are."""


def is_within(file: str, places: Container[str]) -> bool:
    """Whether the file is one of the places or lies under one. The empty place holds every file."""
    while file and file not in places:
        file = file.rpartition("/")[0]
    return file in places


def condensed(items: Iterable[T]) -> Iterator[T | Notice]:
    """Give a notice that holds for thousands of files for the first three, and then as a count."""
    counts: Counter[str] = Counter()
    seen: set[Notice] = set()
    for item in items:
        if isinstance(item, Notice):
            if item in seen:
                continue
            seen.add(item)
            counts[item.message] += 1
            if counts[item.message] > 3:
                continue
        yield item
    for message, count in counts.items():
        if count > 3:
            yield Notice(Origin(), f"And {count - 3:,} more: {message}")
