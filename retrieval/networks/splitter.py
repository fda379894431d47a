"""Cross-validation for partly labelled data."""

from collections.abc import Iterator

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import indexable

from retrieval.base.arrays import Ints, Matrix
from retrieval.errors import InvalidInput
from retrieval.networks.targets import as_targets, labelled_rows
from retrieval.networks.trainer import check_count


class LabelledKFold(BaseCrossValidator):
    """Stratified folds of the labelled rows. Every unlabelled row trains in every fold.

    A class with fewer rows than folds is spread over as many as it can fill. Multi-label rows are
    stratified by their rarest label.
    """

    def __init__(self, n_splits: int = 5, *, random_state: int | None = 0) -> None:
        check_count("n_splits", n_splits, least=2)
        self.n_splits = n_splits
        self.random_state = random_state

    def get_n_splits(self, X: Matrix = None, y: Matrix = None, groups: object = None) -> int:
        return self.n_splits

    def split(self, X: Matrix, y: Matrix = None, groups: object = None) -> Iterator[tuple[Ints, Ints]]:
        targets = as_targets(indexable(X, y)[1])
        labelled = np.random.default_rng(self.random_state).permutation(
            np.flatnonzero(labelled_rows(targets))
        )
        if len(labelled) < self.n_splits:
            raise InvalidInput(
                f"{self.n_splits} folds need as many labelled rows; there are {len(labelled)}."
            )
        strata = targets[labelled]
        if strata.ndim == 2:
            present = strata == 1
            strata = np.where(present, present.sum(axis=0), np.inf).argmin(axis=1)
        dealt = labelled[np.argsort(strata, kind="stable")]
        for fold in range(self.n_splits):
            test = np.sort(dealt[fold :: self.n_splits])
            yield np.setdiff1d(np.arange(len(targets)), test), test
