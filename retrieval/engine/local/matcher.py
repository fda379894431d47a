"""From a query's tree to the bitmap of the documents that match it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

import numpy as np

from retrieval import kernel
from retrieval.base import budget
from retrieval.base.arrays import Array, Mask, mask_of
from retrieval.engine.local import spans
from retrieval.engine.local.fields import FieldSegment
from retrieval.engine.local.term_reader import Part
from retrieval.engine.local.term_segment import TermSegment, compiled_pattern
from retrieval.engine.tree import (
    OTHER_FIELDS,
    TEXT_FIELDS,
    Among,
    And,
    AnyStem,
    Fields,
    HasVector,
    InFields,
    Near,
    Node,
    Not,
    OneOf,
    Or,
    Pattern,
    Phrase,
)
from retrieval.text.analysis import Analysed

if TYPE_CHECKING:
    from retrieval.engine.local.searcher import LocalSearcher

_FEW_VALUES = 20


def matches(searcher: "LocalSearcher", node: Node) -> Mask:
    """Return living documents. The mask may be a remembered one, and so must never be changed."""
    match node:
        case And((only,)):
            return matches(searcher, only)
        case And(children):
            mask = searcher.alive
            for child in children:
                mask = mask & matches(searcher, child)
            return mask
        case Among() | Not(Among()):
            return _evaluate(searcher, node, None) & searcher.alive
    return searcher.remembered(node, lambda: _evaluate(searcher, node, None) & searcher.alive)


def _evaluate(searcher: "LocalSearcher", node: Node, fields: Fields) -> Mask:
    budget.check()
    size = len(searcher.alive)
    match node:
        case And() | Or():
            mask = np.full(size, isinstance(node, And))
            combine = np.logical_and if isinstance(node, And) else np.logical_or
            for child in node.children:
                combine(mask, _evaluate(searcher, child, fields), out=mask)
            return mask
        case Not():
            return ~_evaluate(searcher, node.child, fields)
        case InFields():
            return _evaluate(searcher, node.child, node.names)
        case Phrase() | Near():
            return _holding(searcher, node, fields)
        case AnyStem():
            return kernel.mask_from(stem_holders(searcher, node.pattern), size)
        case Among():
            return mask_of(node.docs, size)
        case HasVector():
            return searcher.readers[node.space].held
        case OneOf(field="_language") if set(node.values) <= set(searcher.state.other_languages):
            return _in_languages(searcher, node.values)
        case OneOf() if len(node.values) > _FEW_VALUES:
            return searcher.column(node.field).matching(node)
    return searcher.remembered(("values", node), lambda: searcher.column(node.field).matching(node))


def stem_holders(searcher: "LocalSearcher", pattern: Pattern) -> kernel.Set:
    holders = kernel.no_docs(len(searcher.alive))
    if compiled := compiled_pattern(pattern):
        for reader in (searcher.terms, searcher.fields):
            kernel.mark_stems(reader.compiled, compiled, holders)
        return holders
    for (segment, _, _, living), _ in parts_in(searcher, None):
        kernel.mark_holders(segment.compiled, living, segment.forms_of(pattern), holders, by_stem=True)
    return holders


def parts_in(searcher: "LocalSearcher", fields: Fields) -> Iterator[tuple[Part, Mask | None]]:
    """Yield the segments that have some fields, each with a mask of their passages unless that is all."""
    texts, others = searcher.terms.parts, searcher.fields.parts
    kinds: dict[Fields, list[Part]] = {None: texts + others, TEXT_FIELDS: texts, OTHER_FIELDS: others}
    whole = kinds.get(fields)
    for part in texts + others if whole is None else whole:
        budget.check()
        if whole is not None or fields is None:
            yield part, None
            continue
        if (wanted := _passages_of(part.segment, fields)).any():
            yield part, None if wanted.all() else wanted


def _passages_of(segment: TermSegment, fields: tuple[str, ...]) -> Mask:
    nested = tuple(f"{name}." for name in fields)
    wanted = np.array([name in fields or name.startswith(nested) for name in segment.fields], dtype=bool)
    return np.asarray(wanted[segment.arrays["passage_fields"]])


def _holding(searcher: "LocalSearcher", node: Phrase | Near, fields: Fields) -> Mask:
    mask, holders = np.zeros(len(searcher.alive), dtype=bool), kernel.no_docs(len(searcher.alive))
    for (segment, live, is_whole, living), wanted in parts_in(searcher, fields):
        if wanted is None and isinstance(node, Phrase) and node.length == 1:
            kernel.mark_holders(segment.compiled, living, segment.forms_of(node.slots[0].pattern), holders)
        elif len(found := spans.places(segment, node)):
            passages = segment.passages_at(found)
            docs = segment.passage_docs.take(passages if wanted is None else passages[wanted[passages]])
            mask[docs if is_whole else docs[live[docs]]] = True
    return mask | kernel.mask_from(holders, len(mask))


def _in_languages(searcher: "LocalSearcher", languages: tuple[str, ...]) -> Mask:
    """For rare languages, this is far cheaper than the column."""
    mask = np.zeros_like(searcher.alive)
    for segment, live, *_ in searcher.fields.parts:
        for docs in map(cast(FieldSegment, segment).docs_in, languages):
            mask[docs[live[docs]]] = True
    return mask


def holders_in(block: Analysed, node: Phrase | Near, fields: Fields) -> Array:
    """Return the doc ids of the documents at hand that match, for an engine that cannot tell by itself."""
    segment = TermSegment.of(0, 0, [block])
    passages = segment.passages_at(spans.places(segment, node))
    return np.unique(
        segment.passage_docs[
            passages if fields is None else passages[_passages_of(segment, fields)[passages]]
        ]
    )
