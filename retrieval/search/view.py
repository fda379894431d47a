"""A collection as a request sees it: one searcher of its engine, with the stored documents and the spaces."""

import json
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

from retrieval.base import budget
from retrieval.base.arrays import Array, DocIds, Mask
from retrieval.base.progress import Progress, silent
from retrieval.documents import Entry, Stored
from retrieval.documents.checks import storable_ids
from retrieval.documents.vectors import PRETRAINED
from retrieval.engine.follower import open_engine
from retrieval.engine.protocol import Query, Searcher, Statistics
from retrieval.engine.tree import EVERYTHING, TEXT_FIELDS, Compound, HasVector, Node, Not, OneOf
from retrieval.errors import Conflict, InvalidInput
from retrieval.spaces.model import Model
from retrieval.spaces.space import LEARNED, Space
from retrieval.spaces.stored import StoredSpace
from retrieval.store import collections, documents, fits
from retrieval.store.collections import State
from retrieval.store.sql.database import Database
from retrieval.text import forms
from retrieval.text.analyzer import Analyzer, Token
from retrieval.text.forms import Kind
from retrieval.text.languages import language_of

_KEPT_TERMS = 30_000
_KEPT_FACTS = 20_000
T = TypeVar("T")


def idf(size: int, frequency: int) -> float:
    return math.log(1 + (max(size - frequency, 0) + 0.5) / (frequency + 0.5))


class Lexicon(dict[str, Statistics]):
    """The statistics of terms, among all documents or some. The engine is asked once for each."""

    def __init__(self, searcher: Searcher, within: Node = EVERYTHING) -> None:
        self._searcher, self.within = searcher, within
        self.size = searcher.size if within is EVERYTHING else searcher.count(within)

    def __missing__(self, term: str) -> Statistics:
        return self._asked([term])[0]

    def look_up(self, terms: Iterable[str]) -> None:
        """Ask about several at once, which is quicker."""
        if missing := [term for term in terms if term not in self]:
            self._asked(missing)

    def _asked(self, terms: list[str]) -> list[Statistics]:
        found = self._searcher.statistics(terms, self.within)
        if len(self) >= _KEPT_TERMS:
            self.clear()
        self.update(zip(terms, found, strict=True))
        return found

    def frequency(self, term: str) -> int:
        """Count the titles and texts that hold a term."""
        return self[term].documents

    def in_fields(self, term: str) -> int:
        return self[term].in_fields

    def idf(self, frequency: int) -> float:
        return idf(self.size, frequency)

    def compounds(self, term: str) -> list[str]:
        """Return the terms that start or end with this one, for languages that join words."""
        return sorted(set(map(forms.term, self._searcher.expand(Compound(term), TEXT_FIELDS, self.within))))


