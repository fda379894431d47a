"""Text to terms, the same for documents, queries, the keyword index and highlights."""

import re
import threading
import unicodedata
import zlib
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import asdict, dataclass
from functools import cache
from itertools import chain, compress
from typing import Any, NamedTuple, TypeVar

import regex
import Stemmer

from retrieval import kernel
from retrieval.base.arrays import Array
from retrieval.errors import Conflict
from retrieval.text import forms, languages
from retrieval.text.forms import (
    ELISION,
    PLAIN_RUN,
    STOP,
    Kind,
    Word,
    in_one_form,
    normalise,
    plain_run_spellings,
    without_accents,
    words,
)

VERSION = 2
_LONGEST_CACHED = 48
_CACHE_SIZE = 250_000
_SHOWN_CHUNKS = 50_000
_NUMBER = regex.compile(rb"\d+(?:[-._]\d+)+")
_PLAIN_WORDS = re.compile(r"[A-Za-z ,:;?!()-]*").fullmatch
_ARABIC_DEFINITE = re.compile("^((?:[وفبك]?ال|و?لل).+)ه$")
_LETTERS = regex.compile(r"[\p{L}\p{M}']+")
# Lowers ASCII and blanks the punctuation that can never be inside a word. Other bytes pass through.
_CHUNKS = bytes(
    byte if byte > 127 else ord(chr(byte).lower()) if chr(byte).isalnum() or chr(byte) in "'-_.+#" else 32
    for byte in range(256)
)
T = TypeVar("T")
Match = tuple[int, int, str]
"""A token's start, end and term. A plain tuple, since a page of hits makes hundreds."""


class Token(NamedTuple):
    start: int
    end: int
    term: str
    kind: Kind

    @property
    def is_stop_word(self) -> bool:
        return self.term.startswith(STOP)


@dataclass(frozen=True)
class Analyzer:
    language: str = "en"
    version: int = VERSION

    def __post_init__(self) -> None:
        object.__setattr__(self, "language", languages.language_code(self.language))
        if self.version > VERSION:
            raise Conflict("This collection was made by a newer nearfold. Upgrade nearfold.", "newer_version")
        # Indexes are rebuilt by the present rules, and `Vocabulary.stored` brings an older model's terms up to them.
        object.__setattr__(self, "version", VERSION)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def for_language(self, language: str | None) -> "Analyzer":
        """Return the analyzer of a document that may have a language of its own."""
        return self if language in (None, self.language) else _analyzer(language, self.version)

    def terms(self, text: str) -> list[str]:
        """What a text is about: its terms in order, without stop words."""
        return list(chain.from_iterable(map(_lexicon(self.language).content.__getitem__, _chunks(text))))

    def numbering(self, number_of: Callable[[str], int]) -> Callable[[str], bytes]:
        """A function that gives a text's `terms` as packed 32-bit numbers, in a third of the time."""
        content = _lexicon(self.language).content_of
        packed = _Memo(lambda chunk: array("i", map(number_of, content(chunk))).tobytes())
        return lambda text: b"".join(map(packed.__getitem__, _chunks(text)))

    def forms(self, text: str) -> list[str]:
        """Return the form of every token in order, stop words included."""
        return list(chain.from_iterable(map(self.forms_of_chunk, _chunks(text))))

    @property
    def forms_of_chunk(self) -> Callable[[bytes], tuple[str, ...]]:
        return _lexicon(self.language).forms.__getitem__

    @property
    def fingerprint(self) -> str:
        """A name for all that decides a text's terms, so that an upgrade of any part rebuilds the indexes."""
        return f"{self.language}-{self.version}-{zlib.crc32(repr(_library_versions()).encode()):08x}"

    def tokens(self, text: str) -> Iterable[Token]:
        """Every term with its place in the text. Far slower, so for short texts."""
        lexicon = _lexicon(self.language)
        return (
            lexicon.plain_tokens(_blanked(text).decode().replace("-", " "))
            if _PLAIN_WORDS(text)
            else lexicon.tokens(text)
        )

    def find(self, text: str, wanted: Set[str]) -> list[Match]:
        """The `tokens` whose terms are wanted, stop words aside, without tokenising the rest."""
        terms = list(wanted)
        return [
            (start, end, terms[term])
            for start, end, term in self.matches(text.encode(errors="replace"), terms).tolist()
        ]

    def matches(self, data: bytes, wanted: Sequence[str]) -> Array:
        """`find` in UTF-8, as rows of a start, an end and a place in `wanted`."""
        lexicon = _lexicon(self.language)
        starts = {*map(_english_start.__getitem__, wanted)} if self.language == "en" else {""}
        chunks, found = kernel.likely_chunks(b" %b " % blanked(data), starts)
        if max(map(len, chunks), default=0) <= _LONGEST_CACHED:
            return kernel.list_matches(found, list(map(lexicon.placed.__getitem__, chunks)), wanted)
        terms = frozenset(wanted)
        tokens = [
            lexicon.placed[one]
            if len(one) <= _LONGEST_CACHED
            else kernel.packed_tokens(lexicon.candidates(one, terms))
            for one in chunks
        ]
        return kernel.list_matches(found, tokens, wanted)

    def term_of(self, word: str) -> str:
        """Return the term of a token of the kind `WORD`, as it is written."""
        return _lexicon(self.language).term_of[normalise(word)][: forms.LONGEST]

    def find_in_each(self, texts: Sequence[str], wanted: frozenset[str]) -> list[list[Match]]:
        """`find` for several texts. One pass over them all costs a third less."""
        matches = self.find("\n".join(texts), wanted) if wanted else []
        found, shift, first = [], 0, 0
        for text in texts:
            last = bisect_left(matches, (shift + len(text),), first)
            found.append([(start - shift, end - shift, term) for start, end, term in matches[first:last]])
            shift, first = shift + len(text) + 1, last
        return found


