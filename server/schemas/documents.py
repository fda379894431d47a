"""Bodies about documents: as they are sent and stored, imported and deleted."""

from typing import Literal

from pydantic import Field, RootModel

from retrieval.documents import Json
from server.schemas.common import Reply

Verdict = Literal["added", "removed", "rejected"]


class NewDocument(Reply):
    """Any other key becomes metadata."""

    id: str | int | None = None
    title: str | None = None
    text: str | None = None
    labels: list[str] | None = None
    metadata: Json | None = None
    vectors: dict[str, list[float] | None] | None = Field(None, alias="_vectors")


class NewDocuments(RootModel[list[NewDocument]]):
    pass


class Upload(Reply):
    file: bytes


class Suggestion(Reply):
    label: str
    score: float
    suggested: bool | None = None
    words: list[str] | None = None


class Origin(Reply):
    source: str
    file: str
    checksum: str


class Document(Reply):
    id: str
    title: str
    text: str
    labels: list[str]
    metadata: Json
    review: dict[str, Verdict] | None = Field(None, alias="_review")
    suggested: list[Suggestion] | None = Field(None, alias="_suggested")
    vectors: dict[str, list[float]] | None = Field(None, alias="_vectors")
    origin: Origin | None = Field(None, alias="_origin")
    produced: list[str] | None = Field(None, alias="_produced")
    """Its control numbers in productions."""
    original: str | None = Field(None, alias="_original")
    """The SHA-256 of its original, if one is kept."""
    thread: str | None = Field(None, alias="_thread")
    family: str | None = Field(None, alias="_family")
    language: str | None = Field(None, alias="_language")


class Skip(Reply):
    source: str
    file: str
    line: int | None
    reason: str


class Skips(Reply):
    skipped: list[Skip]


class FileAccount(Reply):
    """Each file seen is counted under one of the others."""

    seen: int
    read: int
    unchanged: int
    left_out: int
    skipped: int


class Clash(Reply):
    """A file whose ids belonged to different texts, so that both were kept, or to documents that were edited."""

    source: str
    file: str
    documents: int
    id: str
    """One of those ids."""
    held_by: str
    """The file that the stored document came from, if any."""
    kept_as: str | None
    """The id that the new document has in its place. None if it was skipped, to spare an edit."""


class Imported(Skips):
    collection: str
    number: int | None
    """That of its account, by which it can be undone."""
    clashes: list[Clash]
    added: int
    updated: int
    unchanged: int
    pruned: list[str]
    repeated: list[str]
    notices: list[str]
    files: FileAccount
    dry_run: bool


class Deleted(Reply):
    deleted: int
    missing: list[str]
    attachments: list[str]
    """Those of the deleted documents. They stay unless the request asked otherwise."""
    warnings: list[str]


class Version(Reply):
    id: str
    title: str
    text: str
    labels: list[str]
    metadata: Json
    source: str
    file: str
    cause: Literal["replaced", "updated", "pruned", "repeated", "undone"]
    import_number: int | None = Field(alias="import")
    """The import whose undo brings it back."""
    replaced_at: str
    kept_until: str


class Versions(Reply):
    versions: list[Version]


class Purged(Reply):
    versions: int
    deleted_models: list[int]
    """Those that were not in use, and had learned from texts that are gone."""
    retrain: list[str]
    """What still holds words of deleted documents."""
    advice: str | None
