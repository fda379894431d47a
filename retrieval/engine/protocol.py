"""What an engine is asked, and what it answers.

An engine stores only what can be rebuilt from the database. Trees, numbers, strings and arrays of them cross this
seam; bitmaps, readers and closures do not. `tests/engine/test_contract.py` holds every engine to what is said here.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

import numpy as np

from retrieval.base.arrays import Array, DocIds
from retrieval.base.progress import Progress, silent
from retrieval.documents import Json
from retrieval.engine.tree import EVERYTHING, Fields, Node, Pattern
from retrieval.spaces.model import Model
from retrieval.store.collections import State

if TYPE_CHECKING:
    from retrieval.copies.groups import Groups

K1, B = 1.2, 0.75
DECIMALS = 6
"""Float noise must not order identical documents, so scores are cut to this many decimals."""


@dataclass(slots=True)
class Hits:
    """Documents with their scores, in an order that never depends on how much of it was asked for."""

    docs: DocIds
    scores: Array

    @classmethod
    def ranked(cls, docs: Array, scores: Array) -> Self:
        """Order by score, and then by doc id."""
        rounded = np.rint(np.asarray(scores, np.float64) * 10.0**DECIMALS) / 10.0**DECIMALS
        order = np.lexsort((docs, -rounded))
        return cls(np.asarray(docs, np.int64).take(order), rounded.take(order))

    def __len__(self) -> int:
        return len(self.docs)

    def __getitem__(self, which: slice | Array) -> "Hits":
        return Hits(self.docs[which], self.scores[which])


NO_HITS = Hits(np.empty(0, dtype=np.int64), np.empty(0))


class Term(NamedTuple):
    term: str
    weight: float
    """The idf is part of it, so that the caller's statistics decide and a shard needs none of its own."""
    within: Node | None = None
    """If given, only these documents earn anything."""


class Alternative(NamedTuple):
    """One way to match a word of the query."""

    term: str
    weight: float
    holders: Node | None = None
    """If given, these documents earn the weight in full, whether or not they hold the term."""


class TitleWord(NamedTuple):
    terms: Sequence[str]
    """Any one of them will do."""
    weight: float


@dataclass(eq=False)
class Keywords:
    """An order by BM25, which holds the documents that score above zero."""

    terms: Sequence[Term] = ()
    choices: Sequence[Sequence[Alternative]] = ()
    """Of each group, a document earns its best alternative."""
    field_terms: Mapping[str, float] = field(default_factory=dict)
    """What a document earns for holding each in its metadata."""
    title_words: Sequence[TitleWord] = ()
    title_phrase: Sequence[Sequence[str]] = ()
    """For each word of the query in order, the terms that may stand for it."""
    title_phrase_weight: float = 0.0
    """What a title earns for holding them all in a row. A part of the row earns very little."""
    favour_long: bool = False
    """Whether a term earns a long text a fixed share of its weight, since BM25 all but ignores a word in one."""


class Nearest(NamedTuple):
    """An order by cosine, which holds the documents that have a vector in the space."""

    space: str
    vector: Array
    """At unit length, or as packed bits."""
    passages: bool = False
    """Whether a long document scores as its best passage."""
    is_exact: bool = True
    """If not, the engine may miss one in a hundred of the ten nearest. The scores are exact either way."""


Order = Keywords | Nearest


@dataclass(slots=True)
class Query:
    match: Node = EVERYTHING
    order: Order | None = None
    """Without one, every match scores zero, and they come by doc id."""
    count: int | None = None
    """How many hits are wanted. None asks for all."""
    head: Hits = field(default_factory=lambda: NO_HITS)
    """Documents that the caller has scored. Those that `match` come first, and no other scores above them."""
    scale: float = 1.0
    """The order's scores are multiplied by this."""
    exhaustive: bool = False
    """Whether the matches that the order does not hold follow it, with a score of zero."""
    min_score: float | None = None
    sort: Sequence[str] = ()
    """Fields, `title` or `_score`, with `-` before one for descending. Missing values come last, ties by score."""
    group_by: str | None = None
    facets: Sequence[str] = ()
    facet_size: int | None = None

    def changed(self, **values: Any) -> "Query":
        """`dataclasses.replace`, in a tenth of the time."""
        query = Query(*_QUERY_VALUES(self))
        for name, value in values.items():
            setattr(query, name, value)
        return query

    @property
    def is_plain(self) -> bool:
        """Whether the best `count` and a total answer it."""
        is_shaped = self.sort or self.facets or self.group_by is not None
        return not (is_shaped or self.exhaustive or self.min_score is not None)


_QUERY_VALUES = attrgetter(*(one.name for one in fields(Query)))


