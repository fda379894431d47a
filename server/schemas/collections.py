"""Bodies about collections, their models and their reports."""

from typing import Any, Literal

from retrieval.admin.models import TrainingRecord
from retrieval.documents import Json
from server.schemas.common import Reply


class CollectionSummary(Reply):
    name: str
    documents: int
    language: str
    model: int | None
    classifier: int | None


class Collections(Reply):
    collections: list[CollectionSummary]


class Drift(Reply):
    new_documents: int
    new_share: float
    unknown_share: float
    unknown_share_in_training: float
    retrain: bool


class Status(CollectionSummary):
    spaces: list[str]
    modes: list[str]
    """Those that a query can be ranked by."""
    labels: dict[str, int]
    labelled: int
    time_zone: str
    behind: int
    skipped: int | None = None
    """This and what follows are left out for a key with a filter."""
    sequence: int | None = None
    synonyms: list[list[str]] | None = None
    synonyms_revision: str | None = None
    drift: Drift | None = None
    advice: str | None = None


class MetadataField(Reply):
    name: str
    types: list[str]
    documents: int


class Fields(Reply):
    fields: list[MetadataField]


class Dropped(Reply):
    dropped: str


class Model(Reply, TrainingRecord):
    version: int
    active: bool
    created_at: str
    imported: dict[Literal["shared"], int] | None = None
    """For a model from elsewhere, how many of its training texts the collection had."""


class Models(Reply):
    models: list[Model]


class Space(Reply):
    name: str
    kind: Literal["learned", "pretrained", "supplied"]
    dimensions: int
    documents: int
    model: str | None = None
    revision: str | None = None
    pooling: str | None = None
    query_prefix: str | None = None
    passage_prefix: str | None = None


class Spaces(Reply):
    spaces: list[Space]


class DeletedSpace(Reply):
    deleted_space: str


class DeletedModel(Reply):
    deleted_model: int


class ReportSummary(Reply):
    id: int
    created_at: str
    kind: str
    verdict: str


class Reports(Reply):
    evaluations: list[ReportSummary]


class Report(ReportSummary):
    """Each kind of report has further fields of its own."""

    collection: str
    notes: list[str]
    models: list[Json]
    headline: str | None = None
    systems: list[Json] | None = None
    comparisons: list[Json] | None = None
    documents: int | None = None
    queries: int | None = None
    source: str | None = None
    baseline_sample: int | None = None
    maps: dict[str, Any] | None = None
