"""The default syntax: plain words, with "phrases" that must occur and -words that must not."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from retrieval.engine.tree import Node, Not, phrase_in_each
from retrieval.text.analyzer import Analyzer

PROSE_CHARACTERS = 200
"""A longer query is taken for pasted prose, whose quotes and dashes are no operators."""
# A minus before a small number, as in -20, is a sign. A word processor turns a minus into a dash.
_OPERATOR = re.compile(r'(?:(?<!\S)([-–−]))?["“„”]([^"“„”]*)["“”]|(?<!\S)[-–−]((?!\d\d?(?!\w))\w\S*)')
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
