"""The passage of a text that best shows why it matched."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from retrieval.text.analyzer import Token

WIDTH = 240
_LEAD = 50
_SPACES = str.maketrans("\t\n\v\f\r", "     ")


class Snippet(NamedTuple):
    text: str
    highlights: list[list[int]]
    """Code-point offsets into `text`."""
    anchor: int
    """Where in the whole text its first match is."""


def snippet(text: str, matches: Sequence[Token], weights: Mapping[str, float]) -> Snippet:
    first, last = _best_stretch(matches, weights) if matches else (0, 0)
    start = max(0, min(first - _LEAD, len(text) - WIDTH))
    end = max(last, min(len(text), start + WIDTH))
    # Cut between words, where the script has any.
    if start:
        start = text[start:first].translate(_SPACES).find(" ") + 1 + start
    if (
        end < len(text)
        and (space := text[last:end].translate(_SPACES).rfind(" ")) >= 0
        and last + space > start
    ):
        end = last + space
    inside = [
        (token.start - start, token.end - start)
        for token in matches
        if start <= token.start and token.end <= end
    ]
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


def _best_stretch(matches: Sequence[Token], weights: Mapping[str, float]) -> tuple[int, int]:
    """Each term counts once by its weight, so that rare words beat a repeated common one. The first of equals wins."""
    held = dict.fromkeys(weights, 0)
    best, stretch, weight, left = -1.0, (0, 0), 0.0, 0
    for right, (_, end, term, _) in enumerate(matches):
        if not held[term]:
            weight += weights[term]
        held[term] += 1
        while left < right and end - matches[left].start > WIDTH - _LEAD:
            dropped = matches[left].term
            held[dropped] -= 1
            if not held[dropped]:
                weight -= weights[dropped]
            left += 1
        if weight > best + 1e-9:
            best, stretch = weight, (matches[left].start, min(end, matches[left].start + WIDTH))
    return stretch
