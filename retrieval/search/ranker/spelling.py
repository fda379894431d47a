""" "Did you mean", from the dictionary of the words that living documents hold."""

from collections import Counter
from collections.abc import Sequence

from retrieval.engine.tree import TEXT_FIELDS, Fuzzy
from retrieval.search.view import View
from retrieval.text import forms
from retrieval.text.analyzer import Token
from retrieval.text.words import as_typed, normalise

_MOST_CORRECTIONS = 4
_SHORTEST = 4
_TWO_EDITS_FROM = 8


def suggestion(view: View, query: str, unknown: Sequence[Token]) -> str | None:
    result = query
    for token in reversed(unknown[:_MOST_CORRECTIONS]):
        word = query[token.start : token.end]
        # DeepSORT is a name that the collection lacks, not a slip.
        is_plain = word.isalpha() and (word[1:].islower() or query.isupper())
        if len(word) >= _SHORTEST and is_plain and (better := _nearest(view, as_typed(normalise(word)))):
            result = result[: token.start] + better + result[token.end :]
    return result if result != query else None


def _nearest(view: View, word: str) -> str | None:
    """Return the commonest of the words that are the fewest edits away."""
    # A slip is seldom in the first letter, and looking past it reads the whole dictionary.
    patterns = [Fuzzy(word, 1, same_start=True), Fuzzy(word, 1), Fuzzy(word, 2, same_start=True)]
    for pattern in patterns[: 3 if len(word) >= _TWO_EDITS_FROM else 2]:
        found: Counter[str] = view.searcher.expand(pattern, TEXT_FIELDS)
        if spellings := [
            (-count, forms.spelling(form)) for form, count in found.items() if forms.word(form).isalpha()
        ]:
            return min(spellings)[1]
    return None
