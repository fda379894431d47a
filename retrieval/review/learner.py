"""The model that orders the review queue, fitted afresh for each request."""

from collections.abc import Sequence

import numpy as np

from retrieval.base.arrays import Array, DocIds, Mask, mask_of, unit
from retrieval.base.network import ACTIVATIONS
from retrieval.classify.evidence import MOST_WORDS, as_written
from retrieval.classify.features import Rows, filled_spaces
from retrieval.classify.svm import Linear
from retrieval.documents import Stored
from retrieval.engine.protocol import Keywords, Nearest, Order, Query, Term
from retrieval.engine.tree import Among
from retrieval.review import bags, blend
from retrieval.review.bags import Bags
from retrieval.review.blend import Features, Sizes, fit_blend
from retrieval.review.judged import in_random_order
from retrieval.search.view import View

PRESUMED = 300
"""Unreviewed documents that stand in for the bulk of the collection, which lacks the label."""
MOST_ACCEPTED, MOST_REJECTED = 1000, 1500
CODE_LENGTHS = {"detail": (0.18, 1.0), "topic": (0.05, 0.5)}
"""The length of each space's code beside words of length one, and then among the codes alone.

A pretrained or supplied vector counts as much as `detail`.
"""
SHORTLIST = 400
QUERY_TERMS = 40
SETTINGS = {
    "experts": {name: expert._asdict() for name, expert in blend.EXPERTS.items()},
    "folds": blend.FOLDS,
    "sharpness": blend.SHARPNESS,
    "presumed": PRESUMED,
    "presumed_weight": blend.PRESUMED_WEIGHT,
    "code_lengths": CODE_LENGTHS,
    "title_length": bags.TITLE_LENGTH,
    "pair_weight": bags.PAIR_WEIGHT,
    "sample": bags.SAMPLE,
    "shortlist": SHORTLIST,
}
"""For the report."""
_READ_TERMS = 1_000_000
_FAINTEST = 0.15


def _spaces(view: View) -> dict[str, tuple[float, float]]:
    lengths = dict(CODE_LENGTHS) if view.model else {}
    return lengths | {space.name: CODE_LENGTHS["detail"] for space in filled_spaces(view)}


class Learner:
    def __init__(self, view: View, bags: Bags, examples: tuple[Mask, Mask], unreviewed: Mask) -> None:
        """`examples` are the accepted, of which there must be one, and the rejected."""
        self._view, self._bags, self._spaces = view, bags, _spaces(view)
        # Another seed than the recall sample's, which must play no part in what is found.
        limits = zip((*examples, unreviewed), (MOST_ACCEPTED, MOST_REJECTED, PRESUMED), strict=True)
        docs = [in_random_order(mask, most, 1) for mask, most in limits]
        sizes = Sizes(*map(len, docs))
        self._widths = [view.vectors(space, docs[0][:1]).shape[1] for space in self._spaces]
        lengths = (
            np.array(list(self._spaces.values()), np.float32).reshape(-1, 2).repeat(self._widths, axis=0)
        )
        read = self._read(np.concatenate(docs))
        self._linear, self._by_terms = fit_blend(read, sizes, int(unreviewed.sum()), lengths.T)
        margins, accepted = self._raw_margins(read), sizes.accepted
        self._low = float(margins[accepted:].mean()) if len(margins) > accepted else 0.0
        self._gap = max(float(margins[:accepted].mean()) - self._low, 1e-6)

    def _read(self, docs: DocIds) -> Features:
        codes = (unit(self._view.vectors(space, docs)) for space in self._spaces)
        words = self._bags.rows(self._view, docs)
        rows = Rows(words, np.hstack([np.empty((len(docs), 0), np.float32), *codes]))
        return Features(rows, self._bags.terms_alone(words))

    def _raw_margins(self, read: Features) -> Array:
        # Reading more documents brings more terms, which have no weight.
        linear, more = self._linear, ((0, read.terms.shape[1] - len(self._by_terms)), (0, 0))
        self._linear = Linear(np.pad(linear.words, more), linear.codes, linear.bias)
        self._by_terms = np.pad(self._by_terms, more)
        return np.asarray(self._linear(read.rows) + read.terms @ self._by_terms)[:, 0]

    def _margins(self, read: Features) -> Array:
        """Zero is halfway between the examples' means. An SVM's own lies far down, as the accepted weigh so much."""
        # A record without words is scored too. Nothing speaks against it, so it comes before the least likely.
        return (self._raw_margins(read) - self._low) / self._gap - 0.5

    def best(self, waiting: Mask, count: int, order: str) -> DocIds:
        docs = self._candidates(waiting, max(SHORTLIST, count), order)
        margins = self._margins(self._read(docs))
        badness = -margins if order == "likely" else np.abs(margins)
        return docs[np.argsort(badness.round(5), kind="stable")[:count]]

    def _candidates(self, waiting: Mask, count: int, order: str) -> DocIds:
        """In a large collection the indexes name those worth reading, so the cost does not grow with it."""
        view, weights = self._view, (self._linear.words + self._by_terms)[:, 0]
        if waiting.sum() <= max(3 * count, min(15 * SHORTLIST, _READ_TERMS / view.searcher.mean_length)):
            return np.flatnonzero(waiting)
        # Where the label is common, the best matches are all sure, and a sample finds the boundary.
        found = [in_random_order(waiting, count * (3 if order == "uncertain" else 1), 1)]
        positive = np.flatnonzero(weights > 0)
        orders: list[Order] = [
            _by_terms(view, self._bags.strongest(positive, weights[positive], QUERY_TERMS))
        ]
        start = 0
        for space, width in zip(self._spaces, self._widths, strict=True):
            query, start = unit(self._linear.codes[start : start + width, 0]), start + width
            if space != "topic" and query.any():
                orders.append(Nearest(space, query, is_exact=False))
        among = Among(np.flatnonzero(waiting))
        found += [view.searcher.search(Query(among, order, count)).hits.docs for order in orders]
        return np.flatnonzero(mask_of(np.concatenate(found), len(waiting)))

    def explained(self, documents: Sequence[Stored]) -> list[tuple[float, list[str]]]:
        """Return each document's score, and the words that add most to it."""
        read = self._read(np.array([document.doc_id for document in documents], dtype=np.int64))
        scores = ACTIVATIONS["sigmoid"](6 * self._margins(read))
        parts = (
            read.rows.words.multiply(self._linear.words.T) + read.terms.multiply(self._by_terms.T)
        ).tocsr()
        found = []
        for document, score, start, end in zip(
            documents, scores, parts.indptr, parts.indptr[1:], strict=False
        ):
            added = self._bags.strongest(parts.indices[start:end], parts.data[start:end], MOST_WORDS)
            terms = [term for term, weight in added.items() if weight > _FAINTEST * max(added.values())]
            analyzer = self._view.analyzer.for_language(document.language)
            found.append((round(float(score), 4), as_written(analyzer, document.full_text, terms)))
        return found


def _by_terms(view: View, weights: dict[str, float]) -> Keywords:
    (lexicon := view.lexicon).look_up(weights)
    return Keywords(
        [Term(term, weight * lexicon.idf(lexicon.frequency(term))) for term, weight in weights.items()]
    )
