"""The linear method: an SVM on words and codes, which also learns from the unjudged documents."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from indexer.training.classifier.examples import Examples, judged_rows
from retrieval.base.arrays import Array, Floats
from retrieval.base.network import ACTIVATIONS
from retrieval.classify.features import Rows
from retrieval.classify.svm import Linear, fit_svm

CODES_FADE_FROM = 60
"""Examples a label. Codes carry a few labels far, but with many, words tell finer differences."""
LEAST_CODE_SCALE = 0.2
MOST_GUESSED_CELLS = 250_000
GUESS_COST = 0.05
DOUBTFUL_SHARE = 0.2
BAYES_SHARE = 0.8
BAYES_FROM = 1000
MOST_PRESUMED = 2000
PRESUMED_COST = 0.3
LIKENESS = {1: 0.15, 5: 0.3, 30: 0.55}
"""By the number of examples: a document this far from the usual score towards theirs may have the label."""


class Recipe(NamedTuple):
    code_scale: float
    self_trained: bool = False


def recipes(examples: Examples, targets: Array) -> list[Recipe]:
    """The usual best first. The others are for labels that do not follow the collection's topics."""
    judged, labels = judged_rows(targets).sum(), targets.shape[1]
    scale = float(np.clip(CODES_FADE_FROM * labels / (targets == 1).sum(), LEAST_CODE_SCALE, 1))
    guessing = examples.exclusive and 2 * judged < min(len(targets), MOST_GUESSED_CELLS // labels)
    by_words = scale > 2 * LEAST_CODE_SCALE and examples.features.model is not None and judged < 3000
    return (
        [Recipe(scale, True)] * bool(guessing) + [Recipe(scale)] + [Recipe(LEAST_CODE_SCALE)] * bool(by_words)
    )


def fit_linear(examples: Examples, targets: Array, recipe: Recipe) -> Linear:
    judged = judged_rows(targets)
    rows, known = examples.rows[judged], targets[judged]
    positive = known == 1
    balance = np.maximum((known == 0).sum(axis=0) / np.maximum(positive.sum(axis=0), 1), 1)
    costs = np.where(positive, 1 if examples.exclusive else balance**0.5, known == 0)
    linear = fit_svm(rows, positive, costs, recipe.code_scale)
    if recipe.self_trained:
        # Held-out documents are not guessed at, or they would be easier than new ones.
        unjudged = np.flatnonzero(~judged_rows(examples.targets))[: MOST_GUESSED_CELLS // targets.shape[1]]
        sure, guesses = _guess(linear(examples.rows[unjudged]))
        rows = examples.rows[np.concatenate([np.flatnonzero(judged), unjudged[sure]])]
        positive, costs = (
            np.vstack([positive, guesses]),
            np.vstack([costs, np.full(guesses.shape, GUESS_COST)]),
        )
        linear = fit_svm(rows, positive, costs, recipe.code_scale / 2)
    return _with_bayes(linear, rows, positive) if examples.exclusive and len(rows) >= BAYES_FROM else linear


def _guess(scores: Floats) -> tuple[Array, Array]:
    """The rows that are sure enough among those given the same label, and their labels as a table."""
    best, sureness = scores.argmax(axis=1), ACTIVATIONS["softmax"](5 * scores).max(axis=1)
    bars = np.zeros(scores.shape[1])
    for label in np.unique(best):
        bars[label] = np.quantile(sureness[best == label], DOUBTFUL_SHARE)
    sure = np.flatnonzero(sureness >= bars[best])
    return sure, best[sure, None] == np.arange(scores.shape[1])


def _with_bayes(linear: Linear, rows: Rows, positive: Array) -> Linear:
    """Adds complement naive Bayes. The SVM drops words that it can do without, which new documents may need."""
    totals = np.asarray(rows.words.T @ positive.astype(np.float32))
    others = totals.sum(axis=1, keepdims=True) - totals + 0.02
    weights = -np.log(others / others.sum(axis=0))
    weights -= weights.mean(axis=1, keepdims=True)
    weights[~totals.any(axis=1)] = 0
    share = (
        BAYES_SHARE * linear(rows).std(axis=1).mean() / max((rows.words @ weights).std(axis=1).mean(), 1e-6)
    )
    return replace(linear, words=(linear.words + share * weights).astype(np.float32))


def imitation(rows: Rows, chosen: Array) -> Linear:
    """Weights on words alone that give the same answers, to explain a classifier without the linear method."""
    return fit_svm(rows, chosen, np.full(chosen.shape, 0.1), code_scale=0)


def with_presumed(examples: Examples) -> Array:
    """The targets, where unjudged documents that are unlike a label's count as lacking it.

    A reviewer rejects only near misses, or nothing, so the bulk of the collection would be unheard of.
    """
    targets = examples.targets.copy()
    if examples.always:
        return targets
    judged = judged_rows(targets)
    taken = judged | (np.cumsum(~judged) <= MOST_PRESUMED)
    rows, known = examples.rows[taken], targets[taken]
    positive, negative = known == 1, known != 1
    for _ in range(3):
        # With so little cost the SVM compares centres, and hidden positives cannot be fitted as negatives.
        shares = positive / positive.sum(axis=0) + negative / np.maximum(negative.sum(axis=0), 1)
        scores = fit_svm(rows, positive, PRESUMED_COST * shares)(rows)
        usual, typical = np.median(scores, axis=0), (scores * positive).sum(axis=0) / positive.sum(axis=0)
        # Examples score higher than their unseen kin, and the more so the fewer they are.
        likeness = np.interp(np.log(positive.sum(axis=0)), np.log(list(LIKENESS)), list(LIKENESS.values()))
        bar = usual + likeness * np.maximum(typical - usual, 0)
        negative = (known == 0) | ((known < 0) & (scores <= bar))
    targets[taken] = np.where(negative, 0, known)
    return targets
