"""Finding the topics of a collection in its codes, and the terms that name them."""

import warnings

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from retrieval.base.arrays import Floats, Mask, Sparse, unit

MOST_TOPICS = 24
NAMING_TERMS = 10


def find_topics(codes: Floats, counts: Sparse, nameable: Mask, seed: int) -> tuple[Floats, list[list[int]]]:
    """Unit centres, the largest topic first, and each one's most telling columns of `counts`."""
    known = np.flatnonzero(codes.any(axis=1))
    codes, present = unit(codes[known]), counts[known].sign()
    wanted = min(max(round(len(codes) ** 0.5 / 2.5), 2), MOST_TOPICS, len(codes))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Fewer distinct codes.
        centres = unit(KMeans(wanted, n_init=3, random_state=seed).fit(codes).cluster_centers_)
    assigned = np.argmax(codes @ centres.T, axis=1)
    sizes = np.bincount(assigned)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    members = sparse.csr_matrix(assigned == order[:, None], dtype=np.float32)
    inside = (members @ present).toarray() / sizes[order, None]
    overall = np.maximum(present.getnnz(axis=0), 1) / len(codes)
    # A term's part in the divergence from the whole collection: common here, and rare elsewhere.
    telling = inside * np.log(np.maximum(inside / overall, 1.001)) * np.where(nameable, 1, 0.1)
    best = np.argsort(-telling, axis=1, kind="stable")[:, :NAMING_TERMS]
    return centres[order], [row[scores[row] > 0].tolist() for row, scores in zip(best, telling, strict=True)]