class Facet(NamedTuple):
    values: list[tuple[Any, int]]
    """The commonest first. Each count is the number of matches that a filter for its value leaves."""
    distinct: int
    histogram: Json | None
    """If most of the values are dates, or most are numbers."""


class Results(NamedTuple):
    hits: Hits
    total: int
    """The exact number of matches."""
    facets: Mapping[str, Facet] = {}
    groups: Mapping[int, int] | None = None
    """With `group_by`, the size of every group by its first doc id. A match without a value stands alone."""


class Statistics(NamedTuple):
    """Of one term, counting living documents only, so that no score depends on a collection's history."""

    documents: int
    """How many titles or texts hold it."""
    occurrences: int
    in_fields: int
    """How many documents hold it in their metadata."""


class Occurrences(NamedTuple):
    """Where some terms stand in the titles and texts of a few documents."""

    places: Array
    """Sorted numbers, with the document's place in the list, then 28 bits of position, then 12 of the term's place."""
    shapes: Array
    """For each document: its length in terms, the length of its vector of 1 + log counts, the width of its title in
    positions, and the position at which its text starts."""


class FieldValues(NamedTuple):
    """Pairs of a document and the place of a value in `values`. A list gives its document a pair for each item."""

    docs: DocIds
    places: Array
    values: list[Any]


class Searcher(Protocol):
    """A collection at one point of its change sequence. It never changes, so any number of threads can use it."""

    state: State
    model: Model | None
    version: int | None
    """That of `model`. It trails the state's while a new model's codes are being built."""
    size: int
    doc_limit: int
    """Every doc id is below this."""

    @property
    def mean_length(self) -> float:
        """The mean number of terms in a title and text, without stop words."""

    def search(self, query: Query) -> Results: ...

    def scan(self, match: Node) -> Iterator[DocIds]:
        """Yield every match in ascending order, a block at a time."""

    def count(self, match: Node) -> int: ...

    def scores(self, order: Order, docs: DocIds) -> Array:
        """Score a few documents. One without a vector has NaN."""

    def occurrences(self, terms: Sequence[str], docs: DocIds) -> Occurrences:
        """The documents ascend, and the terms are distinct."""

    def statistics(self, terms: Sequence[str], within: Node = EVERYTHING) -> list[Statistics]: ...

    def expand(
        self, pattern: Pattern, fields: Fields, within: Node = EVERYTHING, most: int | None = None
    ) -> Counter[str]:
        """Return the forms that a pattern stands for, each with a count of its occurrences or of its documents.

        With `most`, rarer ones may be left out.
        """

    def vectors(self, space: str, docs: DocIds) -> Array:
        """Return a row for each document, which is zero if it has no vector."""

    def field_names(self) -> Collection[str]:
        """Return the metadata fields, among which may be some that only deleted documents had."""

    def types(self, field: str) -> frozenset[str]:
        """Return the JSON types of a field's values, with `date` for dates. It is empty if no document has one."""

    def values(self, field: str, docs: DocIds) -> FieldValues: ...

    def ids(self, docs: DocIds) -> list[str]: ...

    def doc_ids(self, ids: Sequence[str]) -> DocIds:
        """Return -1 where there is no such document."""

    def copies(self) -> "Groups": ...


class Engine(Protocol):
    """One collection's indexes. It follows the change sequence, by reading from the database what it lacks."""

    @property
    def is_loaded(self) -> bool: ...

    def searcher(self, progress: Progress = silent) -> Searcher:
        """Return one with every write that was committed before the call, however long that takes."""

    def recent(self) -> tuple[Searcher, int]:
        """Wait for that until a deadline. Return the newest searcher, and how many changes it lacks."""

    def index_texts(self) -> None:
        """Do ahead the slowest part of catching up, while an import is still writing."""

    def prepare(self, version: int, progress: Progress = silent) -> State:
        """Index a model's codes, so that every process can switch to it at once."""

    def tidy(self, models: Collection[int | None] = ()) -> None:
        """Remove the indexes of deleted models and spaces, and idle ones of models that are not named or active."""

    def expunge(self, progress: Progress = silent, at_once: bool = True) -> None:
        """Rewrite the indexes so that no word, value or code of a deleted or replaced document remains.

        Unless that must be so `at_once`, an engine may take a cheaper way that gets there soon.
        """

    def audit(self, progress: Progress = silent) -> tuple[list[str], list[str]]:
        """Compare the indexes with the database. Return what that has mended, and faults that need a rebuild."""

    def rebuild(self, cause: str, progress: Progress = silent) -> None:
        """Make every process, on every machine, start afresh."""

    def remove(self, state: State) -> None:
        """Remove all that is held for a state's epoch, which has been dropped or renewed."""

    def close(self) -> None:
        """Let go of files and the model, which searches under way keep until they end. Any use reopens it."""
