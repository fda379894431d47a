"""The default syntax: plain words, with "phrases" that must occur and -words that must not.

A query that its author meant as a Boolean one is told apart here too.
"""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from retrieval.engine.protocol import Query
from retrieval.engine.tree import And, Node, Not, phrase_in_each, phrase_of
from retrieval.errors import BadQuery
from retrieval.search.parser.boolean import Boolean, parse_boolean
from retrieval.search.parser.names import field_names
from retrieval.search.view import View
from retrieval.text.analyzer import Analyzer

PROSE_CHARACTERS = 200
"""A longer query is taken for pasted prose, whose quotes and dashes are no operators."""
# A minus before a small number, as in -20, is a sign. A word processor turns a minus into a dash.
_OPERATOR = re.compile(r'(?:(?<!\S)([-–−]))?["“„”]([^"“„”]*)["“”]|(?<!\S)[-–−]((?!\d\d?(?!\w))\w\S*)')
_LOOKED_AT = 30
_KATAKANA_WORD = re.compile(r"\s*[\u30a1-\u30fc\u3099\u309a\uff66-\uff9f]{3,8}\s*")
_QUOTED = re.compile(r'["“„”][^"“„”]*["“”]')
_CAPITALS = re.compile(r"(?<![^\s()])(?:AND|OR|NOT)(?![^\s()])")
_PROXIMITY = re.compile(
    r"(?<![^\s)])(?:w|near|pre)?/\d+(?![^\s(])|[^\W\d]{3}~\d?(?![^\s)])|[\"”]~\d", re.IGNORECASE
)
# `A*` is an algorithm, and `*this*` is emphasis.
_WILDCARD = re.compile(r'(?<![\w*])(?:(?:\w\w+|[a-z])\*\w*(?<!\d)|\*[^\W\d]{3,})(?![^\s)"”])')
_FIELD = re.compile(r'(?<![^\s(+-])(?:([^\W\d][\w.-]*)|["“]([^"“”]+)["”])(?::(?![\s/:]|$)|[<>]=?(?=\w))')
_ANY_SIGN = re.compile(r"[*~:<>/]|AND|OR|NOT")
_LONGEST_RUN = 6
_CURE = 'To have it count, use the Boolean syntax (`--boolean`, or `syntax: "boolean"`).'


class Plain(NamedTuple):
    text: str
    """What to rank by. It is as long as the query, with the excluded words blanked."""
    conditions: list[Node]
    quoted: str


def parse_plain(analyzers: Sequence[Analyzer], query: str, syntax: bool | None) -> Plain:
    conditions: list[Node] = []
    quoted = []

    def apply(match: re.Match[str]) -> str:
        text, excluded = match[2] or match[3] or "", bool(match[1] or match[3])
        # There is no reason to quote one word, but to get that very word.
        as_typed = syntax is None and bool(match[2]) and text.strip().isalpha()
        if phrase := phrase_in_each(analyzers, text, stemmed=not as_typed):
            conditions.append(Not(phrase) if excluded else phrase)
            quoted.append("" if excluded else text)
        return " " * len(match[0]) if excluded else match[0]

    # Katakana spells sounds, so the pair that ガラス shares with カラス means nothing.
    if _KATAKANA_WORD.fullmatch(query) and (word := phrase_in_each(analyzers, query, stemmed=True)):
        conditions.append(word)
    has_operators = len(query) <= PROSE_CHARACTERS if syntax is None else syntax
    return Plain(_OPERATOR.sub(apply, query) if has_operators else query, conditions, " ".join(quoted))


def without_flags(view: View, query: str) -> str:
    """Return a query with the dashes blanked that start a command's flags, and so exclude nothing.

    A flag is one letter, or a word that the collection itself writes with a dash, beside the query's first word.
    """
    first = phrase_of(view.analyzer, query.split(None, 1)[0], stemmed=True)

    def blanked(match: re.Match[str]) -> str:
        word = re.match(r"\w*", match[3] or "")[0]  # type: ignore[index]
        is_flag = (len(word) == 1 and word.isascii()) or (word and first and _is_dashed(view, first, word))
        return f" {match[3]}" if is_flag else match[0]

    return _OPERATOR.sub(blanked, query)


def _is_dashed(view: View, first: Node, word: str) -> bool:
    own, dashed = (
        phrase_of(view.analyzer, word, stemmed=False),
        re.compile(rf"\S[ \t]+-{re.escape(word)}(?!\w)"),
    )
    holders = view.searcher.search(Query(And((first, own or first)), count=_LOOKED_AT)).hits.docs
    return any(dashed.search(document.full_text) for document in view.fetch(holders))


def exclusions(query: str) -> list[str]:
    """Return the words and phrases that a query with operators leaves out."""
    return [
        match[2] or match[3] for match in _OPERATOR.finditer(query) if match[3] or (match[1] and match[2])
    ]


def as_boolean(view: View, query: str, warnings: list[str]) -> Boolean | None:
    """Return the query as Boolean if it is one. Either way, a warning says what became of its operators."""
    if not _ANY_SIGN.search(query):
        return None
    bare = _QUOTED.sub('""', query)
    named = {found[1] or found[2] for found in _FIELD.finditer(query) if found[2] or found[0] in bare}
    fields = sorted(name for name in named if field_names(view, name))
    capitals = _CAPITALS.findall(bare)
    others = [*_PROXIMITY.findall(bare), *_WILDCARD.findall(query), *(f"{name}:" for name in fields)]
    if not capitals and not others:
        if named and len(query) <= PROSE_CHARACTERS:
            warnings.append(f"No document has the field {min(named)!r}, so it was searched for as a word.")
        return None
    if len(query) > PROSE_CHARACTERS or _is_prose(view.analyzer, bare):
        reason = "it reads as prose"
    elif not others and _CAPITALS.sub("", query).isupper():
        reason = "all of it is in capitals"
    else:
        try:
            read = parse_boolean(view, query)
        except BadQuery as error:
            warnings.append(
                f"The query was searched as plain words, since it is no Boolean query. {error.message}"
            )
            return None
        warnings.append(
            f"The query was read as Boolean: {read.parsed}. Turn `syntax` off to search plain words."
        )
        return read
    warnings.append(f"{[*capitals, *others][0]} was not taken for an operator, since {reason}. {_CURE}")
    return None


def _is_prose(analyzer: Analyzer, bare: str) -> bool:
    """Boolean queries have short runs of words between their operators, and few stop words."""
    words = re.findall(r"[^\s()]+", bare)
    runs = [
        [word.strip(".,;!?") for word in run]
        for is_operator, run in groupby(
            words, lambda word: bool(re.fullmatch(r"(?i)and|or|not|\w*/\d+", word))
        )
        if not is_operator
    ]
    stops = [[word.isalpha() and not analyzer.terms(word) for word in run] for run in runs if len(run) > 1]
    # "does NOT leak" has a stop word beside its capitals, which "bank of america AND loan" has not.
    leans = len(runs) > 1 and any(run[0] or run[-1] for run in stops)
    return (
        leans or sum(map(sum, stops)) >= 2 or any(sum(map(str.isalpha, run)) > _LONGEST_RUN for run in runs)
    )
