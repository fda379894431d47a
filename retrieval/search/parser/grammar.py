"""From the text of a Boolean query to its syntax, which knows nothing yet of a collection's words and fields."""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from retrieval.errors import BadQuery
from retrieval.settings import limits

_DEEPEST = 100
_ENDS = r'(?=[\s()"“„”]|$)'
_BOUND = r'("[^"]*"|[^\s\]}]+)'
RANGE = re.compile(rf"([\[{{])\s*{_BOUND}\s+TO\s+{_BOUND}\s*([\]}}])", re.IGNORECASE)
_GRAMMAR = rf"""
?any: all (OR all)*
?all: negation (AND? negation)*
?negation: near | (NOT | MINUS) negation -> negated | _PLUS negation
?near: atom | near NEAR atom
?atom: value | FIELD value -> fielded | FIELD RANGE -> ranged
?value: WORD -> leaf | PHRASE -> leaf | OPEN any _CLOSE -> bracketed

OR.3: /(or|\|\|){_ENDS}/i
AND.3: /(and|&&){_ENDS}/i
NOT.3: /not{_ENDS}/i
NEAR.3: /(w|near|pre)?\/\d+{_ENDS}/i
FIELD.2: /([^\W\d][\w.-]*+|["“][^"“”]++["”])(:?[<>]=?|:)/
RANGE.2: /{RANGE.pattern}/i
MINUS.2: /[-–−](?=\S)/
_PLUS.2: /\+(?=\S)/
PHRASE: /["“„”][^"“„”]*+["“”](~\d*)?/
WORD: /[^\s()\[\]{{}}"“„”]+/
OPEN: "("
_CLOSE: ")"
%ignore /\s+/
"""
_OPERATOR = re.compile(r"and|or|not|&&|\|\||(w|near|pre)?/\d+", re.IGNORECASE)


@dataclass
class Syntax:
    kind: str
    """`or`, `and`, `not`, `near`, `field`, `range`, `word` or `phrase`."""
    text: str
    position: int
    children: list["Syntax"] = field(default_factory=list)
    depth: int = 0
    is_bracketed: bool = False


@dataclass
class _Builder:
    """Lark calls these as it reduces, so no depth of brackets makes anything recurse."""

    def any(self, parts: list[Any]) -> Syntax:
        return _joined("or", parts)

    def all(self, parts: list[Any]) -> Syntax:
        return _joined("and", parts)

    def negated(self, parts: list[Any]) -> Syntax:
        return _node("not", parts[0], parts[1:])

    def near(self, parts: list[Any]) -> Syntax:
        return _node("near", parts[1], parts[::2])

    def fielded(self, parts: list[Any]) -> Syntax:
        return _node("field", parts[0], parts[1:])

    def ranged(self, parts: list[Any]) -> Syntax:
        return _node("field", parts[0], [_node("range", parts[1], [])])

    def leaf(self, parts: list[Any]) -> Syntax:
        [token] = parts
        return _node(token.type.lower(), token, [])

    def bracketed(self, parts: list[Any]) -> Syntax:
        inner: Syntax = parts[1]
        inner.is_bracketed = True
        return inner


def _node(kind: str, token: Any, children: list[Syntax]) -> Syntax:
    return _checked(Syntax(kind, str(token), token.start_pos, children))


def _joined(kind: str, parts: list[Any]) -> Syntax:
    """`(a OR b) OR c` is one list, however many brackets a program has put around it."""
    operands = [part for part in parts if isinstance(part, Syntax)]
    children = [child for one in operands for child in (one.children if one.kind == kind else [one])]
    return _checked(Syntax(kind, "", operands[0].position, children))


def _checked(node: Syntax) -> Syntax:
    node.depth = 1 + max((child.depth for child in node.children), default=0)
    if node.depth > _DEEPEST:
        raise BadQuery(
            f"Operators are nested more than {_DEEPEST} deep here. Simplify the query.", node.position
        )
    return node


@cache
def _parser() -> Any:
    from lark import Lark  # Only a Boolean query pays for importing it.

    return Lark(_GRAMMAR, start="any", parser="lalr", transformer=_Builder())


def parse_syntax(query: str) -> Syntax:
    from lark import UnexpectedInput

    _check_size(query)
    try:
        syntax: Syntax = _parser().parse(query)
    except UnexpectedInput as error:
        token = getattr(error, "token", None)
        raise _mistake(
            query, len(query) if token is not None and token.type == "$END" else error.pos_in_stream or 0
        ) from None
    return syntax


def _check_size(query: str) -> None:
    most, count = limits().query_terms, 0
    for word in re.finditer(r'[^\s()"“„”]+', query) if len(query) > 2 * most else ():
        count += not _OPERATOR.fullmatch(word[0])
        if count > most:
            raise BadQuery(
                f"A query may have {most:,} terms. Split it, or raise NEARFOLD_MAX_QUERY_TERMS.", word.start()
            )


def is_operator(word: str) -> bool:
    return bool(_OPERATOR.fullmatch(word))


def _mistake(query: str, position: int) -> BadQuery:
    rest, before = query[position:], query[:position].rstrip()
    if not query.strip():
        return BadQuery("The query is empty. Give a word, or * for every document.", 0)
    if rest[:1] in tuple('"“„”'):
        return BadQuery("This quotation mark is never closed. Add another after the phrase.", position)
    if rest[:1] in tuple("[]{}"):
        return BadQuery(
            "Square brackets are for a range, as in year:[2019 TO 2021]. Write a field as title:word, "
            "and group with round brackets.",
            position,
        )
    opened = _open_brackets(before)
    if rest.startswith(")") and not opened:
        return BadQuery("This bracket closes nothing. Remove it, or open one before it.", position)
    last = re.split(r"[\s)]", before)[-1]
    if not rest and opened and not is_operator(last) and not last.endswith(("(", ":")):
        return BadQuery("This bracket is never closed. Add a ) after its last word.", opened[-1])
    return BadQuery(
        f"A word, a phrase or a bracket must follow {last or 'here'}. To search for an operator, put it in quotes.",
        position,
    )


def _open_brackets(text: str) -> list[int]:
    opened: list[int] = []
    for found in re.finditer(r'["“„”][^"“„”]*["“”]|[()]', text):
        if found[0] == "(":
            opened.append(found.start())
        elif found[0] == ")" and opened:
            opened.pop()
    return opened
