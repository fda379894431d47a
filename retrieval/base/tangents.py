"""Tangents from the SVD of a network's Jacobian, their local charts, and tangent distance."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from retrieval.base.arrays import Array, Floats, Ints, Matrix
from retrieval.base.network import ACTIVATIONS, Network
from retrieval.base.progress import Progress, Step, silent
from retrieval.errors import InvalidInput

CHUNK = 32
SPARE_DIRECTIONS = 5
"""Carried beside those asked for, so that the last of them converge too."""
ROUNDING = 1e-5
"""A singular value under this share of the largest is float32 noise."""
LEAST_STIFFNESS = 1e-5
"""Keeps the distance defined when two planes share a direction."""


def _gelu_slope(x: Array) -> Array:
    curve = np.tanh(0.7978845608 * (x + 0.044715 * x * x * x))
    return np.asarray(0.5 * (1 + curve + x * (1 - curve * curve) * 0.7978845608 * (1 + 0.134145 * x * x)))


def _sigmoid_slope(x: Array) -> Array:
    # Unlike h(1 - h), this does not round to zero as soon as a unit saturates.
    decay = np.exp(-np.minimum(np.abs(x), 30))
    return np.asarray(decay / (1 + decay) ** 2)


SLOPES: dict[str, Callable[[Array], Array]] = {
    "linear": np.ones_like,
    "sigmoid": _sigmoid_slope,
    "relu": lambda x: (x > 0).astype(x.dtype),
    "gelu": _gelu_slope,
}


class Jacobians:
    """A network's Jacobian at each of some rows, never built. Vectors are (rows, vectors, width)."""

    def __init__(self, network: Network, rows: Matrix) -> None:
        self.factors: list[tuple[Array, Array]] = []
        for layer in network.layers:
            if layer.activation not in SLOPES:
                raise InvalidInput(f"Tangents need element-wise activations, not {layer.activation}.")
            logits = np.asarray(rows @ layer.weight) + layer.bias
            self.factors.append((layer.weight, SLOPES[layer.activation](logits)[:, None, :]))
            rows = ACTIVATIONS[layer.activation](logits)

    def push(self, vectors: Array) -> Array:
        """J v: from the input to the code."""
        for weight, slope in self.factors:
            vectors = _times(vectors, weight) * slope
        return vectors

    def pull(self, vectors: Array) -> Array:
        """Jᵀ v: from the code to the input."""
        for weight, slope in reversed(self.factors):
            vectors = _times(vectors * slope, weight.T)
        return vectors


def _times(vectors: Array, weight: Array) -> Array:
    """One large product, where `@` would make a small one a row."""
    flat = np.asarray(vectors.reshape(-1, len(weight)) @ weight)
    return flat.reshape(*vectors.shape[:2], weight.shape[1])


def _principal(vectors: Array) -> tuple[Floats, Floats]:
    """Each row's orthonormal directions and singular values, largest first; zeros past its rank."""
    precise = vectors.astype(np.float64)
    squares, mixes = np.linalg.eigh(precise @ precise.mT)
    values = np.sqrt(np.maximum(squares[:, ::-1], 0))
    values[values <= ROUNDING * values[:, :1]] = 0
    scales = np.divide(1, values, out=np.zeros_like(values), where=values > 0)
    directions = (mixes[:, :, ::-1].mT * scales[:, :, None]) @ precise
    return directions.astype(np.float32), values.astype(np.float32)


def _leading(
    network: Network, decoder: Network | None, rows: Matrix, count: int, iterations: int
) -> tuple[Floats, Floats]:
    """Subspace iteration. All rows start alike, so a row's result does not depend on its company."""
    if decoder is not None:
        network = Network([*network.layers, *decoder.layers])
    jacobians = Jacobians(network, rows)
    there, back = (jacobians.push, jacobians.pull) if decoder is None else (jacobians.pull, jacobians.push)
    shape = (1, count + SPARE_DIRECTIONS, network.sizes[-1])
    start = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    tangents, values = _principal(back(start))
    for _ in range(iterations):
        tangents, values = _principal(back(_principal(there(tangents))[0]))
    tangents = tangents[:, :count]
    largest = np.take_along_axis(tangents, np.abs(tangents).argmax(axis=2, keepdims=True), axis=2)
    return tangents * np.sign(largest), values[:, :count]


