"""For each of a list of Boolean queries: what it finds, what it alone finds, and what its wildcards stood for."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
from pydantic import Field

from retrieval.base.arrays import Array, Mask
from retrieval.base.requests import Request
from retrieval.documents import Json
from retrieval.errors import BadQuery
from retrieval.index.snapshot import Snapshot
from retrieval.index.terms.lexicon import documents_by_form
from retrieval.index.terms.patterns import Fuzzy, Wildcard
from retrieval.search.parser.boolean import Boolean, parse_boolean
from retrieval.search.parser.matching import matching, parts_in, passing
from retrieval.search.parser.tree import patterns_in
from retrieval.text import forms


class TermReportRequest(Request):
    queries: list[str] = Field(min_length=1, max_length=10_000)
    filter: dict[str, Any] | None = None


def term_report(snapshot: Snapshot, request: TermReportRequest) -> Json:
    warnings: list[str] = []
    scope = passing(snapshot, request.filter, warnings)
    parsed = [_parsed(snapshot, query, number) for number, query in enumerate(request.queries, 1)]
    # For each document, how many queries find it, and the last of them.
    finders, finder = np.zeros((2, len(scope)), dtype=np.int32)
    terms = []
    for number, (text, query) in enumerate(zip(request.queries, parsed, strict=True)):
        found = matching(snapshot, query.node) & scope
        finders += found
        finder[found] = number
        warnings += [f"Query {number + 1}: {warning}" for warning in query.warnings]
        counts = {"documents": _count(found), "with_families": _count(with_families(snapshot, found))}
        terms.append(
            {
                "query": text,
                "parsed": query.parsed,
                **counts,
                "expansions": _expansions(snapshot, query, scope),
            }
        )
    unique: Array = np.bincount(finder[finders == 1], minlength=len(terms))
    return {
        "total": _count(finders > 0),
        "with_families": _count(with_families(snapshot, finders > 0)),
        "searched": _count(scope),
        "terms": [term | {"unique": count} for term, count in zip(terms, unique.tolist(), strict=True)],
        "warnings": warnings,
    }


def _count(mask: Mask) -> int:
    return int(np.count_nonzero(mask))


def _parsed(snapshot: Snapshot, query: str, number: int) -> Boolean:
    try:
        return parse_boolean(snapshot, query)
    except BadQuery as error:
        raise BadQuery(f"Query {number}: {error.cure}", error.position) from None


def with_families(snapshot: Snapshot, found: Mask) -> Mask:
    column = snapshot.column("_family")
    return found | column.where(column.counts(found) > 0)


def _expansions(snapshot: Snapshot, query: Boolean, scope: Mask) -> dict[str, list[str]]:
    """Return every word in scope that each wildcard or fuzzy word stands for, the commonest first."""
    words: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for leaf in query.leaves:
        for pattern in patterns_in(leaf.node):
            if isinstance(pattern, Wildcard | Fuzzy):
                own = words[
                    pattern.text if isinstance(pattern, Wildcard) else f"{pattern.word}~{pattern.edits}"
                ]
                for part, passages in parts_in(snapshot, leaf.fields):
                    for form, keys in documents_by_form(part, pattern, passages):
                        own[forms.word(form)] += _count(scope[keys])
    return {name: sorted(+own, key=lambda word: (-own[word], word)) for name, own in words.items()}
