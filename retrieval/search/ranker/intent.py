"""What is wanted, from a query or from examples: weighted terms, texts to encode, and conditions."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from operator import itemgetter

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.documents import Stored
from retrieval.engine.protocol import Alternative, Term
from retrieval.engine.tree import TEXT_FIELDS, Among, InFields, Node, Not, Pattern, all_of
from retrieval.errors import InvalidInput, NotFound
from retrieval.search.parser.plain import PROSE_CHARACTERS, parse_plain
from retrieval.search.requests import Example, Similar, check_length
from retrieval.search.view import Lexicon, View, idf
from retrieval.text.analyzer import Analyzer, Token
from retrieval.text.forms import STOP, Kind
from retrieval.text.languages import COMPOUNDING

FIELD_WEIGHT = 0.25
"""What a word in the metadata earns, beside one occurrence in a text of the usual length."""
_COMPOUND_WEIGHT = 0.5
# `KX-4471` should not be outvoted by every other `KX`.
_IDENTIFIER_PART_WEIGHT = 0.3
_RARE_IDENTIFIER = 10
_EXAMPLE_TERMS = 80
_TITLE_REPEATS = 2
"""An example's title is counted this many more times, since it names what the text is about."""
_NEGATIVE_WEIGHT = 0.5
_SECOND = itemgetter(1)


@dataclass
class Intent:
    by_example: bool
    texts: list[tuple[str, float]]
    """What to encode, each with its weight in the sum."""
    term_weights: dict[str, float] = field(default_factory=dict)
    """For BM25, the terms that some document holds, each with its idf in its weight."""
    choices: dict[str, list[Alternative]] = field(default_factory=dict)
    """By the word that they stand for."""
    by_language: list[Term] = field(default_factory=list)
    """In place of `term_weights` where documents have several languages."""
    field_terms: dict[str, float] = field(default_factory=dict)
    tokens: list[Token] = field(default_factory=list)
    """Of a query's text."""
    missing: list[Token] = field(default_factory=list)
    """Those of the tokens that match nothing."""
    conditions: list[Node] = field(default_factory=list)
    gaps: dict[tuple[str, str], int] = field(default_factory=dict)
    """For the terms of each two tokens that follow each other, how many words on the second stands."""
    is_blank: bool = False
    """Whether nothing is asked, so that everything matches."""
    example_docs: list[int | None] = field(default_factory=list)
    """For each of `texts`, the doc id of the document that it is."""
    vectors: dict[str, Floats] = field(default_factory=dict)
    """The request's own, by space."""
    exhaustive: bool = False
    typed: list[list[str]] = field(default_factory=list)
    """With typos or a prefix, each token of the query in order, as all the terms that it may stand for."""
    parsed: str | None = None
    patterns: list[Pattern] = field(default_factory=list)
    """All that a Boolean query asks for, in any field."""
    unmatched: list[str] = field(default_factory=list)
    """Those of its terms that no document matches."""
    excluded: list[str] = field(default_factory=list)
    """What a plain query leaves out with a dash."""
    corrections: list[dict[str, str]] = field(default_factory=list)
    highlighted: dict[str, float] = field(default_factory=dict)
    """Terms that are shown in a hit, though they are too many to rank by."""
    as_typed: frozenset[str] | None = None
    """If given, only these words are shown, and no others of their stems."""

    def add_alternatives(self, word: str, alternatives: Sequence[Alternative]) -> None:
        """The word's own term joins them, so that a document earns the best of them and not all."""
        group = self.choices.setdefault(word, [])
        group += [Alternative(word, self.term_weights.pop(word))] if word in self.term_weights else []
        held = {term for term, _, holders in group if holders is None}
        group += (
            [one for one in alternatives if one[0] not in held or one[2] is not None]
            if held
            else alternatives
        )

    @property
    def scope(self) -> Node:
        return all_of(*self.conditions)

    @property
    def plain_weights(self) -> dict[str, float]:
        """The terms that have no alternatives, each at the most that it earns in any language."""
        return {term: weight for term, weight, _ in sorted(self.by_language, key=_SECOND)} | self.term_weights

    def weights_for_spaces(self) -> dict[str, float]:
        """Weigh the words that match. A model reads every text in one language, and knows no other's stems."""
        weights = (
            self.field_terms
            | self.term_weights
            | {own[0].term: own[0].weight for own in self.choices.values()}
        )
        if own := {one.term: one.weight for one in self.by_language}:
            mean, missing = sum(own.values()) / len(own), set(self.missing)
            weights |= {
                token.term: own.get(token.term, mean) for token in self.tokens if token not in missing
            }
        return weights

    def every_weight(self) -> dict[str, float]:
        others = {one.term: one.weight for group in self.choices.values() for one in reversed(group)}
        return self.highlighted | self.field_terms | others | self.plain_weights


