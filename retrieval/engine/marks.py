"""Which words of one text take part in a match of a phrase or a proximity, by the rules that the engines match by."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise

import numpy as np

from retrieval.engine.local import spans
from retrieval.engine.local.term_segment import TermSegment
from retrieval.engine.tree import And, InFields, Near, Node, Or, Phrase, Slot
from retrieval.text import forms
from retrieval.text.analysis import Source, analyse
from retrieval.text.analyzer import Analyzer, Match


def positional_parts(node: Node) -> Iterator[Phrase | Near]:
    """Yield the words, phrases and proximities that a query wants to find in a document's text."""
    match node:
        case Phrase() | Near():
            yield node
        case And(children) | Or(children):
            for child in children:
                yield from positional_parts(child)
        case InFields(names, child) if "text" in names:
            yield from positional_parts(child)


def true_matches(
    analyzer: Analyzer, text: str, words: Sequence[Match], parts: Sequence[Phrase | Near]
) -> list[list[Match]]:
    """Return the words, with those of one phrase together. A word of a part is left out where it is in no match."""
    segment = TermSegment.of(0, 0, [analyse([Source(0, analyzer, [("text", text)])])])
    asked = [Phrase((Slot(0, slot.pattern),), 1) for part in parts for slot in _slots(part)]
    bound = {at for word in asked for at in spans.places(segment, word).tolist()}
    found = [own for part in parts for own in spans.taking_part(segment, part)]
    # Where phrases overlap, a position goes with the one that starts first.
    ordered = sorted((pair for own in found for pair in np.column_stack(own).tolist()), reverse=True)
    phrase_at = {at: start for start, end in ordered for at in range(start, end + 1)}
    placed = zip(_positions(analyzer, text, words), words, strict=True)
    kept = [(phrase_at.get(at, at), word) for at, word in placed if at in phrase_at or at not in bound]
    return [[word for _, word in own] for _, own in groupby(kept, key=lambda pair: pair[0])]


def _slots(node: Node) -> list[Slot]:
    if isinstance(node, Phrase):
        return list(node.slots)
    children = (node.left, node.right) if isinstance(node, Near) else getattr(node, "children", ())
    return [slot for child in children for slot in _slots(child)]


def _positions(analyzer: Analyzer, text: str, words: Sequence[Match]) -> Iterator[int]:
    """A pair of characters has the position of its second, so each word gets that of its last token."""

    def count(stretch: str) -> int:
        return sum(not form.endswith(forms.OVERLAY) for form in analyzer.forms(stretch))

    between = (text[start:end] for start, end in pairwise([0, *(word[0] for word in words)]))
    starts = accumulate(map(count, between))
    return (at + count(text[start:end]) - 1 for at, (start, end, _) in zip(starts, words, strict=True))