class View:
    """It never changes, so any number of threads can use it."""

    def __init__(self, database: Database, searcher: Searcher) -> None:
        self.database, self.searcher, self.state = database, searcher, searcher.state
        self.model, self.version = searcher.model, searcher.version
        self.size, self.doc_limit = searcher.size, searcher.doc_limit
        self.analyzer, self.lexicon = self.state.analyzer, Lexicon(searcher)
        self.ids, self.doc_ids, self.vectors = searcher.ids, searcher.doc_ids, searcher.vectors
        self.has_synonyms = bool(json.loads(self.state.synonyms))
        self._facts: dict[Hashable, Any] = {}
        self._readings: dict[str | tuple[str], tuple[tuple[str, int], ...]] = {}

    def remembered(self, name: Hashable, compute: Callable[[], T]) -> T:
        """Keep a small fact, such as a word's neighbours in spelling, for as long as the view is current."""
        if (fact := self._facts.get(name)) is None:
            if len(self._facts) >= _KEPT_FACTS:
                self._facts.clear()
            fact = self._facts[name] = compute()
        return cast(T, fact)

    @cached_property
    def tuned_weights(self) -> Mapping[str, Mapping[str, float]]:
        """Those of the ranker that `tune` has kept for this collection."""
        with self.database.reading() as connection:
            found = fits.described(connection, self.state.key, "ranker")
        return {own["kind"]: own["weights"] for own in found.values()}

    # Sets of documents

    def docs(self, match: Node = EVERYTHING) -> DocIds:
        return np.concatenate([np.empty(0, dtype=np.int64), *self.searcher.scan(match)])

    def mask(self, match: Node) -> Mask:
        """Return for each doc id whether it matches."""
        mask = np.zeros(self.doc_limit, dtype=bool)
        for block in self.searcher.scan(match):
            mask[block] = True
        return mask

    @cached_property
    def alive(self) -> Mask:
        return self.mask(EVERYTHING)

    def value_counts(self, field: str, match: Node = EVERYTHING) -> dict[Any, int]:
        """Return every value of a field with the number of matches that have it, the commonest first."""
        return dict(self.searcher.search(Query(match, count=0, facets=[field])).facets[field].values)

    # Languages

    @cached_property
    def languages(self) -> dict[Analyzer, Lexicon]:
        """Each analyzer that has read a living document, the collection's own first. Empty if that is the only one."""
        others = {
            name: Lexicon(self.searcher, OneOf("_language", (name,))) for name in self.state.other_languages
        }
        held = {self.analyzer.for_language(name): own for name, own in others.items() if own.size}
        return held and {
            self.analyzer: Lexicon(self.searcher, Not(OneOf("_language", tuple(others)))),
            **held,
        }

    @cached_property
    def analyzers(self) -> list[Analyzer]:
        return list(self.languages) or [self.analyzer]

    def in_each_language(self, text: str, tokens: Sequence[Token]) -> list[tuple[tuple[str, int], ...]]:
        """Return for each token of a query, in each of `languages`, its term and how many documents there hold it."""
        known = self._readings if len(self._readings) < _KEPT_TERMS else {}
        words = [text[start:end] if kind is Kind.WORD else (term,) for start, end, term, kind in tokens]
        if new := list({*words}.difference(known)):
            columns = []
            for analyzer, own in self.languages.items():
                own.look_up(
                    terms := [analyzer.term_of(word) if isinstance(word, str) else word[0] for word in new]
                )
                columns.append([(term, own[term].documents) for term in terms])
            known.update(zip(new, zip(*columns, strict=True), strict=True))
            self._readings = known
        return list(map(known.__getitem__, words))

    def analyzer_of(self, text: str) -> Analyzer:
        """Return the analyzer that a text would have as a document, if some document has it."""
        own = self.analyzer.for_language(language_of(text)) if self.languages else self.analyzer
        return own if own in self.languages else self.analyzer

    # Spaces

    def trained(self, purpose: str) -> Model:
        if self.model is None:
            name = self.state.name
            raise Conflict(f"{purpose} needs a model. Train one with `nearfold train {name}`.", "no_model")
        return self.model

    @cached_property
    def stored(self) -> dict[str, StoredSpace]:
        """The pretrained and supplied spaces."""
        return {name: StoredSpace(name, own) for name, own in self.state.stored_spaces.items()}

    @property
    def space_names(self) -> list[str]:
        return [*(self.model.encoders if self.model else ()), *self.stored]

    def space(self, name: str) -> Space:
        if name in self.stored:
            return self.stored[name]
        if name == PRETRAINED:
            cure = f"Add one with `nearfold train {self.state.name} --pretrained MODEL`."
            raise Conflict(f"This collection has no pretrained space. {cure}", "space_not_trained")
        if name not in LEARNED:
            known = ", ".join(["hybrid", "keyword", *(own for own in LEARNED if own != "map"), *self.stored])
            raise InvalidInput(
                f"There is no mode or space {name!r}. Use one of: {known}.", "invalid_parameter"
            )
        return self.trained(f"The {name} space").space(name)

    def count_in(self, space: str) -> int:
        """Count the documents that have a vector in a space."""
        return self.remembered(HasVector(space), lambda: self.searcher.count(HasVector(space)))

    # Stored documents

    def fetch(self, docs: Array | Sequence[int]) -> list[Stored]:
        """Return documents in the order asked, without those that were deleted or rewritten since the view was made."""
        return documents.by_doc_ids(self.database, self.state.key, np.asarray(docs).tolist())

    def fetch_latest(self, docs: DocIds) -> dict[int, Stored]:
        """Return documents by doc id, in the order asked. One that was rewritten since comes as it is now."""
        found = {document.doc_id: document for document in self.fetch(docs)}
        if len(found) == len(docs):
            return found
        missing = [doc for doc in docs.tolist() if doc not in found]
        gone = dict(zip(self.ids(np.array(missing)), missing, strict=True))
        with self.database.reading() as connection:
            found |= {
                gone[one.id]: one for one in documents.stored(connection, self.state.key, "id", list(gone))
            }
        return {doc: found[doc] for doc in docs.tolist() if doc in found}

    def named(self, ids: Sequence[str]) -> dict[str, Stored]:
        """Return the documents that have these ids now."""
        with self.database.reading() as connection:
            return {
                one.id: one for one in documents.stored(connection, self.state.key, "id", storable_ids(ids))
            }

    def ids_if_unchanged(self, docs: list[int]) -> list[str] | None:
        """Return the ids of a page of documents, unless one was deleted or rewritten since the view was made."""
        found = documents.ids_of(self.database, self.state.key, docs)
        return [found[doc] for doc in docs] if len(found) == len(docs) else None

    def stream(self, docs: Array | Sequence[int]) -> Iterator[Stored]:
        """`fetch` a block at a time, for more text than should be held at once."""
        for start in range(0, len(docs), 200):
            budget.check()
            yield from self.fetch(docs[start : start + 200])

    def entries(self, by: str, wanted: Sequence[Any]) -> Iterator[Entry]:
        """Yield the documents with these doc ids or ids, without their texts and in no order."""
        for block in documents.chunks(wanted, 5000):
            budget.check()
            with self.database.reading() as connection:
                found = documents.entries(connection, self.state.key, by, block)
            yield from found


