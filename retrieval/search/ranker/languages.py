"""A query in a collection of several languages. Each document meets it as its own language reads it."""

from dataclasses import dataclass

from retrieval.search.view import Lexicon, View, idf
from retrieval.text.analyzer import Token
from retrieval.text.languages import language_of
from retrieval.text.words import Kind

_FOREIGN_SHARE = 0.5
"""What a document keeps of its score if the query is in another language, so that only names can match."""
# In a language of a few documents, no word would be rare.
_FEWEST_DOCUMENTS = 200


@dataclass
class Reading:
    """A query's tokens in one language. It answers for that language's documents as `Lexicon` does for all."""

    language: str
    tokens: list[Token]
    own: Lexicon
    every: Lexicon
    share: float = 1.0
    is_spoken: bool = False
    """Whether the query is in this language. Its words are then as rare as they would be in a collection of its own."""

    def frequency(self, term: str) -> int:
        own = self.own.frequency(term)
        return own if self.is_spoken or not own else self.every.frequency(term)

    def idf(self, frequency: int) -> float:
        size = (
            max(self.own.size, min(self.every.size, _FEWEST_DOCUMENTS)) if self.is_spoken else self.every.size
        )
        return idf(size, frequency)

    def compounds(self, term: str) -> list[str]:
        return self.own.compounds(term)


def readings(view: View, text: str) -> list[Reading]:
    """Return the query's tokens in each language of the collection.

    A stop word of the query's language is left out of all, or "the" would be a rare and telling word in German.
    """
    every = [
        Reading(
            analyzer.language,
            [t for t in analyzer.tokens(text) if t.kind is not Kind.CHARACTER],
            own,
            view.lexicon,
        )
        for analyzer, own in view.languages.items()
    ]
    for reading in every:
        reading.own.of([token.term for token in reading.tokens])
    spoken = _spoken(every, text)
    common = {token.start for token in spoken.tokens if token.is_stop_word} if spoken else set()
    for reading in every:
        reading.tokens = [
            token for token in reading.tokens if not (token.is_stop_word or token.start in common)
        ]
        reading.is_spoken = reading is spoken
        reading.share = _FOREIGN_SHARE if spoken and not reading.is_spoken else 1.0
    return every


def _spoken(every: list[Reading], text: str) -> Reading | None:
    """Return the language whose documents know most of the query's words, unless that is a tie.

    A detector often takes a short question full of names for English, so it has one vote among the words.
    """
    votes = [
        sum([token.is_stop_word or one.own.frequency(token.term) > 0 for token in one.tokens])
        for one in every
    ]
    if sorted(votes)[-2] >= max(votes) - 1:
        detected = language_of(text)
        votes = [own + (one.language == detected) for own, one in zip(votes, every, strict=True)]
    return every[votes.index(max(votes))] if votes.count(max(votes)) == 1 else None
