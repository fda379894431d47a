"""A Boolean query's words and phrases, with their wildcards and tildes, as nodes of the tree."""

import re
from functools import reduce

import regex

from retrieval.engine.tree import Exact, Fuzzy, Near, Pattern, Phrase, Slot, Wildcard, phrase_of
from retrieval.errors import BadQuery
from retrieval.kernel import MOST_EDITS
from retrieval.search.parser.grammar import Syntax, is_operator
from retrieval.text.analyzer import Analyzer
from retrieval.text.forms import UNSPACED

FARTHEST = 1_000_000
_TILDE = re.compile(r"(.*)~(\d*)", re.DOTALL)
# The analyzer takes these for letters and leaves them as they are, so they carry wildcards through it.
_AS_LETTERS, _AS_WILDCARDS = str.maketrans("*?", "ǂǃ"), str.maketrans("ǂǃ", "*?")
# Any stretch of a script without spaces is a match already, so a star at its end adds nothing.
_IDLE_STAR = regex.compile(rf"(?<={UNSPACED}\p{{M}}*)\*++(?![\w?])|(?<![\w?*])\*++(?={UNSPACED})", regex.V1)
_INNER_STAR = regex.compile(rf"{UNSPACED}\p{{M}}*\*|\*{UNSPACED}", regex.V1)
_OTHER_DIALECTS = {
    r"(?:w|near|pre)?/[sp]|(?:w|near|pre)/\D*|(?:adj|near)\d+": "Proximity is counted in words, as in gas w/5 price.",
    r".*[^\W\d](?:[!$]\d*|[$#]\w.*)": "The wildcards are * for any letters and ? for one, as in trad* and wom?n.",
    r".*\^[\d.]+": "Words cannot be boosted. Remove the ^ and its number.",
    r".*~.*": "A ~ goes at the end of a word, alone or with a whole number of edits, as in lavorato~1.",
    r"[-–−!]\D.*": "To leave something out, put the minus or NOT before the field's name.",
}


def unquoted(leaf: Syntax) -> tuple[str, int | None]:
    """Return a leaf's text, and the number after its tilde if it has one."""
    text, number = leaf.text, None
    if tilde := _TILDE.fullmatch(text):
        text, number = tilde[1], min(int(tilde[2][:9] or 2), FARTHEST)
    return (text[1:-1] if leaf.kind == "phrase" else text), number


def check_dialect(leaf: Syntax) -> None:
    """Another product's operator would otherwise be searched for as a word, in silence."""
    text = unquoted(leaf)[0]
    if leaf.kind == "word" and not text.isalpha():
        for form, cure in _OTHER_DIALECTS.items():
            if re.fullmatch(form, text, re.IGNORECASE):
                raise BadQuery(f"{cure} To search for {leaf.text} itself, put it in quotes.", leaf.position)


def check_is_no_operator(leaf: Syntax) -> None:
    if leaf.kind == "word" and is_operator(leaf.text):
        raise BadQuery(
            f"{leaf.text} needs a word, a phrase or a bracket before it. To search for it, put it in quotes.",
            leaf.position,
        )


def words_node(analyzer: Analyzer, leaf: Syntax) -> Phrase | Near:
    check_dialect(leaf)
    text, number = unquoted(leaf)
    if number is None:
        return _phrase(analyzer, text, leaf)
    if leaf.kind == "phrase":
        words: list[Phrase | Near] = [_phrase(analyzer, word, leaf) for word in text.split()]
        if not 2 <= len(words) <= 50 or not number or leaf.text.endswith("~"):
            raise BadQuery(
                'A ~ after a phrase takes a distance and 2 to 50 words, as in "gas price"~5.', leaf.position
            )
        return reduce(lambda left, right: Near(left, right, number, ordered=False), words)
    phrase = _phrase(analyzer, text, leaf)
    if phrase.length > 1 or not isinstance(pattern := phrase.slots[0].pattern, Exact):
        raise BadQuery("A ~ goes after one word without wildcards, as in lavorato~1.", leaf.position)
    if number > MOST_EDITS:
        raise BadQuery(
            f"After a word, ~ takes the number of letters that may differ, up to {MOST_EDITS}.", leaf.position
        )
    return Phrase((Slot(0, Fuzzy(pattern.word, number)),), 1)


def _phrase(analyzer: Analyzer, text: str, leaf: Syntax) -> Phrase:
    is_wild = "*" in text or "?" in text
    if is_wild and not text.isascii() and _INNER_STAR.search(text := _IDLE_STAR.sub("", text)):
        raise BadQuery(
            "In a script without spaces, use ? for one character, or pre/5 for several.", leaf.position
        )
    phrase = phrase_of(analyzer, text.translate(_AS_LETTERS) if is_wild else text, stemmed=False)
    if phrase is None:
        raise BadQuery(
            f"{leaf.text} holds no letter or digit, so it cannot be searched for. Remove it.", leaf.position
        )
    if not is_wild:
        return phrase
    slots = [Slot(offset, _with_wildcards(pattern)) for offset, pattern in phrase.slots]
    # Between two words there is always a word, so a lone star need not be looked up.
    inner = [slot for slot in slots[1:-1] if slot.pattern != Wildcard("*")]
    return Phrase((slots[0], *inner, slots[-1]) if len(slots) > 1 else (slots[0],), phrase.length)


def _with_wildcards(pattern: Pattern) -> Pattern:
    word = pattern.word.translate(_AS_WILDCARDS) if isinstance(pattern, Exact) else ""
    return Wildcard(re.sub(r"\*+", "*", word)) if "*" in word or "?" in word else pattern
