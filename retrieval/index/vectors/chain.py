"""Keeping one model's codes up with the index of terms, from which they are made."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from retrieval.base.arrays import Array, Mask
from retrieval.base.executor import spread
from retrieval.base.progress import Step
from retrieval.index.chain import Chain, Target
from retrieval.index.segment import Segment
from retrieval.index.terms.segment import TermSegment
from retrieval.index.vectors.encoding import Batch, Encoded, batches, encode, no_codes
from retrieval.index.vectors.reader import CodeReader
from retrieval.index.vectors.table import Table, pack_tables, unpack_tables
from retrieval.index.vectors.weights import Weights
from retrieval.spaces.space import PASSAGES, WHOLE
from retrieval.store import documents

_FUSED = {"detail": True, "topic": False, WHOLE: True, PASSAGES: True}


class VectorSegment(Segment):
    MOST_WEIGHT = 300_000

    @cached_property
    def tables(self) -> dict[str, Table]:
        return unpack_tables(self.arrays)

    @staticmethod
    def build(blocks: Sequence[Encoded]) -> dict[str, Array]:
        return pack_tables([block.tables for block in blocks], _FUSED)

    def block(self, kept: Mask) -> Encoded:
        rows = {name: kept[table.keys] for name, table in self.tables.items()}
        tables = {
            name: Table(own.keys[rows[name]], own.codes[rows[name]]) for name, own in self.tables.items()
        }
        return Encoded(self.keys[kept[self.keys]], tables)


class VectorChain(Chain[VectorSegment]):
    """Its segments cover ranges of keys."""

    def __init__(
        self, folder: Path, weights: Weights, version: int, terms: Callable[[], Sequence[TermSegment]]
    ) -> None:
        """`terms` gives segments that reach as far as any target."""
        super().__init__(folder, VectorSegment)
        self.weights, self.model, self.version, self.terms = weights, weights.model, version, terms
        self._empty = no_codes(self.model).tables

    def nothing(self) -> Encoded:
        return no_codes(self.model)

    def reader(self, alive: Mask) -> CodeReader:
        return CodeReader(self.model, self._empty, [segment.tables for segment in self.segments], alive)

    def read(self, start: int, target: Target) -> Iterator[tuple[int, Encoded]]:
        next_key = target.state.next_key
        for block in spread(partial(encode, self.model), self._batches(start, target)):
            end = int(block.keys[-1]) + 1
            target.progress(Step("Encoding", end, next_key))
            yield end, block
        target.progress(Step("Encoding", next_key, next_key))

    def _batches(self, start: int, target: Target) -> Iterator[Batch]:
        for segment in self.terms():
            if segment.end > start:
                wanted = np.zeros(max(segment.end, len(target.alive)), dtype=bool)
                wanted[start : len(target.alive)] = target.alive[start:]
                state, foreign = target.state, []
                if state.other_languages:
                    with target.connect() as connection:
                        foreign = documents.keys_in_other_languages(
                            connection, state.key, state.language, max(start, segment.start), segment.end
                        )
                yield from batches(self.model, state.analyzer, segment.block(wanted), foreign)
