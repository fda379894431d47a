"""Scores for judged documents from classifiers that did not see their labels, and calibrating on those."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from indexer.training.classifier.examples import Examples, judged_rows
from retrieval.arrays import Array, Floats, Keys
from retrieval.classifying.classifier import Blend

FOLDS = 3
ENOUGH_HELD = 1000
"""One fold with this many documents says enough, and then the others are not fitted."""
USUAL_WEIGHTS = {"linear": 4.0, "mtc": 1.0, "tangent-knn": 6.0}
"""What calibration falls back on when there are few documents to calibrate with."""


def folds(targets: Array) -> list[Keys]:
    """The rows to hold out in turn. Each label keeps its first example throughout, as it may have no other."""
    positive = targets == 1
    rarest = np.where(positive, positive.sum(axis=0), len(targets) + 1).argmin(axis=1)
    strata = np.where(positive.any(axis=1), rarest, -1)
    eligible = judged_rows(targets)
    eligible[positive.argmax(axis=0)[positive.sum(axis=0) < FOLDS]] = False
    rows = np.flatnonzero(eligible)
    rows = rows[np.argsort(strata[rows], kind="stable")]
    if len(rows) >= FOLDS * ENOUGH_HELD:
        return [rows[:: max(len(rows) // (2 * ENOUGH_HELD), FOLDS)]]
    return [rows[fold::FOLDS] for fold in range(min(FOLDS, len(rows)))]


def without(targets: Array, held: Keys) -> Array:
    hidden = targets.copy()
    hidden[held] = -1
    return hidden


def calibrate(scores: Mapping[str, Floats], truth: Array, examples: Examples) -> Blend:
    """Logistic regression on held-out scores: a weight for each method, and for multi-label an offset."""
    usual = np.array([USUAL_WEIGHTS[name] for name in scores]) / len(scores)
    stacked, exclusive = np.stack(list(scores.values()), axis=-1) * usual, examples.exclusive
    if exclusive:
        stacked, truth = stacked[(truth == 1).any(axis=1)], truth[(truth == 1).any(axis=1)]
    positive, known = truth == 1, truth >= 0

    def loss(values: Array) -> tuple[float, Array]:
        logits, pull = stacked @ values[:-1] + values[-1], values - start
        if exclusive:
            logs = log_softmax(logits, axis=1)
            cost, errors = -logs[positive].sum(), np.exp(logs) - positive
        else:
            cost = (np.logaddexp(0, np.where(positive, -logits, logits)) * known).sum()
            errors = (expit(logits) - positive) * known
        return cost + pull @ pull, np.append(np.tensordot(errors, stacked, 2), errors.sum()) + 2 * pull

    start = np.append(np.ones(len(scores)), 0)
    least = 0.2 if len(scores) == 1 else 0.0
    values = minimize(loss, start, jac=True, bounds=[(least, None)] * len(scores) + [(None, None)]).x
    weights = dict(zip(scores, (values[:-1] * usual).tolist(), strict=True))
    bias = np.full(truth.shape[1], values[-1], dtype=np.float32)
    return Blend(weights, bias, exclusive, 0.5, examples.always)


def measure(blend: Blend, scores: Mapping[str, Floats], truth: Array) -> dict[str, float]:
    """The accuracy or micro-averaged F1 of held-out documents, and their mean log loss."""
    probabilities = blend.probabilities(dict(scores)).clip(1e-6, 1 - 1e-6)
    chosen, positive = blend.decide(probabilities) & (truth >= 0), truth == 1
    losses = -np.log(probabilities[positive]).sum()
    if blend.exclusive:
        quality = {"accuracy": (chosen & positive).sum() / max(positive.sum(), 1)}
    else:
        quality = {"f1": 2 * (chosen & positive).sum() / max(chosen.sum() + positive.sum(), 1)}
        losses -= np.log1p(-probabilities[truth == 0]).sum()
    return {
        name: round(float(value), 4) for name, value in (quality | {"log_loss": losses / len(truth)}).items()
    }
