"""The linear method: an SVM on words and codes, which also learns from the unlabelled documents."""

import numpy as np

from indexer.training.classifier.examples import Examples, judged_rows
from retrieval.arrays import Array
from retrieval.classifying.features import Rows
from retrieval.classifying.svm import Linear, fit_svm

CODE_SCALE = 0.5
MOST_PRESUMED = 2000
PRESUMED_COST = 0.3


def fit_linear(examples: Examples, targets: Array) -> Linear:
    return fit_known(examples.rows, targets)


def fit_known(rows: Rows, targets: Array) -> Linear:
    judged = judged_rows(targets)
    known = targets[judged]
    positives, negatives = (np.maximum((known == value).sum(axis=0), 1) for value in (1, 0))
    costs = np.where(known == 1, np.maximum(negatives / positives, 1) ** 0.5, known == 0)
    return fit_svm(rows[judged], known == 1, costs, CODE_SCALE)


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
        negative = (known == 0) | ((known < 0) & (scores < np.maximum(np.median(scores, axis=0), 0)))
    targets[taken] = np.where(negative, 0, known)
    return targets
