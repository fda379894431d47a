"""Ordering the matches of a Boolean query, by the words that it asks for."""

from collections import Counter
from collections.abc import Iterator

from retrieval.base import budget
from retrieval.engine.protocol import Alternative
from retrieval.engine.tree import TEXT_FIELDS, Exact, Pattern, patterns_in
from retrieval.search.parser.boolean import Boolean
from retrieval.search.ranker.intent import Intent
from retrieval.search.view import View
from retrieval.text import forms

_RANKED_EXPANSIONS = 8
_HIGHLIGHTED_EXPANSIONS = 500
_RANKED_PATTERNS = 50


def from_boolean(view: View, query: Boolean) -> Intent:
    intent = Intent(by_example=False, texts=[], conditions=[query.node], exhaustive=True, parsed=query.parsed)
    intent.unmatched = query.unmatched
    intent.patterns = [one for leaf in query.leaves if not leaf.is_negated for one in patterns_in(leaf.node)]
    words: set[str] = set()
    encoded: list[str] = []
    terms = view.lexicon
    for pattern in dict.fromkeys(_wanted_patterns(query)):
        budget.check()
        if isinstance(pattern, Exact):
            found = (
                [max(sorted(own), key=own.__getitem__)]
                if (own := view.searcher.expand(pattern, TEXT_FIELDS))
                else []
            )
            for term in map(forms.term, found):
                intent.term_weights[term] = terms.idf(terms.frequency(term))
        else:
            found = (
                _commonest(view.searcher.expand(pattern, TEXT_FIELDS))
                if len(intent.choices) < _RANKED_PATTERNS
                else []
            )
            _add_expansions(view, intent, list(dict.fromkeys(map(forms.term, found))))
        encoded += map(forms.spelling, found[:1])
        words.update(map(forms.word, found))
    intent.texts, intent.as_typed = [(" ".join(encoded), 1.0)], frozenset(words)
    return intent


def _wanted_patterns(query: Boolean) -> Iterator[Pattern]:
    for leaf in query.leaves:
        if not leaf.is_negated and (leaf.fields is None or leaf.fields[0] in TEXT_FIELDS):
            yield from patterns_in(leaf.node)


def _commonest(found: Counter[str]) -> list[str]:
    return sorted(sorted(found), key=found.__getitem__, reverse=True)[:_HIGHLIGHTED_EXPANSIONS]


def _add_expansions(view: View, intent: Intent, expansions: list[str]) -> None:
    """All weigh as the commonest does, or a misspelling would outrank the word that was meant."""
    if expansions:
        weight = view.lexicon.idf(view.lexicon.frequency(expansions[0]))
        intent.choices[expansions[0]] = [
            Alternative(term, weight) for term in expansions[:_RANKED_EXPANSIONS]
        ]
        intent.highlighted |= dict.fromkeys(expansions, weight)
