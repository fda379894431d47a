"""The languages that the analyzer knows, their stop words, and telling them apart."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

import regex
import tantivy

from retrieval.errors import InvalidInput

NAMES = {
    "ar": "arabic", "ca": "catalan", "da": "danish", "de": "german", "el": "greek", "en": "english",
    "es": "spanish", "et": "estonian", "eu": "basque", "fi": "finnish", "fr": "french", "ga": "irish",
    "hi": "hindi", "hu": "hungarian", "hy": "armenian", "id": "indonesian", "it": "italian",
    "ja": "japanese", "ko": "korean", "lt": "lithuanian", "ne": "nepali", "nl": "dutch", "no": "norwegian",
    "pt": "portuguese", "ro": "romanian", "ru": "russian", "sr": "serbian", "sv": "swedish", "ta": "tamil",
    "th": "thai", "tr": "turkish", "zh": "chinese", "none": "none",
}  # fmt: skip
UNSPACED = frozenset({"ja", "ko", "th", "zh"})
NOT_LATIN = UNSPACED | {"ar", "el", "hi", "hy", "ne", "ru", "ta"}
"""Words in Latin letters are taken for English in these."""
COMPOUNDING = frozenset({"da", "de", "fi", "hu", "nl", "no", "sv"})

_LATIN_WITH_STOP_WORDS = ("en", "de", "fr", "es", "it", "pt", "nl", "sv", "da", "no", "fi", "hu")
_SCRIPTS = {
    "Han": "zh", "Hiragana": "ja", "Hangul": "ko", "Thai": "th", "Cyrillic": "ru", "Greek": "el",
    "Arabic": "ar", "Devanagari": "hi", "Tamil": "ta", "Armenian": "hy",
}  # fmt: skip

# tantivy's English list has 33 words, too few to keep "what" and "would" out of a question or a topic.
_ENGLISH = """
a about above after again against all also am an and any are aren't as at be because been before being
below between both but by can can't cannot could couldn't did didn't do does doesn't doing don't down
during each few for from further had hadn't has hasn't have haven't having he he'd he'll her here hers
herself him himself his how i i'd i'll i'm i've if in into is isn't it its itself just me might more most
must my myself no nor not of off on once only or other ought our ours ourselves out over own same shall
she she'd she'll should shouldn't so some such than that the their theirs them themselves then there these
they they'd they'll they're they've this those through to too under until up very was wasn't we we'd we'll
we're we've were weren't what when where which while who whom why will with won't would wouldn't you you'd
you'll you're you've your yours yourself yourselves
"""
# Other languages' stop words that a few English notes may well hold.
_ALSO_ENGLISH = regex.findall(
    r"\w+", "ben bin car come con de den die dig door era hat la man men met pour sin son till ton van war"
)


class Guess(NamedTuple):
    language: str
    sure: bool


def language_code(language: str) -> str:
    """Accept `de`, `de-AT` or `German`."""
    wanted = regex.split(r"[-_]", language.strip().lower())[0]
    for code, name in NAMES.items():
        if wanted in (code, name):
            return code
    raise InvalidInput(f"Unknown language {language!r}. Use one of: {', '.join(NAMES)}.", "unknown_language")


@cache
def stop_word_test(language: str) -> Callable[[str], bool]:
    if language == "en":
        return frozenset(_ENGLISH.split()).__contains__
    if language not in (*_LATIN_WITH_STOP_WORDS, "ru"):
        return lambda word: False
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.raw())
    dropper = builder.filter(tantivy.Filter.stopword(NAMES[language])).build()
    return lambda word: not dropper.analyze(word)


def detect(texts: Iterable[str]) -> Guess:
    """Go by script, and within the Latin script by stop words. English stands in where neither tells."""
    sample = " ".join(text[:500] for text in texts).lower()
    letters = {code: _count(script, sample) for script, code in _SCRIPTS.items()}
    language = max(letters, key=letters.__getitem__)
    # One character of an unspaced script carries about as much as three Latin letters.
    if letters[language] * (3 if language in UNSPACED else 1) > _count("Latin", sample):
        mixes_kana = language == "zh" and letters["ja"] > 0.1 * letters["zh"]
        return Guess("ja" if mixes_kana else language, letters[language] >= 200)
    return _detect_latin(Counter(regex.findall(r"\p{L}{2,}", sample)))


def _count(script: str, sample: str) -> int:
    return sum(map(len, regex.findall(rf"\p{{{script}}}+", sample)))


def _detect_latin(words: Counter[str]) -> Guess:
    common = words.most_common(500)
    found = {
        code: [count for word, count in common if _speaks_for(code, word)] for code in _LATIN_WITH_STOP_WORDS
    }
    language = max(found, key=lambda code: sum(found[code]))
    if sum(found[language]) < 0.06 * words.total() or len(found[language]) < 2:
        return Guess("en", sure=False)
    return Guess(language, sure=len(found[language]) >= 15)


def _speaks_for(language: str, word: str) -> bool:
    if language == "en":
        return stop_word_test("en")(word)
    if word in _ALSO_ENGLISH or stop_word_test("en")(word):
        return False
    return stop_word_test(language)(word) or (language == "de" and ("ü" in word or "ß" in word))