def from_query(view: View, query: str, syntax: bool | None) -> Intent:
    text, conditions, quoted = parse_plain(view.analyzers, query, syntax)
    intent = Intent(by_example=False, texts=[(text, 1.0)], conditions=conditions)
    tokens = _words_in(view.analyzer, text)
    intent.tokens = [token for token in tokens if token.term[0] != STOP]
    view.lexicon.look_up([token.term for token in intent.tokens])
    _weigh_in_fields(view, intent)
    if not (view.languages and _weigh_in_each_language(view, intent, text, tokens)):
        weigh_tokens(view, intent, intent.tokens or list(view.analyzer.tokens(quoted)))
    intent.missing = [token for token in intent.missing if token.term not in intent.field_terms]
    for first, second in pairwise(intent.tokens):
        intent.gaps.setdefault(
            (first.term, second.term), 1 + len(text[first.end : second.start].strip("-").split())
        )
    return intent


def _words_in(analyzer: Analyzer, text: str) -> list[Token]:
    """In a script without spaces one character is too little to match on: ガス would find カス."""
    return [token for token in analyzer.tokens(text) if token.kind is not Kind.CHARACTER]


def _weigh_in_fields(view: View, intent: Intent) -> None:
    for term in {token.term: None for token in intent.tokens}:
        if (counts := view.lexicon[term]).in_fields:
            intent.field_terms[term] = FIELD_WEIGHT * view.lexicon.idf(counts.in_fields + counts.documents)


def weigh_tokens(view: View, intent: Intent, tokens: Sequence[Token]) -> None:
    compounding = view.analyzer.language in COMPOUNDING and len(intent.texts[0][0]) <= PROSE_CHARACTERS
    intent.term_weights, found = _weights(view.lexicon, tokens, compounding)
    intent.missing = [token for token in intent.tokens if token.term not in found]


def _weigh_in_each_language(view: View, intent: Intent, text: str, tokens: list[Token]) -> bool:
    """Give each document the query's weights in its own language. Return whether any word was left to weigh.

    A stop word of the query's language is left out of all, or "the" would be a rare and telling word in German.
    """
    readings = [
        Reading(analyzer.language, own, view.lexicon, words)
        for (analyzer, own), words in zip(
            view.languages.items(), zip(*view.in_each_language(text, tokens), strict=True), strict=False
        )
        if analyzer is view.analyzer or analyzer.language in COMPOUNDING or any(map(_SECOND, words))
    ]
    spoken = _spoken(readings) if len(readings) > 1 else next(iter(readings), None)
    kept = [at for at in range(len(tokens)) if not spoken or spoken.words[at][0][:1] != STOP]
    placed, matched = dict[int, Token](), set[int]()
    for reading in readings:
        reading.is_spoken, share = (
            reading is spoken,
            _FOREIGN_SHARE if spoken and reading is not spoken else 1.0,
        )
        compounding, own = reading.language in COMPOUNDING and len(text) <= PROSE_CHARACTERS, {}
        for at in kept:
            term, frequency = reading.words[at]
            if term[:1] not in STOP and (frequency or compounding or at not in placed):
                own[at] = tokens[at] if term == tokens[at].term else tokens[at]._replace(term=term)
        if own:
            weights, found = _weights(reading, list(own.values()), compounding)
            intent.by_language += [
                Term(term, share * weight, reading.own.within) for term, weight in weights.items()
            ]
            matched.update([at for at, token in own.items() if token.term in found])
            placed = own | placed
    intent.tokens = list(map(placed.__getitem__, sorted(placed)))
    intent.missing = list(map(placed.__getitem__, sorted(placed.keys() - matched)))
    return bool(placed)


def _weights(
    terms: "Lexicon | Reading", tokens: Sequence[Token], compounding: bool
) -> tuple[dict[str, float], set[str]]:
    """Return the terms' weights, and the tokens' terms that match a document, whole or inside a compound."""
    counts: defaultdict[str, float] = defaultdict(float)
    identifier_end = -1
    for token in tokens:
        counts[token.term] += _IDENTIFIER_PART_WEIGHT if token.end <= identifier_end else 1
        if token.kind is Kind.IDENTIFIER and 0 < terms.frequency(token.term) <= _RARE_IDENTIFIER:
            identifier_end = token.end
    weights = {
        term: (1 + math.log(count) if count > 1 else count) * terms.idf(frequency)
        for term, count in counts.items()
        if (frequency := terms.frequency(term))
    }
    found = set(weights)
    for term in counts if compounding else ():
        for compound in terms.compounds(term):
            # A compound is rarer than its part, but says no more about the query.
            idf = terms.idf(max(terms.frequency(compound), terms.frequency(term)))
            weights.setdefault(compound, _COMPOUND_WEIGHT * idf)
            found.add(term)
    return weights, found


