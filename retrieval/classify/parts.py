"""The MTC and tangent neighbours, which are trained with torch, as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from retrieval.base.arrays import Array, Floats
from retrieval.base.network import Network
from retrieval.base.tangents import Atlas, TangentNeighbours
from retrieval.classify.features import Rows

GAIN = 4
"""Codes are magnified so much, since sigmoid units would hardly bend over their own small range."""
_ATLAS = ("points", "tangents", "singular_values")
_VOTING = ("count", "candidates", "threshold", "stiffness", "two_sided")


@dataclass(frozen=True, eq=False)
class WordNetwork:
    """A network over codes, to whose logits each of the vocabulary's first words adds its weights."""

    network: Network
    words: Floats

    def __call__(self, rows: Rows) -> Floats:
        return np.asarray(self.network(GAIN * rows.codes) + rows.words[:, : len(self.words)] @ self.words)


Part: TypeAlias = WordNetwork | Network | TangentNeighbours
"""It gives a score for each label: the MTC's logits, or the neighbours' votes. An MTC of format 2 reads no words."""


def scores_of(part: Part, rows: Rows) -> Floats:
    return part(rows) if isinstance(part, WordNetwork) else part(GAIN * rows.codes)


def part_scores(parts: Mapping[str, Part], rows: Rows) -> dict[str, Floats]:
    return {name: scores_of(part, rows) for name, part in parts.items()}


def part_to_arrays(part: Part, name: str) -> tuple[dict[str, Any], dict[str, Array]]:
    if isinstance(part, Network):
        return {"activations": part.activations}, part.to_arrays(name)
    spec, arrays = part_to_arrays(part.network, name)
    if isinstance(part, WordNetwork):
        return spec, arrays | {f"{name}.words": part.words}
    arrays |= {f"{name}.{field}": getattr(part.atlas, field) for field in _ATLAS}
    if part.decoder is not None:
        spec["decoder"], own = part_to_arrays(part.decoder, f"{name}.decoder")
        arrays |= own
    voting = {field: getattr(part, field) for field in _VOTING}
    return spec | {"voting": voting}, arrays | {f"{name}.targets": part.targets}


def part_from_arrays(spec: Mapping[str, Any], arrays: Mapping[str, Array], name: str) -> Part:
    network = Network.from_arrays(arrays, name, spec["activations"])
    if f"{name}.words" in arrays:
        return WordNetwork(network, arrays[f"{name}.words"])
    if "voting" not in spec:
        return network
    atlas = Atlas(*(arrays[f"{name}.{field}"] for field in _ATLAS))
    decoder = None
    if "decoder" in spec:
        decoder = Network.from_arrays(arrays, f"{name}.decoder", spec["decoder"]["activations"])
    return TangentNeighbours(network, atlas, arrays[f"{name}.targets"], decoder=decoder, **spec["voting"])