def default_count(inputs: int) -> int:
    """The paper's 15, or fewer in a small space, where planes so wide would all meet."""
    return min(15, inputs // 16)


@dataclass(frozen=True, eq=False)
class Atlas:
    """A local chart for each point: the plane through it that its tangents span."""

    points: Floats
    """Points × inputs."""
    tangents: Floats
    """Points × tangents × inputs: orthonormal, largest entry positive, zero where a chart has fewer."""
    singular_values: Floats
    """Points × tangents, largest first."""

    @property
    def dimensions(self) -> Ints:
        return np.asarray(np.count_nonzero(self.singular_values, axis=1), dtype=np.int64)

    def coordinates(self, chart: int, rows: Array) -> Floats:
        """Where rows fall in one point's chart, Bᵀ(row − point)."""
        return np.asarray((rows - self.points[chart]) @ self.tangents[chart].T, dtype=np.float32)

    def distances(self, point: Floats, tangents: Floats, charts: Ints, stiffness: float = 0.0) -> Floats:
        """The least squared distance from a point's tangent plane to the plane of each chart.

        `stiffness` charges that much of each squared slide, since a plane only holds near its point.
        """
        spring = 1 + max(stiffness, LEAST_STIFFNESS)
        theirs, gaps = self.tangents[charts], self.points[charts] - point
        # With our own slide solved for, what is left is least squares in their coordinates alone.
        left = gaps - gaps @ tangents.T @ tangents / spring
        overlap = _times(theirs, tangents.T).astype(np.float64)
        gram = spring * np.eye(theirs.shape[1]) - overlap @ overlap.mT / spring
        along = theirs @ left[:, :, None]
        closed = (along * np.linalg.solve(gram, along)).sum(axis=(1, 2))
        return np.asarray(np.maximum((gaps * left).sum(axis=1) - closed, 0), dtype=np.float32)

    def nearest(
        self, queries: "Atlas", count: int, candidates: int = 100, stiffness: float = 0.0
    ) -> tuple[Floats, Ints]:
        """Each query's nearest charts by tangent distance, among its Euclidean `candidates`."""
        count = min(count, len(self.points))
        norms = (self.points * self.points).sum(axis=1)
        distances = np.empty((len(queries.points), count), dtype=np.float32)
        charts = np.empty(distances.shape, dtype=np.int64)
        for row, (point, tangents) in enumerate(zip(queries.points, queries.tangents, strict=True)):
            near = np.argsort(norms - 2 * (self.points @ point), kind="stable")[: max(candidates, count)]
            found = self.distances(point, tangents, near, stiffness)
            best = np.argsort(found, kind="stable")[:count]
            distances[row], charts[row] = found[best], near[best]
        return distances, charts


def build_atlas(
    network: Network,
    rows: Matrix,
    count: int = 15,
    threshold: float = 0.0,
    iterations: int = 2,
    progress: Progress = silent,
    decoder: Network | None = None,
) -> Atlas:
    """Up to `count` tangents a row: the leading singular vectors whose values pass `threshold`.

    More `iterations` separate singular values that lie close together. With a `decoder`, the tangents are
    the directions in which the row's reconstruction moves most, not those that the code is most sensitive to.
    """
    if count < 0 or iterations < 1 or not threshold >= 0:
        raise InvalidInput("The tangent count and threshold must be at least 0, and iterations at least 1.")
    rows = (scipy.sparse.csr_matrix if scipy.sparse.issparse(rows) else np.asarray)(rows, dtype=np.float32)
    if rows.ndim != 2 or rows.shape[1] != network.sizes[0]:
        raise InvalidInput(f"The network takes rows of {network.sizes[0]} numbers, not shape {rows.shape}.")
    if decoder is not None and (decoder.sizes[0], decoder.sizes[-1]) != (network.sizes[-1], rows.shape[1]):
        raise InvalidInput(f"A decoder of sizes {decoder.sizes} cannot undo an encoder of {network.sizes}.")
    total, count = rows.shape[0], min(count, *network.sizes)
    tangents = np.empty((total, count, rows.shape[1]), dtype=np.float32)
    values = np.empty((total, count), dtype=np.float32)
    for first in range(0, total if count else 0, CHUNK):
        part = slice(first, first + CHUNK)
        tangents[part], values[part] = _leading(network, decoder, rows[part], count, iterations)
        progress(Step("tangents", min(first + CHUNK, total), total))
    weak = values <= threshold
    tangents[weak], values[weak] = 0, 0
    return Atlas(rows.toarray() if scipy.sparse.issparse(rows) else rows.copy(), tangents, values)


@dataclass(frozen=True, eq=False)
class TangentNeighbours:
    """Nearest-neighbour votes by tangent distance."""

    network: Network
    atlas: Atlas
    targets: Array
    """Charts × labels: 1, 0, or -1 where it is not known."""
    count: int = 1
    candidates: int = 100
    threshold: float = 0.0
    stiffness: float = 0.0
    decoder: Network | None = None
    two_sided: bool = True
    """Whether a query slides along its own tangents too."""

    def nearest(self, rows: Matrix) -> tuple[Floats, Ints]:
        """Squared tangent distances and chart numbers, rows × neighbours, nearest first."""
        found, tangents = [], self.atlas.tangents.shape[1] if self.two_sided else 0
        # The queries' tangents are many times their size, so only a few are held at once.
        for first in range(0, max(rows.shape[0], 1), CHUNK):
            part = rows[first : first + CHUNK]
            queries = build_atlas(self.network, part, tangents, self.threshold, decoder=self.decoder)
            found.append(self.atlas.nearest(queries, self.count, self.candidates, self.stiffness))
        distances, charts = zip(*found, strict=True)
        return np.concatenate(distances), np.concatenate(charts)

    def __call__(self, rows: Matrix) -> Floats:
        """Rows × labels: the share of neighbours with each label, weighted by inverse distance."""
        distances, charts = self.nearest(rows)
        votes = self.targets[charts]
        weights = (votes >= 0) / np.sqrt(distances + 1e-12)[:, :, None]
        shares = (weights * votes).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-30)
        return np.asarray(shares, dtype=np.float32)
