"""A query in a collection of several languages. Each document meets it as its own language reads it."""

from dataclasses import dataclass

import numpy as np

from retrieval.base.arrays import Mask
from retrieval.index.snapshot import Snapshot
from retrieval.index.terms.reader import TermReader, idf
from retrieval.text.analyzer import Analyzer, Token
from retrieval.text.languages import language_of
from retrieval.text.words import Kind

_FOREIGN_SHARE = 0.5
"""What a document keeps of its score if the query is in another language, so that only names can match."""
# In a language of a few documents, no word would be rare.
_FEWEST_DOCUMENTS = 200
_KEPT_COUNTS = 20_000


@dataclass
class Reading:
    """A query's tokens in one language. It answers for that language's documents as `TermReader` does for all."""

    language: str
    tokens: list[Token]
    within: Mask
    size: int
    counts: dict[str, int]
    """How many of those documents hold each term that was asked about. It lasts as long as the snapshot."""
    terms: TermReader
    share: float = 1.0
    is_spoken: bool = False
    """Whether the query is in this language. Its words are then as rare as they would be in a collection of its own."""

    def count(self, term: str) -> int:
        if (found := self.counts.get(term)) is None:
            if len(self.counts) >= _KEPT_COUNTS:
                self.counts.clear()
            found = self.counts[term] = self.terms.count(term, self.within)
        return found

    def frequency(self, term: str) -> int:
        own = self.count(term)
        return own if self.is_spoken or not own else self.terms.frequency(term)

    def idf(self, frequency: int) -> float:
        size = max(self.size, min(self.terms.size, _FEWEST_DOCUMENTS)) if self.is_spoken else self.terms.size
        return idf(size, frequency)

    def compounds(self, term: str) -> list[str]:
        return list(filter(self.count, self.terms.compounds(term)))


def readings(snapshot: Snapshot, text: str) -> list[Reading]:
    """Return the query's tokens in each language of the collection.

    A stop word of the query's language is left out of all, or "the" would be a rare and telling word in German.
    """
    every = [
        Reading(
            analyzer.language,
            [t for t in analyzer.tokens(text) if t.kind is not Kind.CHARACTER],
            within,
            size,
            counts,
            snapshot.terms,
        )
        for analyzer, within, size, counts in snapshot.remembered("languages", lambda: _languages(snapshot))
    ]
    spoken = _spoken(every, text)
    common = {token.start for token in spoken.tokens if token.is_stop_word} if spoken else set()
    for reading in every:
        reading.tokens = [
            token for token in reading.tokens if not (token.is_stop_word or token.start in common)
        ]
        reading.is_spoken = reading is spoken
        reading.share = _FOREIGN_SHARE if spoken and not reading.is_spoken else 1.0
    return every


def _languages(snapshot: Snapshot) -> list[tuple[Analyzer, Mask, int, dict[str, int]]]:
    others = list(snapshot.other_languages.values())
    masks = [snapshot.alive & ~np.logical_or.reduce(others), *others]
    return [
        (analyzer, within, int(np.count_nonzero(within)), {})
        for analyzer, within in zip(snapshot.analyzers, masks, strict=True)
    ]


def _spoken(every: list[Reading], text: str) -> Reading | None:
    """Return the language whose documents know most of the query's words, unless that is a tie.

    A detector often takes a short question full of names for English, so it has one vote among the words.
    """
    votes = [sum([token.is_stop_word or one.count(token.term) > 0 for token in one.tokens]) for one in every]
    if sorted(votes)[-2] >= max(votes) - 1:
        detected = language_of(text)
        votes = [own + (one.language == detected) for own, one in zip(votes, every, strict=True)]
    return every[votes.index(max(votes))] if votes.count(max(votes)) == 1 else None
