"""Loaders for the papers' image data."""

import gzip
from pathlib import Path

import numpy as np

from retrieval.arrays import Array, Floats, Keys


def _read_idx(path: Path) -> Array:
    content = gzip.decompress(path.read_bytes())
    dimensions = content[3]
    shape = np.frombuffer(content, dtype=">u4", count=dimensions, offset=4)
    return np.frombuffer(content, dtype=np.uint8, offset=4 + 4 * dimensions).reshape(shape)


def load_mnist(data: Path, part: str) -> tuple[Floats, Keys]:
    """The "train" or "test" part of DATA/mnist: rows of 784 pixels in [0, 1], and their digits."""
    prefix = {"train": "train", "test": "t10k"}[part]
    images = _read_idx(data / "mnist" / f"{prefix}-images-idx3-ubyte.gz")
    digits = _read_idx(data / "mnist" / f"{prefix}-labels-idx1-ubyte.gz")
    return np.divide(images.reshape(len(images), -1), 255, dtype=np.float32), digits.astype(np.int64)


def keep_labels(labels: Keys, count: int, seed: int) -> Keys:
    """Keep `count` labels, shared equally among the classes, and mark the rest -1."""
    rng, classes = np.random.default_rng(seed), np.unique(labels)
    kept = np.full_like(labels, -1)
    for label in classes:
        kept[rng.choice(np.flatnonzero(labels == label), count // len(classes), replace=False)] = label
    return kept
