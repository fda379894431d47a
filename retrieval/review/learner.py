"""The model that orders the review queue: a linear SVM on words and codes, fitted afresh for each request."""

from collections.abc import Sequence

import numpy as np

from retrieval.base.arrays import Array, Floats, Keys, Mask, mask_of, unit
from retrieval.base.network import ACTIVATIONS
from retrieval.classify.evidence import MOST_WORDS, as_written
from retrieval.classify.features import Rows, filled_spaces
from retrieval.classify.svm import Linear, fit_svm
from retrieval.documents import Stored
from retrieval.engine.protocol import Keywords, Nearest, Order, Query, Term
from retrieval.engine.tree import Among
from retrieval.review import bags
from retrieval.review.bags import Bags
from retrieval.review.judged import in_random_order
from retrieval.search.view import View

COST = 0.04
"""The mean cost of an example. So low a one keeps the model near the mean of what was accepted."""
ACCEPTED_WEIGHT = 10
"""The accepted documents together weigh this many times the rest, since a miss is what costs."""
PRESUMED = 300
"""Unreviewed documents that stand in for the bulk of the collection, which lacks the label."""
PRESUMED_WEIGHT = 0.25
MOST_ACCEPTED, MOST_REJECTED = 1000, 1500
CODE_LENGTHS = {"detail": 0.18, "topic": 0.05}
"""The length that each space's code is given, beside a length of one for the words."""
STORED_LENGTH = 0.18
"""That of a pretrained or supplied vector, which counts as much as `detail`."""
SHORTLIST = 400
QUERY_TERMS = 40
SETTINGS = {
    "cost": COST,
    "accepted_weight": ACCEPTED_WEIGHT,
    "presumed": PRESUMED,
    "presumed_weight": PRESUMED_WEIGHT,
    "code_lengths": CODE_LENGTHS,
    "stored_length": STORED_LENGTH,
    "title_length": bags.TITLE_LENGTH,
    "pair_weight": bags.PAIR_WEIGHT,
    "sample": bags.SAMPLE,
    "shortlist": SHORTLIST,
}
"""For the report."""
_READ_TERMS = 1_000_000
_FAINTEST = 0.15


def codes(view: View, keys: Keys) -> dict[str, Floats]:
    """Return documents' vectors in each space that the model reads, at the length that the space is given."""
    lengths = dict(CODE_LENGTHS) if view.model else {}
    lengths |= {space.name: STORED_LENGTH for space in filled_spaces(view)}
    return {space: length * unit(view.vectors(space, keys)) for space, length in lengths.items()}


class Learner:
    def __init__(self, view: View, bags: Bags, examples: tuple[Mask, Mask], unreviewed: Mask) -> None:
        """`examples` are the accepted, of which there must be one, and the rejected."""
        self._view, self._bags = view, bags
        # Another seed than the recall sample's, which must play no part in what is found.
        limits = zip((*examples, unreviewed), (MOST_ACCEPTED, MOST_REJECTED, PRESUMED), strict=True)
        keys = [in_random_order(mask, most, 1) for mask, most in limits]
        accepted, rejected, presumed = sizes = list(map(len, keys))
        others = max(rejected + PRESUMED_WEIGHT * presumed, 1)
        weights = np.repeat([ACCEPTED_WEIGHT * others / accepted, 1, PRESUMED_WEIGHT], sizes)
        costs = COST * weights * (accepted + others) / weights.sum()
        rows, is_accepted = self._rows(np.concatenate(keys)), np.repeat([True, False, False], sizes)
        self._linear = fit_svm(rows, is_accepted[:, None], costs[:, None])
        margins = self._linear(rows)[:, 0]
        self._low = float(margins[accepted:].mean()) if len(margins) > accepted else 0.0
        self._gap = max(float(margins[:accepted].mean()) - self._low, 1e-6)

    def _rows(self, keys: Keys) -> Rows:
        vectors = np.hstack([np.empty((len(keys), 0), np.float32), *codes(self._view, keys).values()])
        return Rows(self._bags.rows(self._view, keys), vectors)

    def _margins(self, rows: Rows) -> Array:
        """Zero is halfway between the examples' means. The SVM's own lies far down, as the accepted weigh so much."""
        # Reading more documents brings more terms, which have no weight.
        linear, columns = self._linear, rows.words.shape[1]
        words = np.pad(linear.words, ((0, columns - len(linear.words)), (0, 0)))
        self._linear = Linear(words, linear.codes, linear.bias)
        return np.where(rows.known, (self._linear(rows)[:, 0] - self._low) / self._gap - 0.5, -np.inf)

    def best(self, waiting: Mask, count: int, order: str) -> Keys:
        keys = self._candidates(waiting, max(SHORTLIST, count), order)
        margins = self._margins(self._rows(keys))
        badness = -margins if order == "likely" else np.abs(margins)
        return keys[np.argsort(badness.round(5), kind="stable")[:count]]

    def _candidates(self, waiting: Mask, count: int, order: str) -> Keys:
        """In a large collection the indexes name those worth reading, so the cost does not grow with it."""
        view, weights = self._view, self._linear.words[:, 0]
        if waiting.sum() <= max(3 * count, min(15 * SHORTLIST, _READ_TERMS / view.searcher.mean_length)):
            return np.flatnonzero(waiting)
        # Where the label is common, the best matches are all sure, and a sample finds the boundary.
        found = [in_random_order(waiting, count * (3 if order == "uncertain" else 1), 1)]
        positive = np.flatnonzero(weights > 0)
        orders: list[Order] = [
            _by_terms(view, self._bags.strongest(positive, weights[positive], QUERY_TERMS))
        ]
        start = 0
        for space, own in codes(view, found[0][:1]).items():
            query, start = unit(self._linear.codes[start : start + own.shape[1], 0]), start + own.shape[1]
            if space != "topic" and query.any():
                orders.append(Nearest(space, query, is_exact=False))
        among = Among(np.flatnonzero(waiting))
        found += [view.searcher.search(Query(among, order, count)).hits.docs for order in orders]
        return np.flatnonzero(mask_of(np.concatenate(found), len(waiting)))

    def explained(self, documents: Sequence[Stored]) -> list[tuple[float, list[str]]]:
        """Return each document's score, and the words that add most to it."""
        rows = self._rows(np.array([document.key for document in documents], dtype=np.int64))
        scores, words = ACTIVATIONS["sigmoid"](6 * self._margins(rows)), rows.words
        found = []
        for document, score, start, end in zip(
            documents, scores, words.indptr, words.indptr[1:], strict=False
        ):
            columns = words.indices[start:end]
            added = self._bags.strongest(
                columns, words.data[start:end] * self._linear.words[columns, 0], MOST_WORDS
            )
            terms = [term for term, weight in added.items() if weight > _FAINTEST * max(added.values())]
            analyzer = self._view.analyzer.for_language(document.language)
            found.append((round(float(score), 4), as_written(analyzer, document.full_text, terms)))
        return found


def _by_terms(view: View, weights: dict[str, float]) -> Keywords:
    pairs = zip(weights.items(), view.lexicon.of(list(weights)), strict=True)
    return Keywords([Term(term, weight * view.lexicon.idf(own.documents)) for (term, weight), own in pairs])