class Index:
    """One collection's engine in one process, and the view of its newest searcher."""

    def __init__(
        self,
        database: Database,
        cache: Path,
        name: str,
        is_serving: Callable[[], bool] = bool,
        note_use: Callable[[], object] = object,
    ) -> None:
        self._database, self._cache, self._name = database, cache, name
        self.is_serving, self._note_use = is_serving, note_use
        self.engine = open_engine(database, cache, name, is_serving)
        self._view: View | None = None

    def exists(self) -> bool:
        with self._database.reading() as connection:
            return collections.find(connection, self._name) is not None

    def state(self) -> State:
        return self._database.current(("state", self._name), partial(collections.get, name=self._name))

    def folder(self, state: State) -> Path:
        """Whatever is put here goes when the collection does."""
        return self._cache / state.epoch

    def view(self, progress: Progress = silent) -> View:
        """Return one with every write that was committed before the call, however long that takes."""
        return self._view_of(self.engine.searcher(progress))

    def recent(self) -> tuple[View, int]:
        """Wait for that until a deadline. Return the newest view, and how many changes it lacks."""
        searcher, behind = self.engine.recent()
        return self._view_of(searcher), behind

    def _view_of(self, searcher: Searcher) -> View:
        self._note_use()
        if (view := self._view) is None or view.searcher is not searcher:
            view = View(self._database, searcher)
            # An index that was closed meanwhile stays closed.
            self._view = view if self.engine.is_loaded else None
        return view

    def close(self) -> None:
        self.engine.close()
        self._view = None
