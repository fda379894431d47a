"""Bodies of searches and listings."""

from pydantic import Field

from retrieval.documents import Json
from server.schemas.common import Reply
from server.schemas.documents import Document, Suggestion, Verdict

Offsets = list[list[int]]


class FromIndex(Reply):
    warnings: list[str]
    behind: int
    """Changes that the answer does not reflect."""


class FacetValue(Reply):
    value: bool | int | float | str
    count: int
    start: int | float | str | None = Field(None, alias="from")
    end: int | float | str | None = Field(None, alias="to")
    """The first value past a histogram's bucket."""


class Histogram(Reply):
    interval: int | float | str
    buckets: list[FacetValue]


class Matches(FromIndex):
    total: int
    facets: dict[str, list[FacetValue]] | None = None
    facets_over: int | None = None
    histograms: dict[str, Histogram] | None = None


class ListedDocument(Document):
    group_size: int | None = None


class Documents(Matches):
    documents: list[ListedDocument]


class Explanation(Reply):
    signals: dict[str, float]
    matched_terms: list[str]
    topic_words: list[str]


class Passage(Reply):
    text: str
    start: int
    end: int
    score: float
    headings: list[str]
    """Those that it stands under, the outermost first."""
    page: int | None = None


class CitedPassage(Passage):
    id: str
    title: str


class Passages(FromIndex):
    passages: list[CitedPassage]
    confidence: float
    """From 0 to 1, that the collection holds an answer."""


class Untuned(Reply):
    had_weights: bool


class Correction(Reply):
    word: str
    to: str


class MatchedField(Reply):
    field: str
    snippet: str
    highlights: Offsets


class Hit(Reply):
    id: str
    score: float
    title: str | None = None
    text: str | None = None
    snippet: str | None = None
    highlights: Offsets | None = None
    """Starts and ends in the snippet, in code points."""
    title_highlights: Offsets | None = None
    matched_fields: list[MatchedField] | None = None
    """Where it matched, if that was not in the title or the text."""
    matches: Offsets | None = None
    """Starts and ends of every matched word in the whole text."""
    page: int | None = None
    labels: list[str] | None = None
    metadata: Json | None = None
    suggested: list[Suggestion] | None = None
    review: dict[str, Verdict] | None = None
    thread: str | None = Field(None, alias="_thread")
    family: str | None = Field(None, alias="_family")
    language: str | None = Field(None, alias="_language")
    duplicates: list[str] | None = None
    group_size: int | None = None
    passages: list[Passage] | None = None
    explain: Explanation | None = None


class Hits(Matches):
    hits: list[Hit]
    total_exact: bool
    mode: str
    model: int | None
    confidence: float | None
    """From 0 to 1, that the collection holds an answer. Examples and an empty query have none."""
    unknown_terms: list[str]
    did_you_mean: str | None = None
    parsed: str | None = None
    """A Boolean query, fully bracketed."""
    excluded: list[str] | None = None
    """The words and phrases that a dash left out."""
    corrections: list[Correction] | None = None
    took_ms: float


class ReportedTerm(Reply):
    query: str
    filter: dict[str, object] | None = None
    """Its own, if it has one."""
    parsed: str
    documents: int
    with_families: int
    unique: int
    unmatched: list[str]
    """Its words and phrases that no document matches."""
    expansions: dict[str, list[str]]


class TermReport(Reply):
    total: int
    """The documents that any of the queries finds."""
    with_families: int
    searched: int
    terms: list[ReportedTerm]
    warnings: list[str]


class Completion(Reply):
    text: str
    documents: int


class Completions(Reply):
    completions: list[Completion]


class RelatedWord(Reply):
    word: str
    score: float


class RelatedWords(Reply):
    words: list[RelatedWord]


class Subtopic(Reply):
    subtopic: int
    name: str
    documents: int


class Topic(Reply):
    topic: int
    name: str
    words: list[str]
    documents: int
    subtopics: list[Subtopic]


class Topics(Reply):
    topics: list[Topic]


class Points(FromIndex):
    """Parallel lists."""

    space: str
    model: int
    total: int
    ids: list[str]
    labels: list[list[str]]
    topics: list[int]
    x: list[float]
    y: list[float]


class SavedSearch(Reply):
    name: str
    saved_at: str
    revision: str
    parameters: Json


class SavedSearches(Reply):
    searches: list[SavedSearch]


class DeletedSearch(Reply):
    deleted_search: str
