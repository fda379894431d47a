"""A collection's index at one point of its change sequence. It never changes, so any number of threads can read it."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, TypeVar, cast

import numpy as np

from retrieval.base.arrays import Keys, Mask
from retrieval.documents import Entry, Stored
from retrieval.documents.vectors import PRETRAINED
from retrieval.errors import Conflict, InvalidInput
from retrieval.index import ranking
from retrieval.index.columns import Column, Columns, Values, typed
from retrieval.index.compiled import CompiledIndex
from retrieval.index.copies.groups import Copies, Groups
from retrieval.index.copies.traits import columns_by_trait
from retrieval.index.fields import METADATA, OWN_FIELDS, FieldSegment
from retrieval.index.plan import Plan, Top
from retrieval.index.segment import Segment
from retrieval.index.terms.reader import TermReader
from retrieval.index.vectors.reader import CodeReader, VectorReader
from retrieval.spaces.space import LEARNED, Space
from retrieval.spaces.stored import StoredSpace
from retrieval.store import documents, splits
from retrieval.store.collections import State
from retrieval.store.sql import json_text
from retrieval.store.sql.database import Database
from retrieval.text.analyzer import Analyzer
from retrieval.text.languages import language_of

TOPIC_FIELDS = ("_topic", "_subtopic")
_BLOCK = 20_000
_KEPT_RESULTS = 64
_KEPT_WORD_FACTS = 20_000
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Snapshot:
    database: Database
    state: State
    alive: Mask
    """By key. Every mask of this snapshot is as long."""
    terms: TermReader
    """The words of titles and texts."""
    fields: TermReader
    """The words of metadata."""
    vectors: CodeReader | None
    stored: Mapping[str, VectorReader]
    """The pretrained and supplied spaces, by name."""
    model: int | None
    """The version behind `vectors`. It trails the state's while a new model's codes are being built here."""
    lacking: int
    """How many of the state's changes it does not hold."""
    columns: Columns
    finder: Copies
    segments: Sequence[Segment]
    _results: dict[Hashable, Any] = field(default_factory=dict)
    _word_facts: dict[Hashable, Any] = field(default_factory=dict)

    @cached_property
    def analyzer(self) -> Analyzer:
        return self.state.analyzer

    @cached_property
    def other_languages(self) -> dict[Analyzer, Mask]:
        """The living documents that another analyzer than the collection's has read."""
        masks = {language: self.in_language(language) for language in self.state.other_languages}
        return {self.analyzer.for_language(language): mask for language, mask in masks.items() if mask.any()}

    def in_language(self, language: str) -> Mask:
        """Return the living documents of a language. For a rare one, this is far cheaper than the column."""
        mask = np.zeros_like(self.alive)
        for segment, live, _ in self.fields.parts:
            keys = cast(FieldSegment, segment).keys_in(language)
            mask[keys[live[keys]]] = True
        return mask

    @property
    def analyzers(self) -> list[Analyzer]:
        return [self.analyzer, *self.other_languages]

    def analyzer_of(self, text: str) -> Analyzer:
        """Return the analyzer that a text would have as a document, if some document has it."""
        own = self.analyzer.for_language(language_of(text)) if self.other_languages else self.analyzer
        return own if own in self.other_languages else self.analyzer

    def top(self, plan: Plan) -> Top:
        return ranking.top(plan, self._compiled)

    @cached_property
    def _compiled(self) -> CompiledIndex:
        return CompiledIndex(self.terms, self.fields)

    def trained(self, purpose: str) -> CodeReader:
        if self.vectors is None:
            name = self.state.name
            raise Conflict(f"{purpose} needs a model. Train one with `nearfold train {name}`.", "no_model")
        return self.vectors

    @property
    def space_names(self) -> list[str]:
        return [*(self.vectors.model.encoders if self.vectors else ()), *self.stored]

    def stored_space(self, name: str) -> StoredSpace:
        return StoredSpace(name, self.state.stored_spaces[name])

    def space(self, name: str) -> Space:
        if name in self.stored:
            return self.stored_space(name)
        if name == PRETRAINED:
            cure = f"Add one with `nearfold train {self.state.name} --pretrained MODEL`."
            raise Conflict(f"This collection has no pretrained space. {cure}", "space_not_trained")
        if name not in LEARNED:
            known = ", ".join(["hybrid", "keyword", *(own for own in LEARNED if own != "map"), *self.stored])
            raise InvalidInput(
                f"There is no mode or space {name!r}. Use one of: {known}.", "invalid_parameter"
            )
        return self.trained(f"The {name} space").model.space(name)

    def reader(self, space: str) -> VectorReader:
        """Return the reader that has a space's tables."""
        return self.stored.get(space) or self.trained(f"The {space} space")

    def fetch(self, keys: Keys | Sequence[int]) -> list[Stored]:
        """Return documents in the order asked, without those deleted or rewritten since the snapshot was taken."""
        return documents.by_keys(self.database, self.state.key, np.asarray(keys).tolist())

    def fetch_latest(self, keys: Keys) -> dict[int, Stored]:
        """Return documents by key, in the order asked. One that was rewritten since comes as it is now."""
        found = {document.key: document for document in self.fetch(keys)}
        if len(found) == len(keys):
            return found
        gone = {self.id_of(key): key for key in keys.tolist() if key not in found}
        with self.database.reading() as connection:
            found |= {
                gone[one.id]: one for one in documents.stored(connection, self.state.key, "id", list(gone))
            }
        return {key: found[key] for key in keys.tolist() if key in found}

    def ids_if_unchanged(self, keys: list[int]) -> list[str] | None:
        """Return the ids of a page of documents, unless one was deleted or rewritten since the snapshot was taken."""
        found = documents.ids_by_keys(self.database, self.state.key, keys)
        return [found[key] for key in keys] if len(found) == len(keys) else None

    def id_of(self, key: int) -> str:
        for segment, _, _ in reversed(self.fields.parts):
            for row in np.flatnonzero(segment.keys == key).tolist():
                return str(json_text.loads(cast(FieldSegment, segment).rows[row])["id"])
        raise KeyError(key)

    def ids(self, keys: Keys) -> list[str]:
        column = self.column("id")
        numbers = np.zeros(len(self.alive), dtype=np.int32)
        numbers[column.keys] = column.numbers
        return [column.values[number][1] for number in numbers[keys].tolist()]

    def keys_of(self, ids: Sequence[str]) -> Keys:
        """Return each id's key, or -1 where there is no such document."""
        if not ids:
            return np.empty(0, dtype=np.int64)
        column = self.column("id")
        numbers = np.array([column.shared.number_of.get(("string", id), -1) for id in ids])
        keys = np.full(max(column.numbers.max(initial=0), numbers.max()) + 2, -1, dtype=np.int64)
        keys[column.numbers] = column.keys
        return np.asarray(keys[numbers])

    @property
    def copies(self) -> Groups:
        return self.remembered("copies", self._groups)

    def _groups(self) -> Groups:
        with self.database.reading() as connection:
            split = splits.parts(connection, self.state.key)
        keys, parts = self.keys_of(list(split)), np.zeros(len(self.alive), dtype=np.int64)
        parts[keys[keys >= 0]] = np.array(list(split.values()))[keys >= 0]
        names = {name for part in self.fields.parts for name in part.segment.fields}
        segments = [part.segment for part in self.terms.parts]
        return self.finder.groups(segments, self.alive, columns_by_trait(names, self.column), parts, self.ids)

    def stream(self, keys: Keys | Sequence[int]) -> Iterator[Stored]:
        """`fetch` a block at a time, for more text than should be held at once."""
        for start in range(0, len(keys), 200):
            yield from self.fetch(keys[start : start + 200])

    def entries(self, by: str, wanted: Sequence[Any]) -> Iterator[Entry]:
        """Yield the documents with these keys or ids, without their texts and in no order."""
        for block in documents.chunks(wanted, 5000):
            with self.database.reading() as connection:
                found = documents.entries(connection, self.state.key, by, block)
            yield from found

    def remembered(self, name: Hashable, compute: Callable[[], T]) -> T:
        """Paging repeats a filter, so results are kept for as long as the snapshot is."""
        results = self._results
        if (result := results.pop(name, None)) is None:
            result = compute()
            if len(results) >= _KEPT_RESULTS:
                # The dictionary is in the order of last use. Threads share it, so its keys are copied in one step.
                for stale in list(results)[: _KEPT_RESULTS // 4]:
                    results.pop(stale, None)
        results[name] = result
        return cast(T, result)

    def about_word(self, name: Hashable, compute: Callable[[], T]) -> T:
        """`remembered` for the many small facts about single words, such as their neighbours in spelling."""
        if (fact := self._word_facts.get(name)) is None:
            if len(self._word_facts) >= _KEPT_WORD_FACTS:
                self._word_facts.clear()
            fact = self._word_facts[name] = compute()
        return cast(T, fact)

    def column(self, name: str) -> Column:
        """A user's own `topic` or `suggested` key comes before ours, which `_topic` and `_suggested` always mean."""
        if name in TOPIC_FIELDS:
            return self.remembered(name, partial(self._topics, name))
        if name == "_copies":
            return self.copies.column(len(self.alive))
        full = name if name in OWN_FIELDS or name.startswith(METADATA) else METADATA + name
        own = self.remembered(
            ("column", full), lambda: self.columns.get(full, self.fields.parts, len(self.alive))
        )
        return self.column(f"_{name}") if name in ("topic", "suggested") and not len(own.keys) else own

    def titles(self) -> Column:
        with self.database.reading() as connection:
            return self.columns.titles(self.alive, partial(documents.titles, connection, self.state.key))

    def _topics(self, name: str) -> Column:
        keys = numbers = np.empty(0, dtype=np.int64)
        if vectors := self.vectors:
            keys, codes = vectors.every("topic")
            numbers = vectors.model.topics.assign(codes)
            if name == "_subtopic":
                blocks = [slice(at, at + _BLOCK) for at in range(0, len(keys) or 1, _BLOCK)]
                assign = vectors.model.topics.subtopics.assign
                numbers = np.concatenate(
                    [assign(numbers[one], vectors.lookup("detail", keys[one])) for one in blocks]
                )
        values = Values()
        for number in range(numbers.max(initial=-1) + 1):
            values.number(typed(number))
        return Column(keys[numbers >= 0], numbers[numbers >= 0], values, len(self.alive))
