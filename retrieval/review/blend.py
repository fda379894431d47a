"""Three linear SVMs, weighted by how well they rank the answers so far.

A label with a vague boundary, such as a study's relevance, is found soonest by a *smooth* blend, which stays near the
mean of what was accepted. One that a few words decide is found soonest by a *sharp* one, which fits them closely.
"""

from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Array, Floats, Sparse
from retrieval.base.network import ACTIVATIONS
from retrieval.classify.features import Rows
from retrieval.classify.svm import Linear, fit_svm


class Expert(NamedTuple):
    cost: float
    """The mean cost of an example. A low one keeps the model near the mean of what was accepted."""
    accepted_weight: float
    """The accepted documents together weigh this many times the rest, since a miss is what costs."""
    smooth_share: float
    sharp_share: float


EXPERTS = {
    "words, pairs and codes": Expert(0.04, 10, 0.45, 0.0),
    "codes": Expert(0.04, 3, 0.55, 0.33),
    "terms": Expert(0.5, 1, 0.0, 0.67),
}
PRESUMED_WEIGHT = 0.25
FOLDS = 3
SHARPNESS = (-1, 6)
"""The sharp blend's log odds where both rank alike, and what they gain for each unit of log rank that it is ahead."""
_PRIOR_ANSWERS = 3
_FEWEST_PRESUMED = 20


class Features(NamedTuple):
    rows: Rows
    """Each code has unit length."""
    terms: Sparse
    """The rows' words, without pairs and stop words."""


class Sizes(NamedTuple):
    """The examples come in this order. The presumed are a sample of the unreviewed."""

    accepted: int
    rejected: int
    presumed: int


def fit_blend(
    features: Features, sizes: Sizes, unreviewed: int, code_lengths: Floats
) -> tuple[Linear, Floats]:
    """Return the weights for the rows, and for the terms. The first two experts each have `code_lengths`."""
    words, codes = features.rows.words, features.rows.codes
    beside_words, alone = code_lengths
    inputs = (
        Rows(words, codes * beside_words),
        Rows(words[:, :0], codes * alone),
        Rows(features.terms, codes[:, :0]),
    )
    (broad, by_codes, by_terms), held_out = zip(
        *(_fitted(expert, rows, sizes) for expert, rows in zip(EXPERTS.values(), inputs, strict=True)),
        strict=True,
    )
    shares = np.array([(one.smooth_share, one.sharp_share) for one in EXPERTS.values()])
    sharpness = _sharpness(np.column_stack(held_out) @ shares, sizes, unreviewed)
    first, second, third = (shares @ [1 - sharpness, sharpness]).astype(np.float32)
    summed = first * broad.codes * beside_words[:, None] + second * by_codes.codes * alone[:, None]
    return Linear(first * broad.words, summed, np.zeros(1, np.float32)), third * by_terms.words


def _fitted(expert: Expert, rows: Rows, sizes: Sizes) -> tuple[Linear, Array]:
    """Return the mean of a model for each fold, and each example's score by the one that has not seen it.

    Each is scaled so that the scores of unreviewed documents have a standard deviation of one.
    """
    accepted, rejected, presumed = sizes
    others = max(rejected + PRESUMED_WEIGHT * presumed, 1)
    weights = np.repeat([expert.accepted_weight * others / accepted, 1, PRESUMED_WEIGHT], sizes)
    costs, places = expert.cost * weights * (accepted + others) / weights.sum(), np.arange(len(rows))
    folds = [places % FOLDS != fold for fold in range(FOLDS)] if accepted >= FOLDS else [places >= 0]
    models = [
        fit_svm(rows[seen], (places < accepted)[seen, None], costs[seen, None] / seen.mean())
        for seen in folds
    ]
    scores = np.column_stack([model(rows) for model in models])
    usual = scores[-presumed:] if presumed >= _FEWEST_PRESUMED else scores
    held_out = ((scores - usual.mean(axis=0)) / _spread(usual))[places, places % len(folds)]
    spread = _spread(usual.sum(axis=1))
    words, codes = (
        np.sum([one.words for one in models], axis=0),
        np.sum([one.codes for one in models], axis=0),
    )
    return Linear(words / spread, codes / spread, np.zeros(1, np.float32)), held_out


def _spread(scores: Array) -> Array:
    deviation = scores.std(axis=0)
    return np.where(deviation > 1e-6, deviation, np.float32(1))


def _sharpness(scores: Array, sizes: Sizes, unreviewed: int) -> float:
    """Compare the two blends by the places at which each would have put the accepted, among all other documents."""
    accepted, rejected, presumed = sizes
    stands_for = np.repeat([1, unreviewed / max(presumed, 1)], [rejected, presumed])
    smooth, sharp = (np.log1p((own[accepted:] > own[:accepted, None]) @ stands_for) for own in scores.T)
    lead = (smooth - sharp).sum() / (accepted + _PRIOR_ANSWERS) if accepted >= FOLDS else 0.0
    return float(ACTIVATIONS["sigmoid"](np.array([SHARPNESS[0] + SHARPNESS[1] * lead]))[0])
