"""From a request, in whichever syntax it is, to what it wants."""

from retrieval.search.parser.boolean import parse_boolean
from retrieval.search.parser.detection import as_boolean
from retrieval.search.parser.plain import PROSE_CHARACTERS, exclusions, without_flags
from retrieval.search.ranker.boolean import from_boolean
from retrieval.search.ranker.intent import Intent, from_examples, from_query
from retrieval.search.ranker.synonyms import add_synonyms
from retrieval.search.ranker.typos import forgive
from retrieval.search.requests import Search, Similar, check_length
from retrieval.search.view import View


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
