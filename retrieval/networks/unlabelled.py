"""What the classifier learns from unlabelled rows. None of this is in the paper."""

import math
from collections.abc import Callable

import numpy as np
import torch
from sklearn.metrics.pairwise import euclidean_distances
from torch import Tensor
from torch.nn import functional

from retrieval.base.arrays import Matrix
from retrieval.networks.layers import Stack
from retrieval.networks.trainer import Run

SAMPLE_ROWS = 2000
NEIGHBOUR_SHARE = 0.6
"""The default radius, as a share of the way from a row to the nearest other row of a sample."""
COPY_SHARE = 0.001
"""Rows nearer than this share of the mean distance are taken for copies."""
PROBE = 0.3
"""The share of the radius at which the slope of the divergence is taken. At the row itself it is zero."""
ENTROPY_WEIGHT = 0.3


def default_radius(rows: Matrix) -> float:
    """Return a step that is long enough to link neighbours, and too short to cross the gap between classes."""
    sample = rows[:: math.ceil(rows.shape[0] / SAMPLE_ROWS)]
    distances = euclidean_distances(sample.astype(np.float64))
    # A copy of a row says nothing of the gaps, and would shrink the step to a rounding error.
    distances[distances <= COPY_SHARE * distances.mean()] = np.inf
    nearest = float(np.median(distances.min(axis=1)))
    return NEIGHBOUR_SHARE * nearest if math.isfinite(nearest) else 0.0


def divergence(logits: Tensor, moved: Tensor, multilabel: bool) -> Tensor:
    """Return the mean KL divergence from the first beliefs, which are held fixed, to the moved ones."""
    if multilabel:
        logits, moved = (torch.stack([part, torch.zeros_like(part)], dim=2) for part in (logits, moved))
    fixed, free = logits.detach().log_softmax(dim=-1), moved.log_softmax(dim=-1)
    return functional.kl_div(free, fixed, log_target=True, reduction="batchmean")


def adversarial_step(
    encoder: Stack, rows: Tensor, loss: Callable[[Tensor], Tensor], radius: float, run: Run
) -> Tensor:
    """Return each row moved by `radius` along the tangent that raises `loss` most.

    That is one power iteration from a random tangent. JᵀJ brings the gradient back into the tangent plane.
    """
    points = rows.detach().requires_grad_()
    codes = encoder(points)
    noise = run.normal(*codes.shape).requires_grad_()
    (drawn,) = torch.autograd.grad(codes, points, noise, create_graph=True)
    probe = (rows + PROBE * radius * _unit(drawn.detach())).requires_grad_()
    (slope,) = torch.autograd.grad(loss(probe), probe)
    # Jᵀr is linear in r, so its derivative in r is a product with J.
    (pushed,) = torch.autograd.grad(drawn, noise, _unit(slope), retain_graph=True)
    (tangents,) = torch.autograd.grad(codes, points, _unit(pushed))
    return rows + radius * _unit(tangents)


def indecision(logits: Tensor, shares: Tensor) -> Tensor:
    """Return a loss that is low when each row has one class, and the classes come in the given shares."""
    log_beliefs = logits.log_softmax(dim=1)
    entropy = -(log_beliefs.exp() * log_beliefs).sum(dim=1).mean()
    log_found = log_beliefs.logsumexp(dim=0) - math.log(len(logits))
    return ENTROPY_WEIGHT * entropy + (log_found.exp() * (log_found - shares.log())).sum()


def _unit(vectors: Tensor) -> Tensor:
    # The gradient at a confident row is so small that its square is zero in float32.
    return functional.normalize(vectors.double(), dim=1, eps=1e-100).float()
