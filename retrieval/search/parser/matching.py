"""From a query's tree to the bitmap of the documents that match it."""

import operator
import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from retrieval.base.arrays import Mask
from retrieval.index.columns import NO_DATE, Column, number_in, typed
from retrieval.index.dates import span_asked
from retrieval.index.fields import OWN_FIELDS
from retrieval.index.snapshot import Snapshot
from retrieval.index.terms.lexicon import mark_holders
from retrieval.index.terms.reader import Part
from retrieval.search.parser import spans
from retrieval.search.parser.filters import parse_filter
from retrieval.search.parser.tree import And, Compare, InFields, Like, Near, Node, Not, OneOf, Or, Phrase

_ORDERINGS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_ADDRESS = re.compile(r"[^\s@/]+@[\w-]+(?:\.[\w-]+)+")
_FEW_VALUES = 20
Fields = tuple[str, ...] | None
"""None stands for all that is searchable."""


def passing(snapshot: Snapshot, filter: Mapping[str, Any] | None, warnings: list[str]) -> Mask:
    """Return the living documents that pass a filter."""
    return matching(snapshot, parse_filter(snapshot, filter or {}, warnings))


def matching(snapshot: Snapshot, node: Node) -> Mask:
    return _matching(snapshot, node, None) & snapshot.alive


def _matching(snapshot: Snapshot, node: Node, fields: Fields) -> Mask:
    """The mask may be a remembered one, so it is never changed."""
    match node:
        case And() | Or():
            mask = np.full(len(snapshot.alive), isinstance(node, And))
            combine = np.logical_and if isinstance(node, And) else np.logical_or
            for child in node.children:
                combine(mask, _matching(snapshot, child, fields), out=mask)
            return mask
        case Not():
            return ~_matching(snapshot, node.child, fields)
        case InFields():
            return _matching(snapshot, node.child, node.names)
        case Phrase() | Near():
            return _holding(snapshot, node, fields)
        case OneOf(field="_language", values=(language,)) if language in snapshot.state.other_languages:
            return snapshot.in_language(language)
        case OneOf() if len(node.values) <= _FEW_VALUES:
            equal = partial(_equal, snapshot.column(node.field), node.values, node.field not in OWN_FIELDS)
            return snapshot.remembered(repr(node), equal)
        case OneOf():
            return _equal(snapshot.column(node.field), node.values, node.field not in OWN_FIELDS)
        case Like():
            return snapshot.remembered(node, partial(_like, snapshot.column(node.field), node))
        case Compare():
            return snapshot.remembered(repr(node), partial(_compared, snapshot.column(node.field), node))


def parts_in(snapshot: Snapshot, fields: Fields) -> Iterator[tuple[Part, Mask | None]]:
    """Yield the segments that have some fields, each with a mask of their passages unless that is all."""
    for part in (*snapshot.terms.parts, *snapshot.fields.parts):
        if fields is None:
            yield part, None
            continue
        nested = tuple(f"{name}." for name in fields)
        wanted = np.array(
            [name in fields or name.startswith(nested) for name in part.segment.fields], dtype=bool
        )
        if wanted.any():
            yield part, None if wanted.all() else wanted[part.segment.arrays["passage_fields"]]


def _holding(snapshot: Snapshot, node: Phrase | Near, fields: Fields) -> Mask:
    mask = np.zeros(len(snapshot.alive), dtype=bool)
    for part, wanted in parts_in(snapshot, fields):
        segment, live, is_whole = part
        if wanted is None and isinstance(node, Phrase) and node.length == 1:
            mark_holders(part, node.slots[0].pattern.forms(segment), mask)
        elif len(found := spans.places(segment, node)):
            passages = segment.passages_at(found)
            keys = segment.passage_keys.take(passages if wanted is None else passages[wanted[passages]])
            mask[keys if is_whole else keys[live[keys]]] = True
    return mask


def _equal(column: Column, operands: tuple[Any, ...], is_typed: bool) -> Mask:
    """An id or a label is only ever equal to itself, even if it looks like a date or an address."""
    wanted = column.among(operand for operand in operands if operand is not None)
    if is_typed and (spans := [span for span in map(span_asked, operands) if span]):
        # Spans that began at or before an instant, less those that have ended, are those that hold it.
        starts, ends = np.sort(np.array(spans).T)
        wanted |= starts.searchsorted(column.instants, "right") > ends.searchsorted(column.instants, "right")
    if is_typed and (
        addresses := {one.casefold() for one in operands if isinstance(one, str) and _ADDRESS.fullmatch(one)}
    ):
        wanted |= np.array(
            [kind == "string" and own.casefold() in addresses for kind, own in column.values], dtype=bool
        )
    mask = column.where(wanted)
    return mask | ~column.held if None in operands else mask


def _like(column: Column, node: Like) -> Mask:
    search = re.compile(node.expression, re.IGNORECASE | re.DOTALL).search
    return column.where(
        np.array([kind == "string" and bool(search(v)) for kind, v in column.values], dtype=bool)
    )


def _compared(column: Column, node: Compare) -> Mask:
    value, compare = node.value, _ORDERINGS[node.ordering]
    if node.by_type and (number := number_in(str(value))) is not None:
        amounts = (
            number_in(own) if kind == "string" else own if kind == "number" else None
            for kind, own in column.values
        )
        wanted = np.array([own is not None and compare(own, number) for own in amounts], dtype=bool)
    elif node.by_type and span_asked(value):
        wanted = np.zeros(len(column.values), dtype=bool)
    else:
        kind = typed(value)[0]
        wanted = np.array([own == kind and compare(other, value) for own, other in column.values], dtype=bool)
    if span := span_asked(node.value):
        bound = span.start if node.ordering in (">=", "<") else span.end - 1
        wanted = np.where(column.instants == NO_DATE, wanted, compare(column.instants, bound))
    return column.where(wanted)