def from_examples(view: View, request: Similar) -> Intent:
    if not (request.positive or request.q.strip()):
        raise InvalidInput("Give at least one positive example, by id or by text.")
    examples = (*request.positive, *request.negative)
    for example in examples:
        check_length(example.text or "")
    found = _stored(view, [example.id for example in examples if example.id is not None])
    intent = Intent(by_example=True, texts=[])
    intent.conditions += [Not(Among(np.array([one.doc_id for one in found.values()])))] if found else []

    def text_of(example: Example, syntax: bool | None) -> str:
        if example.id is not None:
            return found[example.id].full_text
        text, conditions, _ = parse_plain(view.analyzers, example.text or "", syntax)
        intent.conditions += [InFields(TEXT_FIELDS, condition) for condition in conditions]
        return text

    syntax = None if request.syntax is None else request.syntax is True
    positive = [text_of(Example(text=request.q), syntax)] if request.q.strip() else []
    positive += [text_of(example, bool(syntax)) for example in request.positive]
    negative = [text_of(example, False) for example in request.negative]
    for texts, share in ((positive, 1.0), (negative, -_NEGATIVE_WEIGHT)):
        intent.texts += [(text, share / len(texts)) for text in texts]
    stored = [None] * bool(request.q.strip()) + [
        None if one.id is None else found[one.id] for one in examples
    ]
    intent.example_docs = [one.doc_id if one else None for one in stored]
    titles = [one.title if one else "" for one in stored]
    intent.term_weights = _heaviest_terms(view, intent.texts, titles, _EXAMPLE_TERMS)
    return intent


def _stored(view: View, ids: list[str]) -> dict[str, Stored]:
    found = view.named(ids)
    if missing := [id for id in ids if id not in found]:
        raise NotFound(f"There is no document with the id {missing[0]!r}.", "document_not_found")
    return found


def _heaviest_terms(
    view: View, texts: Sequence[tuple[str, float]], titles: Sequence[str], count: int
) -> dict[str, float]:
    """Return the BM25 weights of the heaviest terms in Rocchio's sum of unit TF-IDF vectors."""
    idf: dict[str, float] = {}
    summed: defaultdict[str, float] = defaultdict(float)
    for (text, share), title in zip(texts, titles, strict=True):
        terms = view.analyzer_of(text).terms
        counts = Counter(terms(text) + terms(title) * _TITLE_REPEATS)
        view.lexicon.look_up(counts)
        for term in counts:
            idf[term] = view.lexicon.idf(frequency) if (frequency := view.lexicon.frequency(term)) else 0.0
        vector = {term: (1 + math.log(n)) * idf[term] for term, n in counts.items() if idf[term]}
        length = math.hypot(*vector.values())
        for term, value in vector.items():
            summed[term] += share * value / length
    best = sorted((term for term in summed if summed[term] > 0), key=lambda term: (-summed[term], term))
    return {term: summed[term] * idf[term] for term in best[:count]}


_FOREIGN_SHARE = 0.5
"""What a document keeps of its score if the query is in another language, so that only names can match."""
# In a language of a few documents, no word would be rare.
_FEWEST_DOCUMENTS = 200
_UNSEEN = 0.1
"""What a word that no document of a language holds is counted as."""


@dataclass(slots=True)
class Reading:
    """A query's tokens in one language. It answers for that language's documents as `Lexicon` does for all."""

    language: str
    own: Lexicon
    every: Lexicon
    words: Sequence[tuple[str, int]]
    """For each token, its term in this language, and how many of the language's documents hold that."""
    is_spoken: bool = False
    """Whether the query is in this language. Its words are then as rare as they would be in a collection of its own."""

    def frequency(self, term: str) -> int:
        own = self.own[term].documents
        return own if self.is_spoken or not own else self.every.frequency(term)

    def idf(self, frequency: int) -> float:
        size = (
            max(self.own.size, min(self.every.size, _FEWEST_DOCUMENTS)) if self.is_spoken else self.every.size
        )
        return idf(size, frequency)

    def compounds(self, term: str) -> list[str]:
        return self.own.compounds(term)


def _spoken(every: list[Reading]) -> Reading | None:
    """Return the language whose documents know most of the query's words, unless that is a tie.

    Names are known in every language, so the one in which the words are likeliest has one more vote.
    """
    votes = [len([term for term, frequency in one.words if frequency or term[:1] == STOP]) for one in every]
    if sorted(votes)[-2] >= max(votes) - 1:
        chances = [
            sum(
                [
                    math.log((frequency + _UNSEEN) / max(one.own.size, _FEWEST_DOCUMENTS))
                    for _, frequency in one.words
                ]
            )
            for one in every
        ]
        votes = [own + (chance == max(chances)) for own, chance in zip(votes, chances, strict=True)]
    return every[votes.index(max(votes))] if votes.count(max(votes)) == 1 else None
