"""Keeping vectors up with the store: a model's codes, which are made from the index of terms, and stored spaces."""

import json
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from retrieval.base.arrays import Array, Mask
from retrieval.base.executor import spread
from retrieval.base.progress import Step
from retrieval.base.tensor_file import unpack
from retrieval.engine.codes import Batch, Encoded, batches, encode, no_codes, stored_tables
from retrieval.engine.local.chain import MAPPED_BYTES, Chain, DamagedSegment, Segment, Target, live_masks
from retrieval.engine.local.term_segment import TermSegment
from retrieval.engine.local.vectors import VectorReader, VectorSegment
from retrieval.spaces.model import Model
from retrieval.spaces.space import PASSAGES, WHOLE
from retrieval.store import documents, vectors
from retrieval.store.collections import State

_BATCH = 2000


class Weights(Segment):
    """A model as a file that the processes which serve it share. It is a segment for the checksum and the map."""

    @staticmethod
    def build(blocks: Sequence[Any]) -> NoReturn:
        raise TypeError("Weights are not built from documents.")

    def block(self, kept: Mask) -> NoReturn:
        raise TypeError("Weights hold no documents.")

    @property
    def model(self) -> Model:
        return Model.from_arrays(json.loads(self.arrays["header"].tobytes()), self.arrays)


def shared_weights(folder: Path, read: Callable[[], bytes]) -> Weights:
    """Return the weights of a stored model. If the cache cannot hold them, this process keeps its own."""
    path = folder / "weights"
    with suppress(OSError, DamagedSegment):
        return Weights.read(path)
    header, arrays = unpack(data := read())
    extra: dict[str, Array] = {"docs": np.empty(0, np.int64), "weight": np.zeros(1, np.int64)}
    own = Weights(0, 0, arrays | extra | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    if len(data) < MAPPED_BYTES:
        return own
    draft = folder / f"weights.{secrets.token_hex(4)}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        own.write(draft)
        draft.replace(path)
        return Weights.read(path)
    except OSError:
        with suppress(OSError):
            draft.unlink()
        return own


class CodeChain(Chain[VectorSegment]):
    """Its segments cover ranges of doc ids."""

    def __init__(
        self, folder: Path, weights: Weights, version: int, terms: Callable[[], Sequence[TermSegment]]
    ) -> None:
        """`terms` gives segments that reach as far as any target."""
        super().__init__(folder, VectorSegment)
        self.weights, self.model, self.version, self.terms = weights, weights.model, version, terms
        self._empty = no_codes(self.model).tables

    def nothing(self) -> Encoded:
        return no_codes(self.model)

    def readers(self, alive: Mask) -> dict[str, VectorReader]:
        """Return one for each space, and for each map."""
        parts = [(segment, alive) for segment in self.segments]
        return {
            name: VectorReader(empty.codes, parts, name, PASSAGES if name == "detail" else None, len(alive))
            for name, empty in self._empty.items()
            if name != PASSAGES
        }

    def read(self, start: int, target: Target) -> Iterator[tuple[int, Encoded]]:
        next_key = target.state.next_key
        for block in spread(partial(encode, self.model), self._batches(start, target)):
            end = int(block.docs[-1]) + 1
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
                        foreign = documents.docs_in_other_languages(
                            connection, state.key, state.language, max(start, segment.start), segment.end
                        )
                yield from batches(self.model, state.analyzer, segment.block(wanted), foreign)


class StoredSegment(VectorSegment):
    MOST_WEIGHT = 100_000


class StoredChain(Chain[StoredSegment]):
    """A document's vector can change while its doc id stays, so these segments cover ranges of the change sequence."""

    def __init__(self, folder: Path, space: str, dimensions: int) -> None:
        super().__init__(folder, StoredSegment)
        self._space, self._dimensions = space, dimensions

    def nothing(self) -> Encoded:
        return stored_tables([], self._dimensions)

    def position(self, state: State) -> int:
        return state.sequence

    def backlog(self, target: Target) -> int:
        return self.in_tail + (
            len(self._written(self.reach, target)) if self.reach < target.state.sequence else 0
        )

    def _written(self, since: int, target: Target) -> list[tuple[int, int]]:
        with target.connect() as connection:
            return vectors.written(connection, target.state.key, self._space, since)

    def read(self, start: int, target: Target) -> Iterator[tuple[int, Encoded]]:
        """It reads past the target, since a row that has changed again no longer has the number that it had then."""
        written = self._written(start, target)
        ends = [sequence - 1 for sequence, _ in written[_BATCH::_BATCH]] + [last for last, _ in written[-1:]]
        for end, chunk in zip(ends, documents.chunks(written, _BATCH), strict=True):
            with target.connect() as connection:
                found = vectors.of_docs(
                    connection, target.state.key, [self._space], [doc for _, doc in chunk]
                )
            yield (
                end,
                stored_tables([(doc, own[self._space]) for doc, own in found.items()], self._dimensions),
            )

    def reader(self, alive: Mask) -> VectorReader:
        segments = self.segments
        parts = list(zip(segments, live_masks(segments, alive), strict=True))
        return VectorReader(self.nothing().tables[WHOLE].codes, parts, WHOLE, PASSAGES, len(alive))
