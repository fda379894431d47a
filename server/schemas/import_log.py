"""Bodies about the accounts of imports, sources and previews."""

from server.schemas.common import Reply
from server.schemas.documents import FileAccount, Skip, Skips


class ImportCounts(Reply):
    """The lengths of an account's lists."""

    skipped: int
    unsent: int
    notices: int
    repeated: int
    pruned: int


class ImportSummary(Reply):
    number: int
    created_at: str
    finished: bool
    """False while it runs, and for ever if it was cut off."""
    error: str | None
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
    dry_run: bool


class TablePreview(Reply):
    source: str
    file: str
    columns: list[str]
    rows: list[list[str]]
    chosen: dict[str, list[str]]
    """The columns that would fill `id`, `title`, `text` and `labels`."""
    problem: str | None
    """Why the table would be skipped as it is."""


class Previews(Skips):
    tables: list[TablePreview]
