"""Which rows belong together, found without labels from a graph of nearest neighbours."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import normalize

from retrieval.base.arrays import Floats, Ints, Sparse
from retrieval.base.progress import Step
from retrieval.networks.layers import SparseBatch, times_transposed, to_array
from retrieval.networks.trainer import Run

NEIGHBOURS = 15
CANDIDATES = 100
CODE_WEIGHT = 0.2
"""Similarity is this much cosine of codes, and the rest cosine of rows."""
HOPS = 4
RERANK_WEIGHT = 0.3
STRONG = 24
COARSE = 16
SHARES = (0.45, 0.35, 0.2)
"""Of a position: the walk; the walk as the columns remember it; LSA's first COARSE numbers, for broad themes."""
DENSE_COLUMNS = 192
"""The commonest columns would be most of a sparse product's work, so they are multiplied densely."""
BLOCK = 256
GROUP = 16


@dataclass(frozen=True)
class Graph:
    neighbours: Ints
    """Each row's nearest other rows, nearest first."""
    positions: Floats
    """Unit rows that are close where walks on the graph end in the same places."""


def neighbour_graph(rows: Sparse, lsa: Floats, run: Run) -> Graph:
    """`rows` are non-negative and of unit length, such as TF-IDF; `lsa` is their SVD, strongest first.

    A row's own neighbours are noisy. Averaging LSA codes along the graph cancels the noise, and the
    averages then choose better neighbours.
    """
    codes = normalize(torch.tensor(lsa, device=run.device))
    columns = SparseBatch(rows, run.device)
    candidates, cosines = _candidates(rows, codes, run)
    # In a small collection, many neighbours would join every topic to every other.
    count = min(NEIGHBOURS, max(len(codes) // 20, 3))
    nearest = candidates[:, :count]
    rough = _through_columns(_diffuse(codes, nearest, run), columns)
    scores = (1 - RERANK_WEIGHT) * cosines + RERANK_WEIGHT * _cosines_with(rough, candidates)
    walked = _diffuse(codes, candidates.gather(1, scores.topk(count).indices), run)
    # The weak directions are small cliques, such as one thread or one author.
    walked = normalize(walked @ torch.linalg.eigh(walked.T @ walked).eigenvectors[:, -STRONG:])
    views = (walked, _through_columns(walked, columns), _centred(codes[:, :COARSE]))
    positions = torch.cat([view * share**0.5 for view, share in zip(views, SHARES, strict=True)], dim=1)
    return Graph(nearest.cpu().numpy(), to_array(positions))


def _candidates(rows: Sparse, codes: Tensor, run: Run) -> tuple[Tensor, Tensor]:
    """Each row's most similar others, and the cosines between the rows themselves."""
    total = rows.shape[0]
    order = np.argsort(-rows.getnnz(axis=0), kind="stable")
    common = torch.tensor(rows[:, order[:DENSE_COLUMNS]].toarray(), device=run.device)
    dense = torch.cat([common, codes * (CODE_WEIGHT / (1 - CODE_WEIGHT)) ** 0.5], dim=1)
    rare = rows[:, order[DENSE_COLUMNS:]]
    rare_columns = rare.T.tocsr()
    # Filled in place: small results kept between freed blocks fragment the heap, by a gigabyte at full size.
    best = codes.new_empty(total, min(CANDIDATES, total - 1))
    candidates = torch.empty_like(best, dtype=torch.int64)
    for first, sparse_part in _rare_products(rare, rare_columns):
        block = slice(first, first + BLOCK)
        scores = times_transposed(dense[block], dense).add_(torch.as_tensor(sparse_part, device=run.device))
        scores.diagonal(first).fill_(-torch.inf)
        best[block], candidates[block] = _top(scores, best.shape[1])
        run.progress(Step("Finding neighbours", min(first + BLOCK, total), total))
    return candidates, best - CODE_WEIGHT / (1 - CODE_WEIGHT) * _cosines_with(codes, candidates)


def _rare_products(rows: Sparse, columns: Sparse) -> Iterator[tuple[int, Floats]]:
    """Yield each block's first row and its products. SciPy uses one core, so it works a block ahead."""

    def products(first: int) -> Floats:
        # Adding up the columns' rows in a dense block is quicker than a product, which first builds a sparse one.
        block = rows[first : first + BLOCK]
        terms = columns[block.indices]
        terms.data *= np.repeat(block.data, np.diff(terms.indptr))
        shape = block.shape[0], columns.shape[1]
        return np.asarray(
            sparse.csr_array((terms.data, terms.indices, terms.indptr[block.indptr]), shape).toarray()
        )

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(products, 0)
        for first in range(0, rows.shape[0], BLOCK):
            ready, coming = coming.result(), pool.submit(products, first + BLOCK)
            yield first, ready


def _top(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`topk` for long rows. The best entries lie in the groups with the best maxima, so only those are sorted."""
    groups = scores.shape[1] // GROUP
    if groups < 4 * count:
        return scores.topk(count)
    chosen = (
        scores[:, : groups * GROUP]
        .unflatten(1, (GROUP, groups))
        .amax(dim=1)
        .topk(count, sorted=False)
        .indices
    )
    members = (chosen[:, None] + groups * torch.arange(GROUP, device=scores.device)[:, None]).flatten(1)
    leftover = torch.arange(groups * GROUP, scores.shape[1], device=scores.device).expand(len(scores), -1)
    places = torch.cat([members, leftover], dim=1)
    values, order = scores.gather(1, places).topk(count)
    return values, places.gather(1, order)


def _cosines_with(codes: Tensor, others: Tensor) -> Tensor:
    cosines = codes.new_empty(others.shape)
    for first in range(0, len(codes), BLOCK):
        block = slice(first, first + BLOCK)
        chosen = codes.index_select(0, others[block].flatten()).unflatten(0, others[block].shape)
        cosines[block] = (codes[block, None] @ chosen.mT)[:, 0]
    return cosines


def _diffuse(codes: Tensor, neighbours: Tensor, run: Run) -> Tensor:
    walk = SparseBatch(_transitions(neighbours.cpu().numpy()), run.device)
    codes = codes - codes.mean(dim=0)
    for _ in range(HOPS):
        codes = walk.times(codes)
    return _centred(codes)


def _through_columns(positions: Tensor, rows: SparseBatch) -> Tensor:
    """Put each column where its rows are, then each row where its columns are. This reaches past neighbours."""
    totals = rows.transposed.times(torch.ones_like(positions[:, :1]))
    return _centred(rows.times(rows.transposed.times(positions) / (totals + 1)))


def _centred(codes: Tensor) -> Tensor:
    codes = normalize(codes)
    return normalize(codes - codes.mean(dim=0))


def _transitions(neighbours: Ints) -> Sparse:
    """A random walk along links in either direction, which is slow to enter rows that everything links to."""
    total, count = neighbours.shape
    ones = np.ones(neighbours.size, dtype=np.float32)
    links = sparse.csr_array((ones, neighbours.ravel(), np.arange(total + 1) * count), shape=(total, total))
    links = links + links.T
    links = links @ sparse.diags_array(links.sum(axis=0) ** -0.5)
    return (sparse.diags_array(1 / links.sum(axis=1)) @ links).tocsr()
