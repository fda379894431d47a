"""Hinton and Salakhutdinov's deep autoencoder: a stack of RBMs, unrolled and fine-tuned."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from retrieval.base.arrays import Floats, Ints, Matrix
from retrieval.base.progress import Progress
from retrieval.errors import InvalidInput
from retrieval.networks.boltzmann import HIDDEN, VISIBLE, reconstruction_loss
from retrieval.networks.centres import centre_layers
from retrieval.networks.conjugate import train_conjugate
from retrieval.networks.layers import Stack
from retrieval.networks.rbm import RBM, check_visible, matrix_tags, pretrain
from retrieval.networks.trainer import (
    Run,
    Schedule,
    check_choice,
    check_codes,
    check_count,
    check_matrix,
    check_number,
    start_run,
    train,
)

BATCH_SIZES = {"cg": 1000, "adam": 128}


class DeepAutoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """The defaults are the published recipe.

    `layers` are the encoder's sizes after the input; the last is the code, whose units are "linear"
    or "binary". `visible` is as for `RBM`, and decides the loss. `pretrain_epochs=0` starts from
    random weights and `epochs=0` stops after unrolling. `rbm_settings` go to every `RBM`, or are a
    list with those of each.
    `optimizer` is "cg" or "adam"; `learning_rate` and `weight_decay` are Adam's. Fine-tuning keeps
    the epoch that does best on `validation_fraction` of the rows, and stops after `patience` epochs
    without a better one.

    After `fit`: `encoder_` and `decoder_`, NumPy networks; `rbms_`; and `history_`.
    """

    def __init__(
        self,
        layers: Sequence[int] = (500, 250, 125, 10),
        *,
        visible: str = "binary",
        code: str = "linear",
        pretrain_epochs: int = 50,
        rbm_settings: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
        optimizer: str = "cg",
        epochs: int = 50,
        batch_size: int | None = None,
        learning_rate: float = 0.001,
        weight_decay: float = 0.0,
        line_searches: int = 3,
        validation_fraction: float = 0.1,
        patience: int | None = None,
        random_state: int | None = 0,
        device: str | None = None,
        verbose: bool = False,
        progress: Progress | None = None,
    ) -> None:
        self.layers = layers
        self.visible = visible
        self.code = code
        self.pretrain_epochs = pretrain_epochs
        self.rbm_settings = rbm_settings
        self.optimizer = optimizer
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.line_searches = line_searches
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.random_state = random_state
        self.device = device
        self.verbose = verbose
        self.progress = progress

    def fit(self, X: Matrix, y: object = None) -> Self:
        self._check_settings()
        size = BATCH_SIZES[self.optimizer] if self.batch_size is None else self.batch_size
        schedule = Schedule(
            self.epochs, None, size, self.learning_rate, self.weight_decay, patience=self.patience
        )
        rows = check_matrix(self, X, fitting=True)
        check_visible(rows, self.visible)
        with start_run(self.random_state, self.device, self.verbose, self.progress) as run:
            learn, held = run.split(rows.shape[0], self.validation_fraction)
            learn_rows = rows[learn] if len(held) else rows
            encoder, decoder = self._start(learn_rows, run)
            if self.optimizer == "adam" and self.epochs:
                sample = run.batch(learn_rows[run.rng.permutation(len(learn))[:1000]])
                encoder, decoder = centre_layers(encoder, sample), centre_layers(decoder, encoder(sample))
            self._fine_tune(encoder, decoder, learn_rows, rows[held], schedule, run)
        self.encoder_, self.decoder_ = encoder.export(), decoder.export()
        self._n_features_out = self.layers[-1]
        return self

    def transform(self, X: Matrix) -> Floats:
        check_is_fitted(self)
        return self.encoder_(check_matrix(self, X, fitting=False))

    def inverse_transform(self, X: Matrix) -> Floats:
        """Rows rebuilt from their codes; for counts, the share of each word."""
        check_is_fitted(self)
        return self.decoder_(check_codes(X, self._n_features_out))

    def encode(self, X: Matrix) -> Floats:
        """The paper's name for `transform`."""
        return self.transform(X)

    def decode(self, X: Matrix) -> Floats:
        """The paper's name for `inverse_transform`."""
        return self.inverse_transform(X)

    def _start(self, rows: Matrix, run: Run) -> tuple[Stack, Stack]:
        self.rbms_: list[RBM] = []
        if self.pretrain_epochs == 0:
            sizes = [rows.shape[1], *self.layers]
            return (
                Stack.random(sizes, "sigmoid", HIDDEN[self.code], run.generator),
                Stack.random(sizes[::-1], "sigmoid", VISIBLE[self.visible], run.generator),
            )
        self.rbms_ = [RBM(size, epochs=self.pretrain_epochs) for size in self.layers]
        self.rbms_[0].set_params(visible=self.visible)
        self.rbms_[-1].set_params(hidden=self.code)
        for rbm, settings in zip(self.rbms_, self._settings_by_rbm(), strict=True):
            rbm.set_params(**settings)
        return pretrain(self.rbms_, rows, run)

    def _settings_by_rbm(self) -> Sequence[Mapping[str, Any]]:
        if not isinstance(self.rbm_settings, Sequence):
            return [self.rbm_settings or {}] * len(self.layers)
        if len(self.rbm_settings) != len(self.layers):
            raise InvalidInput(
                f"rbm_settings must be one mapping, or one for each of the {len(self.layers)} layers."
            )
        return self.rbm_settings

    def _fine_tune(
        self, encoder: Stack, decoder: Stack, rows: Matrix, held: Matrix, schedule: Schedule, run: Run
    ) -> None:
        def loss_of(part: Matrix) -> Tensor:
            batch = run.batch(part)
            return reconstruction_loss(decoder.logits(encoder(batch)), batch, self.visible)

        def loss(chosen: Ints) -> Tensor:
            return loss_of(rows[chosen])

        def validate() -> float:
            blocks = [held[start : start + 1000] for start in range(0, held.shape[0], 1000)]
            losses = [loss_of(block).item() for block in blocks]
            return float(np.average(losses, weights=[block.shape[0] for block in blocks]))

        both, check = nn.ModuleList([encoder, decoder]), validate if held.shape[0] else None
        if self.optimizer == "adam":
            self.history_ = train(both, loss, rows.shape[0], schedule, run, "Fine-tuning", check)
        else:
            self.history_ = train_conjugate(
                both, loss, rows.shape[0], schedule, run, "Fine-tuning", check, self.line_searches
            )

    def _check_settings(self) -> None:
        if np.ndim(self.layers) != 1 or len(self.layers) == 0:
            raise InvalidInput(f"layers must be sizes such as (500, 250, 10), not {self.layers!r}.")
        for size in self.layers:
            check_count("Each size in layers", size)
        check_choice("visible", self.visible, VISIBLE)
        check_choice("code", self.code, HIDDEN)
        check_choice("optimizer", self.optimizer, BATCH_SIZES)
        check_count("pretrain_epochs", self.pretrain_epochs, least=0)
        check_count("line_searches", self.line_searches)
        check_number("validation_fraction", self.validation_fraction, below=1)

    def __sklearn_tags__(self) -> Any:
        return matrix_tags(super().__sklearn_tags__(), self.visible)
