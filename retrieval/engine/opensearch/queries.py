"""From a query's tree to one of OpenSearch that matches exactly the same documents.

What OpenSearch cannot say exactly, or only in too many clauses, is settled apart and given as a list of doc ids.
"""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from retrieval.base import budget
from retrieval.base.arrays import DocIds
from retrieval.documents import Json
from retrieval.engine.opensearch import patterns, values
from retrieval.engine.opensearch.records import ELSEWHERE, STEM, WORD, place_of
from retrieval.engine.tree import (
    OTHER_FIELDS,
    TEXT_FIELDS,
    Among,
    And,
    AnyStem,
    Compare,
    Exact,
    Fields,
    HasVector,
    InFields,
    Like,
    Near,
    Node,
    Not,
    OneOf,
    Or,
    Pattern,
    Phrase,
    Stem,
    Wildcard,
)
from retrieval.errors import TooCostly
from retrieval.text import forms

if TYPE_CHECKING:
    from retrieval.engine.opensearch.searcher import OpenSearcher

MOST_CLAUSES = 250
"""OpenSearch allows 1,024 in a whole query, which also has to hold the keywords."""
_MOST_ALTERNATIVES = 100
NOTHING: Json = {"match_none": {}}


def all_of(*queries: Json) -> Json:
    return {"bool": {"filter": list(queries)}} if queries else {"match_all": {}}


def any_of(queries: Iterable[Json]) -> Json:
    return {"bool": {"should": own, "minimum_should_match": 1}} if (own := _merged(queries)) else NOTHING


def _merged(alternatives: Iterable[Json]) -> list[Json]:
    """A list of terms is one clause, however long it is."""
    listed, others = dict[str, list[Any]](), []
    for query in alternatives:
        for field, terms in query.get("terms", {}).items():
            listed.setdefault(field, []).extend(terms)
        others += [query] * ("terms" not in query)
    return [*others, *({"terms": {field: terms}} for field, terms in listed.items())]


def none_of(*queries: Json) -> Json:
    return {"bool": {"must_not": list(queries)}}


def among(docs: DocIds | Sequence[int]) -> Json:
    """Most of a range is named by what it lacks."""
    doc_ids = np.unique(np.asarray(docs, dtype=np.int64))
    if len(doc_ids) < 1000 or doc_ids[-1] - doc_ids[0] > 2 * len(doc_ids):
        return {"terms": {"key": doc_ids.tolist()}}
    lacking = np.setdiff1d(np.arange(doc_ids[0], doc_ids[-1]), doc_ids, assume_unique=True)
    return all_of(
        {"range": {"key": {"gte": int(doc_ids[0]), "lte": int(doc_ids[-1])}}},
        none_of({"terms": {"key": lacking.tolist()}}),
    )


def clauses_in(query: Any) -> int:
    if isinstance(query, list):
        return sum(map(clauses_in, query))
    if not isinstance(query, dict):
        return 0
    return (
        1
        if query.keys() & {"terms", "range", "regexp", "match", "match_none", "match_all"}
        else clauses_in(list(query.values()))
    )


