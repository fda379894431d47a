"""Every query's similarity to every document, a block of queries at a time."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.sparse import issparse

from retrieval.base.arrays import Array, DocIds, Mask, Matrix
from retrieval.errors import InvalidInput

TIED = 1e-6
"""Closer scores are tied: an encoder gives identical texts codes that differ by float32 rounding."""
LAST = -2.0
"""Below any cosine. The score of a document with no code, which search never returns."""

_BLOCK_SCORES = 4_000_000


def similarities(queries: Matrix, database: Matrix, rows: DocIds) -> Iterator[Array]:
    """The scores of each of `rows`: cosines, or for packed bits the cosines of their signs."""
    if queries.shape[1] != database.shape[1] or _is_packed(queries) != _is_packed(database):
        raise InvalidInput("The queries and the database must hold codes of the same space.")
    score = _hamming(database) if _is_packed(database) else _cosine(database)
    step = max(1, _BLOCK_SCORES // database.shape[0])
    for start in range(0, len(rows), step):
        yield from score(queries[rows[start : start + step]])


def zero_rows(codes: Matrix) -> Mask:
    return np.asarray((codes != 0).sum(axis=1) == 0).ravel()


def _is_packed(codes: Matrix) -> bool:
    return not issparse(codes) and codes.dtype == np.uint8


def _unit(codes: Matrix) -> Matrix:
    # In float32, a product's rounding depends on a row's position, so input order would move measures.
    codes = codes.astype(np.float64)
    squares = codes.multiply(codes) if issparse(codes) else codes * codes
    lengths = np.sqrt(np.asarray(squares.sum(axis=1))).reshape(-1, 1)
    if not np.isfinite(lengths).all():
        raise InvalidInput("The codes hold NaN or infinity, so they cannot be ranked.")
    scale = 1 / np.where(lengths > 0, lengths, 1)
    return codes.multiply(scale).tocsr() if issparse(codes) else codes * scale


def _cosine(database: Matrix) -> Callable[[Matrix], Array]:
    columns = _unit(database).T
    columns = columns.tocsr() if issparse(columns) else np.ascontiguousarray(columns)
    empty = np.flatnonzero(zero_rows(database))

    def score(queries: Matrix) -> Array:
        product = _unit(queries) @ columns
        scores: Array = product.toarray() if issparse(product) else product
        scores[:, empty] = LAST
        return scores

    return score


def _hamming(database: Array) -> Callable[[Array], Array]:
    columns = np.ascontiguousarray(_words(database).T)

    def score(queries: Array) -> Array:
        distances = np.zeros((len(queries), len(database)), dtype=np.int32)
        for words, column in zip(_words(queries).T, columns, strict=True):
            distances += np.bitwise_count(words[:, None] ^ column)
        return np.asarray(1 - distances / (4 * database.shape[1]))

    return score


def _words(packed: Array) -> Array:
    return np.ascontiguousarray(np.pad(packed, ((0, 0), (0, -packed.shape[1] % 4)))).view(np.uint32)
