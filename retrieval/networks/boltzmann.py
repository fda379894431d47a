"""The maths of a restricted Boltzmann machine, and contrastive divergence."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.sgd import sgd

from retrieval.networks.layers import (
    ACTIVATIONS,
    Batch,
    Dense,
    SparseBatch,
    few_times_transposed,
    product,
    times_transposed,
    to_dense,
)
from retrieval.networks.trainer import Run

VISIBLE = {"binary": "sigmoid", "gaussian": "linear", "counts": "softmax"}
HIDDEN = {"binary": "sigmoid", "linear": "linear"}
"""Each kind of unit, and the activation that gives its mean."""

FEW_ON = 0.15
"""With a smaller share of hidden units on, as over words, adding up their weights is faster than a product."""
MOST_DRAWS = 256
"""Words drawn for one row. A longer row gives each draw more weight, so its cost stays bounded."""


class Machine(nn.Module):
    """Weights are (visible, hidden). Gaussian and linear units have variance 1."""

    def __init__(self, weight: Tensor, visible: str, hidden: str) -> None:
        super().__init__()
        self.visible, self.hidden = visible, hidden
        self.weight = weight
        self.visible_bias = weight.new_zeros(weight.shape[0])
        self.hidden_bias = weight.new_zeros(weight.shape[1])
        self._parts = [self.weight, self.visible_bias, self.hidden_bias]
        self._velocities: list[Tensor | None] = [torch.zeros_like(part) for part in self._parts]

    def state(self) -> list[Tensor]:
        """The tensors that learning changes."""
        return [part for part in (*self._parts, *self._velocities) if part is not None]

    def hidden_mean(self, visible: Batch) -> Tensor:
        return ACTIVATIONS[HIDDEN[self.hidden]](product(visible, self.weight) + self.hidden_bias)

    def visible_logits(self, hidden: Tensor) -> Tensor:
        if hidden.is_cpu and np.count_nonzero(hidden.numpy() != 0) < FEW_ON * hidden.numel():
            return few_times_transposed(hidden, self.weight).add_(self.visible_bias)
        return times_transposed(hidden, self.weight, self.visible_bias)

    def visible_mean(self, logits: Tensor, lengths: Tensor) -> Tensor:
        mean = ACTIVATIONS[VISIBLE[self.visible]](logits)
        return mean.mul_(lengths[:, None]) if self.visible == "counts" else mean

    def sample_hidden(self, mean: Tensor, run: Run) -> Tensor:
        return _sample(mean, self.hidden == "binary", run)

    def sample_visible(self, mean: Tensor, run: Run) -> Batch:
        if self.visible == "counts":
            return draw_words(mean, run)
        return _sample(mean, self.visible == "binary", run)

    def gradients(
        self, data: Batch, steps: int, sample_visible: bool, run: Run
    ) -> tuple[list[Tensor], float]:
        """CD-k's estimate of the negative log-likelihood's gradient, and the reconstruction loss."""
        lengths, totals = _sums(data, 1), _sums(data, 0)
        hidden = from_data = self.hidden_mean(data)
        for _ in range(steps):
            logits = self.visible_logits(self.sample_hidden(hidden, run))
            mean = self.visible_mean(logits, lengths)
            fantasy = self.sample_visible(mean, run) if sample_visible else mean
            hidden = self.hidden_mean(fantasy)
        rows = len(mean)
        weight = _correlation(fantasy, hidden / rows, data, from_data / -rows)
        gradients = [weight, (mean.sum(dim=0) - totals) / rows, (hidden - from_data).mean(dim=0)]
        return gradients, reconstruction_loss(logits, data, self.visible).item()

    def descend(self, gradients: list[Tensor], rate: float, momentum: float, weight_decay: float) -> None:
        for part, decay in ((slice(0, 1), weight_decay), (slice(1, 3), 0.0)):
            sgd(
                self._parts[part], gradients[part], self._velocities[part],
                fused=True, nesterov=False, maximize=False, dampening=0.0,
                lr=rate, momentum=momentum, weight_decay=decay,
            )  # fmt: skip

    def unroll(self) -> tuple[Dense, Dense]:
        """The upward and downward passes as layers, no longer tied."""
        return (
            Dense(self.weight, self.hidden_bias, HIDDEN[self.hidden]),
            Dense(self.weight.T, self.visible_bias, VISIBLE[self.visible]),
        )


def reconstruction_loss(logits: Tensor, data: Batch, visible: str) -> Tensor:
    """The mean over rows of the cross-entropy, or of the squared error for Gaussian units."""
    if visible == "counts":
        return _word_cross_entropy(logits, data)
    if visible == "binary":
        total = functional.binary_cross_entropy_with_logits(logits, to_dense(data), reduction="sum")
        return total / len(logits)
    return functional.mse_loss(logits, to_dense(data), reduction="sum") / len(logits)


def draw_words(mean: Tensor, run: Run) -> SparseBatch:
    """Sparse counts whose expectation is `mean`, drawn at evenly spaced points of each row's total."""
    cumulative = mean.cumsum(dim=1)
    lengths = cumulative[:, -1:].clamp(min=1e-12)
    draws = lengths.round().clamp(1, MOST_DRAWS)
    reached = torch.addcmul(run.uniform(len(mean), 1), cumulative, draws / lengths).short()
    drawn = reached.diff(dim=1, prepend=torch.zeros_like(reached[:, :1])).cpu().numpy().ravel()
    places = np.flatnonzero(drawn != 0)
    rows, words = np.divmod(places, mean.shape[1])
    weights = drawn[places] * (lengths / draws).cpu().numpy()[rows, 0]
    offsets = np.searchsorted(rows, np.arange(len(mean) + 1))
    return SparseBatch(sparse.csr_array((weights, words, offsets), shape=tuple(mean.shape)), run.device)


