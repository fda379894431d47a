"""Comparing the texts of two documents exactly. Sketches only say which pairs are worth it."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rapidfuzz.distance import Indel

from retrieval.documents import Json, Stored

Fetch = Callable[[list[int]], Sequence[Stored]]
"""Gives the documents with some doc ids."""

_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|\w+")
_KEPT_TEXTS = 3000
_KEPT_PAIRS = 1_000_000
_MOST_CHANGES = 30
_MOST_TOKENS = 50_000


class _Text(NamedTuple):
    whole: int
    """A hash of the title and the text, without regard to case and spacing."""
    checksum: str
    runs: frozenset[int]
    text_runs: frozenset[int]
    """The same without the title."""


class Comparison(NamedTuple):
    is_same: bool
    resemblance: float
    """The share of their runs of three words that both have."""
    text_overlap: float
    """The share of the shorter text's runs that the longer has, leaving titles out."""


class Comparer:
    """A doc id's text never changes, so what was found of a pair is kept."""

    def __init__(self) -> None:
        self._pairs: dict[tuple[int, int], Comparison] = {}
        self._texts: dict[int, _Text] = {}
        self._fetch: Fetch = lambda _: ()

    def begin(self, fetch: Fetch) -> None:
        self._fetch = fetch
        if len(self._pairs) > _KEPT_PAIRS:
            self._pairs.clear()

    def end(self) -> None:
        self._texts.clear()

    def prepare(self, pairs: Sequence[tuple[int, int]]) -> None:
        """Read at once the texts that some comparisons will need."""
        wanted = {doc for pair in pairs if (min(pair), max(pair)) not in self._pairs for doc in pair}
        if len(self._texts) + len(wanted) > _KEPT_TEXTS:
            self._texts = {doc: text for doc, text in self._texts.items() if doc in wanted}
        if missing := sorted(wanted - self._texts.keys()):
            self._texts |= {one.doc_id: _text(one) for one in self._fetch(missing)}

    def __call__(self, one: int, other: int) -> Comparison:
        pair = min(one, other), max(one, other)
        if pair not in self._pairs:
            self.prepare([pair])
            if one not in self._texts or other not in self._texts:  # It was deleted meanwhile.
                return Comparison(False, 0.0, 0.0)
            self._pairs[pair] = _compared(self._texts[one], self._texts[other])
        return self._pairs[pair]


def _text(document: Stored) -> _Text:
    title, text = (unicodedata.normalize("NFKC", own).casefold() for own in (document.title, document.text))
    words = _WORD.findall(text)
    text_runs = _runs(words)
    runs = text_runs | _runs(_WORD.findall(title) + words[:2]) if title else text_runs
    return _Text(hash(" ".join([*title.split(), *text.split()])), document.checksum, runs, text_runs)


def _runs(words: list[str]) -> frozenset[int]:
    return frozenset(
        map(hash, zip(words, words[1:], words[2:], strict=False)) if len(words) > 2 else [hash(tuple(words))]
    )


def _compared(one: _Text, other: _Text) -> Comparison:
    shared, in_text = len(one.runs & other.runs), len(one.text_runs & other.text_runs)
    return Comparison(
        one.whole == other.whole or one.checksum == other.checksum != "",
        shared / (len(one.runs) + len(other.runs) - shared),
        in_text / min(len(one.text_runs), len(other.text_runs)),
    )


def differences(earlier: Stored, later: Stored) -> Json:
    """Say what a document has in place of what its near copy has. `start` and `end` are places in its text."""
    old, new = (
        list(re.finditer(r"[\u0e00-\u0eff\u3040-\u9fff]|\S+", one.text))[:_MOST_TOKENS]
        for one in (earlier, later)
    )
    spans: list[list[int]] = []
    for step in Indel.opcodes([word[0] for word in old], [word[0] for word in new]):
        if step.tag != "equal":
            if spans and spans[-1][1] == step.src_start and spans[-1][3] == step.dest_start:
                spans[-1][1], spans[-1][3] = step.src_end, step.dest_end
            else:
                spans.append([step.src_start, step.src_end, step.dest_start, step.dest_end])
    changes = []
    for old_start, old_end, new_start, new_end in spans[:_MOST_CHANGES]:
        was, (start, end) = _span(old, old_start, old_end), _span(new, new_start, new_end)
        changes.append(
            {
                "was": earlier.text[was[0] : was[1]][:500],
                "now": later.text[start:end][:500],
                "start": start,
                "end": end,
            }
        )
    title = None if earlier.title == later.title else earlier.title
    is_cut = len(spans) > _MOST_CHANGES or _MOST_TOKENS in (len(old), len(new))
    return {"id": earlier.id, "title": title, "changes": changes, "more": is_cut}


def _span(words: list[re.Match[str]], start: int, end: int) -> tuple[int, int]:
    if start < end:
        return words[start].start(), words[end - 1].end()
    return (words[start - 1].end(),) * 2 if start else (0, 0)
