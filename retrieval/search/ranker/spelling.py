"""Other spellings of a query's words: typos that are forgiven, a last word that is completed, and "did you mean"."""

import sys
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import repeat

from retrieval.engine.protocol import Alternative
from retrieval.engine.tree import OTHER_FIELDS, TEXT_FIELDS, AnyStem, Fuzzy, FuzzyPrefix, Pattern, Wildcard
from retrieval.search.ranker.intent import FIELD_WEIGHT, Intent
from retrieval.search.view import View
from retrieval.text import forms
from retrieval.text.analyzer import Token
from retrieval.text.forms import Kind, as_typed, normalise

ONE_EDIT_FROM, TWO_EDITS_FROM = 5, 9
# So low that the best match of a neighbour scores under a poor match of the word itself.
_BESIDE_EXACT = 0.15
_EACH_EDIT = 0.7
_MOST_ALTERNATIVES = 8
_COMMON = 30
"""A neighbour that occurs this often is taken for what was meant, and no further one is sought."""
_MOST_WORDS = 40
_MOST_COMPLETIONS = 50


def forgive(view: View, intent: Intent, typos: bool, prefix: bool) -> None:
    """Give the query's words their alternatives, and put the likeliest in place of each word that is unknown."""
    query = text = intent.texts[0][0]
    tokens = list(view.analyzer.tokens(query))
    in_identifiers = {at for one in tokens if one.kind is Kind.IDENTIFIER for at in range(one.start, one.end)}
    completions: list[str] = []
    # From the end, so that a replacement moves no token that is still to come.
    for token in [token for token in reversed(tokens) if token.kind is Kind.WORD][:_MOST_WORDS]:
        word = as_typed(normalise(query[token.start : token.end]))
        is_last, is_missing = prefix and token.end == len(query), token in intent.missing
        meant = _complete(view, intent, token, Wildcard(f"{word}*"), completions) if is_last else None
        if typos and word.isalpha() and token.start not in in_identifiers and not token.is_stop_word:
            edits = (len(word) >= ONE_EDIT_FROM) + (len(word) >= TWO_EDITS_FROM)
            corrected = (
                _correct(view, intent, token, word, edits, is_missing and not meant) if edits else None
            )
            if edits and is_last and is_missing and not (meant or corrected):
                corrected = _complete(view, intent, token, FuzzyPrefix(word), completions)
            if is_missing and corrected and not meant:
                meant = corrected
                intent.corrections.insert(0, {"word": query[token.start : token.end], "to": corrected})
        if is_missing and meant:
            text = text[: token.start] + meant + text[token.end :]
            intent.missing.remove(token)
    intent.texts = [(text, 1.0)]
    for token in tokens:
        alternatives = [one.term for one in intent.choices.get(token.term, [])]
        intent.typed.append(
            list(
                dict.fromkeys([token.term, *alternatives, *(completions if token.end == len(query) else [])])
            )
        )


def _correct(view: View, intent: Intent, token: Token, word: str, edits: int, is_unknown: bool) -> str | None:
    """Return the likeliest correction."""
    look_up = partial(_corrections, view, token.term, word, edits, is_unknown)
    likeliest, alternatives, in_fields = view.remembered((word, is_unknown), look_up)
    if alternatives:
        intent.add_alternatives(token.term, alternatives)
        intent.field_terms |= in_fields | intent.field_terms
    return likeliest


def _corrections(
    view: View, term: str, word: str, edits: int, is_unknown: bool
) -> tuple[str | None, list[Alternative], dict[str, float]]:
    """Return the likeliest one, them all as alternatives, and what those that are in the metadata earn there."""
    if not (near := _neighbours(view, term, word, edits, is_unknown)):
        return None, [], {}
    distances, lexicon = dict[str, int](), view.lexicon
    for distance, form in near:
        distances.setdefault(forms.term(form), distance)
    lexicon.look_up([term, *distances])
    # They share the idf of the commonest, or a misspelling in a document would outrank the word that was meant.
    weight = lexicon.idf(max(map(lexicon.frequency, [term, *distances]))) * (
        1 if is_unknown else _BESIDE_EXACT
    )
    alternatives = [
        Alternative(own, weight * _EACH_EDIT ** (distance - 1)) for own, distance in distances.items()
    ]
    in_fields = {
        own: FIELD_WEIGHT * worth for own, worth, _ in alternatives if is_unknown and lexicon.in_fields(own)
    }
    return forms.spelling(near[0][1]), alternatives, in_fields


def _neighbours(view: View, term: str, word: str, edits: int, is_unknown: bool) -> list[tuple[int, str]]:
    """Return the nearest forms with their distances. Looking past the first letter costs far more, so it comes last."""
    from rapidfuzz.distance import OSA

    turns = [Fuzzy(word, edits, same_start=True)]
    if is_unknown:
        turns = list(
            dict.fromkeys([Fuzzy(word, 1, same_start=True), Fuzzy(word, 1), *turns, Fuzzy(word, edits)])
        )
    for pattern in turns:
        found = view.searcher.expand(pattern, TEXT_FIELDS)
        is_common = max(found.values(), default=0) >= _COMMON
        if is_unknown and not is_common:
            found += view.searcher.expand(pattern, OTHER_FIELDS)
        near = sorted(
            (OSA.distance(word, forms.word(form)), -count, form)
            for form, count in found.items()
            if forms.word(form).isalpha() and forms.term(form) != term
        )
        if near and (is_common or pattern != turns[0]):
            break
    return [(distance, form) for distance, _, form in near[:_MOST_ALTERNATIVES]]


def _complete(view: View, intent: Intent, token: Token, pattern: Pattern, terms: list[str]) -> str | None:
    """Return the commonest completion, and put the common ones' terms in `terms`. The rarer ones match too."""
    commonest, their_terms, holders = view.remembered(pattern, partial(_completions, view, pattern))
    if not commonest:
        return None
    weight = view.lexicon.idf(holders)
    weight *= _BESIDE_EXACT if not token.is_stop_word and view.lexicon.frequency(token.term) else 1
    terms += their_terms
    rarer = Alternative(token.term, FIELD_WEIGHT * weight, AnyStem(pattern))
    intent.add_alternatives(
        token.term, [*map(Alternative, terms[:_MOST_ALTERNATIVES], repeat(weight)), rarer]
    )
    intent.highlighted |= dict.fromkeys(terms, weight)
    return commonest


def _completions(view: View, pattern: Pattern) -> tuple[str, list[str], int]:
    """Return the commonest one, the common ones' terms, and how many documents hold any."""
    found = view.searcher.expand(pattern, TEXT_FIELDS, most=_MOST_COMPLETIONS)
    found = found or view.searcher.expand(pattern, OTHER_FIELDS, most=_MOST_COMPLETIONS)
    commonest = sorted(sorted(found), key=found.__getitem__, reverse=True)[:_MOST_COMPLETIONS]
    terms = [sys.intern(term) for term in dict.fromkeys(forms.terms(commonest)) if term[0] != forms.STOP]
    return (
        (forms.spelling(commonest[0]), terms, view.searcher.count(AnyStem(pattern)))
        if commonest
        else ("", [], 0)
    )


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
