"""A collection's synonyms, as alternatives to a query's words."""

import json
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from retrieval.index.plan import Alternative
from retrieval.index.snapshot import Snapshot
from retrieval.search.parser.matching import matching
from retrieval.search.parser.tree import TEXT_FIELDS, InFields, phrase_of
from retrieval.search.ranker.intent import Intent
from retrieval.text.analyzer import Analyzer, Token
from retrieval.text.words import Kind

_WEIGHT = 0.7
Terms = tuple[str, ...]


def add_synonyms(snapshot: Snapshot, intent: Intent) -> None:
    table, query = _table(snapshot.state.synonyms, snapshot.analyzer), intent.texts[0][0]
    tokens = _words(snapshot.analyzer, query) if table else []
    for at, token in enumerate(tokens):
        for terms, others in table.get(token.term, {}).items():
            matched = tokens[at : at + len(terms)]
            if tuple(one.term for one in matched) == terms:
                found = [other for other in others if _add(snapshot, intent, terms, other)]
                if found and any(one in intent.missing for one in matched):
                    intent.missing = [one for one in intent.missing if one not in matched]
                    intent.texts = [(f"{intent.texts[0][0]} {found[0]}", 1.0)]


def _add(snapshot: Snapshot, intent: Intent, terms: Terms, synonym: str) -> bool:
    """Return whether any document holds the synonym."""
    reader, phrase = snapshot.terms, phrase_of(snapshot.analyzer, synonym, stemmed=True)
    own = [token.term for token in _words(snapshot.analyzer, synonym)]
    if phrase is None:
        return False
    within = None if phrase.length == 1 else matching(snapshot, InFields(TEXT_FIELDS, phrase))
    frequency = reader.frequency(own[0]) if within is None else int(np.count_nonzero(within))
    if frequency:
        # A synonym says no more than the words that it stands for.
        weight = _WEIGHT * reader.idf(max(frequency, min(map(reader.frequency, terms))))
        intent.add_alternative(" ".join(terms), Alternative(own[0], weight, within))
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
