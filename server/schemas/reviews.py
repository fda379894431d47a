"""Bodies about judgements, reviews and copies."""

from typing import Literal

from retrieval.documents import Json
from server.schemas.common import Reply
from server.schemas.documents import Verdict


class Labelled(Reply):
    matched: int
    changed: int
    number: int | None
    """For undoing it. Null if nothing changed."""
    conflicts: list[str] | None = None
    """For a named reviewer, those of the documents on which reviewers now disagree, unless the review is blind."""
    warnings: list[str]


class LoggedLabelling(Reply):
    number: int
    created_at: str
    undone: bool
    reviewer: str | None
    verdicts: dict[str, Verdict]
    changed: int
    unfinished: bool | None = None
    """True while a large call is being written, and if it was cut off. Repeating the call completes it."""


class Labellings(Reply):
    labellings: list[LoggedLabelling]


class Undone(Reply):
    changed: int
    number: int
    ids: list[str]


class RenamedLabel(Reply):
    label: str
    merged: bool
    changed: int
    conflicts: list[str]
    warnings: list[str]


class ReviewRules(Reply):
    opinions: int
    share: float
    blind: bool
    criteria: str
    reasons: list[str]
    distinct: bool
    lease_seconds: float
    recall: float
    confidence: float
    bias: float


class Review(ReviewRules):
    label: str
    revision: str


class ChangedReview(Review):
    warnings: list[str]


class Reviews(Reply):
    reviews: list[Review]


class Judgement(Reply):
    kind: Literal["judgement", "resolution", "undo", "cleared", "outdated", "reinstated", "purged"]
    reviewer: str | None
    """The name that was given, or else the key's."""
    decision: Verdict | None
    reason: str | None
    note: str | None
    created_at: str | None
    number: int | None
    """Of the labelling that made it, or that an undo withdraws."""


class Event(Judgement):
    event: int
    id: str
    label: str
    key: str | None
    named: bool
    """Whether the call named a reviewer. If not, it decided alone."""
    how: Literal["id", "filter", "copy"] | None
    hidden: bool | None = None
    """The review is blind, and the decision is not yet yours to see."""


class Events(Reply):
    events: list[Event]
    more: bool


class Excerpt(Reply):
    id: str
    title: str
    text: str
    cut: bool
    labels: list[str]
    metadata: Json


class Change(Reply):
    was: str
    now: str
    start: int
    end: int


class Differences(Reply):
    id: str
    """The near copy that was judged, or that comes just before."""
    title: str | None
    """Its title, if that differs."""
    changes: list[Change]
    more: bool


class Answered(Excerpt):
    answer: Judgement
    alone: bool
    """Whether its labelling named no other document."""


class Answers(Reply):
    label: str
    documents: list[Answered]
    total: int
    warnings: list[str]


class QueuedDocument(Excerpt):
    score: float | None
    words: list[str]
    judgements: list[Judgement] | None = None
    """Others' opinions, unless the review is blind."""
    copies: list[str] | None = None
    differences: Differences | None = None
    outdated: bool | None = None
    """It was judged before, but not as it reads now."""


class ReviewCounts(Reply):
    accepted: int
    rejected: int
    unreviewed: int


class Queue(Reply):
    label: str
    order: str
    classifier: int | None
    documents: list[QueuedDocument]
    counts: ReviewCounts
    conflicts: int
    pending: int
    leased: int
    """Of the unreviewed: those in conflict, those that wait for another opinion, and those that others have."""
    learning: bool
    """Whether any document is accepted to learn from. Until then every order is random."""
    settings: ReviewRules
    warnings: list[str]


class Leases(Reply):
    held: list[str]
    lost: list[str]
    """Those that are gone, or that other reviewers have."""
    released: int


class Disputed(Excerpt):
    judgements: list[Judgement]


class Conflicts(Reply):
    label: str
    documents: list[Disputed]
    total: int
    agreement: float | None
    kappa: float | None
    warnings: list[str]


class Agreeing(Reply):
    documents: int
    agreement: float | None
    kappa: float | None


class PairAgreement(Agreeing):
    reviewers: list[str]
    both: int
    only_first: int
    only_second: int
    neither: int


class Agreement(Agreeing):
    label: str
    pairs: list[PairAgreement]
    warnings: list[str]


class Stopping(Reply):
    label: str
    recall: float
    confidence: float
    bias: float
    can_stop: bool
    p: float
    read: int
    found: int
    unread: int
    curve: list[list[int]]
    """Pairs of how many were read, and how many were found by then."""
    warnings: list[str]


class Recall(Reply):
    label: str
    sampled: int
    found: int
    accepted: int
    needed: int
    recall: float | None
    interval: list[float] | None
    missed: list[int] | None
    warnings: list[str]


class Exclusions(Reply):
    reason: str | None
    documents: int


class Prisma(Reply):
    found: int
    sources: dict[str, int]
    """By imported file, where there are at most 50."""
    copies: int
    screened: int
    unread: int
    excluded: int
    included: int
    conflicts: int
    pending: int
    reasons: list[Exclusions]


class Reviewer(Reply):
    reviewer: str | None
    judgements: int
    resolutions: int


class ReviewRecord(Reply):
    events: int
    last_event: int | None
    undone: int
    deleted: int
    """Documents that were deleted after they were judged."""
    began_at: str | None
    ended_at: str | None


class ReportedSettings(ReviewRules):
    filter: Json | None
    changes: list[Json]
    version: str
    language: str
    analyzer: int
    model: int | None
    learner: Json


class ReviewReport(Reply):
    collection: str
    label: str
    created_at: str
    prisma: Prisma
    stopping: Stopping
    sample: Recall
    agreement: Agreement
    reviewers: list[Reviewer]
    record: ReviewRecord
    settings: ReportedSettings
    warnings: list[str]


class Group(Reply):
    ids: list[str]
    """The fullest comes first."""
    titles: list[str]
    exact: bool
    """Whether all have the very same title and text."""
    certain: bool
    """Whether all are the same text or the same publication, so that one judgement covers them."""


class Duplicates(Reply):
    groups: list[Group]
    total: int
    copies: int
    """The documents that `distinct` would leave out."""
    warnings: list[str]


class Split(Reply):
    ids: list[str]
    reopened: list[str]
    """Those that had been judged only as copies, and are now unread."""
