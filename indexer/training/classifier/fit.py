"""From examples to a classifier: fit each method, cross-validate, calibrate and choose."""

import numpy as np

from indexer.training.classifier.examples import Examples, judged_rows
from indexer.training.classifier.linear import fit_linear, with_presumed
from indexer.training.classifier.options import ClassifierOptions
from indexer.training.classifier.validation import calibrate, folds, measure, without
from retrieval.classifying.classifier import Classifier
from retrieval.documents import Json
from retrieval.progress import Progress, Step


def fit_classifier(
    examples: Examples, options: ClassifierOptions, progress: Progress
) -> tuple[Classifier, Json]:
    targets = with_presumed(examples)
    held = folds(targets)
    found = [np.empty((0, len(examples.labels)), dtype=np.float32)]
    for number, fold in enumerate(held):
        progress(Step("Fitting the linear model", number, len(held) + 1))
        found.append(fit_linear(examples, without(targets, fold))(examples.rows[fold]))
    scores, truth = {"linear": np.concatenate(found)}, targets[np.concatenate([np.empty(0, int), *held])]
    blend = calibrate(scores, truth, examples)
    info = {
        "chose": "linear",
        "labels": examples.labels,
        "multilabel": not examples.exclusive,
        "judged": int(judged_rows(examples.targets).sum()),
        "validation": {"linear": measure(blend, scores, truth)} if len(truth) else {},
    }
    return Classifier(examples.features, examples.labels, fit_linear(examples, targets), {}, blend), info
