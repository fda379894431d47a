"""For each of a list of Boolean queries: what it finds, what it alone finds, and what its wildcards stood for."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
from pydantic import Field

from retrieval.base import budget
from retrieval.base.arrays import Array, Mask
from retrieval.base.requests import Request
from retrieval.documents import Json
from retrieval.engine.tree import Fuzzy, Node, Not, OneOf, Wildcard, all_of, patterns_in
from retrieval.errors import BadQuery
from retrieval.search.parser.boolean import Boolean, parse_boolean
from retrieval.search.parser.filters import parse_filter
from retrieval.search.parser.names import refuse_slips
from retrieval.search.view import View
from retrieval.text import forms


class Narrowed(Request):
    """A query with a filter of its own, as a saved search has."""

    q: str
    filter: dict[str, Any] | None = None


class TermReportRequest(Request):
    queries: list[str | Narrowed] = Field(min_length=1, max_length=10_000)
    filter: dict[str, Any] | None = None


def term_report(view: View, request: TermReportRequest) -> Json:
    warnings: list[str] = []
    scope, families = parse_filter(view, request.filter, warnings), _Families(view)
    asked = [Narrowed(q=one) if isinstance(one, str) else one for one in request.queries]
    parsed = [_parsed(view, one.q, number) for number, one in enumerate(asked, 1)]
    scopes = [all_of(scope, parse_filter(view, one.filter, warnings)) for one in asked]
    refuse_slips(view, [*warnings, *(warning for query in parsed for warning in query.warnings)])
    # For each document, how many queries find it, and the last of them.
    finders, finder = np.zeros((2, view.doc_limit), dtype=np.int32)
    terms = []
    for number, (one, query, own) in enumerate(zip(asked, parsed, scopes, strict=True)):
        budget.check()
        found = view.mask(all_of(own, query.node))
        finders += found
        finder[found] = number
        warnings += [f"Query {number + 1}: {warning}" for warning in query.warnings]
        counts = {"documents": _count(found), "with_families": families.count_with(found)}
        terms.append(
            {
                "query": one.q,
                **({"filter": one.filter} if one.filter else {}),
                "parsed": query.parsed,
                **counts,
                "unmatched": query.unmatched,
                "expansions": _expansions(view, query, own),
            }
        )
    unique: Array = np.bincount(finder[finders == 1], minlength=len(terms))
    return {
        "total": _count(finders > 0),
        "with_families": families.count_with(finders > 0),
        "searched": view.searcher.count(scope),
        "terms": [term | {"unique": count} for term, count in zip(terms, unique.tolist(), strict=True)],
        "warnings": warnings,
    }


def _count(mask: Mask) -> int:
    return int(np.count_nonzero(mask))


def _parsed(view: View, query: str, number: int) -> Boolean:
    try:
        return parse_boolean(view, query)
    except BadQuery as error:
        raise BadQuery(f"Query {number}: {error.cure}", error.position) from None


class _Families:
    def __init__(self, view: View) -> None:
        self._members, self._numbers, _ = view.searcher.values(
            "_family", view.docs(Not(OneOf("_family", (None,))))
        )

    def count_with(self, found: Mask) -> int:
        is_found = found[self._members]
        return _count(found) + _count(np.isin(self._numbers, self._numbers[is_found]) & ~is_found)


def _expansions(view: View, query: Boolean, scope: Node) -> dict[str, list[str]]:
    """Return every word in scope that each wildcard or fuzzy word stands for, the commonest first."""
    words: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for leaf in query.leaves:
        for pattern in patterns_in(leaf.node):
            if isinstance(pattern, Wildcard | Fuzzy):
                own = words[
                    pattern.text if isinstance(pattern, Wildcard) else f"{pattern.word}~{pattern.edits}"
                ]
                for form, count in view.searcher.expand(pattern, leaf.fields, scope).items():
                    own[forms.word(form)] += count
    return {name: sorted(+own, key=lambda word: (-own[word], word)) for name, own in words.items()}
