"""Snippets in plain Python, which the kernel's must equal."""

import re

from retrieval.text.snippets import Snippet, highlights

WIDTH = 240
_LEAD = 50
_REACH = WIDTH - _LEAD
_SPACE = re.compile(r"\s", re.ASCII)
_LAST_SPACE = re.compile(r".*(?=\s)", re.ASCII | re.DOTALL)


def snippet(text, matches, weights):
    first, last = _best_stretch(matches, weights) if matches else (0, 0)
    start = max(0, min(first - _LEAD, len(text) - WIDTH))
    end = max(last, min(len(text), start + WIDTH))
    # Cut between words, where the script has any.
    if start and (space := _SPACE.search(text, start, first)):
        start = space.end()
    if end < len(text) and (space := _LAST_SPACE.match(text, last, end)) and space.end() > start:
        end = space.end()
    return Snippet(text[start:end].rstrip(), highlights(matches, start, end), first)


def _best_stretch(matches, weights):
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
