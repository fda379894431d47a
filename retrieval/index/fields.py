"""All of a document but its text, as the index holds it: values for filters, and words for searches.

Fields change while a key stays, so these segments cover ranges of the change sequence, and a key's last one counts.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

from retrieval.base.arrays import Array, Keys, Mask
from retrieval.base.executor import spread
from retrieval.documents import CONFLICT, PENDING, Entry, Json
from retrieval.index.chain import Chain, Target
from retrieval.index.dates import is_date
from retrieval.index.strings import Strings, pack_strings
from retrieval.index.terms.segment import TermSegment
from retrieval.store import documents
from retrieval.store.collections import State
from retrieval.store.sql import json_text
from retrieval.text.analysis import Analysed, Source, analyse
from retrieval.text.analyzer import Analyzer

METADATA = "metadata."
"""Starts the name of a user's field."""
OWN_FIELDS = (
    "id",
    "labels",
    "_suggested",
    "_reviewed",
    "_rejected",
    "_conflict",
    "_pending",
    "_copies",
    "_file",
    "_thread",
    "_family",
    "_language",
)
_BATCH = 4000
# Nobody searches for part of a hash, and wildcards would match them by chance.
_MADE_ID = re.compile(r"[0-9a-f]{16}-[0-9a-f]{8}")


def field_values(entry: Entry, language: str) -> Json:
    """Return the values of `OWN_FIELDS` and the metadata, leaving out those that are empty.

    The `language` is the collection's.
    """
    values = {
        "id": entry.id,
        "labels": entry.labels,
        "_suggested": [one["label"] for one in entry.suggested or [] if one["label"] not in entry.review],
        "_reviewed": list(entry.verdicts),
        "_rejected": entry.rejected,
        "_conflict": entry.marked(CONFLICT),
        "_pending": entry.marked(PENDING),
        "_file": entry.file,
        **entry.derived(language),
        "metadata": entry.metadata,
    }
    return {name: value for name, value in values.items() if value}


def searchable_texts(entry: Entry) -> Iterator[tuple[str, str]]:
    """Yield each field with its text. Labels are never searched, nor the name of a table that a row came from."""
    if not _MADE_ID.fullmatch(entry.id):
        yield "id", entry.id
    if entry.checksum and entry.file not in entry.id:
        yield "_file", entry.file
    for name, value in entry.metadata.items():
        yield from _texts_in(METADATA + name, value)


def _texts_in(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """Numbers and dates give no text, but make their field's name known."""
    yield name, value if isinstance(value, str) and not is_date(value) else ""
    if isinstance(value, list):
        for item in value:
            yield from _texts_in(name, item)
    elif isinstance(value, dict):
        for inner, item in value.items():
            yield from _texts_in(f"{name}.{inner}", item)


class FieldBlock(NamedTuple):
    words: Analysed
    rows: list[str]
    """Each document's `field_values`, as JSON."""

    @property
    def keys(self) -> Keys:
        return self.words.keys

    @property
    def weight(self) -> int:
        return self.words.weight + sum(map(len, self.rows)) // 8


def analyse_fields(analyzer: Analyzer, entries: Sequence[Entry]) -> FieldBlock:
    return FieldBlock(
        analyse(Source(entry.key, analyzer, searchable_texts(entry)) for entry in entries),
        [json_text.dumps(field_values(entry, analyzer.language)) for entry in entries],
    )


class FieldSegment(TermSegment):
    @cached_property
    def rows(self) -> Strings:
        return Strings("rows", self.arrays)

    @cached_property
    def _by_language(self) -> dict[str, Keys]:
        return {}

    def keys_in(self, language: str) -> Keys:
        """Return the keys of one language. Reading every row for that would slow each process's start."""
        if language not in self._by_language:
            likely = self.rows.containing(json_text.dumps({"_language": language})[1:-1])
            rows = [row for row in likely if json_text.loads(self.rows[row]).get("_language") == language]
            self._by_language[language] = self.keys[rows]
        return self._by_language[language]

    @staticmethod
    def build(blocks: Sequence[FieldBlock]) -> dict[str, Array]:  # type: ignore[override]
        rows = [row for block in blocks for row in block.rows]
        return TermSegment.build([block.words for block in blocks]) | pack_strings("rows", rows)

    def block(self, kept: Mask) -> FieldBlock:  # type: ignore[override]
        return FieldBlock(super().block(kept), list(compress(self.rows.every(), kept[self.keys])))


class FieldChain(Chain[FieldSegment]):
    def __init__(self, folder: Path, analyzer: Analyzer) -> None:
        super().__init__(folder, FieldSegment)
        self._analyzer = analyzer

    def nothing(self) -> FieldBlock:
        return analyse_fields(self._analyzer, [])

    def position(self, state: State) -> int:
        return state.sequence

    def backlog(self, target: Target) -> int:
        in_tail = len(self._tail.keys) if self._tail else 0
        if self.reach >= target.state.sequence:
            return in_tail
        with target.connect() as connection:
            return in_tail + documents.count_written(connection, target.state.key, self.reach)

    def read(self, start: int, target: Target) -> Iterator[tuple[int, FieldBlock]]:
        """It reads past the target, since a row that has changed again no longer has the number that it had then."""
        with target.connect() as connection:
            written = documents.written(connection, target.state.key, start)

        def batches() -> Iterator[list[Entry]]:
            for chunk in documents.chunks(written, _BATCH):
                with target.connect() as connection:
                    found = documents.entries(connection, target.state.key, "key", [key for _, key in chunk])
                yield found

        ends = [sequence - 1 for sequence, _ in written[_BATCH::_BATCH]] + [last for last, _ in written[-1:]]
        return zip(ends, spread(partial(analyse_fields, self._analyzer), batches()), strict=True)
