"""From a request, in whichever syntax it is, to what it wants."""

from collections import Counter
from collections.abc import Iterator

from retrieval.base import budget
from retrieval.engine.protocol import Alternative
from retrieval.engine.tree import TEXT_FIELDS, Exact, Pattern, patterns_in
from retrieval.search.parser.boolean import Boolean, parse_boolean
from retrieval.search.parser.plain import PROSE_CHARACTERS, as_boolean, exclusions, without_flags
from retrieval.search.ranker.intent import Intent, from_examples, from_query
from retrieval.search.ranker.spelling import forgive
from retrieval.search.ranker.synonyms import add_synonyms
from retrieval.search.requests import Search, Similar, check_length
from retrieval.search.view import View
from retrieval.text import forms


def intent_of(view: View, request: Search | Similar, warnings: list[str]) -> Intent:
    check_length(request.q)
    if isinstance(request, Search) and not (
        request.q.strip() or request.vectors or request.syntax == "boolean"
    ):
        return Intent(by_example=False, texts=[("", 1.0)], is_blank=True)
    boolean = None
    if request.syntax == "boolean" and (isinstance(request, Search) or request.q.strip()):
        boolean = parse_boolean(view, request.q)
    elif request.syntax is None:
        boolean = as_boolean(view, request.q, warnings)
    if boolean is None:
        return (
            _from_words(view, request, warnings)
            if isinstance(request, Search)
            else from_examples(view, request)
        )
    warnings += boolean.warnings
    intent = from_boolean(view, boolean)
    if isinstance(request, Search):
        return intent
    # The query's words are one more example, and its matches are all that the examples may find.
    like = from_examples(view, request.model_copy(update={"q": intent.texts[0][0] or "*", "syntax": False}))
    like.conditions, like.parsed = like.conditions + intent.conditions, intent.parsed
    like.unmatched = intent.unmatched
    return like


def _from_words(view: View, request: Search, warnings: list[str]) -> Intent:
    query, syntax = request.q, None if request.syntax is None else bool(request.syntax)
    has_operators = len(query) <= PROSE_CHARACTERS if syntax is None else syntax
    if has_operators and syntax is None and exclusions(query):
        query = without_flags(view, query)
    intent = from_query(view, query, syntax)
    if has_operators and (excluded := exclusions(query)):
        intent.excluded = excluded
        warnings.append(
            f"Left out, because of the dash before it: every document with {', '.join(map(repr, excluded))}."
        )
    if intent.missing and len(words := query.split()) == 1 and view.doc_ids(words)[0] >= 0:
        warnings.append(f'A document has this id, and ids need their field\'s name: id:"{words[0]}".')
    if view.has_synonyms:
        add_synonyms(view, intent)
    if request.typos or request.prefix:
        forgive(view, intent, request.typos, request.prefix)
    forms = view.analyzer.forms
    if not (intent.tokens or intent.every_weight()) and forms(request.q):
        warnings.append(
            'No word is left to search for. Put very common words in quotes, as in "IT".'
            if forms(intent.texts[0][0])
            else "A -word only leaves documents out. Add a word to search for."
        )
    return intent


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
