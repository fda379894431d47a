"""A query's patterns as regular expressions of Lucene over forms. Some let too much through, which `fits` removes."""

from rapidfuzz.distance import OSA

from retrieval.engine.tree import SHORTEST_PART, Compound, Exact, Fuzzy, FuzzyPrefix, Pattern, Stem, Wildcard
from retrieval.text import forms

_ANY = "[^\t]"
_OF_A_WORD = f"\t{_ANY}*\t([^\t+]{_ANY}*)?"
"""The rest of a form that is no overlay."""


def _literal(text: str) -> str:
    return "".join(one if one.isalnum() else f"\\{one}" for one in text)


def expression(pattern: Pattern) -> str:
    match pattern:
        case Exact(word):
            return f"{_literal(word[: forms.LONGEST])}\t{_ANY}*\t{_ANY}*"
        case Stem(term):
            return f"{_ANY}*\t{_literal(term)}\t{_ANY}*"
        case Compound(term):
            return f"{_ANY}*\t({_ANY}+{_literal(term)}|{_literal(term)}{_ANY}+)\t{_ANY}*"
        case Wildcard(text):
            return (
                "".join({"*": f"{_ANY}*", "?": _ANY}.get(one) or _literal(one) for one in text) + _OF_A_WORD
            )
        case FuzzyPrefix(text):
            return (
                f"{_literal(text[0])}{_within_one(text[1:13])}{_ANY}*{_OF_A_WORD}"
                if len(text) < 3 or text[0] != text[1]
                else f"{_literal(text[0])}{_ANY}*{_OF_A_WORD}"
            )
        case Fuzzy(word, edits, same_start):
            length = f"{_ANY}{{{max(len(word) - edits, 1)},{min(len(word) + edits, forms.LONGEST)}}}"
            parts = [length, *[f"{_literal(word[0])}{_ANY}*"] * same_start, *_halves(word, edits)]
            return f"({'&'.join(f'({part})' for part in parts)}){_OF_A_WORD}"


def _halves(word: str, edits: int) -> list[str]:
    """With two edits, one half of the word has one at most."""
    if edits <= 1 and len(word) <= 30:
        return [_within_one(word)]
    half = min(len(word) // 2, 6)
    return (
        [f"{_within_one(word[:half])}{_ANY}*|{_ANY}*{_within_one(word[len(word) - half :])}"]
        if edits <= 2 and half
        else []
    )


def _within_one(text: str) -> str:
    """A letter may be added, dropped, changed or swapped with the next."""
    ways = [
        f"{_literal(text[:at])}{_ANY}?{_literal(text[at + skip :])}"
        for at in range(len(text) + 1)
        for skip in (0, 1)
    ]
    ways += [_literal(text[:at] + text[at + 1] + text[at] + text[at + 2 :]) for at in range(len(text) - 1)]
    return f"({'|'.join(dict.fromkeys(ways))})"


def fits(pattern: Pattern, form: str) -> bool:
    match pattern:
        case Fuzzy(word, edits):
            return OSA.distance(word, forms.word(form)) <= edits
        case FuzzyPrefix(text):
            return any(
                OSA.distance(text, forms.word(form)[: max(len(text) + more, 1)]) <= 1 for more in (-1, 0, 1)
            )
        case Compound(part):
            term = forms.term(form)
            is_joined = term.endswith(part) or len(part) >= SHORTEST_PART
            return (
                is_joined
                and len(part) >= SHORTEST_PART - 1
                and part.isalpha()
                and len(term) > len(part) + 2
                and term[0].isalnum()
            )
    return True
