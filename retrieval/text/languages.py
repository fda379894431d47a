"""The languages that the analyzer knows, their stop words, and telling them apart."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import regex

from retrieval.errors import InvalidInput
from retrieval.text.forms import in_one_form

AUTO = "auto"
"""Stands in for a language where each document is to have its own."""
STEMMED = {
    "ar": "arabic", "ca": "catalan", "da": "danish", "de": "german", "el": "greek", "en": "english",
    "es": "spanish", "et": "estonian", "eu": "basque", "fi": "finnish", "fr": "french", "ga": "irish",
    "hi": "hindi", "hu": "hungarian", "hy": "armenian", "id": "indonesian", "it": "italian",
    "lt": "lithuanian", "ne": "nepali", "nl": "dutch", "no": "norwegian",
    "pt": "portuguese", "ro": "romanian", "ru": "russian", "sr": "serbian", "sv": "swedish", "ta": "tamil",
    "tr": "turkish", "cs": "czech", "fa": "persian", "pl": "polish",
}  # fmt: skip
NAMES = STEMMED | {
    "af": "afrikaans", "be": "belarusian", "bg": "bulgarian", "bn": "bengali", "bs": "bosnian", "he": "hebrew",
    "hr": "croatian", "is": "icelandic", "ja": "japanese", "ka": "georgian", "kk": "kazakh", "ko": "korean",
    "lv": "latvian", "mk": "macedonian", "ms": "malay", "sk": "slovak", "sl": "slovenian", "sq": "albanian",
    "sw": "swahili", "th": "thai", "tl": "tagalog", "uk": "ukrainian", "ur": "urdu", "vi": "vietnamese",
    "zh": "chinese", "none": "none",
}  # fmt: skip
UNSPACED = frozenset({"ja", "ko", "th", "zh"})
NOT_LATIN = UNSPACED | frozenset(
    ["ar", "be", "bg", "bn", "el", "fa", "he", "hi", "hy", "ka", "kk", "mk", "ne", "ru", "ta", "uk", "ur"]
)
"""Words in Latin letters are taken for English in these."""
COMPOUNDING = frozenset({"da", "de", "fi", "hu", "nl", "no", "sv"})

# The detector names some varieties that the analyzer treats as one language.
_VARIETIES = {"nb": "no", "nn": "no", "wuu": "zh", "yue": "zh", "ary": "ar", "arz": "ar", "pcm": "en"}
_NO_LANGUAGE = "zxx"
# No other language in Latin letters uses these words often.
_TELLING_ENGLISH = frozenset({
    "the", "and", "that", "with", "this", "you", "your", "what", "which", "when", "where", "how", "why", "would",
    "could", "should", "from", "they", "their", "there", "were", "been", "not", "it", "its", "does", "about",
    "after", "these", "those", "than", "into", "between", "but", "who", "his", "she", "them", "our", "only",
})  # fmt: skip
_WORDS_TO_A_TELLING_ONE = 25
_OTHER_ALPHABET = regex.compile(r"[\p{L}--\p{Latin}]", regex.V1)
# Where a few words do not tell, the most widely written language of their alphabet is the best guess.
_SHARED_ALPHABETS = regex.compile(r"(?P<ru>\p{Cyrillic}{2})|(?P<hi>\p{Devanagari}{2})|(?P<ar>\p{Arabic}{2})")
_SAMPLE_CHARACTERS = 600
# On fewer bytes than these the detector takes a name or a code for a foreign word.
_FEWEST_BYTES = 16
_SURE_BYTES = 400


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
    listed = files("retrieval.text") / "stop_words" / f"{language}.txt"
    return frozenset(in_one_form(listed.read_text("utf-8")).split() if listed.is_file() else ()).__contains__


def language_of(text: str) -> str | None:
    """Return the language of one text, or None if it does not tell.

    A long text is sampled in its middle too, since a cover or a message's headers may be in another language.
    """
    if len(text) > _SAMPLE_CHARACTERS:
        middle, half = len(text) // 2, _SAMPLE_CHARACTERS // 2
        text = f"{text[:half]} {text[middle : middle + half]}"
    size = len(text.encode(errors="replace"))
    if size < _FEWEST_BYTES:
        return None
    if _is_plainly_english(text):
        return "en"
    language, probability = _likeliest(text)
    if probability < 0.5 or language == _NO_LANGUAGE:
        return None
    return language if language in NAMES else "none" if size >= _SURE_BYTES else None


def detect(texts: Iterable[str]) -> Guess:
    """Return the main language of many texts. English stands in where they do not tell."""
    sample = " ".join(text[:500] for text in texts)
    votes: Counter[str] = Counter()
    for start in range(0, len(sample), _SAMPLE_CHARACTERS):
        piece = sample[start : start + _SAMPLE_CHARACTERS]
        if (language := language_of(piece)) and language != "none":
            votes[language] += len(piece.encode(errors="replace"))
    if votes:
        [(language, size)] = votes.most_common(1)
        return Guess(language, sure=size >= _SURE_BYTES)
    if shared := _SHARED_ALPHABETS.search(sample):
        return Guess(str(shared.lastgroup), sure=False)
    # A few words in another alphabet are more likely to be the detector's best guess than to be English.
    language = _likeliest(sample[:_SAMPLE_CHARACTERS])[0] if _OTHER_ALPHABET.search(sample) else "en"
    return Guess(language if language in NAMES else "en", sure=False)


def _is_plainly_english(text: str) -> bool:
    """The detector takes over half a second to load and would slow an import, so plain English is spared it."""
    words = text.lower().split()
    telling = sum(map(_TELLING_ENGLISH.__contains__, words))
    # Other languages quote English titles, so a text with accents or another alphabet needs twice as many.
    needed = max(len(words) / _WORDS_TO_A_TELLING_ONE, 2)
    return telling >= needed if text.isascii() else telling >= 2 * needed and not _OTHER_ALPHABET.search(text)


def _likeliest(text: str) -> tuple[str, float]:
    language, probability = _detector().classify(text)
    return _VARIETIES.get(language, language), probability


@cache
def _detector() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
