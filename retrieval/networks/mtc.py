"""The Manifold Tangent Classifier (Rifai et al. 2011)."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from retrieval.base.arrays import Floats, Ints, Matrix
from retrieval.base.network import Network
from retrieval.base.progress import Progress
from retrieval.base.tangents import build_atlas, default_count
from retrieval.errors import InvalidInput
from retrieval.networks.centres import centre_layers
from retrieval.networks.contractive import ContractiveAutoencoder, fit_encoder, penalty_scale
from retrieval.networks.layers import Dense, Stack, to_dense
from retrieval.networks.propagation import (
    belief_change,
    draw_tangents,
    mix_tangents,
    output_change,
    propagate,
    tangent_batches,
)
from retrieval.networks.targets import PartlyLabelledClassifier
from retrieval.networks.trainer import (
    Run,
    Schedule,
    check_count,
    check_matrix,
    check_number,
    start_run,
    train,
)
from retrieval.networks.unlabelled import adversarial_step, default_radius, divergence, indecision

CENTRING_ROWS = 2000
PENALISED_ROWS = 64
"""The tangent penalty doubles a row's cost, so this many rows of a larger batch estimate it."""


class ManifoldTangentClassifier(PartlyLabelledClassifier):
    """Train a CAE+H stack, find its tangents, then fine-tune it to ignore movement along them.

    `encoder` is an autoencoder to train a copy of, or the `network_` of one already trained.
    `beta` weighs the whole tangent penalty; `unlabelled_weight=0` leaves the paper's, on labelled
    rows only. Unlabelled rows take steps of `radius` along their tangents, and `information` weighs how
    firmly they must fall into classes. The fitted `network_` gives the sigmoid outputs with NumPy alone.
    See docs/mtc.md.
    """

    def __init__(
        self,
        encoder: ContractiveAutoencoder | Network | None = None,
        *,
        beta: float | None = None,
        unlabelled_weight: float = 0.15,
        radius: float | None = None,
        information: float = 1.0,
        n_tangents: int | None = None,
        threshold: float = 0.0,
        tangents: str = "svd",
        steps: int | None = None,
        batch_size: int = 64,
        learning_rate: float = 1e-3,
        output_gain: float = 30.0,
        weight_decay: float = 0.0,
        centred: bool = False,
        random_state: int | None = 0,
        device: str | None = None,
        verbose: bool = False,
    ) -> None:
        self.encoder = encoder
        self.beta = beta
        self.unlabelled_weight = unlabelled_weight
        self.radius = radius
        self.information = information
        self.n_tangents = n_tangents
        self.threshold = threshold
        self.tangents = tangents
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.output_gain = output_gain
        self.weight_decay = weight_decay
        self.centred = centred
        self.random_state = random_state
        self.device = device
        self.verbose = verbose

    def fit(self, X: Matrix, y: Matrix, progress: Progress | None = None) -> Self:
        self._check_settings()
        rows = check_matrix(self, X, fitting=True)
        labelled, targets = self._read_targets(y, rows.shape[0])
        self.n_tangents_ = self.n_tangents or max(default_count(rows.shape[1]), 1)
        self.beta_ = 10 * penalty_scale(rows) if self.beta is None else self.beta
        check_number("beta", self.beta_)
        schedule = self._schedule(rows.shape[0], len(targets))
        with start_run(self.random_state, self.device, self.verbose, progress) as run:
            encoder = fit_encoder(self.encoder, rows, run)
            hidden = Stack.load(encoder, run.device).layers
            stack = Stack([*hidden, self._output_layer(encoder.sizes[-1], targets, run)])
            if self.centred:
                stack = centre_layers(stack, run.batch(rows[:: math.ceil(rows.shape[0] / CENTRING_ROWS)]))
            supervised = self._supervised_loss(stack, encoder, rows[labelled], targets, run)
            unlabelled = self._unlabelled_losses(
                stack, encoder, rows, np.flatnonzero(~labelled), targets, run
            )
            # It rises over the first half, since early boundaries are not worth hardening.
            ramp = (min(1, 2 * step / (schedule.steps or 1)) for step in itertools.count())

            def loss(chosen: Ints) -> Tensor:
                return supervised(chosen) + next(ramp) * next(unlabelled, 0.0)

            self.history_ = train(stack, loss, len(targets), schedule, run, "tangent propagation")
        *layers, last = stack.export().layers
        gain = np.float32(self.output_gain)
        self.network_ = Network([*layers, replace(last, weight=last.weight * gain, bias=last.bias * gain)])
        self.encoder_ = encoder
        return self

    def _label_scores(self, rows: Matrix) -> Floats:
        # Float32 products round differently with a row's place in the batch.
        return self.network_(rows.astype(np.float64))

    def _check_settings(self) -> None:
        for name in ("unlabelled_weight", "information", "threshold", "output_gain"):
            check_number(name, getattr(self, name))
        if self.radius is not None:
            check_number("radius", self.radius)
        if self.output_gain == 0:
            raise InvalidInput("output_gain must be above 0.")
        if self.n_tangents is not None:
            check_count("n_tangents", self.n_tangents)
        if self.tangents not in ("svd", "drawn"):
            raise InvalidInput(f"tangents must be 'svd' or 'drawn', not {self.tangents!r}.")

    def _schedule(self, rows: int, labelled: int) -> Schedule:
        check_count("batch_size", self.batch_size)
        passes = min(20 * math.ceil(labelled / self.batch_size), 10_000)
        return Schedule(
            steps=max(passes, min(max(rows, 100), 1000)) if self.steps is None else self.steps,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
        )

    def _output_layer(self, inputs: int, targets: Floats, run: Run) -> Dense:
        """It starts at each label's frequency, so that no random weights disturb the stack."""
        odds = ((targets == 1).sum(axis=0) + 1) / ((targets == 0).sum(axis=0) + 1)
        bias = torch.tensor(np.log(odds) / self.output_gain, dtype=torch.float32, device=run.device)
        return Dense(bias.new_zeros(inputs, len(bias)), bias, "sigmoid")

    def _tangent_source(self, encoder: Network, rows: Matrix, run: Run) -> Callable[[Ints], Floats]:
        """One random vector in the tangent plane of each chosen row."""
        if self.tangents == "drawn":
            return lambda chosen: draw_tangents(encoder, rows[chosen], self.n_tangents_, run.rng)
        tangents = build_atlas(
            encoder, rows, self.n_tangents_, self.threshold, progress=run.progress
        ).tangents
        return lambda chosen: mix_tangents(tangents[chosen], run.rng)

    def _supervised_loss(
        self, stack: Stack, encoder: Network, rows: Matrix, targets: Floats, run: Run
    ) -> Callable[[Ints], Tensor]:
        table, gain = torch.as_tensor(targets, device=run.device), self.output_gain
        source = self._tangent_source(encoder, rows, run) if self.beta_ else None

        def error(logits: Tensor, wanted: Tensor) -> Tensor:
            cells = functional.binary_cross_entropy_with_logits(logits, wanted.clamp(min=0), reduction="none")
            return (cells * (wanted >= 0)).sum(dim=1)

        def loss(chosen: Ints) -> Tensor:
            if source is None:
                return error(gain * stack.logits(run.batch(rows[chosen])), table[chosen]).mean()
            few, rest = chosen[:PENALISED_ROWS], chosen[PENALISED_ROWS:]
            tangents = torch.as_tensor(source(few), device=run.device)
            logits, change = propagate(stack, run.batch(rows[few]), tangents)
            penalty = output_change(gain * logits, gain * change).mean()
            if len(rest):
                logits = torch.cat([logits, stack.logits(run.batch(rows[rest]))])
            return error(gain * logits, table[chosen]).mean() + self.beta_ * penalty

        return loss

    def _unlabelled_losses(
        self, stack: Stack, encoder: Network, rows: Matrix, pool: Ints, targets: Floats, run: Run
    ) -> Iterator[Tensor]:
        """Yield a loss for each step, from a fresh batch of the rows in `pool`."""
        weight = self.beta_ * self.unlabelled_weight
        if not weight or not len(pool):
            return
        radius = default_radius(rows) if self.radius is None else self.radius
        shares = torch.as_tensor(targets.mean(axis=0), device=run.device)
        if radius:
            changes = self._changes_over_steps(stack, encoder, rows, pool, radius, run)
        else:
            changes = self._changes_at_rows(stack, encoder, rows, pool, run)
        for logits, change in changes:
            if self.information and not self.multilabel_:
                yield weight * change + self.information * indecision(logits, shares)
            else:
                yield weight * change

    def _changes_at_rows(
        self, stack: Stack, encoder: Network, rows: Matrix, pool: Ints, run: Run
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield each batch's logits, and how fast its beliefs change along random tangents."""
        for batch, tangents in tangent_batches(
            encoder, rows, pool, 2 * self.batch_size, self.n_tangents_, run
        ):
            logits, change = (self.output_gain * part for part in propagate(stack, batch, tangents))
            yield logits, belief_change(logits, change, self.multilabel_).mean()

    def _changes_over_steps(
        self, stack: Stack, encoder: Network, rows: Matrix, pool: Ints, radius: float, run: Run
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield each batch's logits, and the change of its beliefs over the worst step, as a squared rate."""
        frozen = Stack.load(encoder, run.device).requires_grad_(False)

        def change(logits: Tensor, moved: Tensor) -> Tensor:
            return divergence(logits, self.output_gain * stack.logits(moved), self.multilabel_)

        for chosen in run.minibatches(len(pool), 2 * self.batch_size):
            batch = to_dense(run.batch(rows[pool[chosen]]))
            logits = self.output_gain * stack.logits(batch)
            moved = adversarial_step(frozen, batch, partial(change, logits), radius, run)
            yield logits, change(logits, moved) * self.n_tangents_ / radius**2
