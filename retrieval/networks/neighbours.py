"""The neighbour loss, and the noise that makes what it teaches hold for unseen rows."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from retrieval.arrays import Sparse


def cosines(codes: Tensor) -> Tensor:
    codes = functional.normalize(codes)
    return codes @ codes.T


def closeness(points: Tensor) -> Tensor:
    """The log of t-SNE's heavy-tailed kernel, which leaves room between clusters in a plane."""
    squares = points.square().sum(dim=1)
    return -torch.log1p((squares[:, None] + squares - 2 * points @ points.T).clamp(min=0))


def neighbour_loss(scores: Tensor, wanted: Tensor) -> Tensor:
    """How far each row's choice of a neighbour within the batch is from the wanted choice (KL divergence).

    Both are square matrices of logits. Every pair teaches something, where a contrastive loss with one
    positive a row needs many more steps.
    """
    itself = torch.eye(len(scores), device=scores.device) * -1e4
    chosen, target = torch.log_softmax(scores + itself, dim=1), torch.log_softmax(wanted + itself, dim=1)
    return functional.kl_div(chosen, target, reduction="batchmean", log_target=True)


def keep_words(rows: Sparse, share: float, rng: np.random.Generator) -> Sparse:
    """Each entry is kept with probability `share`."""
    kept = rows.copy()
    kept.data *= rng.random(rows.nnz, dtype=np.float32) < share
    kept.eliminate_zeros()
    return kept
