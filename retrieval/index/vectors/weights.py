"""A model's weights as a mapped file in the cache, so that the processes that serve it share one copy."""

import json
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from retrieval.base.arrays import Array, Mask
from retrieval.base.tensor_file import unpack
from retrieval.index.segment import MAPPED_BYTES, DamagedSegment, Segment
from retrieval.spaces.model import Model


class Weights(Segment):
    """It holds no document, and is a segment for the sake of the checksum and the map."""

    @staticmethod
    def build(blocks: Sequence[Any]) -> NoReturn:
        raise TypeError("Weights are not built from documents.")

    def block(self, kept: Mask) -> NoReturn:
        raise TypeError("Weights hold no documents.")

    @property
    def model(self) -> Model:
        return Model.from_arrays(json.loads(self.arrays["header"].tobytes()), self.arrays)


def shared_weights(folder: Path, read: Callable[[], bytes]) -> Weights:
    """Return the weights of a stored model. If the cache cannot hold them, this process keeps its own."""
    path = folder / "weights"
    with suppress(OSError, DamagedSegment):
        return Weights.read(path)
    header, arrays = unpack(data := read())
    extra: dict[str, Array] = {"keys": np.empty(0, np.int64), "weight": np.zeros(1, np.int64)}
    own = Weights(0, 0, arrays | extra | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    if len(data) < MAPPED_BYTES:
        return own
    draft = folder / f"weights.{secrets.token_hex(4)}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        own.write(draft)
        draft.replace(path)
        return Weights.read(path)
    except OSError:
        with suppress(OSError):
            draft.unlink()
        return own
