"""Cutting many texts into chunks and telling the chunks apart, in NumPy. A dict takes several times as long."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Array
from retrieval.text.analyzer import blanked_for_chunks

_WORD = 8
_MASKS = np.array([(1 << 8 * size) - 1 for size in range(_WORD + 1)], dtype=np.uint64)
_ODD = 0x9E3779B97F4A7C15


class Chunked(NamedTuple):
    distinct: list[bytes]
    stream: Array
    """For each chunk of the texts in order, its place in `distinct`."""
    ends: Array
    """For each text, how many chunks it and those before it have."""


def chunked(texts: Sequence[bytes]) -> Chunked:
    data = blanked_for_chunks(b" ".join([b"", *texts, b" " * 2 * _WORD]))
    is_inside = np.frombuffer(data, np.uint8) != ord(" ")
    edges = np.flatnonzero(is_inside[1:] != is_inside[:-1]) + 1
    starts, ends = edges[::2].copy(), edges[1::2].copy()
    firsts = _representatives(*_identities(data, starts, ends - starts))
    is_first = firsts == np.arange(len(firsts))
    text_ends = np.cumsum([len(text) + 1 for text in texts], dtype=np.int64)
    return Chunked(
        _cut(data, starts[is_first], ends[is_first]),
        (is_first.cumsum() - 1).take(firsts),
        starts.searchsorted(text_ends),
    )


def _cut(data: bytes, starts: Array, ends: Array) -> list[bytes]:
    return [data[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]


def _identities(data: bytes, starts: Array, sizes: Array) -> tuple[Array, Array]:
    """Return two numbers for each chunk that only the same chunk has: its bytes, or if it is long a serial."""
    words: Array = np.ndarray(len(data) - _WORD + 1, "<u8", data, strides=(1,))
    low = words[starts] & _MASKS.take(sizes, mode="clip")
    high = words[starts + _WORD] & _MASKS.take(sizes - _WORD, mode="clip")
    long = np.flatnonzero(sizes > 2 * _WORD)
    serials: dict[bytes, int] = {}
    low[long] = list(map(serials.setdefault, _cut(data, starts[long], starts[long] + sizes[long]), count()))
    # No UTF-8 holds a byte of all ones.
    high[long] = _MASKS[_WORD]
    return low, high


def _representatives(low: Array, high: Array) -> Array:
    """Return for each pair the place of one equal pair, the same for all of them.

    Every pair is written into a hash table. Those that find another pair in their slot try again with another hash.
    """
    found = np.empty(len(low), dtype=np.int64)
    places, factor = np.arange(len(low)), _ODD
    while len(places):
        bits = min(len(places).bit_length() + 1, 19)
        slots = ((low * np.uint64(factor) + high) * np.uint64(factor) >> np.uint64(64 - bits)).view(np.int64)
        table = np.empty(1 << bits, dtype=np.int32)
        table[slots] = np.arange(len(places), dtype=np.int32)
        winners = table.take(slots).astype(np.int64)
        found[places] = places.take(winners)
        lost = np.flatnonzero((low.take(winners) != low) | (high.take(winners) != high))
        places, low, high, factor = places[lost], low[lost], high[lost], factor * _ODD % 2**64
    return found