class Translator:
    def __init__(self, searcher: "OpenSearcher") -> None:
        self._searcher = searcher

    def query(self, node: Node, fields: Fields = None) -> Json:
        budget.check()
        match node:
            case And() | Or():
                return self._joined(
                    [self.query(child, fields) for child in node.children], isinstance(node, And)
                )
            case Not():
                return none_of(self.query(node.child, fields))
            case InFields():
                return self.query(node.child, node.names)
            case Phrase(length=1):
                return self._word(node.slots[0].pattern, fields)
            case Phrase() | Near():
                return self._positional(node, fields)
            case AnyStem():
                return self.stems(set(map(forms.term, self._searcher.expand(node.pattern, None))), None)
            case Among():
                return among(node.docs)
            case HasVector():
                return {"terms": {"spaces": [node.space]}}
        return self._of_values(node)

    def _joined(self, queries: list[Json], is_and: bool) -> Json:
        def join(own: Sequence[Json]) -> Json:
            return all_of(*own) if is_and else any_of(own)

        if clauses_in(queries := queries if is_and else _merged(queries)) <= MOST_CLAUSES:
            return join(queries)
        found, group = None, list[Json]()
        for query in (*queries, None):
            if group and (query is None or clauses_in([*group, query]) > MOST_CLAUSES):
                docs, group = self._searcher.matching(join(group)), []
                found = docs if found is None else (np.intersect1d if is_and else np.union1d)(found, docs)
            group += [query] if query else []
        return among([] if found is None else found)

    def places(self, fields: Fields) -> list[str] | None:
        """Return what stands for each of some fields and those nested in them, or None for all."""
        if fields is None or fields == TEXT_FIELDS:
            return fields and list(fields)
        nested = tuple(f"{name}." for name in fields)
        names = [*fields, *(name for name in self._searcher.field_names() if name.startswith(nested))]
        return list(map(place_of, names))

    def places_expression(self, fields: Fields) -> str:
        if fields == OTHER_FIELDS:
            return "[0-9a-f]{16}"
        return "[^\t]*" if (places := self.places(fields)) is None else f"({'|'.join(places)})"

    def stems(self, terms: Iterable[str], fields: Fields) -> Json:
        return self._holding([STEM + term for term in sorted(terms)], fields)

    def _holding(self, tokens: Sequence[str], fields: Fields) -> Json:
        places = [ELSEWHERE] if fields == OTHER_FIELDS else self.places(fields) or [*TEXT_FIELDS, ELSEWHERE]
        return {"terms": {"words": [f"{token}\t{place}" for token in tokens for place in places]}}

    def _word(self, pattern: Pattern, fields: Fields) -> Json:
        if isinstance(pattern, Stem | Exact):
            return self._holding(self._tokens(pattern) or [], fields)
        if isinstance(pattern, Wildcard):
            return {"regexp": {"forms": f"{patterns.expression(pattern)}\t{self.places_expression(fields)}"}}
        words = sorted(set(map(forms.word, self._searcher.expand(pattern, fields))))
        return self._holding([WORD + word for word in words], fields)

    def _positional(self, node: Phrase | Near, fields: Fields) -> Json:
        """Titles and texts have positions there. Metadata, and what intervals get wrong, is read again here."""
        in_texts = tuple(name for name in TEXT_FIELDS if fields is None or name in fields)
        others: Fields = (
            OTHER_FIELDS if fields is None else tuple(name for name in fields if name not in TEXT_FIELDS)
        )
        rules = self._rules(node) if in_texts else []
        if rules is None or len(in_texts) * clauses_in(rules) > MOST_CLAUSES - 1:
            rules, others = [], fields
        found = [{"intervals": {name: rule}} for name in in_texts for rule in rules]
        if others != ():
            found.append(among(self._searcher.checked(node, others, self._all_words(node, others))))
        return any_of(found)

    def _all_words(self, node: Node, fields: Fields) -> Json:
        """Return a query for the documents that have a phrase's or a proximity's words anywhere."""
        if isinstance(node, Phrase):
            return self._joined([self._word(pattern, fields) for _, pattern in node.slots], True)
        children = (
            (node.left, node.right)
            if isinstance(node, Near)
            else node.children
            if isinstance(node, Or)
            else ()
        )
        return self._joined([self._all_words(child, fields) for child in children], isinstance(node, Near))

    def _rules(self, node: Phrase | Near) -> list[Json] | None:
        """Intervals are the shortest matches alone, which are all matches only if each side has one length."""
        if isinstance(node, Phrase):
            return None if (slots := self._slots(node)) is None else [_in_a_row(slots)] * all(slots)
        left, right = self._slots(node.left), self._slots(node.right)
        if left is None or right is None:
            return None
        if not all(left + right):
            return []
        # Lucene counts the gaps between repeats of a word in its own way.
        if {token[1:4] for own in left for token in own} & {token[1:4] for own in right for token in own}:
            return None
        orders = [(left, right)] if node.ordered else [(left, right), (right, left)]
        return [
            {
                "all_of": {
                    "mode": "ordered",
                    "max_gaps": node.distance - 1,
                    "intervals": list(map(_in_a_row, own)),
                }
            }
            for own in orders
        ]

    def _slots(self, node: Node) -> list[list[str]] | None:
        """Return the tokens that may stand at each position, or None if the node is no simple row of words."""
        if isinstance(node, Or):
            every = list(map(self._slots, node.children))
            return (
                [[token for own in every if own for token in own[0]]]
                if all(own and len(own) == 1 for own in every)
                else None
            )
        if not isinstance(node, Phrase) or len(node.slots) != node.length:
            return None
        found = [self._tokens(pattern) for _, pattern in node.slots]
        return None if any(own is None for own in found) else [own or [] for own in found]

    def _tokens(self, pattern: Pattern) -> list[str] | None:
        if isinstance(pattern, Stem | Exact):
            return [
                STEM + pattern.term if isinstance(pattern, Stem) else WORD + pattern.word[: forms.LONGEST]
            ]
        if pattern == Wildcard("*"):
            return None
        try:
            words = set(map(forms.word, self._searcher.expand(pattern, TEXT_FIELDS)))
        except TooCostly:
            budget.check()
            return None
        return [WORD + word for word in sorted(words)] if len(words) <= _MOST_ALTERNATIVES else None

    def _of_values(self, node: OneOf | Like | Compare) -> Json:
        searcher = self._searcher
        if node.field == "_copies":
            return among(searcher.with_copies_value(node))
        field = searcher.field(node.field)
        if isinstance(node, Compare):
            return any_of(values.compared(field, node, searcher.zone))
        if isinstance(node, Like):
            search = re.compile(node.expression, re.IGNORECASE | re.DOTALL).search
            strings = searcher.tokens(field, all_of())
            return field.among(
                token
                for token, _ in strings
                if token[0] in values.DATE + values.STRING and search(searcher.value(field, token))
            )
        found = values.equal_to(field, [value for value in node.values if value is not None], searcher.zone)
        return self._joined(found + [none_of(field.starting(values.KINDS))] * (None in node.values), False)


def _in_a_row(slots: list[list[str]]) -> Json:
    def one(tokens: list[str]) -> Json:
        rules = [{"match": {"query": token, "analyzer": "keyword"}} for token in tokens]
        return rules[0] if len(rules) == 1 else {"any_of": {"intervals": rules}}

    return (
        one(slots[0])
        if len(slots) == 1
        else {"all_of": {"mode": "ordered", "max_gaps": 0, "intervals": list(map(one, slots))}}
    )
