"""Layers that take dense or sparse batches, and their export to NumPy."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from retrieval.base.arrays import Floats, Ints, Matrix, Sparse
from retrieval.base.network import Layer, Network

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": lambda x: x,
    "sigmoid": torch.sigmoid,
    "gelu": lambda x: functional.gelu(x, approximate="tanh"),
    "relu": torch.relu,
    "softmax": lambda x: torch.softmax(x, dim=1),
}


class SparseBatch:
    """CSR rows on a device. Products run as embedding bags, which beat torch's sparse tensors."""

    def __init__(self, rows: Sparse, device: torch.device) -> None:
        self.rows = rows
        self.device = device
        self.shape: tuple[int, int] = rows.shape
        self.offsets = torch.as_tensor(rows.indptr, dtype=torch.int32, device=device)
        self.columns = torch.as_tensor(rows.indices, dtype=torch.int32, device=device)
        self.values = torch.as_tensor(rows.data, dtype=torch.float32, device=device)

    @cached_property
    def transposed(self) -> "SparseBatch":
        return SparseBatch(self.rows.T.tocsr(), self.device)

    @cached_property
    def _row_numbers(self) -> Ints:
        return np.repeat(np.arange(self.shape[0]), np.diff(self.rows.indptr))

    def sums(self, axis: int) -> Floats:
        places = self._row_numbers if axis else self.rows.indices
        return np.bincount(places, self.rows.data, self.shape[1 - axis]).astype(np.float32)

    @property
    def places(self) -> Tensor:
        """Each value's place in the flattened dense rows."""
        return torch.as_tensor(self._row_numbers * self.shape[1] + self.rows.indices, device=self.device)

    @property
    def shares(self) -> Tensor:
        """Each value over the sum of its row."""
        return self.values / torch.as_tensor(self.sums(1).clip(1e-12)[self._row_numbers], device=self.device)

    def times(self, dense: Tensor) -> Tensor:
        return functional.embedding_bag(
            self.columns,
            dense.detach().contiguous(),
            self.offsets,
            mode="sum",
            per_sample_weights=self.values,
            include_last_offset=True,
        )


Batch: TypeAlias = Tensor | SparseBatch


class _SparseProduct(torch.autograd.Function):
    """The gradient is one more bag, over the transpose; torch's own sorts every index first."""

    @staticmethod
    def forward(ctx: Any, batch: SparseBatch, weight: Tensor) -> Tensor:
        ctx.batch = batch
        return batch.times(weight)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, ctx.batch.transposed.times(gradient)


def to_batch(rows: Matrix, device: torch.device) -> Batch:
    if sparse.issparse(rows):
        return SparseBatch(rows.tocsr(), device)
    return torch.tensor(rows, dtype=torch.float32, device=device)


def to_dense(batch: Batch) -> Tensor:
    if isinstance(batch, SparseBatch):
        return torch.as_tensor(batch.rows.toarray(), dtype=torch.float32, device=batch.device)
    return batch


def to_array(tensor: Tensor) -> Floats:
    """A C-contiguous copy that later training cannot change."""
    return np.array(tensor.detach().cpu().numpy(), dtype=np.float32, order="C")


def product(batch: Batch, weight: Tensor) -> Tensor:
    """batch @ weight, differentiable in the weight."""
    if isinstance(batch, SparseBatch):
        result: Tensor = _SparseProduct.apply(batch, weight)  # type: ignore[no-untyped-call]
        return result
    return batch @ weight


def times_transposed(rows: Tensor, others: Tensor, bias: Tensor | None = None) -> Tensor:
    """rows @ othersᵀ + bias, without a gradient. On AMD processors oneDNN takes half the time of torch's default."""
    if (
        rows.is_cpu
        and rows.dtype == torch.float32
        and torch.backends.mkldnn.is_available()
        and others.is_contiguous()
    ):
        return functional.linear(rows.contiguous().to_mkldnn(), others, bias).to_dense()
    return functional.linear(rows, others, bias)


def transposed(matrix: Tensor) -> Tensor:
    """Return a contiguous transpose. Shuffling one pixel's channels is torch's only vectorised way to one."""
    size = matrix.numel()
    pixel = matrix.contiguous().as_strided((1, size, 1, 1), (size, 1, size, size))
    return functional.channel_shuffle(pixel, len(matrix)).view(matrix.shape[::-1])


def few_times_transposed(rows: Tensor, others: Tensor) -> Tensor:
    """Return rows @ othersᵀ on the CPU, for rows that are nearly all zeros."""
    places = torch.from_numpy(np.flatnonzero(rows.numpy() != 0))
    offsets = torch.searchsorted(places, torch.arange(0, rows.numel(), rows.shape[1]))
    return functional.embedding_bag(
        places % rows.shape[1], transposed(others), offsets, mode="sum", per_sample_weights=rows.take(places)
    )


class Dense(nn.Module):
    """activation(x @ weight + bias), with weight shaped (inputs, outputs) as in the NumPy `Layer`."""

    def __init__(self, weight: Tensor, bias: Tensor, activation: str) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight.detach().clone(memory_format=torch.contiguous_format))
        self.bias = nn.Parameter(bias.detach().clone())
        self.activation = activation

    @classmethod
    def random(cls, inputs: int, outputs: int, activation: str, generator: torch.Generator) -> Self:
        """Glorot's initialisation, on the generator's device."""
        weight = torch.empty(inputs, outputs, device=generator.device)
        nn.init.xavier_uniform_(weight, generator=generator)
        return cls(weight, weight.new_zeros(outputs), activation)

    @classmethod
    def load(cls, layer: Layer, device: torch.device) -> Self:
        weight, bias = (torch.tensor(array, device=device) for array in (layer.weight, layer.bias))
        return cls(weight, bias, layer.activation)

    def logits(self, batch: Batch) -> Tensor:
        return product(batch, self.weight) + self.bias

    def forward(self, batch: Batch) -> Tensor:
        return ACTIVATIONS[self.activation](self.logits(batch))

    def export(self) -> Layer:
        return Layer(to_array(self.weight), to_array(self.bias), self.activation)


class Stack(nn.Module):
    """The torch twin of the NumPy `Network`. Stacks may share layers."""

    def __init__(self, layers: Iterable[Dense]) -> None:
        super().__init__()
        self.layers = list(layers)
        self._registered = nn.ModuleList(self.layers)

    @classmethod
    def random(cls, sizes: Sequence[int], hidden: str, last: str, generator: torch.Generator) -> Self:
        activations = [hidden] * (len(sizes) - 2) + [last]
        shapes = zip(pairwise(sizes), activations, strict=True)
        return cls(Dense.random(inputs, outputs, name, generator) for (inputs, outputs), name in shapes)

    @classmethod
    def load(cls, network: Network, device: torch.device) -> Self:
        return cls(Dense.load(layer, device) for layer in network.layers)

    def logits(self, batch: Batch) -> Tensor:
        """The output before the last activation, which losses need for numerical safety."""
        for layer in self.layers[:-1]:
            batch = layer(batch)
        return self.layers[-1].logits(batch)

    def forward(self, batch: Batch) -> Tensor:
        return ACTIVATIONS[self.layers[-1].activation](self.logits(batch))

    def export(self) -> Network:
        return Network([layer.export() for layer in self.layers])
