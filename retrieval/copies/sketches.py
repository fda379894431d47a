"""MinHash sketches of texts' runs of three words, made from analysed text so that an index can give them.

One hash serves all bins (Li, Owen and Zhang's one permutation hashing), so the cost is one pass over the words.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import xxhash

from retrieval.base.arrays import Array, DocIds, Mask, splitmix
from retrieval.text import forms
from retrieval.text.analysis import Analysed

RESEMBLANCE = 0.8
"""The share of their runs that two near copies have in common, and the least ratio of their lengths."""
TELLING_TITLE = 4
"""Words. Many papers of one year are called "Editorial" or "Letter to editor"."""
BINS = 128
_DOUBT = 0.08
"""Two standard errors of a sketch's estimate."""
_MOST_PARTNERS = 3
_BANDS = 16
"""Of four bins each, which make one 64-bit number."""
_EMPTY = np.iinfo(np.uint16).max
_BLOCK = 50_000
_FACTORS = np.array([0x100000001B3, 0x1F123BB5, 1], dtype=np.uint64)


class Sketches(NamedTuple):
    """A row for each document."""

    docs: DocIds
    bins: Array
    words: Array
    """How many its title and text have."""
    wording: Array
    """A hash of them all, in order."""
    title_words: Array
    title: Array
    """A hash of the title's letters and digits."""
    title_bits: Array
    """One of 64 bits for each of its words."""
    title_numbers: Array
    """A hash of the numbers among them, or zero."""

    def rows(self, which: Array) -> "Sketches":
        return Sketches(*(array[which] for array in self))


def hashed(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode())


def joined(parts: Sequence[Sketches]) -> Sketches:
    return Sketches(*map(np.concatenate, zip(*parts, strict=True)))


def sketch(block: Analysed, run: int = 3) -> Sketches:
    """`run` is how many words in a row are hashed together."""
    own_words, size = list(map(forms.word, block.forms)), len(block.docs)
    is_word = np.array([not form.endswith(forms.OVERLAY) for form in block.forms], dtype=bool)[block.tokens]
    tokens = block.tokens[is_word]
    rows = np.repeat(block.passage_rows.astype(np.int32), block.passage_sizes)[is_word]
    is_title = np.array([name == "title" for name in block.fields], dtype=bool)[block.passage_fields]
    in_title = np.repeat(is_title, block.passage_sizes)[is_word]
    hashes = np.fromiter(map(hashed, own_words), np.uint64, len(own_words))[tokens]
    words, title_words = np.bincount(rows, minlength=size), np.bincount(rows[in_title], minlength=size)
    wording = np.zeros(size, dtype=np.uint64)
    places = np.arange(len(rows)) - np.repeat(words.cumsum() - words, words)
    np.add.at(wording, rows, hashes * (2 * places + 1).astype(np.uint64))
    titles = _titles([own_words[token] for token in tokens[in_title].tolist()], title_words)
    bits, numbers = np.zeros((2, size), dtype=np.uint64)
    np.bitwise_or.at(bits, rows[in_title], np.uint64(1) << (hashes[in_title] >> np.uint64(58)))
    is_number = np.fromiter(map(str.isdecimal, own_words), bool, len(own_words))[tokens] & in_title
    np.add.at(numbers, rows[is_number], hashes[is_number])
    return Sketches(
        block.docs, _bins(hashes, rows, size, run), words, wording, title_words, titles, bits, numbers
    )


def _titles(words: list[str], sizes: Array) -> Array:
    """Databases differ on hyphens and spaces, so words are run together."""
    ends = sizes.cumsum().tolist()
    letters = ("".join(words[end - size : end]) for end, size in zip(ends, sizes.tolist(), strict=True))
    return np.fromiter((hashed(one.replace("'", "")) for one in letters), np.uint64, len(ends))