def _sums(data: Batch, axis: int) -> Tensor:
    if not isinstance(data, SparseBatch):
        return data.sum(dim=axis)
    return torch.as_tensor(data.sums(axis), device=data.device)


def _sample(mean: Tensor, binary: bool, run: Run) -> Tensor:
    return (run.uniform(*mean.shape) < mean).float() if binary else mean + run.normal(*mean.shape)


def _correlation(first: Batch, first_hidden: Tensor, second: Batch, second_hidden: Tensor) -> Tensor:
    """firstᵀ first_hidden + secondᵀ second_hidden, writing the large result once where it can."""
    if isinstance(first, SparseBatch) and isinstance(second, SparseBatch):
        return _side_by_side(first, second).times(torch.cat([first_hidden, second_hidden]))
    if isinstance(second, SparseBatch):
        return second.transposed.times(second_hidden).addmm_(to_dense(first).T, first_hidden)
    return torch.cat([to_dense(first), second]).T @ torch.cat([first_hidden, second_hidden])


def _side_by_side(first: SparseBatch, second: SparseBatch) -> SparseBatch:
    """Return [firstᵀ secondᵀ]. The rows' arrays are already those of the columns, so SciPy converts only once."""
    one, other = first.rows, second.rows
    arrays = (one.data, other.data), (one.indices, other.indices), (one.indptr, other.indptr[1:] + one.nnz)
    shape = one.shape[1], one.shape[0] + other.shape[0]
    return SparseBatch(sparse.csc_array(tuple(map(np.concatenate, arrays)), shape).tocsr(), first.device)


def _word_cross_entropy(logits: Tensor, data: Batch) -> Tensor:
    """Between each row's counts over its length and the softmax. An empty row costs nothing."""
    surprise = torch.log_softmax(logits, dim=1)
    if not isinstance(data, SparseBatch):
        return -(functional.normalize(data, p=1, dim=1) * surprise).sum() / len(logits)
    return -(surprise.take(data.places) * data.shares).sum() / len(logits)
