"""The default syntax: plain words, with "phrases" that must occur and -words that must not."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from retrieval.engine.protocol import Query
from retrieval.engine.tree import And, Node, Not, phrase_in_each, phrase_of
from retrieval.search.view import View
from retrieval.text.analyzer import Analyzer

PROSE_CHARACTERS = 200
"""A longer query is taken for pasted prose, whose quotes and dashes are no operators."""
# A minus before a small number, as in -20, is a sign. A word processor turns a minus into a dash.
_OPERATOR = re.compile(r'(?:(?<!\S)([-–−]))?["“„”]([^"“„”]*)["“”]|(?<!\S)[-–−]((?!\d\d?(?!\w))\w\S*)')
_LOOKED_AT = 30
_KATAKANA_WORD = re.compile(r"\s*[\u30a1-\u30fc\u3099\u309a\uff66-\uff9f]{3,8}\s*")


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
