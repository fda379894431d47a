"""Cutting a text into passages at its headings, pages and paragraphs. A block of code is never cut."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

# The readers write headings and code as Markdown does. A fence that is never closed is taken for plain text.
_STRUCTURE = re.compile(
    r"(?P<code>^[ \t]*(?P<fence>`{3,}+(?=[^`\n]*$)|~{3,}+)[^\n]*+\n[^\f]*?^[ \t]*(?P=fence)[`~]*+[ \t\r]*$)"
    r"|(?:^|(?<=\f)) {0,3}(?P<level>#{1,6})[ \t]+(?P<heading>[^\n\f]{1,300}+)(?=[\n\f]|\Z)"
    r"|^(?P<title>\S[^\n\f]{0,200}+)\n(?P<line>={3,}+|-{3,}+|~{3,}+|\^{3,}+)[ \t\r]*$"
    r"|(?P<page>\f)|\n[^\S\n\f]*+(?=\n)",
    re.MULTILINE,
)
# An initial, as in `J. Smith`, ends no sentence. Nor does a line break, since mail and PDFs wrap their lines.
_SENTENCE_END = re.compile(
    r"""(?<=[.!?…])(?<!\b[A-Z]\.)["'”’)\]]*(?=\s++[^a-z])|(?<=[。！？؟।])[」』”]*|(?=\n[ \t]*+(?:[-*|]|\d+\.) )"""
)
_LAST_SPACE = re.compile(r".*\S(?=\s)", re.DOTALL)
_NOT_SPACE = re.compile(r"\S")


class Passage(NamedTuple):
    start: int
    end: int
    headings: tuple[str, ...]
    """Those that it stands under, the outermost first."""


class _Block(NamedTuple):
    start: int
    end: int
    kind: str
    """`text`, `code` or `heading`."""
    section: int
    """It changes at each heading and page."""
    headings: tuple[str, ...]


def passages_of(text: str, length: int) -> list[Passage]:
    """Short paragraphs are joined up to a length. A longer one gives passages that overlap, so no answer is cut."""
    found: list[Passage] = []
    for _, section in groupby(_blocks(text), lambda block: block.section):
        blocks, is_open = list(section), False
        for block in blocks:
            if is_open and block.end - found[-1].start <= length:
                found[-1] = found[-1]._replace(end=block.end)
            elif block.kind != "heading" or len(blocks) > 1:
                # A heading that has no room beside its text is still among that text's headings.
                if is_open and blocks[0].kind == "heading" and found[-1][:2] == blocks[0][:2]:
                    found.pop()
                is_open = block.kind == "code" or block.end - block.start <= length
                spans = [block[:2]] if is_open else _windows(list(_sentences(text, block, length)), length)
                found += [Passage(start, end, block.headings) for start, end in spans]
    return found or [
        Passage(start, end, ()) for block in _blocks(text) for start, end in _sentences(text, block, length)
    ]


def _blocks(text: str) -> Iterator[_Block]:
    start, section, above = 0, 0, dict[int, str]()

    def trimmed(first: int, end: int, kind: str) -> Iterator[_Block]:
        if shown := _NOT_SPACE.search(text, first, end):
            yield _Block(
                shown.start(), first + len(text[first:end].rstrip()), kind, section, tuple(above.values())
            )

    for found in _STRUCTURE.finditer(text):
        yield from trimmed(start, found.start(), "text")
        start, heading = found.end(), (found["heading"] or found["title"] or "").strip().rstrip("#").strip()
        section += bool(heading or found["page"])
        if heading:
            level = len(found["level"]) if found["level"] else 1 + "=-~^".index(found["line"][0])
            above = {own: name for own, name in above.items() if own < level} | {level: heading}
        yield from trimmed(
            found.start(), found.end(), "code" if found["code"] else "heading" if heading else "text"
        )
    yield from trimmed(start, len(text), "text")


def _sentences(text: str, block: _Block, length: int) -> Iterator[tuple[int, int]]:
    """A sentence that is longer than a passage is cut between words."""
    start = block.start
    for end in (*(found.end() for found in _SENTENCE_END.finditer(text, block.start, block.end)), block.end):
        end = start + len(text[start:end].rstrip())
        while first := _NOT_SPACE.search(text, start, end):
            start, stop = first.start(), min(end, first.start() + length)
            if stop < end and (space := _LAST_SPACE.match(text, start, stop + 1)):
                stop = space.end()
            yield start, stop
            start = stop


def _windows(sentences: list[tuple[int, int]], length: int) -> Iterator[tuple[int, int]]:
    """Each is as full as it can be, and starts about halfway through the one before."""
    first = last = 0
    while True:
        while last + 1 < len(sentences) and sentences[last + 1][1] - sentences[first][0] <= length:
            last += 1
        yield sentences[first][0], sentences[last][1]
        if (last := last + 1) == len(sentences):
            return
        least = max(
            sentences[last][1] - length, min(sentences[first][0] + length // 2, sentences[-1][1] - length)
        )
        while first < last and sentences[first][0] < least:
            first += 1


def page_at(text: str, place: int) -> dict[str, int]:
    """Return the part of a reply that gives the page, for a text that has pages."""
    return {"page": text.count("\f", 0, place) + 1} if text.endswith("\f") else {}
