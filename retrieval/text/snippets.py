"""The passage of a text that best shows why it matched. The kernel chooses it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from retrieval import kernel
from retrieval.text.analyzer import Analyzer, Match


class Snippet(NamedTuple):
    text: str
    highlights: list[list[int]]
    """Code-point offsets into `text`."""
    anchor: int
    """Where in the whole text its first match is."""


def snippet(text: str, matches: Sequence[Match], weights: Mapping[str, float]) -> Snippet:
    numbers = {term: number for number, term in enumerate(weights)}
    # An empty title comes first.
    rows = np.array([(start + 1, end + 1, numbers[term]) for start, end, term in matches], np.int32).reshape(
        -1, 3
    )
    data = f"\n{text}\n".encode(errors="replace")
    [[_, start, end, anchor, shown]] = kernel.cut_snippets(data, [0, len(text)], rows, weights.values())
    return Snippet(text[start:end].rstrip(), shown, anchor)


def page_snippets(analyzer: Analyzer, texts: Sequence[str], weights: Mapping[str, float]) -> list[list[Any]]:
    """Return for each title and text: the title's highlights, and the snippet's start, end, anchor and highlights.

    `texts` are titles and texts in turn, and `weights` those of the wanted terms.
    """
    data = "\n".join([*texts, ""]).encode(errors="replace")
    return kernel.cut_snippets(
        data, list(map(len, texts)), analyzer.matches(data, list(weights)), weights.values()
    )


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
