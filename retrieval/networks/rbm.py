"""The restricted Boltzmann machine as an estimator."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from retrieval.base.arrays import Floats, Ints, Matrix
from retrieval.base.network import Network
from retrieval.base.progress import Progress
from retrieval.errors import InvalidInput
from retrieval.networks.boltzmann import HIDDEN, VISIBLE, Machine
from retrieval.networks.layers import Dense, Stack
from retrieval.networks.trainer import (
    Run,
    Schedule,
    check_choice,
    check_codes,
    check_count,
    check_matrix,
    check_number,
    run_epochs,
    start_run,
)

GENTLE_EPOCHS = 5
"""Momentum is held to 0.5 for this many epochs, or a quarter of a short run, while gradients are large."""


class RBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Trained by CD-k. The defaults are Hinton and Salakhutdinov's.

    `visible` is "binary" (values in [0, 1]), "gaussian" (variance about 1) or "counts" (a softmax
    times the row's total). `hidden` is "binary" or "linear". `steps`, a budget of updates, replaces
    `epochs`. Reconstructions are means unless `sample_visible`, which is the default for counts
    because it keeps both phases sparse.

    After `fit`: `encoder_` and `decoder_`, NumPy networks of one layer, and `history_`.
    """

    def __init__(
        self,
        n_components: int = 256,
        *,
        visible: str = "binary",
        hidden: str = "binary",
        cd_steps: int = 1,
        sample_visible: bool | None = None,
        epochs: int = 50,
        steps: int | None = None,
        batch_size: int = 100,
        learning_rate: float | None = None,
        momentum: float = 0.9,
        weight_decay: float = 0.0002,
        initial_scale: float = 0.1,
        random_state: int | None = 0,
        device: str | None = None,
        verbose: bool = False,
        progress: Progress | None = None,
    ) -> None:
        self.n_components = n_components
        self.visible = visible
        self.hidden = hidden
        self.cd_steps = cd_steps
        self.sample_visible = sample_visible
        self.epochs = epochs
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.momentum = momentum
        self.weight_decay = weight_decay
        self.initial_scale = initial_scale
        self.random_state = random_state
        self.device = device
        self.verbose = verbose
        self.progress = progress

    def fit(self, X: Matrix, y: object = None) -> Self:
        with start_run(self.random_state, self.device, self.verbose, self.progress) as run:
            return self.fit_within(X, run, "RBM")

    def fit_within(self, X: Matrix, run: Run, stage: str) -> Self:
        """Fit as one stage of a larger run, with its seed, device and progress."""
        self._check_settings()
        rows = check_matrix(self, X, fitting=True)
        check_visible(rows, self.visible)
        schedule = Schedule(self.epochs, self.steps, self.batch_size, self._rate(), one_cycle=False)
        machine = self._start(rows, run)
        sample = self.visible == "counts" if self.sample_visible is None else self.sample_visible
        per_epoch = math.ceil(rows.shape[0] / self.batch_size)
        gentle = min(GENTLE_EPOCHS * per_epoch, schedule.total(rows.shape[0]) // 4)
        done = torch.tensor(0)

        def update(chosen: Ints, rate: float) -> float:
            momentum = self.momentum if done.add_(1).item() > gentle else min(self.momentum, 0.5)
            gradients, loss = machine.gradients(run.batch(rows[chosen]), self.cd_steps, sample, run)
            machine.descend(gradients, rate, momentum, self.weight_decay)
            return loss

        state = [done, *machine.state()]
        self.history_ = run_epochs(machine, update, rows.shape[0], schedule, run, stage, state=state)
        self.encoder_, self.decoder_ = (Network([layer.export()]) for layer in machine.unroll())
        self._n_features_out = self.n_components
        return self

    def transform(self, X: Matrix) -> Floats:
        """The hidden units' means."""
        check_is_fitted(self)
        return self.encoder_(check_matrix(self, X, fitting=False))

    def inverse_transform(self, X: Matrix) -> Floats:
        """The visible units' means; for counts, the share of each word."""
        check_is_fitted(self)
        return self.decoder_(check_codes(X, self._n_features_out))

    def _start(self, rows: Matrix, run: Run) -> Machine:
        weight = run.normal(rows.shape[1], self.n_components) * self.initial_scale
        machine = Machine(weight, self.visible, self.hidden)
        if self.visible == "counts":
            # Otherwise the first epochs spend hidden units on learning how common each word is.
            totals = np.asarray(rows.sum(axis=0)).ravel() + 1
            machine.visible_bias += torch.tensor(np.log(totals / totals.mean()), device=run.device)
        return machine

    def _rate(self) -> float:
        if self.learning_rate is not None:
            return self.learning_rate
        return 0.001 if self.visible == "gaussian" or self.hidden == "linear" else 0.1

    def _check_settings(self) -> None:
        check_choice("visible", self.visible, VISIBLE)
        check_choice("hidden", self.hidden, HIDDEN)
        check_count("n_components", self.n_components)
        check_count("cd_steps", self.cd_steps)
        check_number("momentum", self.momentum, below=1)
        check_number("weight_decay", self.weight_decay)
        check_number("initial_scale", self.initial_scale)

    def __sklearn_tags__(self) -> Any:
        return matrix_tags(super().__sklearn_tags__(), self.visible)


def pretrain(rbms: Sequence[RBM], rows: Matrix, run: Run) -> tuple[Stack, Stack]:
    """Fit each RBM to the hidden means of the one below, and unroll them into an encoder and a decoder."""
    for number, rbm in enumerate(rbms, start=1):
        rows = rbm.fit_within(rows, run, f"RBM {number} of {len(rbms)}").encoder_(rows)
    return (
        Stack(Dense.load(rbm.encoder_.layers[0], run.device) for rbm in rbms),
        Stack(Dense.load(rbm.decoder_.layers[0], run.device) for rbm in reversed(rbms)),
    )


def check_visible(rows: Matrix, visible: str) -> None:
    if visible != "gaussian" and rows.min() < 0:
        raise InvalidInput(f"Negative values in data for {visible} units. Use visible='gaussian'.")
    if visible == "binary" and rows.max() > 1 + 1e-5:
        raise InvalidInput(
            "Binary units take values from 0 to 1. Scale the data, or use visible='gaussian' or 'counts'."
        )


def matrix_tags(tags: Any, visible: str) -> Any:
    """Tell scikit-learn what these estimators take and give."""
    tags.input_tags.sparse = True
    tags.input_tags.positive_only = visible != "gaussian"
    tags.transformer_tags.preserves_dtype = ["float32"]
    return tags
