"""Judging methods by documents whose labels they did not see, and calibrating their scores on those."""

from collections.abc import Mapping
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from indexer.training.classifier.examples import Examples, judged_rows
from retrieval.base.arrays import Array, DocIds, Floats
from retrieval.classify.classifier import Blend

T = TypeVar("T")
FOLDS = 3
ENOUGH_HELD = 1000
"""One fold with this many documents says enough, and then the others are not fitted."""
USUAL_WEIGHTS = {"linear": 4.0, "mtc": 1.0, "tangent-knn": 6.0}
"""What calibration falls back on when there are few documents to calibrate with."""
CLEARLY = 1.5
"""Standard errors by which a method must win to replace the usual one."""
THRESHOLD = 0.4
"""Calibrated scores give the best F1 when cut at half of it, and F1 is usually near 0.8."""


class Trial(NamedTuple):
    scores: dict[str, Floats]
    blend: Blend
    errors: Array
    """For each held-out document."""
    measures: dict[str, float]


def without(targets: Array, held: DocIds) -> Array:
    hidden = targets.copy()
    hidden[held] = -1
    return hidden


def spread_order(targets: Array) -> DocIds:
    """The judged rows, starting with one of each label, so that any first part has them all."""
    first = np.zeros(len(targets), dtype=bool)
    first[(targets == 1).argmax(axis=0)] = True
    rows = np.flatnonzero(judged_rows(targets))
    return rows[np.argsort(~first[rows], kind="stable")]


def preferred(trials: Mapping[T, Trial]) -> T:
    """The first, unless another makes clearly fewer errors: with few labels, the best figure is mostly luck."""
    usual = next(iter(trials))
    gains = {name: trials[usual].errors - trial.errors for name, trial in trials.items()}
    clear = [name for name, gain in gains.items() if gain.sum() > CLEARLY * np.linalg.norm(gain)]
    return max(clear, key=lambda name: gains[name].sum(), default=usual)


class Validation:
    def __init__(self, examples: Examples, targets: Array) -> None:
        self.targets, self._exclusive, self._always = targets, examples.exclusive, examples.always
        self.folds = self._folds(examples.kin)
        self.truth = np.concatenate([targets[:0], *(targets[fold] for fold in self.folds)])

    def _folds(self, kin: DocIds) -> list[DocIds]:
        """Each label is spread over the folds, and kin stay together. One that is too rare keeps a group throughout."""
        positive = np.zeros(self.targets.shape, dtype=bool)
        np.logical_or.at(positive, kin, self.targets == 1)
        counts = positive.sum(axis=0)
        testable = (self.targets == 1).any(axis=1) if self._exclusive else judged_rows(self.targets)
        eligible = np.isin(np.arange(len(kin)), kin[testable])
        eligible[positive.argmax(axis=0)[counts < FOLDS]] = False
        rarest = np.where(positive, counts, len(positive) + 1).argmin(axis=1)
        groups = np.flatnonzero(eligible)
        groups = groups[np.argsort(np.where(positive.any(axis=1), rarest, -1)[groups], kind="stable")]
        if len(groups) >= FOLDS * ENOUGH_HELD:
            folds = [groups[:: max(len(groups) // (2 * ENOUGH_HELD), FOLDS)]]
        else:
            folds = [groups[fold::FOLDS] for fold in range(min(FOLDS, len(groups)))]
        return [np.flatnonzero(testable & np.isin(kin, fold)) for fold in folds]

    def trial(self, scores: dict[str, Floats]) -> Trial:
        """`scores` are those of the folds' documents, in order, by one method or several to blend."""
        blend, positive, known = self._calibrate(scores), self.truth == 1, self.truth >= 0
        probabilities = blend.probabilities(scores).astype(np.float64).clip(1e-6, 1 - 1e-6)
        chosen = blend.decide(probabilities) & known
        right, loss = (chosen & positive).sum(), -np.log(probabilities[positive]).sum()
        if self._exclusive:
            quality = {"accuracy": right / max(positive.sum(), 1)}
        else:
            quality = {"f1": 2 * right / max(chosen.sum() + positive.sum(), 1)}
            loss -= np.log1p(-probabilities[self.truth == 0]).sum()
        measures = quality | {"log_loss": loss / max(len(known), 1)}
        rounded = {name: round(float(value), 4) for name, value in measures.items()}
        return Trial(scores, blend, (chosen != positive).sum(axis=1), rounded)

    def _calibrate(self, scores: Mapping[str, Floats]) -> Blend:
        """Logistic regression with a weight for each method and one offset, drawn towards their usual values."""
        usual = np.array([USUAL_WEIGHTS[name] for name in scores]) / len(scores)
        stacked = np.stack(list(scores.values()), axis=-1) * usual
        positive, known = self.truth == 1, self.truth >= 0
        # Votes run from 0 to 1, where the other scores turn at 0.
        start = np.append(np.ones(len(scores)), -usual[[name == "tangent-knn" for name in scores]].sum() / 2)

        def loss(values: Array) -> tuple[float, Array]:
            logits, pull = stacked @ values[:-1] + values[-1], values - start
            if self._exclusive:
                logs = log_softmax(logits, axis=1) if len(logits) else logits
                cost, errors = -logs[positive].sum(), np.exp(logs) - positive
            else:
                cost = (np.logaddexp(0, np.where(positive, -logits, logits)) * known).sum()
                errors = (expit(logits) - positive) * known
            return cost + pull @ pull, np.append(np.tensordot(errors, stacked, 2), errors.sum()) + 2 * pull

        # A lone method keeps some weight, or its ranking of labels would be lost.
        bounds = [(0.02 if len(scores) == 1 else 0, None)] * len(scores)
        values = minimize(loss, start, jac=True, bounds=[*bounds, (None, None)]).x
        weights = {
            name: float(weight) for name, weight in zip(scores, values[:-1] * usual, strict=True) if weight
        }
        return Blend(weights or {"linear": 0.0}, float(values[-1]), self._exclusive, THRESHOLD, self._always)
