"""Tangent propagation: how fast a classifier's outputs change along the learned manifold."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from retrieval.base.arrays import Floats, Ints, Matrix
from retrieval.base.network import Network
from retrieval.base.tangents import Jacobians
from retrieval.networks.layers import ACTIVATIONS, Batch, Stack
from retrieval.networks.trainer import Run

DRAWN_TOGETHER = 8
"""Batches whose tangents are drawn at once: NumPy's and torch's threads are slow to take turns."""


def propagate(stack: Stack, batch: Batch, tangents: Tensor) -> tuple[Tensor, Tensor]:
    """The last layer's logits, and their derivative along one tangent a row."""
    for layer in stack.layers[:-1]:
        logits = layer.logits(batch)
        batch = ACTIVATIONS[layer.activation](logits)
        # An element-wise activation has a diagonal Jacobian, so pulling back is pushing forward.
        (tangents,) = torch.autograd.grad(batch, logits, tangents @ layer.weight, create_graph=True)
    last = stack.layers[-1]
    return last.logits(batch), tangents @ last.weight


def output_change(logits: Tensor, change: Tensor) -> Tensor:
    """The paper's ‖(∂o/∂x) u‖² for sigmoid outputs o, a number a row."""
    outputs = torch.sigmoid(logits)
    return (outputs * (1 - outputs) * change).square().sum(dim=1)


def belief_change(logits: Tensor, change: Tensor, multilabel: bool) -> Tensor:
    """The Fisher information along the tangent: twice the KL divergence of a small step, over its square.

    On an unlabelled row `output_change` can be lowered by turning every output off. Here
    single-label outputs compete, which closes that way out.
    """
    if multilabel:
        beliefs = torch.sigmoid(logits)
        return (beliefs * (1 - beliefs) * change.square()).sum(dim=1)
    beliefs = torch.softmax(logits, dim=1)
    return (beliefs * (change - (beliefs * change).sum(dim=1, keepdim=True)).square()).sum(dim=1)


def mix_tangents(tangents: Floats, rng: np.random.Generator) -> Floats:
    """Add each row's tangents with random signs: a squared penalty on that has their sum as its mean."""
    signs = rng.choice(np.array([-1, 1], dtype=np.float32), size=(len(tangents), 1, tangents.shape[1]))
    return np.asarray(signs @ tangents)[:, 0]


def draw_tangents(encoder: Network, rows: Matrix, count: int, rng: np.random.Generator) -> Floats:
    """Jᵀr for random r, as long as a mix of `count` tangents.

    That weights each singular vector by its singular value, with no SVD and nothing stored.
    """
    noise = rng.standard_normal((rows.shape[0], 1, encoder.sizes[-1]), dtype=np.float32)
    drawn = Jacobians(encoder, rows).pull(noise)[:, 0].astype(np.float64)
    lengths = np.maximum(np.linalg.norm(drawn, axis=1, keepdims=True), 1e-100)
    return np.asarray(drawn * (math.sqrt(count) / lengths), dtype=np.float32)


def tangent_batches(
    encoder: Network, rows: Matrix, pool: Ints, size: int, count: int, run: Run
) -> Iterator[tuple[Batch, Tensor]]:
    """Batches of the rows in `pool` without end, each row with a freshly drawn tangent."""
    for chosen in run.minibatches(len(pool), size * DRAWN_TOGETHER):
        block = rows[pool[chosen]]
        tangents = torch.as_tensor(draw_tangents(encoder, block, count, run.rng), device=run.device)
        for part in np.array_split(np.arange(len(chosen)), math.ceil(len(chosen) / size)):
            yield run.batch(block[part]), tangents[part]