def _bins(hashes: Array, rows: Array, size: int, run: int) -> Array:
    count = max(len(hashes) - run + 1, 0)
    runs = splitmix(
        reduce(np.add, (hashes[at:][:count] * factor for at, factor in enumerate(_FACTORS[-run:])))
    )
    is_whole = rows[:count] == rows[run - 1 :]
    runs, least = runs[is_whole], np.full(size * BINS, np.iinfo(np.uint64).max, dtype=np.uint64)
    np.minimum.at(
        least, rows[:count][is_whole] * np.int64(BINS) + (runs % np.uint64(BINS)).astype(np.int64), runs
    )
    # The high bits chose the least, so only lower ones are still random.
    short = ((least >> np.uint64(8)) % np.uint64(_EMPTY)).astype(np.uint16)
    return np.where(least == np.iinfo(np.uint64).max, np.uint16(_EMPTY), short).reshape(size, BINS)


def resemblance(sketches: Sketches, left: Array, right: Array) -> Array:
    """Estimate the Jaccard similarity of each pair of rows."""
    return resemblance_of(sketches.bins[left], sketches.bins[right])


def resemblance_of(one: Array, other: Array) -> Array:
    is_filled = (one != _EMPTY) | (other != _EMPTY)
    return np.asarray(((one == other) & is_filled).sum(axis=-1) / np.maximum(is_filled.sum(axis=-1), 1))


def may_be_near(sketches: Sketches, left: Array, right: Array) -> Mask:
    one, other = sketches.words[left], sketches.words[right]
    is_as_long = np.minimum(one, other) >= RESEMBLANCE * np.maximum(one, other)
    is_alike = resemblance(sketches, left, right) >= RESEMBLANCE - _DOUBT
    return np.asarray(is_as_long & is_alike & ~_titles_differ(sketches, left, right))


def _titles_differ(sketches: Sketches, left: Array, right: Array) -> Mask:
    """Databases give the parts of a series, or all papers of one issue, the same abstract."""
    bits, other_bits = sketches.title_bits[left], sketches.title_bits[right]
    numbers, other_numbers = sketches.title_numbers[left], sketches.title_numbers[right]
    sizes = np.array([sketches.title_words[left], sketches.title_words[right]])
    are_telling = (sizes.max(axis=0) >= TELLING_TITLE) & (sizes.min(axis=0) >= TELLING_TITLE - 1)
    shared, fewer = np.bitwise_count(bits & other_bits), np.minimum(*np.bitwise_count([bits, other_bits]))
    are_parts = (numbers != other_numbers) & (np.minimum(numbers, other_numbers) > 0)
    return np.asarray(are_telling & (are_parts | (shared < RESEMBLANCE * fewer)))


def near_pairs(sketches: Sketches, rows: Array, classes: Array) -> Array:
    """Return the likeliest pairs of near copies among some rows, both of the same class, for an exact check."""
    found = np.unique(np.concatenate([np.empty(0, np.int64), *_candidates(sketches, rows, classes)]))
    left, right = np.divmod(found, max(len(sketches.docs), 1))
    starts = range(0, len(found), _BLOCK)
    kept = [may_be_near(sketches, left[at : at + _BLOCK], right[at : at + _BLOCK]) for at in starts]
    left, right = np.column_stack([left, right])[np.concatenate([np.empty(0, bool), *kept])].T
    starts = range(0, len(left), _BLOCK)
    shares = [resemblance(sketches, left[at : at + _BLOCK], right[at : at + _BLOCK]) for at in starts]
    order = np.lexsort([left, -np.concatenate([np.empty(0), *shares]), right])
    left, right = left[order], right[order]
    return np.asarray(
        np.column_stack([left, right])[np.arange(len(right)) - right.searchsorted(right) < _MOST_PARTNERS]
    )


def _candidates(sketches: Sketches, rows: Array, classes: Array) -> Iterator[Array]:
    """Rows that agree on a band are paired with the first and the previous of them, which keeps the work linear."""
    bands = np.ascontiguousarray(sketches.bins[rows]).view(np.uint64)
    for band in bands.T[:_BANDS]:
        is_filled = band != np.iinfo(np.uint64).max
        values, own = band[is_filled] ^ classes[rows[is_filled]], rows[is_filled]
        order = values.argsort(kind="stable")
        values, own = values[order], own[order]
        later = np.flatnonzero(values[1:] == values[:-1]) + 1
        for earlier in (later - 1, values.searchsorted(values[later])):
            yield own[earlier] * len(sketches.docs) + own[later]
