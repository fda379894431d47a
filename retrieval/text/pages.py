"""The snippets of a page of English hits, cut by the kernel."""

from collections.abc import Mapping, Sequence

from retrieval import kernel
from retrieval.text import places
from retrieval.text.analyzer import Analyzer, blanked
from retrieval.text.snippets import Snippet

_MOST_BYTES = 50_000_000
Shown = tuple[Snippet, list[list[int]]]
"""A text's snippet, and the highlights of its title."""


def page_snippets(
    analyzer: Analyzer, texts: Sequence[str], weights: Mapping[str, float]
) -> list[Shown] | None:
    """`texts` are titles and texts in turn, and `weights` those of the wanted terms. None if the kernel cannot."""
    data = "\n".join([*texts, ""]).encode(errors="replace")
    # Every hit of a page may have been deleted since it was ranked.
    if not texts or analyzer.language != "en" or len(data) > _MOST_BYTES:
        return None
    chunks, found = kernel.likely_chunks(b" " + blanked(data), list(places.prefixes(weights)))
    numbers = {term: number for number, term in enumerate(weights)}
    held, in_chunks = [0], list[int]()
    for matches in analyzer.placed_in(chunks, weights.keys()):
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
