"""The one pass over documents' texts. Postings, positions and the encoders' counts all come from its result."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, compress, count, repeat
from typing import NamedTuple

import numpy as np

from retrieval import kernel
from retrieval.base.arrays import Array, DocIds, Mask, ranges
from retrieval.text.analyzer import Analyzer, blanked_for_chunks
from retrieval.text.forms import OVERLAY

LONG_BYTES = 12_000
STRIDE = 16


class Source(NamedTuple):
    """A document to analyse."""

    doc_id: int
    analyzer: Analyzer
    passages: Iterable[tuple[str, str]]
    """Each text with the name of its field. No match crosses from one to the next."""


@dataclass(frozen=True, eq=False)
class Analysed:
    """Documents as one stream of tokens, cut into passages."""

    forms: Sequence[str]
    tokens: Array
    """The number of each token's form."""
    fields: Sequence[str]
    passage_fields: Array
    passage_sizes: Array
    """In tokens."""
    passage_rows: Array
    """The place of each passage's document in `docs`, ascending."""
    docs: DocIds
    is_long: Mask

    @property
    def weight(self) -> int:
        """A measure of the memory and time that indexing it takes."""
        return len(self.tokens) + 8 * len(self.passage_sizes) + len(self.docs)


def analyse(sources: Iterable[Source]) -> Analysed:
    """Python meets each distinct chunk once. All that is done for every token is done by the kernel."""
    analyzers: defaultdict[Analyzer, int] = defaultdict(count().__next__)
    fields: defaultdict[str, int] = defaultdict(count().__next__)
    texts, passages, docs = [], [], []
    for row, (doc, analyzer, own) in enumerate(sources):
        docs.append(doc)
        language = analyzers[analyzer]
        for field, text in own:
            number = fields[field]
            if text:
                texts.append(text.encode(errors="replace"))
                passages.append((number, row, language, len(texts[-1])))
    passage_fields, rows, languages, sizes = np.array(passages, dtype=np.int64).reshape(-1, 4).T
    data = blanked_for_chunks(b" ".join([*texts, b" " * 8]))
    chunks, stream, ends = kernel.number_chunks(data, (sizes + 1).cumsum())
    by_chunk, stream = _forms_by_chunk(chunks, stream, list(analyzers), languages, ends)
    starts = np.fromiter(accumulate(map(len, by_chunk), initial=0), np.int64, len(by_chunk) + 1)
    tokens, ends = kernel.expand_chunks(stream, starts, ends)
    return Analysed(
        # A form that two chunks share is listed twice, since `joined` has to tell forms apart anyway.
        list(chain.from_iterable(by_chunk)),
        tokens,
        list(fields),
        passage_fields,
        np.diff(ends, prepend=0),
        rows,
        np.array(docs, dtype=np.int64),
        # Bytes follow the number of words better than characters do, from one script to another.
        np.bincount(rows, sizes, len(docs)) > LONG_BYTES,
    )


def analyse_texts(analyzer: Analyzer, texts: Sequence[tuple[int, str, str, str | None]]) -> Analysed:
    """Each text comes as its doc id, title, text and language."""
    return analyse(
        Source(doc, analyzer.for_language(language), (("title", title), ("text", text)))
        for doc, title, text, language in texts
    )


def _forms_by_chunk(
    chunks: list[bytes], stream: Array, analyzers: list[Analyzer], languages: Array, ends: Array
) -> tuple[list[tuple[str, ...]], Array]:
    """Return each distinct chunk's forms, and the stream. A chunk in another language is another chunk."""
    by_chunk = list(map(analyzers[0].forms_of_chunk, chunks)) if analyzers else []
    for number, analyzer in enumerate(analyzers[1:], 1):
        sizes = np.diff(ends, prepend=0)
        places = ranges((ends - sizes)[languages == number], sizes[languages == number])
        used, renumbered = np.unique(stream[places], return_inverse=True)
        stream[places] = len(by_chunk) + renumbered
        by_chunk += [analyzer.forms_of_chunk(chunks[chunk]) for chunk in used.tolist()]
    return by_chunk, stream


