"""Undoes what typesetting does to words: hyphens at the ends of lines, and TeX's separate accents."""

import re
import unicodedata
from itertools import takewhile

# PDFium puts U+FFFE or U+0002 where a line ended in a hyphen.
_BREAK = re.compile(r"(?<!\w)(\w+)[\ufffe\x02](?=(\w+))")
_MARKS = re.compile("[\ufffe\x02\xad]")
_ENDING = re.compile(r"[a-z]?(ing|ed|er|ion|ment|ness|ly|ity|ive|ical|ous|ance|ence|ure|ate|ize|ies|able)s?")
_COMBINING = "\u0308\u0301\u0300\u0302\u0303\u030c\u0306\u0307\u030a\u030b\u0304\u0327\u0328"
_ACCENTS = dict(zip("¨´`ˆ˜ˇ˘˙˚˝¯¸˛", _COMBINING, strict=True))
_ACCENT = re.compile(f"[{''.join(_ACCENTS)}]")
# People type ´ and ` for apostrophes and quotes, as in "it´s", so those two take only the letters that TeX gives them.
_ACCENTED = re.compile(
    r"(?P<under>[cCsS])¸|(?P<before>[¨ˆ˜ˇ˘˙˚˝¯¸˛]|´(?=[aeiıouycnzAEIOUSZ])|(?<=\w)`(?=[aeiıou])|`(?=a ))"
    r"(?P<letter>[a-zA-Zı])"
)


def mended(pages: list[str]) -> list[str]:
    """Return the pages with whole words."""
    pages = [_ACCENTED.sub(_accented, page) if _ACCENT.search(page) else page for page in pages]
    if not any(map(_MARKS.search, pages)):
        return pages
    whole = " ".join(pages).casefold()
    known = {*re.findall(r"[\w\ufffe\x02]+", whole), *re.findall(r"(?<!\w)(?=(\w+-\w+))", whole)}
    return [_joined(page, known) if _MARKS.search(page) else page for page in pages]


def _accented(match: re.Match[str]) -> str:
    bare = (match["under"] or match["letter"]).replace("ı", "i")
    letter = unicodedata.normalize("NFC", bare + _ACCENTS[match["before"] or "¸"])
    return letter if len(letter) == 1 else match[0]


def _joined(page: str, known: set[str]) -> str:
    """Spell a broken word as the document does elsewhere.

    Where it does not say, `long-term` cannot be told from `refur-bishment`. The word is then joined, and its passage is
    repeated with the hyphen at the end of the page, so that either spelling is found, in phrases too.
    """
    repeated = []

    def join(match: re.Match[str]) -> str:
        left, right = match[1].casefold(), match[2].casefold()
        if left + right in known or _ENDING.fullmatch(right):
            return match[1]
        if f"{left}-{right}" in known or match[2].istitle() or left[-1].isdigit() or right[0].isdigit():
            return f"{match[1]}-"
        words = page[max(match.start() - 60, 0) : match.end() - 1].split()[:-5:-1]
        before = reversed([*takewhile(_is_unbroken, words)])
        after = takewhile(_is_unbroken, page[match.end() : match.end() + 80].split()[:4])
        repeated.append(f"{' '.join(before) or match[1]}-{' '.join(after) or match[2]}")
        return match[1]

    return _MARKS.sub("", "\n".join([_BREAK.sub(join, page), *repeated]))


def _is_unbroken(word: str) -> bool:
    return not _MARKS.search(word)
