"""The passage of a text that best shows why it matched."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from retrieval import kernel
from retrieval.text.analyzer import Analyzer, Match

WIDTH = 240
_LEAD = 50
_REACH = WIDTH - _LEAD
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
    return Snippet(text[start:end].rstrip(), highlights(matches, start, end), first)


def highlights(matches: Sequence[Match], start: int, end: int) -> list[list[int]]:
    """Return the matches within a stretch, from its start. Character pairs and an identifier's parts show as one."""
    result: list[list[int]] = []
    reach = -1
    for left, right, _ in matches:
        if left > end:
            break
        if left < start or right > end:
            continue
        if left > reach:
            result.append([left - start, (reach := right) - start])
        elif right > reach:
            result[-1][1] = (reach := right) - start
    return result


def _best_stretch(matches: Sequence[Match], weights: Mapping[str, float]) -> tuple[int, int]:
    """Each term counts once by its weight, so that rare words beat a repeated common one. The first of equals wins."""
    held: dict[str, int] = {}
    best, first, last, weight, left = -1.0, 0, 0, 0.0, 0
    for right, (_, end, term) in enumerate(matches):
        count = held.get(term)
        held[term] = count + 1 if count else 1
        while left < right and end - matches[left][0] > _REACH:
            dropped = matches[left][2]
            held[dropped] -= 1
            if not held[dropped]:
                weight -= weights[dropped]
            left += 1
        # Only a term that the stretch lacked can make it the best.
        if not count and (weight := weight + weights[term]) > best + 1e-9:
            best, first, last = weight, matches[left][0], end
    return first, min(last, first + WIDTH)


_MOST_BYTES = 50_000_000
Shown = tuple[Snippet, list[list[int]]]
"""A text's snippet, and the highlights of its title."""


def page_snippets(
    analyzer: Analyzer, texts: Sequence[str], weights: Mapping[str, float]
) -> list[Shown] | None:
    """`texts` are titles and texts in turn, and `weights` those of the wanted terms. None if the kernel cannot."""
    data = "\n".join([*texts, ""]).encode(errors="replace")
    # Every hit of a page may have been deleted since it was ranked.
    if not texts or len(data) > _MOST_BYTES:
        return None
    by_chunk, found = analyzer.likely_chunks(data, weights.keys())
    numbers = {term: number for number, term in enumerate(weights)}
    held, in_chunks = [0], list[int]()
    for matches in by_chunk:
        for start, end, term in matches:
            if term in numbers:
                in_chunks += start, end, numbers[term]
        held.append(len(in_chunks) // 3)
    return _read(
        kernel.cut_snippets(data, list(map(len, texts)), found, held, in_chunks, list(weights.values())),
        texts[1::2],
    )


def _read(numbers: list[int], texts: Sequence[str]) -> list[Shown]:
    shown, at = [], 0
    for text in texts:
        body = at + 1 + numbers[at]
        start, end, anchor, count = numbers[body : body + 4]
        in_title = [numbers[one : one + 2] for one in range(at + 1, body, 2)]
        at = body + 4 + count
        in_text = [numbers[one : one + 2] for one in range(body + 4, at, 2)]
        shown.append((Snippet(text[start:end].rstrip(), in_text, anchor), in_title))
    return shown