def joined(blocks: Sequence[Analysed]) -> Analysed:
    """Join blocks, keeping only the forms that occur, each once and in sorted order."""
    forms, tokens = _united([(block.forms, block.tokens) for block in blocks], only_used=True)
    fields, passage_fields = _united(
        [(block.fields, block.passage_fields) for block in blocks], only_used=False
    )
    first_rows = accumulate((len(block.docs) for block in blocks), initial=0)
    return Analysed(
        forms,
        tokens,
        fields,
        passage_fields,
        np.concatenate([block.passage_sizes for block in blocks]),
        np.concatenate(
            [block.passage_rows + first for block, first in zip(blocks, first_rows, strict=False)]
        ),
        np.concatenate([block.docs for block in blocks]),
        np.concatenate([block.is_long for block in blocks]),
    )


def _united(parts: list[tuple[Sequence[str], Array]], only_used: bool) -> tuple[list[str], Array]:
    """Return one sorted list for several lists of names, and all their streams numbered by it."""
    arrivals: defaultdict[str, int] = defaultdict(count().__next__)
    renumberings = []
    for names, stream in parts:
        used = np.full(len(names), not only_used)
        used[stream] = True
        renumbered = np.zeros(len(names), dtype=np.int32)
        renumbered[used] = np.fromiter(map(arrivals.__getitem__, compress(names, used.tolist())), np.int32)
        renumberings.append(renumbered)
    ordered = sorted(arrivals)
    places = np.zeros(len(ordered) + 1, dtype=np.int32)
    places[np.fromiter(map(arrivals.__getitem__, ordered), np.int64)] = np.arange(len(ordered))
    streams = [places[own].take(stream) for own, (_, stream) in zip(renumberings, parts, strict=True)]
    return ordered, np.concatenate(streams)


class Places(NamedTuple):
    """Where a block's tokens stand, which every engine counts in the same way.

    Positions run through all the documents. Each passage starts at a multiple of `STRIDE` and is followed by a gap,
    so no phrase crosses from one to the next, and a position's passage is found by one look-up.
    """

    advances: Mask
    """For each form, whether it takes a position of its own."""
    positions: Array
    """Of each token."""
    widths: Array
    """How many positions each passage takes."""
    row_starts: Array
    """For each document and then for the end, the position at which its passages start."""

    @property
    def strides(self) -> Array:
        return np.asarray(self.widths // STRIDE + 1)


def places_of(block: Analysed) -> Places:
    advances = ~np.fromiter(map(str.endswith, block.forms, repeat(OVERLAY)), bool, len(block.forms))
    steps = advances.take(block.tokens)
    widths = sums(steps, block.passage_sizes)
    starts = STRIDE * np.concatenate([[0], (widths // STRIDE + 1).cumsum()])
    positions = steps.cumsum(dtype=np.uint32)
    positions -= steps
    positions += np.repeat((starts[:-1] - (widths.cumsum() - widths)).astype(np.uint32), block.passage_sizes)
    firsts = block.passage_rows.searchsorted(np.arange(len(block.docs) + 1))
    return Places(advances, positions, widths, starts[firsts].astype(np.uint32))


def sums(flags: Mask, sizes: Array) -> Array:
    """Count the flags that are set in each of some runs."""
    found, is_filled = np.zeros(len(sizes), dtype=np.int64), sizes > 0
    found[is_filled] = np.add.reduceat(flags, (sizes.cumsum() - sizes)[is_filled], dtype=np.int32)
    return found


def shapes_of(block: Analysed, places: Places, lengths: Array, squares: Array) -> Array:
    """Return `Occurrences.shapes`, given the sums of each document's counts and of the squares of 1 + their logs."""
    size = len(block.docs)
    is_title = np.array([name == "title" for name in block.fields], dtype=bool)[block.passage_fields]
    titled = block.passage_rows[is_title]
    columns = (
        lengths,
        np.sqrt(squares),
        np.bincount(titled, places.widths[is_title], size),
        np.bincount(titled, STRIDE * places.strides[is_title], size),
    )
    return np.column_stack(columns).astype(np.float32)
