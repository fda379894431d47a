"""The papers' image data: loaded, or made by their recipes."""

import gzip
import math
from pathlib import Path

import numpy as np
import torch
from scipy.interpolate import CubicSpline
from torch.nn.functional import grid_sample

from retrieval.base.arrays import Array, Floats, Ints

PEN_WIDTH = 0.8
"""The standard deviation, in pixels, of a curve's ink. The paper's is unpublished."""
ANGLES = np.radians(np.linspace(-90, 90, 46))
SCALES = np.linspace(1.4, 1.8, 9)
"""Pixels of a photograph to one of a patch. With the angles, 414 patches of each, as in the paper."""


def _present(path: Path) -> Path:
    if not path.is_file():
        raise SystemExit(f"{path} is missing. Point --data at the folder that holds the data sets.")
    return path


def _read_idx(path: Path) -> Array:
    content = gzip.decompress(_present(path).read_bytes())
    dimensions = content[3]
    shape = np.frombuffer(content, dtype=">u4", count=dimensions, offset=4)
    return np.frombuffer(content, dtype=np.uint8, offset=4 + 4 * dimensions).reshape(shape)


def load_mnist(data: Path, part: str) -> tuple[Floats, Ints]:
    """The "train" or "test" part of DATA/mnist: rows of 784 pixels in [0, 1], and their digits."""
    prefix = {"train": "train", "test": "t10k"}[part]
    images = _read_idx(data / "mnist" / f"{prefix}-images-idx3-ubyte.gz")
    digits = _read_idx(data / "mnist" / f"{prefix}-labels-idx1-ubyte.gz")
    return np.divide(images.reshape(len(images), -1), 255, dtype=np.float32), digits.astype(np.int64)


def keep_labels(labels: Ints, count: int, seed: int) -> Ints:
    """Keep `count` labels, shared equally among the classes, and mark the rest -1."""
    rng, classes = np.random.default_rng(seed), np.unique(labels)
    kept = np.full_like(labels, -1)
    for label in classes:
        kept[rng.choice(np.flatnonzero(labels == label), count // len(classes), replace=False)] = label
    return kept


def curve_points(count: int, seed: int) -> Array:
    """Three (x, y) in [2, 26]² for each curve, each x at least 2 past the last."""
    rng = np.random.default_rng(seed)
    across = np.sort(rng.uniform(2, 22, (count, 3))) + np.array([0, 2, 4])
    return np.stack([across, rng.uniform(2, 26, (count, 3))], axis=-1)


def ink_curves(points: Array) -> Floats:
    """Rows of 28 × 28 pixels: the natural cubic spline through each three points, drawn with a Gaussian pen."""
    images = []
    for part in np.array_split(points, len(points) // 1000 + 1):
        path = CubicSpline([0, 1, 2], part, axis=1, bc_type="natural")(np.linspace(0, 2, 81))
        lengths = np.linalg.norm(np.diff(path, axis=1), axis=-1, keepdims=True)
        middles = (path[:, 1:] + path[:, :-1]) / 2
        distances = (middles[..., None] - (np.arange(28) + 0.5)).astype(np.float32) / PEN_WIDTH
        spread = np.exp(-np.minimum(distances**2 / 2, 30))
        images.append((spread[:, :, 1] * lengths).swapaxes(1, 2) @ spread[:, :, 0])
    ink = np.concatenate(images).reshape(len(points), -1) / (PEN_WIDTH * np.sqrt(2 * np.pi))
    return np.asarray(ink.clip(0, 1), dtype=np.float32)


def face_patches(photographs: Array) -> Floats:
    """Rows of 25 × 25 pixels from the middle of each 64 × 64 photograph, at every angle and scale."""
    steps = np.arange(25) - 12
    # As complex numbers, so that turning and scaling is one product.
    places = np.multiply.outer(np.outer(np.exp(1j * ANGLES), SCALES), steps + 1j * steps[:, None]) / 31.5
    grid = torch.view_as_real(torch.tensor(places.reshape(1, -1, 625), dtype=torch.complex64))
    patches = grid_sample(torch.tensor(photographs[None], dtype=torch.float32), grid, align_corners=True)
    return patches.reshape(-1, 625).numpy()


def load_faces(data: Path) -> tuple[Floats, Floats]:
    """Patches of the first 30 people in DATA/olivetti.npz, person by person, and of the others.

    Over the first part, each pixel has mean 0 and the pixels' mean variance is 1.
    """
    with np.load(_present(data / "olivetti.npz")) as file:
        people = np.unique(file["y"], return_inverse=True)[1]
        train, test = face_patches(file["x"][people < 30]), face_patches(file["x"][people >= 30])
    mean = train.mean(axis=0, dtype=np.float64).astype(np.float32)
    train -= mean
    deviation = train.std()
    return train / deviation, (test - mean) / deviation


def with_mirror_images(rows: Floats) -> Floats:
    """Return the square images, and then each one with left and right swapped."""
    side = math.isqrt(rows.shape[1])
    return np.concatenate([rows, rows.reshape(-1, side, side)[:, :, ::-1].reshape(rows.shape)])
