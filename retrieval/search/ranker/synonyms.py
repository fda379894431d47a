"""A collection's synonyms, as alternatives to a query's words."""

import json
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache

from retrieval.engine.protocol import Alternative
from retrieval.engine.tree import TEXT_FIELDS, InFields, phrase_of
from retrieval.search.ranker.intent import Intent
from retrieval.search.view import View
from retrieval.text.analyzer import Analyzer, Token
from retrieval.text.forms import Kind

_WEIGHT = 0.7
Terms = tuple[str, ...]


def add_synonyms(view: View, intent: Intent) -> None:
    table, query = _table(view.state.synonyms, view.analyzer), intent.texts[0][0]
    tokens = _words(view.analyzer, query) if table else []
    for at, token in enumerate(tokens):
        for terms, others in table.get(token.term, {}).items():
            matched = tokens[at : at + len(terms)]
            if tuple(one.term for one in matched) == terms:
                found = [other for other in others if _add(view, intent, terms, other)]
                if found and any(one in intent.missing for one in matched):
                    intent.missing = [one for one in intent.missing if one not in matched]
                    intent.texts = [(f"{intent.texts[0][0]} {found[0]}", 1.0)]


def _add(view: View, intent: Intent, terms: Terms, synonym: str) -> bool:
    """Return whether any document holds the synonym."""
    lexicon, phrase = view.lexicon, phrase_of(view.analyzer, synonym, stemmed=True)
    own = [token.term for token in _words(view.analyzer, synonym)]
    if phrase is None:
        return False
    holders = None if phrase.length == 1 else InFields(TEXT_FIELDS, phrase)
    frequency = lexicon.frequency(own[0]) if holders is None else view.searcher.count(holders)
    if frequency:
        # A synonym says no more than the words that it stands for.
        weight = _WEIGHT * lexicon.idf(max(frequency, min(map(lexicon.frequency, terms))))
        intent.add_alternatives(" ".join(terms), [Alternative(own[0], weight, holders)])
        intent.highlighted |= dict.fromkeys(own, weight)
    return bool(frequency)


def _words(analyzer: Analyzer, text: str) -> list[Token]:
    return [token for token in analyzer.tokens(text) if token.kind in (Kind.WORD, Kind.CHARACTER)]


@lru_cache(maxsize=32)
def _table(stored: str, analyzer: Analyzer) -> Mapping[str, Mapping[Terms, list[str]]]:
    """Return each entry's terms with its synonyms, by its first term."""
    table: defaultdict[str, defaultdict[Terms, list[str]]] = defaultdict(lambda: defaultdict(list))
    for group in json.loads(stored):
        entries = {tuple(token.term for token in _words(analyzer, entry)): entry for entry in group}
        for terms in filter(None, entries):
            table[terms[0]][terms] += [entry for other, entry in entries.items() if other != terms]
    return table
