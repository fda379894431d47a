"""Partly labelled targets, where -1 stands for "not known", and what classifiers of them share."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_is_fitted, column_or_1d

from retrieval.base.arrays import Array, Floats, Mask, Matrix
from retrieval.errors import InvalidInput
from retrieval.networks.trainer import check_matrix


def as_targets(y: Matrix) -> Array:
    """A label a row, or a rows × labels table of 1, 0 and -1."""
    if y is None:
        raise InvalidInput("This estimator requires y to be passed, but the target y is None.")
    targets: Array = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if targets.ndim == 2 and targets.shape[1] > 1:
        if not np.isin(targets, (-1, 0, 1)).all():
            raise InvalidInput("Multi-label targets must hold only 1, 0 and -1 (not known).")
        return targets
    try:
        targets = column_or_1d(targets, warn=True)
        assert_all_finite(targets, input_name="y")
    except ValueError as error:
        raise InvalidInput(f"{error} Mark an unlabelled row with -1.") from error
    return targets


def _unknown(labels: Array) -> Mask:
    # NumPy turns the -1 in a list of strings into "-1".
    return np.asarray((labels == -1) | (labels == "-1"))


def labelled_rows(targets: Array) -> Mask:
    if targets.ndim == 2:
        return np.asarray((targets != -1).any(axis=1))
    if targets.dtype.kind in "if" and np.array_equal(np.unique(targets), (-1, 1)):
        warnings.warn(
            "y holds only -1 and 1, so both are read as classes, not -1 as unlabelled.", stacklevel=2
        )
        return np.ones(len(targets), dtype=bool)
    return ~_unknown(targets)


def _indicators(labels: Array) -> tuple[Array, Array]:
    """The classes, and a one-hot row for each label."""
    if labels.dtype == object:
        if len({isinstance(label, str) for label in labels}) > 1:
            raise InvalidInput("Labels must be all strings or all numbers. Mark an unlabelled row with -1.")
        labels = labels if isinstance(labels[0], str) else np.array(labels.tolist())
    try:
        check_classification_targets(labels)
    except ValueError as error:
        raise InvalidInput(str(error)) from error
    classes, numbers = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise InvalidInput(f"The labelled rows hold only one class, {classes[0]}. Label a second class.")
    return classes, numbers[:, None] == np.arange(len(classes))


class PartlyLabelledClassifier(ClassifierMixin, BaseEstimator):
    """Reads targets and turns a subclass's score for each label into predictions."""

    def _read_targets(self, y: Matrix, rows: int) -> tuple[Mask, Floats]:
        """Which rows are labelled, and a table of 1, 0 and -1 for those rows."""
        targets = as_targets(y)
        if len(targets) != rows:
            raise InvalidInput(f"X has {rows} rows, but y has {len(targets)}.")
        labelled = labelled_rows(targets)
        if not labelled.any():
            raise InvalidInput("Every row is unlabelled (-1). Label some rows of at least two classes.")
        self.multilabel_ = targets.ndim == 2
        if self.multilabel_:
            self.classes_, table = np.arange(targets.shape[1]), targets[labelled]
        else:
            self.classes_, table = _indicators(targets[labelled])
        return labelled, table.astype(np.float32)

    def _checked(self, X: Matrix) -> Matrix:
        check_is_fitted(self, "encoder_")
        return check_matrix(self, X, fitting=False)

    def _label_scores(self, rows: Matrix) -> Floats:
        raise NotImplementedError

    def predict_proba(self, X: Matrix) -> Array:
        """Rows × `classes_`. A row sums to one, unless the targets were multi-label."""
        scores = self._label_scores(self._checked(X)).astype(np.float64).clip(1e-9, 1 - 1e-9)
        return scores if self.multilabel_ else scores / scores.sum(axis=1, keepdims=True)

    def predict(self, X: Matrix) -> Array:
        scores = self.predict_proba(X)
        return np.asarray((scores > 0.5).astype(int) if self.multilabel_ else self.classes_[scores.argmax(1)])

    def score(self, X: Matrix, y: Matrix, sample_weight: Array | None = None) -> float:
        """Accuracy over the labelled rows. A multi-label row is right when all its known cells are."""
        predicted, targets = self.predict(X), as_targets(y)
        if predicted.shape != targets.shape:
            raise InvalidInput(f"y has shape {targets.shape}, but the predictions have {predicted.shape}.")
        right = predicted == targets
        if self.multilabel_:
            right, labelled = (right | (targets == -1)).all(axis=1), labelled_rows(targets)
        else:
            labelled = ~_unknown(targets) | (-1 in self.classes_.tolist())
        if not labelled.any():
            raise InvalidInput("Every row is unlabelled (-1), so there is nothing to score.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[labelled]
        return float(np.average(right[labelled], weights=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_label = True
        return tags
