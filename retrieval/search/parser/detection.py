"""Telling, where no syntax is named, whether a query's author meant it as a Boolean one."""

import re
from itertools import groupby

from retrieval.errors import BadQuery
from retrieval.search.parser.boolean import Boolean, parse_boolean
from retrieval.search.parser.names import field_names
from retrieval.search.parser.plain import PROSE_CHARACTERS
from retrieval.search.view import View
from retrieval.text.analyzer import Analyzer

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
