"""Where a hit matched, when that was not in its title or text."""

from collections.abc import Callable, Iterable

from retrieval.documents import Entry, Json
from retrieval.engine.fields import METADATA, searchable_texts
from retrieval.engine.tree import Exact, Fuzzy, Pattern, Wildcard, wildcard_expression
from retrieval.search.ranker.intent import Intent
from retrieval.text.analyzer import Analyzer
from retrieval.text.forms import as_typed, normalise
from retrieval.text.snippets import snippet

_MOST_FIELDS = 5


def matched_fields(analyzer: Analyzer, intent: Intent, document: Entry) -> list[Json]:
    """Return the name, a snippet and its highlights of each field that holds a word of the query."""
    terms, is_wanted, found = intent.every_weight(), _test(intent.patterns) if intent.patterns else None, []
    for name, text in searchable_texts(document):
        matches = [
            (start, end, term)
            for start, end, term, _ in (analyzer.tokens(text) if text else ())
            if (is_wanted(as_typed(normalise(text[start:end]))) if is_wanted else term in terms)
        ]
        if matches:
            best = snippet(text, matches, {term: 1.0 for *_, term in matches})
            found.append(
                {"field": name.removeprefix(METADATA), "snippet": best.text, "highlights": best.highlights}
            )
        if len(found) == _MOST_FIELDS:
            break
    return found


def _test(patterns: Iterable[Pattern]) -> Callable[[str], bool]:
    from rapidfuzz.distance import OSA

    words = {one.word for one in patterns if isinstance(one, Exact)}
    wildcards = [wildcard_expression(one.text) for one in patterns if isinstance(one, Wildcard)]
    near = [one for one in patterns if isinstance(one, Fuzzy)]
    return lambda word: (
        word in words
        or any(one.fullmatch(word) for one in wildcards)
        or any(OSA.distance(word, one.word) <= one.edits for one in near)
    )
