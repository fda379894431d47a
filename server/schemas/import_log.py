"""Bodies about the accounts of imports, sources and previews."""

from typing import Literal

from server.schemas.common import Reply
from server.schemas.documents import Clash, FileAccount, Skip, Skips


class ImportCounts(Reply):
    """The lengths of an account's lists."""

    skipped: int
    unsent: int
    notices: int
    repeated: int
    pruned: int
    clashes: int


class ImportSummary(Reply):
    number: int
    created_at: str
    finished: bool
    """False while it runs, and for ever if it was cut off."""
    error: str | None
    undo: Literal["possible", "partial", "done", "expired"]
    sources: list[str]
    more_sources: int
    added: int
    updated: int
    unchanged: int
    sent_later: int
    """Announced files that another import brought."""
    files: FileAccount
    counts: ImportCounts


class Imports(Reply):
    imports: list[ImportSummary]


class ImportAccount(ImportSummary):
    skipped: list[Skip]
    unsent: list[str]
    """Announced files that have not arrived."""
    notices: list[str]
    repeated: list[str]
    pruned: list[str]
    clashes: list[Clash]


class LaterWork(Reply):
    id: str
    reason: str


class UndoneImport(Reply):
    number: int
    removed: int
    restored: int
    kept: list[LaterWork]
    """Documents that stay as they are, since they were changed or judged after the import."""
    overwritten: list[LaterWork]
    """Such documents that `force` has taken back."""
    notices: list[str]
    dry_run: bool


class DoubtfulFiles(Reply):
    paths: list[str]


class Announced(ImportAccount):
    request_bytes: int
    """The size of the largest file that one request can hold."""


class DocumentSource(Reply):
    source: str
    documents: int
    folder: bool


class Sources(Reply):
    sources: list[DocumentSource]


class Pruned(Reply):
    pruned: list[str]
    doubt: str | None
    """Why it takes `force`."""
    number: int | None
    """That of its account, by which it can be undone."""
    dry_run: bool


class TablePreview(Reply):
    source: str
    file: str
    columns: list[str]
    header: str
    """A name for these columns, which an import's `tables` takes."""
    rows: list[list[str]]
    chosen: dict[str, list[str]]
    """The columns that would fill `id`, `title`, `text` and `labels`."""
    problem: str | None
    """Why the table would be skipped as it is."""


class Previews(Skips):
    tables: list[TablePreview]
