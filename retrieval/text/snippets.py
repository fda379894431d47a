"""The passage of a text that best shows why it matched."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from retrieval.text.analyzer import Match

WIDTH = 240
_LEAD = 50
_SPACE = re.compile(r"\s", re.ASCII)
_LAST_SPACE = re.compile(r".*(?=\s)", re.ASCII | re.DOTALL)


class Snippet(NamedTuple):
    text: str
    highlights: list[list[int]]
    """Code-point offsets into `text`."""
    anchor: int
    """Where in the whole text its first match is."""


def snippet(text: str, matches: Sequence[Match], weights: Mapping[str, float]) -> Snippet:
    first, last = _best_stretch(matches, weights) if matches else (0, 0)
    start = max(0, min(first - _LEAD, len(text) - WIDTH))
    end = max(last, min(len(text), start + WIDTH))
    # Cut between words, where the script has any.
    if start and (space := _SPACE.search(text, start, first)):
        start = space.end()
    if end < len(text) and (space := _LAST_SPACE.match(text, last, end)) and space.end() > start:
        end = space.end()
    inside = [(left - start, right - start) for left, right, _ in matches if start <= left and right <= end]
    return Snippet(text[start:end].rstrip(), joined(inside), first)


def joined(spans: Sequence[tuple[int, int]]) -> list[list[int]]:
    """Character pairs and the parts of an identifier overlap; they show as one."""
    result: list[list[int]] = []
    for start, end in sorted(spans):
        if result and start <= result[-1][1]:
            result[-1][1] = max(result[-1][1], end)
        else:
            result.append([start, end])
    return result


def _best_stretch(matches: Sequence[Match], weights: Mapping[str, float]) -> tuple[int, int]:
    """Each term counts once by its weight, so that rare words beat a repeated common one. The first of equals wins."""
    held = dict.fromkeys(weights, 0)
    best, stretch, weight, left = -1.0, (0, 0), 0.0, 0
    for right, (_, end, term) in enumerate(matches):
        if not held[term]:
            weight += weights[term]
        held[term] += 1
        while left < right and end - matches[left][0] > WIDTH - _LEAD:
            dropped = matches[left][2]
            held[dropped] -= 1
            if not held[dropped]:
                weight -= weights[dropped]
            left += 1
        if weight > best + 1e-9:
            start = matches[left][0]
            best, stretch = weight, (start, min(end, start + WIDTH))
    return stretch
