"""Text to terms, the same for documents, queries, the keyword index and highlights."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import asdict, dataclass
from functools import cache, lru_cache
from itertools import chain, compress, repeat
from typing import Any, NamedTuple, TypeVar

import regex
import Stemmer

from retrieval.errors import Conflict
from retrieval.text import languages
from retrieval.text.words import PLAIN_RUN, Kind, plain_run_spellings, without_accents, words

VERSION = 1
STOP = "_"
"""Starts the term of a stop word. Phrases need those terms; nothing else sees them."""

_ASIDE = "\t"
"""Stands on both sides of a whole identifier in a chunk's terms."""
_LONGEST_TERM = 128
_LONGEST_CACHED = 48
_CACHE_SIZE = 150_000
_FEW_TERMS = 20
_ELISION = regex.compile(r"^(?:[cdjlmnst]|qu|un|[a-z]*ll|lorsqu|puisqu|jusqu)'(?=.)")
_LETTERS = regex.compile(r"[\p{L}\p{M}']+")
# Lowers ASCII and blanks the punctuation that can never be inside a word. Other bytes pass through.
_CHUNKS = bytes(
    byte if byte > 127 else ord(chr(byte).lower()) if chr(byte).isalnum() or chr(byte) in "'-_.+#" else 32
    for byte in range(256)
)
_ODD = bytes(ord("_") if byte > 127 else byte for byte in range(256))
T = TypeVar("T")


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

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def terms(self, text: str) -> list[str]:
        """What a text is about: its terms in order, without stop words."""
        return list(chain.from_iterable(map(_lexicon(self.language).content.__getitem__, _chunks(text))))

    def indexed(self, text: str) -> str:
        """`phrase`, then the whole identifiers, which would otherwise stand between a phrase's words."""
        pieces = self._pieces(text)
        return " ".join([*pieces[::2], *pieces[1::2]])

    def phrase(self, text: str) -> list[str]:
        """The terms in order, stop words included."""
        return " ".join(self._pieces(text)[::2]).split()

    def _pieces(self, text: str) -> list[str]:
        return " ".join(map(_lexicon(self.language).joined.__getitem__, _chunks(text))).split(_ASIDE)

    def tokens(self, text: str) -> Iterator[Token]:
        """Every term with its place in the text. Far slower, so for short texts."""
        return _lexicon(self.language).tokens(text)

    def find(self, text: str, wanted: Set[str]) -> list[Token]:
        """The `tokens` whose terms are wanted, stop words aside, without tokenising the rest."""
        lexicon, data = _lexicon(self.language), b" " + _blanked(text) + b" "
        if self.language == "en" and len(wanted) <= _FEW_TERMS:
            places = _places_by_prefix(data, _prefixes(frozenset(wanted)))
        else:
            places = _places_of(
                data, (c for c in set(data.split()) if not wanted.isdisjoint(lexicon.content[c]))
            )
        found, last, start, is_ascii = [], 0, 0, text.isascii()
        for at, chunk in sorted(places):
            start = at if is_ascii else start + len(data[last:at].decode())
            last = at
            for first, end, term, kind in lexicon.candidates(chunk, wanted):
                if term in wanted:
                    found.append(Token(start + first, start + end, term, kind))
        return found


@lru_cache(maxsize=16)
def _prefixes(terms: frozenset[str]) -> set[bytes]:
    """An English stem differs from its word in the last two letters at most, as `probabl` does."""
    return {t[: max(2, len(t) - 2) if t.isalpha() and not t.endswith("ie") else 1].encode() for t in terms}


def _places_by_prefix(data: bytes, prefixes: set[bytes]) -> set[tuple[int, bytes]]:
    """The chunks that may hold the terms, each with the place of the space before it."""
    places = set()
    # A chunk with an accent or an underscore need not look like its term, so all those are tried.
    odd = data.translate(_ODD) if b"_" in data or not data.isascii() else b""
    for searched, needle in [*zip(repeat(data), prefixes), (odd, b"_")]:
        at = searched.find(needle)
        while at >= 0:
            if searched is odd or not 96 < data[at - 1] < 123:
                before = data.rfind(b" ", 0, at)
                at = data.find(b" ", at)
                places.add((before, data[before + 1 : at]))
            at = searched.find(needle, at + 1)
    return places


def _places_of(data: bytes, chunks: Iterable[bytes]) -> set[tuple[int, bytes]]:
    places = set()
    for chunk in chunks:
        at = -1
        while (at := data.find(b" " + chunk + b" ", at + 1)) >= 0:
            places.add((at, chunk))
    return places


