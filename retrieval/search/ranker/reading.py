"""Reading a request in whichever syntax it is, to what it wants."""

from retrieval.index.snapshot import Snapshot
from retrieval.search.parser.boolean import parse_boolean
from retrieval.search.parser.detection import as_boolean
from retrieval.search.ranker.boolean import from_boolean
from retrieval.search.ranker.intent import Intent, from_examples, from_query
from retrieval.search.ranker.synonyms import add_synonyms
from retrieval.search.ranker.typos import forgive
from retrieval.search.requests import Search, Similar, check_length


def intent_of(snapshot: Snapshot, request: Search | Similar, warnings: list[str]) -> Intent:
    check_length(request.q)
    boolean = None
    if request.syntax == "boolean" and (isinstance(request, Search) or request.q.strip()):
        boolean = parse_boolean(snapshot, request.q)
    elif request.syntax is None:
        boolean = as_boolean(snapshot, request.q, warnings)
    if boolean is None:
        return (
            _from_words(snapshot, request, warnings)
            if isinstance(request, Search)
            else from_examples(snapshot, request)
        )
    warnings += boolean.warnings
    intent = from_boolean(snapshot, boolean)
    if isinstance(request, Search):
        return intent
    # The query's words are one more example, and its matches are all that the examples may find.
    like = from_examples(
        snapshot, request.model_copy(update={"q": intent.texts[0][0] or "*", "syntax": False})
    )
    like.conditions, like.parsed = intent.conditions, intent.parsed
    return like


def _from_words(snapshot: Snapshot, request: Search, warnings: list[str]) -> Intent:
    intent = from_query(snapshot, request.q, None if request.syntax is None else bool(request.syntax))
    add_synonyms(snapshot, intent)
    if request.typos or request.prefix:
        forgive(snapshot, intent, request.typos, request.prefix)
    forms = snapshot.analyzer.forms
    if not (intent.tokens or intent.every_weight()) and forms(request.q):
        warnings.append(
            'No word is left to search for. Put very common words in quotes, as in "IT".'
            if forms(intent.texts[0][0])
            else "A -word only leaves documents out. Add a word to search for."
        )
    return intent
