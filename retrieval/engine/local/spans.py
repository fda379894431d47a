"""Where phrases and proximities stand in one segment."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from retrieval.base import budget
from retrieval.base.arrays import Array, Mask, distinct, ranges
from retrieval.engine.local.term_segment import TermSegment
from retrieval.engine.tree import Near, Node, Or, Phrase

_BYTES_A_POSITION, _BYTES_A_PAIR = 24, 64


class Spans(NamedTuple):
    """The first and the last position of each match, in the order of the first."""

    starts: Array
    ends: Array


def places(segment: TermSegment, node: Phrase | Near) -> Array:
    """Return a position in each passage that matches, and maybe more than one."""
    if isinstance(node, Phrase):
        is_word = node.length == 1
        return (
            segment.positions(segment.forms_of(node.slots[0].pattern)) if is_word else _starts(segment, node)
        )
    return np.concatenate([_followed(segment, *pair, node.distance) for pair in _sides(segment, node)])


def taking_part(segment: TermSegment, node: Node, wanted: Spans | None = None) -> Iterator[Spans]:
    """Yield the spans of the words and phrases that make up a node's matches, or only the wanted matches."""
    if isinstance(node, Phrase):
        own = _spans(segment, node)
        yield _kept(own, _is_among(own, wanted))
    elif isinstance(node, Or):
        for child in node.children:
            yield from taking_part(segment, child, wanted)
    elif isinstance(node, Near):
        children = ((node.left, node.right), (node.right, node.left))
        for sides, pair in zip(_sides(segment, node), children, strict=False):
            first, second = _pairs(segment, *sides, node.distance)
            is_wanted = _is_among(Spans(first.starts, second.ends), wanted)
            for child, own in zip(pair, (first, second), strict=True):
                yield from taking_part(segment, child, _kept(own, is_wanted))


def _kept(own: Spans, which: Array) -> Spans:
    return Spans(own.starts[which], own.ends[which])


def _packed(own: Spans) -> Array:
    return np.asarray(own.starts << 31 | (own.ends - own.starts))


def _is_among(own: Spans, wanted: Spans | None) -> Mask:
    return np.ones(len(own.starts), bool) if wanted is None else np.isin(_packed(own), _packed(wanted))


def _sides(segment: TermSegment, node: Near) -> list[tuple[Spans, Spans]]:
    left, right = _spans(segment, node.left), _spans(segment, node.right)
    return [(left, right)] if node.ordered else [(left, right), (right, left)]


def _spans(segment: TermSegment, node: Node) -> Spans:
    match node:
        case Phrase():
            starts = _starts(segment, node).astype(np.int64)
            return Spans(starts, starts + (node.length - 1))
        case Or():
            return _united(_spans(segment, child) for child in node.children)
        case Near():
            return _united(_covering(segment, *pair, node.distance) for pair in _sides(segment, node))
    raise TypeError(f"{node} has no positions.")


def _starts(segment: TermSegment, phrase: Phrase) -> Array:
    """The rarest word proposes, and the others are looked up."""
    found, held = [], 0
    for offset, pattern in phrase.slots:
        numbers = segment.forms_of(pattern)
        if not len(numbers):
            return np.empty(0, dtype=np.uint32)
        count = segment.count_positions(numbers)
        held += 4 * count
        budget.reserve(held + _BYTES_A_POSITION * count)
        positions = segment.positions(numbers)
        found.append((offset, positions if len(numbers) == 1 else np.sort(positions)))
    if phrase.length == 1:
        return found[0][1]
    (first, rarest), *others = sorted(found, key=lambda pair: len(pair[1]))
    starts: Array = rarest[rarest >= first] - np.uint32(first) if first else rarest
    for offset, positions in others:
        wanted = starts + np.uint32(offset)
        starts = starts[positions.take(positions.searchsorted(wanted), mode="clip") == wanted]
    # A position that no slot asks for could be the gap between two passages.
    return np.asarray(
        starts[segment.passages_at(starts) == segment.passages_at(starts + (phrase.length - 1))]
    )


def _followed(segment: TermSegment, first: Spans, second: Spans, distance: int) -> Array:
    """Return the ends of the first spans after which a second starts soon enough, in the same passage."""
    if not len(first.starts) or not len(second.starts):
        return first.ends[:0]
    following = second.starts.take(second.starts.searchsorted(first.ends, side="right"), mode="clip")
    near = (following > first.ends) & (following - first.ends <= distance)
    ends = first.ends[near]
    return np.asarray(ends[segment.passages_at(ends) == segment.passages_at(following[near])])


def _covering(segment: TermSegment, first: Spans, second: Spans, distance: int) -> Spans:
    """Return the span of every such pair, for a proximity that stands inside another."""
    first, second = _pairs(segment, first, second, distance)
    return Spans(first.starts, second.ends)


def _pairs(segment: TermSegment, first: Spans, second: Spans, distance: int) -> tuple[Spans, Spans]:
    low = second.starts.searchsorted(first.ends, side="right")
    counts = second.starts.searchsorted(first.ends + distance, side="right") - low
    budget.reserve(_BYTES_A_PAIR * int(counts.sum()))
    firsts, seconds = np.repeat(np.arange(len(counts)), counts), ranges(low, counts)
    together = segment.passages_at(first.starts[firsts]) == segment.passages_at(second.ends[seconds])
    return _kept(first, firsts[together]), _kept(second, seconds[together])


def _united(every: Iterable[Spans]) -> Spans:
    parts: list[Array] = []
    for one in every:
        parts.append(_packed(one))
        budget.reserve(_BYTES_A_PAIR * sum(map(len, parts)))
    packed = distinct(np.sort(np.concatenate(parts)))
    return Spans(packed >> 31, (packed >> 31) + (packed & (2**31 - 1)))
