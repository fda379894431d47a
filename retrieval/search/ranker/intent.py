"""What is wanted, from a query or from examples: weighted terms, texts to encode, and conditions."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from retrieval.base.arrays import Floats
from retrieval.documents import Stored
from retrieval.documents.checks import storable_ids
from retrieval.errors import InvalidInput, NotFound
from retrieval.index.plan import Alternative
from retrieval.index.snapshot import Snapshot
from retrieval.index.terms.reader import TermReader
from retrieval.search.parser.plain import PROSE_CHARACTERS, parse_plain
from retrieval.search.parser.tree import TEXT_FIELDS, InFields, Node
from retrieval.search.ranker.languages import Reading, readings
from retrieval.search.requests import Example, Similar, check_length
from retrieval.store import documents
from retrieval.text.analyzer import Token
from retrieval.text.languages import COMPOUNDING
from retrieval.text.words import Kind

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


@dataclass
class Intent:
    by_example: bool
    texts: list[tuple[str, float]]
    """What to encode, each with its weight in the sum."""
    term_weights: dict[str, float] = field(default_factory=dict)
    """For BM25, the terms that some document holds, each with its idf in its weight."""
    choices: dict[str, list[Alternative]] = field(default_factory=dict)
    """By the word that they stand for."""
    confined: list[Alternative] = field(default_factory=list)
    """In place of `term_weights` where documents have several languages."""
    field_terms: dict[str, float] = field(default_factory=dict)
    tokens: list[Token] = field(default_factory=list)
    """Of a query's text."""
    missing: list[Token] = field(default_factory=list)
    """Those of the tokens that match nothing."""
    conditions: list[Node] = field(default_factory=list)
    left_out: list[int] = field(default_factory=list)
    """The keys of examples."""
    example_keys: list[int | None] = field(default_factory=list)
    """For each of `texts`, the key of the document that it is."""
    vectors: dict[str, Floats] = field(default_factory=dict)
    """The request's own, by space."""
    exhaustive: bool = False
    typed: list[list[str]] = field(default_factory=list)
    """With typos or a prefix, each token of the query in order, as all the terms that it may stand for."""
    parsed: str | None = None
    corrections: list[dict[str, str]] = field(default_factory=list)
    highlighted: dict[str, float] = field(default_factory=dict)
    """Terms that are shown in a hit, though they are too many to rank by."""
    as_typed: frozenset[str] | None = None
    """If given, only these words are shown, and no others of their stems."""

    def add_alternative(self, word: str, alternative: Alternative) -> None:
        """The word's own term joins its alternatives, so that a document earns the best of them and not all."""
        group = self.choices.setdefault(word, [])
        group += [Alternative(word, self.term_weights.pop(word))] if word in self.term_weights else []
        if alternative.within is not None or all(
            one.term != alternative.term or one.within is not None for one in group
        ):
            group.append(alternative)

    def every_weight(self) -> dict[str, float]:
        others = {
            one.term: one.weight
            for group in (*self.choices.values(), self.confined)
            for one in reversed(group)
        }
        return self.highlighted | self.field_terms | others | self.term_weights


def from_query(snapshot: Snapshot, query: str, syntax: bool | None) -> Intent:
    text, conditions, quoted = parse_plain(snapshot.analyzers, query, syntax)
    intent = Intent(by_example=False, texts=[(text, 1.0)], conditions=conditions)
    # In a script without spaces one character is too little to match on: ガス would find カス.
    tokens = snapshot.analyzer.tokens(text)
    intent.tokens = [token for token in tokens if not token.is_stop_word and token.kind is not Kind.CHARACTER]
    _weigh_in_fields(snapshot, intent)
    if not (snapshot.other_languages and _weigh_in_each_language(snapshot, intent, text)):
        weigh_tokens(snapshot, intent, intent.tokens or list(snapshot.analyzer.tokens(quoted)))
    intent.missing = [token for token in intent.missing if token.term not in intent.field_terms]
    return intent


