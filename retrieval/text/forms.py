"""A form is all that the index keeps of a token: its word as typed, its term, and how to show it.

It is one string with tabs between the three, so that forms hash and sort at C's speed, and sort by their word.
An overlay, which is a whole identifier or a pair of characters, shares the position of the token after it.
"""

import re
from collections.abc import Iterable

from retrieval.text.words import Kind, Word, as_typed

STOP = "_"
"""Starts the term of a stop word. Phrases need those terms; nothing else sees them."""
SEPARATOR = "\t"
OVERLAY = "\t+"
"""Ends the form of an overlay."""
LONGEST = 128


def of(token: Word, term: str) -> str:
    if token.kind is Kind.IDENTIFIER:
        # It has no word, since nobody typed it without its joiners.
        return f"\t{term[:LONGEST]}{OVERLAY}"
    if token.kind is Kind.PAIR:
        return f"{term[:LONGEST]}\t{term[:LONGEST]}{OVERLAY}"
    word = as_typed(token.spelling)
    shown = token.spelling if token.spelling != word and "'" not in token.spelling else ""
    return f"{word[:LONGEST]}\t{term[:LONGEST]}\t{shown[:LONGEST]}"


def of_word(word: str, term: str) -> str:
    """`of` for a word of ASCII letters and digits."""
    return f"{word[:LONGEST]}\t{term[:LONGEST]}\t"


def of_number(number: str) -> tuple[str, ...]:
    """`of` for digits with joiners between them, as ids and versions are."""
    return f"\t{number[:LONGEST]}{OVERLAY}", *[of_word(part, part) for part in re.split("[-._]", number)]


def of_run(run: str) -> list[str]:
    """`of` for each character and pair of a `PLAIN_RUN`."""
    found = [""] * (2 * len(run) - 1)
    found[::2] = [f"{one}\t{one}\t" for one in run]
    found[1::2] = [f"{pair}\t{pair}{OVERLAY}" for pair in map(str.__add__, run, run[1:])]
    return found


def word(form: str) -> str:
    return form.partition(SEPARATOR)[0]


def term(form: str) -> str:
    return form.split(SEPARATOR, 2)[1]


def terms(every: Iterable[str]) -> list[str]:
    return [form.split(SEPARATOR, 2)[1] for form in every]


def spelling(form: str) -> str:
    """Return the word in lower case, with its accents."""
    word, _, shown = form.split(SEPARATOR)
    return word if not shown or form.endswith(OVERLAY) else shown
