"""Bodies of productions."""

from typing import Literal

from retrieval.documents import Json
from server.schemas.common import Reply


class ProducedItem(Reply):
    number: str
    id: str
    status: Literal["produced", "slip_sheet", "logged"]
    """A `logged` document is withheld and not in the volume. Only the privilege log has it."""
    native: bool
    reason: str
    """Why it is withheld, or why its native is not written."""


class Production(Reply):
    number: int | None
    """Null in a dry run."""
    created_at: str | None = None
    key: str | None
    prefix: str
    start: int
    end: int
    first: str
    last: str
    filter: Json
    withhold: list[str]
    time_zone: str
    documents: int
    slip_sheets: int
    left_out: int
    natives: int
    natives_withheld: int
    natives_not_kept: int
    items: list[ProducedItem] | None = None


class NewProduction(Production):
    dry_run: bool
    sequence: int
    """Give it as `checked_at`, to produce exactly what this dry run showed."""
    warnings: list[str]


class Productions(Reply):
    productions: list[Production]
