"""The stored form of everything trained: arrays and one JSON header, in a safetensors file."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy

from retrieval.base.arrays import Array, Sparse, sparse

_HEADER = "header.json"


def pack(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> bytes:
    # safetensors silently scrambles arrays that are not C-contiguous.
    tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    tensors[_HEADER] = np.frombuffer(json.dumps(header).encode(), dtype=np.uint8)
    return safetensors.numpy.save(tensors)


def unpack(data: bytes) -> tuple[dict[str, Any], dict[str, Array]]:
    arrays = safetensors.numpy.load(data)
    return json.loads(arrays.pop(_HEADER).tobytes()), arrays


def sparse_to_arrays(rows: Sparse, prefix: str) -> dict[str, Array]:
    parts = {"data": rows.data, "indices": rows.indices, "indptr": rows.indptr, "shape": np.array(rows.shape)}
    return {f"{prefix}.{name}": part for name, part in parts.items()}


def sparse_from_arrays(arrays: Mapping[str, Array], prefix: str) -> Sparse:
    parts = tuple(arrays[f"{prefix}.{name}"] for name in ("data", "indices", "indptr"))
    return sparse().csr_matrix(parts, shape=tuple(arrays[f"{prefix}.shape"]))