_analyzer = cache(Analyzer)


@cache
def _library_versions() -> list[str]:
    return [Stemmer.version(), regex.__version__, unicodedata.unidata_version]


def _blanked(text: str) -> bytes:
    """As many characters as the text, so that places in one are places in the other."""
    return blanked(text.encode(errors="replace"))


def blanked(data: bytes) -> bytes:
    return data.translate(_CHUNKS)


def _chunks(text: str) -> list[bytes]:
    """Cut a text where no token can cross. Most chunks are one word, so their analysis is remembered."""
    return blanked_for_chunks(text.encode(errors="replace")).split()


def blanked_for_chunks(data: bytes) -> bytes:
    # Without its full stop, a sentence's last word is remembered once.
    return data.translate(_CHUNKS).replace(b". ", b"  ")


class _Memo(dict[Any, T]):
    """A dict lookup through `map` never enters Python code, which makes it several times `lru_cache`'s speed."""

    def __init__(self, compute: Callable[[Any], T], size: int = _CACHE_SIZE) -> None:
        self._compute, self._size = compute, size

    def __missing__(self, key: bytes | str) -> T:
        value = self._compute(key)
        if len(key) <= _LONGEST_CACHED:
            if len(self) >= self._size:
                self.clear()
            self[key] = value
        return value


def _start_of(term: str) -> str:
    """Return how an English term's words start. Only a stem's last two letters can differ, as in `probabl`."""
    return term[: max(2, len(term) - 2) if term.isalpha() and not term.endswith("ie") else 1]


_english_start = _Memo(_start_of, _SHOWN_CHUNKS)


def _in_plain_run(run: str, wanted: Set[str]) -> Iterator[Match]:
    spellings = plain_run_spellings(run)
    for at in compress(range(len(spellings)), map(wanted.__contains__, spellings)):
        yield at // 2, at // 2 + len(spellings[at]), spellings[at]


def _plain_parts(chunk: bytes) -> list[str] | None:
    """Nearly every chunk of English is a word or hyphenated words, which need no regular expression."""
    if chunk.isalnum():
        return [chunk.decode()]
    bare = chunk.rstrip(b".")
    return bare.decode().split("-") if bare.replace(b"-", b"").isalpha() else None


