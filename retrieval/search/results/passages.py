"""The best passages of some documents, ranked by the features and spaces that rank documents."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from retrieval.base import budget
from retrieval.base.arrays import Array, unit
from retrieval.documents import Json, Stored
from retrieval.engine.places import occurrences_in
from retrieval.engine.protocol import DECIMALS
from retrieval.search.ranker.features import STORED, Raw, Scale, Sense, Words
from retrieval.search.view import View
from retrieval.text.analysis import Source, analyse
from retrieval.text.passages import Passage, page_at, passages_of

_MOST_SCORED = 400
_MOST_ENCODED = 12
"""A pretrained model is so slow that it reads only the passages that are best without it."""


class Found(NamedTuple):
    document: Stored
    passage: Passage
    score: float = 0.0

    @property
    def text(self) -> str:
        return self.document.text[self.passage.start : self.passage.end]

    @property
    def title(self) -> str:
        return " ".join(dict.fromkeys([self.document.title, *self.passage.headings])).strip()

    def to_json(self) -> Json:
        start, end, headings = self.passage
        shown = {"text": self.text, "start": start, "end": end, "score": round(self.score, DECIMALS)}
        return shown | {"headings": list(headings), **page_at(self.document.text, start)}


def best_passages(
    view: View,
    documents: Sequence[Stored],
    words: Words,
    senses: Mapping[str, Sense],
    count: int,
    length: int,
) -> list[Found]:
    """Return passages that do not overlap, the best first. Equal ones come in the order of the documents."""
    every = [Found(one, passage) for one in documents for passage in passages_of(one.text, length)]
    if not (found := _likeliest(view, every, words, max(_MOST_SCORED, 3 * count))):
        return []
    by_words = _word_features(view, found, words)
    learned = {name: sense for name, sense in senses.items() if sense.feature != STORED}
    best = _apart(found, _scores(view, words, found, by_words, learned), max(count, _MOST_ENCODED))
    if readers := {
        name: own for name, own in senses.items() if name in view.stored and view.stored[name].reads_text
    }:
        rows = [row for row, _ in best[:_MOST_ENCODED]]
        again = _scores(view, words, [found[row] for row in rows], by_words[rows], learned | readers).tolist()
        rest = [(row, min(score, *again)) for row, score in best[_MOST_ENCODED:]]
        best = sorted(zip(rows, again, strict=True), key=lambda pair: -pair[1]) + rest
    return [found[row]._replace(score=score) for row, score in best[:count]]


def _likeliest(view: View, every: list[Found], words: Words, most: int) -> list[Found]:
    """In long documents, a quick look for the query's words says which passages are worth analysing."""
    if len(every) <= most:
        return every
    weights = {
        term: float(words.words[int(word), 0])
        for term, (word, _) in zip(words.terms, words.spellings, strict=True)
    }
    held, matches, last = [], [], None
    for document, (start, end, _), _ in every:
        if document is not last:
            budget.check()
            matches, last = (
                view.analyzer.for_language(document.language).find(document.text, frozenset(weights)),
                document,
            )
        own = {term for _, _, term in matches[bisect_left(matches, (start,)) : bisect_left(matches, (end,))]}
        held.append(sum(weights[term] for term in sorted(own)))
    return [every[row] for row in np.sort(np.argsort(np.negative(held), kind="stable")[:most]).tolist()]


def _word_features(view: View, found: Sequence[Found], words: Words) -> Array:
    """A passage's headings are its title."""
    sources = (
        Source(
            row, view.analyzer.for_language(one.document.language), [("title", one.title), ("text", one.text)]
        )
        for row, one in enumerate(found)
    )
    occurrences = occurrences_in(analyse(sources), words.terms)
    return words.features(occurrences, max(float(occurrences.shapes[:, 0].mean()), 1))


def _scores(
    view: View, words: Words, found: Sequence[Found], by_words: Array, senses: Mapping[str, Sense]
) -> Array:
    budget.check()
    vectors = [
        unit(view.space(name).encode(f"{one.title}\n{one.text}".strip() for one in found)) for name in senses
    ]
    cosines = [
        np.where(rows.any(axis=1), rows @ sense.nearest.vector, np.nan).astype(np.float64)
        for rows, sense in zip(vectors, senses.values(), strict=True)
    ]
    # No engine has scored a passage, so its first feature stands in for that.
    raw = Raw(by_words[:, 0].astype(np.float64), by_words, cosines, vectors)
    return Scale(view, False, words, senses, raw, None).scores


def _apart(found: Sequence[Found], scores: Array, count: int) -> list[tuple[int, float]]:
    best: list[tuple[int, float]] = []
    for row in np.argsort(-scores.round(DECIMALS), kind="stable").tolist():
        document, (start, end, _), _ = found[row]
        taken = (found[other].passage for other, _ in best if found[other].document is document)
        if not any(start < other.end and other.start < end for other in taken):
            best.append((row, float(scores[row])))
        if len(best) == count:
            break
    return best
