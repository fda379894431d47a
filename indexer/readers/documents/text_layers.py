"""A PDF page's text layer, which need not be what the page shows: it may be letter-spaced, or in a font's own code."""

import math
import re
from itertools import pairwise
from statistics import median
from string import ascii_lowercase
from typing import Any

# Four or more scraps of a word in a row, of which the first or second is one letter.
_SCRAPS = re.compile(r"(?<!\S)(?:\w{1,2} +)?\w(?: +\w{1,3}(?!\w)){3,}")
_LIKELY_SCRAPS = re.compile(r" \w \w\w? \w{1,3}\b| \w\w \w \w{1,3}\b|^\w \w ", re.MULTILINE)
# In heights of a line: letters of a word touch, a space takes about a quarter, and columns stand further apart.
_LEAST_GAP, _SPACE, _WIDEST_GAP, _WORD_GAP = 0.03, 0.17, 0.8, 0.13
# In a thousand letters of text in the Latin alphabet, averaged over its widely written languages.
_USUAL = (
    95,
    14,
    30,
    40,
    115,
    12,
    19,
    22,
    78,
    9,
    18,
    48,
    30,
    72,
    68,
    26,
    3,
    62,
    60,
    65,
    38,
    15,
    10,
    3,
    13,
    10,
)
_WEIGHTS = {
    ord(letter): math.log(26 * share / 1000) for letter, share in zip(ascii_lowercase, _USUAL, strict=True)
}
_PIECE, _FEWEST_LETTERS = 800, 40
_NOT_LETTERS = bytes(byte for byte in range(256) if byte not in _WEIGHTS)
# What tables, formulas and prose all use freely.
_USUAL_SIGNS = bytes(range(128, 256)) + b" \n\t.,-_:()%$/|*=0123456789" + ascii_lowercase.encode()
_ACCENTED = re.compile("[\xc0-\u024f]")


def page_text(characters: Any) -> str:
    """Return the text of one of PDFium's text pages, with letter-spaced words joined."""
    text: str = characters.get_text_range()
    if not _LIKELY_SCRAPS.search(text):
        return text
    typed: list[str] = []
    return "\n".join([_SCRAPS.sub(lambda scraps: _joined(characters, scraps, typed), text), *typed])


def _joined(characters: Any, scraps: re.Match[str], typed: list[str]) -> str:
    """Put spaces only where letters stand further apart than the others. In ordinary text some letters touch."""
    from pypdfium2 import raw

    places = [at for at in range(*scraps.span()) if scraps.string[at] != " "]
    numbers = [raw.FPDFText_GetCharIndexFromTextIndex(characters, at) for at in places]
    letters = [scraps.string[at] for at in places]
    if [raw.FPDFText_GetUnicode(characters, number) for number in numbers] != list(map(ord, letters)):
        return scraps[0]
    boxes = [characters.get_charbox(number, loose=True) for number in numbers]
    height = max(top - bottom for _, bottom, _, top in boxes) or 1
    gaps = [(after[0] - before[2]) / height for before, after in pairwise(boxes)]
    usual = median(gaps)
    if min(gaps) < _LEAST_GAP or usual > _WIDEST_GAP or sum(map(str.isalpha, letters)) * 2 <= len(letters):
        return scraps[0]
    if usual > _SPACE:
        # They may as well be single letters with spaces between them, so they stay findable as those.
        typed.append(scraps[0])
    spaces = [" " * (gap > min(usual, min(gaps) + _WORD_GAP) + _WORD_GAP) for gap in gaps]
    return "".join(map(str.__add__, letters, [*spaces, ""]))


def is_gibberish(text: str) -> bool:
    """Whether much of a text is unlike any language. It only has to suspect, since OCR then shows what is there."""
    pieces = [text[start : start + _PIECE] for start in range(0, len(text), _PIECE)]
    return 3 * sum(map(_is_unlikely, pieces)) >= len(pieces) > 0


def _is_unlikely(piece: str) -> bool:
    data = piece.lower().encode(errors="replace")
    letters = data.translate(None, _NOT_LETTERS)
    if len(data.translate(None, _USUAL_SIGNS)) > max(len(piece) * 0.3, 10):
        return True
    if not piece.isascii() and len(_ACCENTED.findall(piece)) > max(len(letters), _FEWEST_LETTERS):
        return True
    # The letters are likelier to have been drawn at random than from a language.
    is_latin = len(letters) >= max(_FEWEST_LETTERS, len(piece) // 3)
    return is_latin and sum(weight * letters.count(letter) for letter, weight in _WEIGHTS.items()) < 0