def _blanked(text: str) -> bytes:
    """As many characters as the text, so that places in one are places in the other."""
    return text.encode(errors="replace").translate(_CHUNKS).replace(b". ", b"  ")


def _chunks(text: str) -> list[bytes]:
    return _blanked(text).split()


class _Memo(dict[Any, T]):
    """A dict lookup through `map` never enters Python code, which makes it several times `lru_cache`'s speed."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __missing__(self, key: bytes | str) -> T:
        value = self._compute(key)
        if len(key) <= _LONGEST_CACHED:
            if len(self) >= _CACHE_SIZE:
                self.clear()
            self[key] = value
        return value


def _in_plain_run(run: str, wanted: Set[str]) -> Iterator[Token]:
    spellings = plain_run_spellings(run)
    for at in compress(range(len(spellings)), map(wanted.__contains__, spellings)):
        kind = Kind.PAIR if at % 2 else Kind.CHARACTER if len(run) > 1 else Kind.WORD
        yield Token(at // 2, at // 2 + len(spellings[at]), spellings[at], kind)


def _set_aside(token: Token) -> str:
    return f"{_ASIDE}{token.term}{_ASIDE}" if token.kind is Kind.IDENTIFIER else token.term


class _Lexicon:
    """One language's terms for the chunks of text seen so far."""

    def __init__(self, language: str) -> None:
        self._language = language
        self._is_stop_word = languages.stop_word_test(language)
        self._local = threading.local()
        self._term_of = _Memo(self._term)
        self.joined = _Memo(lambda chunk: " ".join(self._terms(chunk)))
        self.content = _Memo(lambda chunk: tuple(t.strip(_ASIDE) for t in self._terms(chunk) if t[0] != STOP))
        self._placed = _Memo(lambda chunk: tuple(self.tokens(chunk.decode())))

    def tokens(self, text: str) -> Iterator[Token]:
        for start, end, spelling, kind in words(text):
            term = self._term_of[spelling] if kind is Kind.WORD else without_accents(spelling)
            if term:
                yield Token(start, end, term[:_LONGEST_TERM], kind)

    def candidates(self, chunk: bytes, wanted: Set[str]) -> Iterable[Token]:
        """Some of the chunk's tokens, with all that are wanted among them."""
        if len(chunk) <= _LONGEST_CACHED:
            return self._placed[chunk]
        found, start = [], 0
        for number, piece in enumerate(PLAIN_RUN.split(chunk.decode())):
            tokens = _in_plain_run(piece, wanted) if number % 2 else self._placed[piece.encode()]
            found += [Token(start + first, start + end, term, kind) for first, end, term, kind in tokens]
            start += len(piece)
        return found

    def _terms(self, chunk: bytes) -> Sequence[str]:
        # Nearly every chunk of English is a word or hyphenated words, which need no regular expression.
        if chunk.isalnum():
            return (self._term_of[chunk.decode()][:_LONGEST_TERM],)
        if chunk.rstrip(b".").replace(b"-", b"").isalpha():
            parts = chunk.rstrip(b".").decode().split("-")
            return [self._term_of[part][:_LONGEST_TERM] for part in parts if part]
        terms: list[str] = []
        for number, piece in enumerate(PLAIN_RUN.split(chunk.decode())):
            if piece:
                terms += plain_run_spellings(piece) if number % 2 else map(_set_aside, self.tokens(piece))
        return terms

    def _term(self, word: str) -> str:
        if self._language in languages.UNSPACED or (self._language in languages.NOT_LATIN and word.isascii()):
            return _lexicon("en")._term(word)
        if "'" in word:
            word = _ELISION.sub("", word) if self._language in ("ca", "fr", "it") else word.removesuffix("'s")
        if self._is_stop_word(word):
            return STOP + without_accents(word)
        # Accents go before stemming, or `université` and `universite` would get different stems.
        word = without_accents(word)
        if self._language == "none" or not (word.isalpha() or _LETTERS.fullmatch(word)):
            return word
        stem = self._stem(word)
        # Without its accent, the French -ée takes a second pass.
        return self._stem(stem) if self._language == "fr" else stem

    def _stem(self, word: str) -> str:
        if not hasattr(self._local, "stemmer"):  # Stemmers are not thread-safe.
            self._local.stemmer = Stemmer.Stemmer(languages.NAMES[self._language], 0)
        return str(self._local.stemmer.stemWord(word)) or word


@cache
def _lexicon(language: str) -> _Lexicon:
    return _Lexicon(language)
