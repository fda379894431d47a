"""All of a document but its text, as the index holds it: values for filters, and words for searches.

Fields change while a doc id stays, so these segments cover ranges of the change sequence.
A document's last row counts.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Array, DocIds, Mask
from retrieval.base.executor import spread
from retrieval.documents import Entry
from retrieval.engine.fields import field_values, searchable_texts
from retrieval.engine.local.chain import Chain, Target
from retrieval.engine.local.term_segment import Strings, TermSegment, pack_strings
from retrieval.store import documents
from retrieval.store.collections import State
from retrieval.store.sql import json_text
from retrieval.text.analysis import Analysed, Source, analyse
from retrieval.text.analyzer import Analyzer

_BATCH = 4000


class FieldBlock(NamedTuple):
    words: Analysed
    rows: list[str]
    """Each document's `field_values`, as JSON."""

    @property
    def docs(self) -> DocIds:
        return self.words.docs

    @property
    def weight(self) -> int:
        return self.words.weight + sum(map(len, self.rows)) // 8


def analyse_fields(analyzer: Analyzer, entries: Sequence[Entry]) -> FieldBlock:
    return FieldBlock(
        analyse(Source(entry.doc_id, analyzer, searchable_texts(entry)) for entry in entries),
        [json_text.dumps(field_values(entry, analyzer.language)) for entry in entries],
    )


class FieldSegment(TermSegment):
    @cached_property
    def rows(self) -> Strings:
        return Strings("rows", self.arrays)

    def docs_in(self, language: str) -> DocIds:
        return np.asarray(self.docs[self.arrays["languages"] == language.encode()])

    @staticmethod
    def build(blocks: Sequence[FieldBlock]) -> dict[str, Array]:  # type: ignore[override]
        rows = [row for block in blocks for row in block.rows]
        # Our own fields come before the metadata, and quotes in their strings are escaped.
        languages = np.array([row.partition('"_language":"')[2].partition('"')[0] for row in rows], "S4")
        arrays = TermSegment.build([block.words for block in blocks])
        # Only the ranker's features read a document's shape, and they are of titles and texts.
        return arrays | {"shapes": arrays["shapes"][:0], "languages": languages} | pack_strings("rows", rows)

    def block(self, kept: Mask) -> FieldBlock:  # type: ignore[override]
        return FieldBlock(super().block(kept), list(compress(self.rows.every(), kept[self.docs])))


class FieldChain(Chain[FieldSegment]):
    def __init__(self, folder: Path, analyzer: Analyzer) -> None:
        super().__init__(folder, FieldSegment)
        self._analyzer = analyzer

    def nothing(self) -> FieldBlock:
        return analyse_fields(self._analyzer, [])

    def position(self, state: State) -> int:
        return state.sequence

    def backlog(self, target: Target) -> int:
        if self.reach >= target.state.sequence:
            return self.in_tail
        with target.connect() as connection:
            return self.in_tail + documents.count_written(connection, target.state.key, self.reach)

    def read(self, start: int, target: Target) -> Iterator[tuple[int, FieldBlock]]:
        """It reads past the target, since a row that has changed again no longer has the number that it had then."""
        with target.connect() as connection:
            written = documents.written(connection, target.state.key, start)

        def batches() -> Iterator[list[Entry]]:
            for chunk in documents.chunks(written, _BATCH):
                with target.connect() as connection:
                    found = documents.entries(connection, target.state.key, "key", [doc for _, doc in chunk])
                yield found

        ends = [sequence - 1 for sequence, _ in written[_BATCH::_BATCH]] + [last for last, _ in written[-1:]]
        return zip(ends, spread(partial(analyse_fields, self._analyzer), batches()), strict=True)