def _weigh_in_fields(snapshot: Snapshot, intent: Intent) -> None:
    for term in {token.term: None for token in intent.tokens}:
        if frequency := snapshot.fields.frequency(term):
            intent.field_terms[term] = FIELD_WEIGHT * snapshot.terms.idf(
                frequency + snapshot.terms.frequency(term)
            )


def weigh_tokens(snapshot: Snapshot, intent: Intent, tokens: Sequence[Token]) -> None:
    compounding = snapshot.analyzer.language in COMPOUNDING and len(intent.texts[0][0]) <= PROSE_CHARACTERS
    intent.term_weights, found = _weights(snapshot.terms, tokens, compounding)
    intent.missing = [token for token in intent.tokens if token.term not in found]


def _weigh_in_each_language(snapshot: Snapshot, intent: Intent, text: str) -> bool:
    """Give each document the query's weights in its own language. Return whether any word was left to weigh."""
    placed, matched = dict[tuple[int, int], Token](), set()
    for reading in readings(snapshot, text):
        compounding = reading.language in COMPOUNDING and len(text) <= PROSE_CHARACTERS
        placed = {token[:2]: token for token in reading.tokens} | placed
        if compounding or any(reading.count(token.term) for token in reading.tokens):
            weights, found = _weights(reading, reading.tokens, compounding)
            intent.confined += [
                Alternative(term, reading.share * weights[term], reading.within) for term in weights
            ]
            matched |= {token[:2] for token in reading.tokens if token.term in found}
    intent.tokens = sorted(placed.values(), key=lambda token: token.start)
    intent.missing = [token for token in intent.tokens if token[:2] not in matched]
    return bool(placed)


def _weights(
    terms: TermReader | Reading, tokens: Sequence[Token], compounding: bool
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


def from_examples(snapshot: Snapshot, request: Similar) -> Intent:
    if not (request.positive or request.q.strip()):
        raise InvalidInput("Give at least one positive example, by id or by text.")
    examples = (*request.positive, *request.negative)
    for example in examples:
        check_length(example.text or "")
    found = _stored(snapshot, [example.id for example in examples if example.id is not None])
    intent = Intent(by_example=True, texts=[], left_out=[one.key for one in found.values()])

    def text_of(example: Example, syntax: bool | None) -> str:
        if example.id is not None:
            return found[example.id].full_text
        text, conditions, _ = parse_plain(snapshot.analyzers, example.text or "", syntax)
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
    intent.example_keys = [one.key if one else None for one in stored]
    titles = [one.title if one else "" for one in stored]
    intent.term_weights = _heaviest_terms(snapshot, intent.texts, titles, _EXAMPLE_TERMS)
    return intent


def _stored(snapshot: Snapshot, ids: list[str]) -> dict[str, Stored]:
    with snapshot.database.reading() as connection:
        found = {
            one.id: one for one in documents.stored(connection, snapshot.state.key, "id", storable_ids(ids))
        }
    if missing := [id for id in ids if id not in found]:
        raise NotFound(f"There is no document with the id {missing[0]!r}.", "document_not_found")
    return found


def _heaviest_terms(
    snapshot: Snapshot, texts: Sequence[tuple[str, float]], titles: Sequence[str], count: int
) -> dict[str, float]:
    """Return the BM25 weights of the heaviest terms in Rocchio's sum of unit TF-IDF vectors."""
    idf: dict[str, float] = {}
    summed: defaultdict[str, float] = defaultdict(float)
    for (text, share), title in zip(texts, titles, strict=True):
        terms = snapshot.analyzer_of(text).terms
        counts = Counter(terms(text) + terms(title) * _TITLE_REPEATS)
        for term in counts.keys() - idf.keys():
            frequency = snapshot.terms.frequency(term)
            idf[term] = snapshot.terms.idf(frequency) if frequency else 0.0
        vector = {term: (1 + math.log(n)) * idf[term] for term, n in counts.items() if idf[term]}
        length = math.hypot(*vector.values())
        for term, value in vector.items():
            summed[term] += share * value / length
    best = sorted((term for term in summed if summed[term] > 0), key=lambda term: (-summed[term], term))
    return {term: summed[term] * idf[term] for term in best[:count]}
