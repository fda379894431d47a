"""The neighbour loss, and the noise that makes what it teaches hold for unseen rows."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from retrieval.base.arrays import Array, Sparse, unit_rows

TARGET_TEMPERATURE = 0.1
CODE_TEMPERATURE = 0.2
"""Warmer than the target's, so codes must push groups further apart than the target has them."""


def neighbour_loss(codes: Tensor, positions: Tensor) -> Tensor:
    """Each row picks a neighbour in the batch by cosine, and should pick as its unit row of `positions` does.

    Every pair teaches something, where a contrastive loss learns from one positive a row.
    """
    codes = functional.normalize(codes)
    return _divergence(codes @ codes.T / CODE_TEMPERATURE, positions)


def layout_loss(codes: Tensor, themes: Tensor) -> Tensor:
    """Each row's cosines with the whole batch should correlate with those of its unit row of `themes`.

    The neighbour loss says nothing of how far apart strangers are, and so nothing of broad subjects.
    """
    own, wanted = (rows @ rows.T for rows in (functional.normalize(codes), themes))
    own, wanted = (cosines - cosines.mean(dim=1, keepdim=True) for cosines in (own, wanted))
    return 1 - functional.cosine_similarity(own, wanted).mean()


def plane_loss(points: Tensor, positions: Tensor) -> Tensor:
    """The neighbour loss by distance, with t-SNE's heavy tail, which leaves room between groups in a plane."""
    squares = points.square().sum(dim=1)
    return _divergence(-torch.log1p((squares[:, None] + squares - 2 * points @ points.T).relu()), positions)


def fragments(rows: Sparse, shares: Array | float, rng: np.random.Generator) -> Sparse:
    """Rows of unit length that keep each entry with their row's probability in `shares`."""
    kept = rows.copy()
    chances = np.repeat(np.broadcast_to(shares, rows.shape[0]), np.diff(rows.indptr))
    kept.data *= rng.random(rows.nnz, dtype=np.float32) < chances
    kept.eliminate_zeros()
    return unit_rows(kept)


def _divergence(logits: Tensor, positions: Tensor) -> Tensor:
    itself = torch.eye(len(logits), device=logits.device) * -1e4
    target = torch.log_softmax(positions @ positions.T / TARGET_TEMPERATURE + itself, dim=1)
    chosen = torch.log_softmax(logits + itself, dim=1)
    return functional.kl_div(chosen, target, reduction="batchmean", log_target=True)
