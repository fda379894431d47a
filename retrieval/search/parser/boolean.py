"""From a Boolean query to its tree, and to the fully bracketed text that says how it was read."""

import re
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple, cast

from retrieval.base import budget
from retrieval.engine.tree import EVERYTHING, And, InFields, Near, Node, Not, Or, Ordering, Phrase
from retrieval.errors import BadQuery
from retrieval.search.parser.doubts import doubts
from retrieval.search.parser.fields import Field
from retrieval.search.parser.grammar import Syntax, parse_syntax
from retrieval.search.parser.names import LABEL_FIELDS
from retrieval.search.parser.words import FARTHEST, check_is_no_operator, unquoted, words_node
from retrieval.search.requests import check_length
from retrieval.search.view import View

_FIELD = re.compile(r'["“]?(.*?)["”]?:?([<>]=?)?', re.DOTALL)
_SHOWN_IN_A_WARNING = 300
_MOST_NAMED = 20


class Leaf(NamedTuple):
    """A word or phrase of the query, for ranking and for listing what a wildcard stood for."""

    text: str
    node: Phrase | Near
    fields: tuple[str, ...] | None
    is_negated: bool


@dataclass
class Boolean:
    node: Node = EVERYTHING
    parsed: str = ""
    leaves: list[Leaf] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)
    """The terms that no document matches."""


def parse_boolean(view: View, query: str) -> Boolean:
    check_length(query)
    reader, syntax = _Reader(view), parse_syntax(query)
    node, parsed = reader.read(syntax, None, is_negated=False)
    warnings = reader.warnings
    if reader.is_mixed:
        shown = parsed if len(parsed) <= _SHOWN_IN_A_WARNING else f"{parsed[:_SHOWN_IN_A_WARNING]}..."
        warnings.append(f"AND and OR meet without brackets, and AND was read first: {shown}")
    warnings += islice(dict.fromkeys(doubts(query, syntax)), _MOST_NAMED)
    unmatched = [text for text, term in reader.terms.items() if not _finds_any(view, term)]
    if unmatched:
        more = f" and {len(unmatched) - _MOST_NAMED:,} more" * (len(unmatched) > _MOST_NAMED)
        warnings.append(f"No document matches {', '.join(unmatched[:_MOST_NAMED])}{more}.")
    return Boolean(node, parsed, reader.leaves, warnings, unmatched)


def _finds_any(view: View, term: Node) -> bool:
    budget.check()
    return view.remembered(("finds any", term), lambda: view.searcher.count(term) > 0)


class _Reader:
    def __init__(self, view: View) -> None:
        self._view = view
        self.leaves: list[Leaf] = []
        self.terms: dict[str, Node] = {}
        """Each word, phrase and field's value as it is shown, with what it asks for by itself."""
        self.warnings: list[str] = []
        self.is_mixed = False

    def read(self, syntax: Syntax, within: Field | None, is_negated: bool) -> tuple[Node, str]:
        match syntax.kind:
            case "and" | "or":
                self.is_mixed |= any(one.kind == "and" and not one.is_bracketed for one in syntax.children)
                nodes, texts = zip(
                    *[self.read(one, within, is_negated) for one in syntax.children], strict=True
                )
                return (And if syntax.kind == "and" else Or)(
                    nodes
                ), f"({f' {syntax.kind.upper()} '.join(texts)})"
            case "not":
                node, text = self.read(syntax.children[0], within, not is_negated)
                return Not(node), f"(NOT {text})"
            case "field":
                return self._field(syntax, is_negated)
            case "near":
                if within:
                    within.check_has_positions(syntax)
                node, text = self._positional(syntax, within, is_negated)
                return InFields(within.names, node) if within else node, text
        if within:
            node = within.value(syntax, lambda: self._words(syntax, within, is_negated))
        else:
            node = EVERYTHING if syntax.text == "*" else self._words(syntax, None, is_negated)
        return node, self._term(syntax, within, node)

    def _term(self, leaf: Syntax, within: Field | None, node: Node) -> str:
        shown = _shown(leaf)
        # A label that no document has brings a warning of its own.
        if leaf.text != "*" and not (within and within.names[0] in LABEL_FIELDS):
            self.terms[f"{within.name}:{shown}" if within else shown] = node
        return shown

    def _field(self, syntax: Syntax, is_negated: bool) -> tuple[Node, str]:
        name, ordering = cast(re.Match[str], _FIELD.fullmatch(syntax.text)).groups()
        field, [value] = Field(self._view, name, syntax.position, self.warnings), syntax.children
        label = name if re.fullmatch(r"[^\W\d][\w.-]*", name) else f'"{name}"'
        if ordering:
            if value.kind not in ("word", "phrase"):
                raise BadQuery(f"One value must follow {ordering}, as in date>=2000-12-13.", value.position)
            return field.compared(
                cast(Ordering, ordering), unquoted(value)[0], value
            ), label + ordering + _shown(value)
        if value.kind == "range":
            return field.range(value), f"{label}:{value.text}"
        node, text = self.read(value, field, is_negated)
        return node, f"{label}:{f'({text})' if value.kind == 'field' else text}"

    def _positional(self, syntax: Syntax, within: Field | None, is_negated: bool) -> tuple[Node, str]:
        if syntax.kind in ("word", "phrase"):
            node = self._words(syntax, within, is_negated)
            return node, self._term(syntax, within, InFields(within.names, node) if within else node)
        if syntax.kind not in ("near", "or"):
            raise BadQuery(
                "Each side of a proximity is a word, a phrase, or a bracket of them joined by OR. "
                "Put AND, NOT and fields outside it, as in title:(gas w/5 price) AND power.",
                syntax.position,
            )
        nodes, texts = zip(
            *[self._positional(one, within, is_negated) for one in syntax.children], strict=True
        )
        if syntax.kind == "or":
            return Or(nodes), f"({' OR '.join(texts)})"
        kind, _, digits = syntax.text.lower().partition("/")
        distance = min(int(digits[:9]), FARTHEST)
        if not distance:
            raise BadQuery("Neighbours are w/1, so the distance must be at least 1.", syntax.position)
        operator = f"{'pre' if kind == 'pre' else 'w'}/{distance}"
        return Near(
            nodes[0], nodes[1], distance, ordered=kind == "pre"
        ), f"({texts[0]} {operator} {texts[1]})"

    def _words(self, syntax: Syntax, within: Field | None, is_negated: bool) -> Node:
        check_is_no_operator(syntax)
        node = words_node(self._view.analyzer, syntax)
        self.leaves.append(Leaf(unquoted(syntax)[0], node, within.names if within else None, is_negated))
        return node


def _shown(leaf: Syntax) -> str:
    text, number = unquoted(leaf)
    return (f'"{text}"' if leaf.kind == "phrase" else text) + ("" if number is None else f"~{number}")
