"""Names for the array types that cross module boundaries, and a few operations that NumPy lacks."""

from importlib import import_module
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
DocIds: TypeAlias = NDArray[np.int64]
"""The numbers of texts within a collection. A new text takes a new one, and none is used twice."""
Mask: TypeAlias = NDArray[np.bool_]
Sparse: TypeAlias = Any
"""A SciPy CSR matrix. SciPy ships no types."""
Matrix: TypeAlias = Any
"""A dense array or a SciPy sparse matrix, a row an example."""


def sparse() -> Any:
    """Return `scipy.sparse`. It would be a quarter of a cold start, and a search never needs it."""
    return import_module("scipy.sparse")


def ranges(starts: Array, sizes: Array) -> Array:
    """Return `range(start, start + size)` for each pair, one after another."""
    ends = sizes.cumsum()
    return np.asarray(np.repeat(starts - (ends - sizes), sizes) + np.arange(ends[-1] if len(ends) else 0))


def distinct(ordered: Array) -> Array:
    """`np.unique` for sorted numbers. That one hashes, which takes several times as long."""
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


def splitmix(numbers: Array) -> Array:
    """Hash unsigned 64-bit numbers, one to one."""
    mixed = (numbers + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(mixed ^ (mixed >> np.uint64(31)))


def mask_of(places: Array, size: int) -> Mask:
    mask = np.zeros(size, dtype=bool)
    mask[places[places < size]] = True
    return mask


def passes(mask: Mask, places: Array) -> Mask:
    """Places past the mask's end, as of documents that are newer than it, do not pass."""
    if not len(mask):
        return np.zeros(len(places), dtype=bool)
    return np.asarray(mask.take(places, mode="clip") & (places < len(mask)))


def unit_rows(matrix: Sparse) -> Sparse:
    """`unit` for a CSR matrix with no stored zeros, in place."""
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    matrix.data /= np.sqrt(np.bincount(rows, matrix.data**2))[rows].astype(np.float32)
    return matrix


def unit(codes: Floats) -> Floats:
    """Rows scaled to length one. Zero rows stay zero."""
    lengths = np.sqrt((codes * codes).sum(axis=-1, keepdims=True))
    return np.asarray(codes / np.maximum(lengths, 1e-12), dtype=np.float32)
