"""Seeded choices of documents. They go by the text, so the order of import plays no part."""

from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import DocIds, passes
from retrieval.search.view import View
from retrieval.store import documents


class Shuffled(NamedTuple):
    docs: DocIds
    digests: DocIds


def shuffled(view: View, seed: int) -> Shuffled:
    """Every document. Those with the same text stand together."""
    with view.database.reading() as connection:
        rows = documents.digests(connection, view.state.key)
        pairs = np.fromiter((value for row in rows for value in row), dtype=np.int64).reshape(-1, 2)
    docs, digests = pairs[passes(view.alive, pairs[:, 0])].T
    distinct, places = np.unique(digests, return_inverse=True)
    order = np.argsort(np.random.default_rng(seed).permutation(len(distinct))[places], kind="stable")
    return Shuffled(docs[order], digests[order])