class _Lexicon:
    """One language's terms for the chunks of text seen so far."""

    def __init__(self, language: str) -> None:
        self._language = language
        self._is_stop_word = languages.stop_word_test(language)
        self._local = threading.local()
        self.term_of = _Memo(self._term)
        self.forms = _Memo(self._forms)
        self.content = _Memo(self.content_of)
        self.placed = _Memo(lambda chunk: kernel.packed_tokens(self._placed(chunk)), _SHOWN_CHUNKS)

    def tokens(self, text: str) -> Iterator[Token]:
        for word in words(text):
            if term := self._term_for(word):
                yield Token(word.start, word.end, term[: forms.LONGEST], word.kind)

    def plain_tokens(self, text: str) -> list[Token]:
        """`tokens` for lower-case letters between spaces, which most queries are."""
        found, start, term_of = [], 0, self.term_of
        for word in text.split(" "):
            if word:
                found.append(
                    tuple.__new__(
                        Token, (start, start + len(word), term_of[word][: forms.LONGEST], Kind.WORD)
                    )
                )
            start += len(word) + 1
        return found

    def content_of(self, chunk: bytes) -> tuple[str, ...]:
        if chunk.isalnum():
            term = self.term_of[chunk.decode()][: forms.LONGEST]
            return () if term[0] == STOP else (term,)
        return tuple([term for term in forms.terms(self._forms(chunk)) if term[0] != STOP])

    def candidates(self, chunk: bytes, wanted: Set[str]) -> list[Match]:
        """Some of a long chunk's tokens, with all that are wanted among them."""
        found, start = [], 0
        for number, piece in enumerate(PLAIN_RUN.split(chunk.decode())):
            matches = _in_plain_run(piece, wanted) if number % 2 else self._placed(piece.encode())
            found += [(start + first, start + end, term) for first, end, term in matches]
            start += len(piece)
        return found

    def _placed(self, chunk: bytes) -> tuple[Match, ...]:
        if (parts := _plain_parts(chunk)) is None:
            return tuple(token[:3] for token in self.tokens(chunk.decode()))
        found, start = [], 0
        for part in parts:
            found += [(start, start + len(part), self.term_of[part][: forms.LONGEST])] if part else []
            start += len(part) + 1
        return tuple(found)

    def _forms(self, chunk: bytes) -> tuple[str, ...]:
        if chunk.isalnum():
            return (forms.of_word(word := chunk.decode(), self._term(word)),)
        if parts := _plain_parts(chunk):
            return tuple([self.forms[part.encode()][0] for part in parts if part])
        if _NUMBER.fullmatch(chunk):
            return forms.of_number(chunk.decode())
        found: list[str] = []
        for number, piece in enumerate(PLAIN_RUN.split(chunk.decode())):
            if number % 2:
                found += forms.of_run(piece)
            elif piece:
                found += (forms.of(word, term) for word in words(piece) if (term := self._term_for(word)))
        return tuple(found)

    def _term_for(self, word: Word) -> str:
        return self.term_of[word.spelling] if word.kind is Kind.WORD else without_accents(word.spelling)

    def _term(self, word: str) -> str:
        if self._language == "en" and word.isascii() and word.isalpha():
            return STOP + word if self._is_stop_word(word) else self._stem(word)
        if self._language in languages.UNSPACED or (self._language in languages.NOT_LATIN and word.isascii()):
            return _lexicon("en")._term(word)
        if "'" in word:
            word = ELISION.sub("", word) if self._language in ("ca", "fr", "it") else word.removesuffix("'s")
        if self._is_stop_word(in_one_form(word)):
            return STOP + without_accents(word)
        # Accents go before stemming, or `université` and `universite` would get different stems.
        word = without_accents(word)
        if self._language not in languages.STEMMED or not (word.isalpha() or _LETTERS.fullmatch(word)):
            return word
        # After the article, a last ه can only be a ة without its dots, which the stemmer has to see.
        stem = self._stem(_ARABIC_DEFINITE.sub(r"\1ة", word) if self._language == "ar" else word)
        # Without its accent, the French -ée takes a second pass.
        return self._stem(stem) if self._language == "fr" else stem

    def _stem(self, word: str) -> str:
        if not hasattr(self._local, "stemmer"):  # Stemmers are not thread-safe.
            self._local.stemmer = Stemmer.Stemmer(languages.NAMES[self._language], 0)
        return str(self._local.stemmer.stemWord(word)) or word


@cache
def _lexicon(language: str) -> _Lexicon:
    return _Lexicon(language)
