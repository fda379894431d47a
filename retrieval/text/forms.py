"""Where words start and end, their spelling without case or accents, and the form in which the index keeps each.

A form has a token's word as typed, its term, and how to show it. It is one string with tabs between the three, so that
forms hash and sort at C's speed, and sort by their word. An overlay, which is a whole identifier or a pair of
characters, shares the position of the token after it.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from enum import Enum
from itertools import pairwise
from typing import NamedTuple

import regex


class Kind(Enum):
    WORD = "word"
    IDENTIFIER = "identifier"
    """`KX-4471` as a whole. Its parts follow it as words."""
    CHARACTER = "character"
    """One character of a longer run in a script that has no spaces."""
    PAIR = "pair"


class Word(NamedTuple):
    start: int
    end: int
    spelling: str
    kind: Kind


UNSPACED = (
    r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
    r"&&[\p{L}\p{Nl}]--[\u02bc\p{Default_Ignorable_Code_Point}]]"
)
# Soft hyphens, joiners, marks of direction and spaces of no width sit inside words, but are no part of them.
_INVISIBLE = r"\p{Default_Ignorable_Code_Point}"
_TATWEEL = "\u0640"
_LETTER = rf"[[\p{{L}}\p{{N}}]--{UNSPACED}--[{_INVISIBLE}{_TATWEEL}]]"
_RUN = rf"{_LETTER}[{_LETTER}\p{{M}}{_INVISIBLE}{_TATWEEL}]*+"
# `C++` ends a word unless a letter follows, which in `C++教程` belongs to the next word.
_PART = rf"{_RUN}(?:['’]{_RUN})*+(?:(?<=\p{{L}})(?:[+＋]{{2}}|[#＃])(?![\p{{L}}--{UNSPACED}]))?"
_JOINER = r"[-‐‑－_＿.٫]"
_TOKEN = regex.compile(
    rf"(?P<unspaced>{UNSPACED}[{UNSPACED}\p{{M}}{_INVISIBLE}]*+)"
    rf"|(?P<part>{_PART})(?:{_JOINER}{_INVISIBLE}*+(?P<part>{_PART}))*+",
    regex.V1,
)
# Runs in which every code point is a whole character, already in normal form.
PLAIN_RUN = regex.compile(
    rf"(?<![{UNSPACED}\p{{M}}{_INVISIBLE}])([\u4e00-\u9fa5\u3041-\u3096\u30a1-\u30fa\u30fc\uac00-\ud7a3]++)"
    rf"(?![{UNSPACED}\p{{M}}{_INVISIBLE}])",
    regex.V1,
)
ELISION = regex.compile(r"^(?:[cdjlmnst]|qu|un|[a-z]*ll|lorsqu|puisqu|jusqu)'(?=.)")
_IDENTIFIER = regex.compile(r"[\d_]|^(?:\p{L}\.)+\p{L}$")
_JOINER_OUTSIDE_NUMBER = regex.compile(rf"(?<!\d){_JOINER}|{_JOINER}(?!\d)")
_GRAPHEME = regex.compile(r"\X")
_CLEAN = str.maketrans({"’": "'", "‐": "-", "‑": "-", "٫": ".", " ": None, _TATWEEL: None})
_UNSEEN_OR_DIGIT = regex.compile(rf"{_INVISIBLE}|([\p{{Nd}}--[0-9]])", regex.V1)
# Arabic, Persian and Urdu keyboards write the same letter with different characters.
_KEYBOARD_FORMS = str.maketrans("کڪیہەۃٱ", "ككيههةا")
# Elsewhere a mark changes the letter: Hindi's vowels, kana's voicing, the Russian й.
_ACCENT = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}е])\p{Mn}+")
# Letters with strokes, and those that writers of Arabic often leave undotted at a word's end.
_STROKES = (
    _KEYBOARD_FORMS
    | str.maketrans("ىةۃ", "يهه")
    | str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
)


def words(text: str) -> Iterator[Word]:
    """Offsets are into `text` as given, so they can place highlights."""
    for match in _TOKEN.finditer(text):
        if match["unspaced"]:
            yield from _characters(text, *match.span())
            continue
        parts = match.spans("part")
        if len(parts) > 1 and _IDENTIFIER.search(match[0]):
            yield Word(
                match.start(),
                match.end(),
                _JOINER_OUTSIDE_NUMBER.sub("", normalise(match[0])),
                Kind.IDENTIFIER,
            )
        for start, end in parts:
            yield Word(start, end, normalise(text[start:end]), Kind.WORD)


def _characters(text: str, start: int, end: int) -> Iterator[Word]:
    """Characters and their pairs interleave, so any stretch of the run is also a phrase."""
    units = [
        Word(match.start(), match.end(), spelling, Kind.CHARACTER)
        for match in _GRAPHEME.finditer(text, start, end)
        if (spelling := normalise(match[0]))
    ]
    yield units[0] if len(units) > 1 else units[0]._replace(kind=Kind.WORD)
    for first, second in pairwise(units):
        yield Word(first.start, second.end, first.spelling + second.spelling, Kind.PAIR)
        yield second


def plain_run_spellings(run: str) -> list[str]:
    """What `words` gives for a `PLAIN_RUN`, some twenty times faster."""
    spellings = [""] * (2 * len(run) - 1)
    spellings[::2] = run
    spellings[1::2] = map(str.__add__, run, run[1:])
    return spellings


def is_unspaced(word: str) -> bool:
    return bool(regex.match(UNSPACED, word, regex.V1))


def normalise(word: str) -> str:
    if word.isascii():
        return word.lower()
    seen = _UNSEEN_OR_DIGIT.sub(lambda found: str(unicodedata.digit(found[1], 0)) if found[1] else "", word)
    return unicodedata.normalize("NFKC", seen).casefold().translate(_CLEAN)


def in_one_form(word: str) -> str:
    """Return a word as it is spelled on any keyboard. Unlike `without_accents`, it never makes two words one."""
    return word.translate(_KEYBOARD_FORMS)


def without_accents(word: str) -> str:
    if word.isascii():
        return word
    bare = _ACCENT.sub("", unicodedata.normalize("NFD", word))
    return unicodedata.normalize("NFC", bare).translate(_STROKES)


def as_typed(spelling: str) -> str:
    """Return what an unstemmed search compares. `Enron's` and `l'Enron` count as `enron` in every language."""
    if "'" in spelling:
        spelling = ELISION.sub("", spelling.removesuffix("'s"))
    return without_accents(spelling)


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
