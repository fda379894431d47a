"""Asking the child process for the methods that need torch."""

from collections.abc import Sequence
from typing import NamedTuple

from indexer.training.child import Packet, run_child
from retrieval.base.arrays import Array, DocIds, Floats
from retrieval.base.progress import Progress
from retrieval.base.tensor_file import sparse_to_arrays
from retrieval.classify.features import Rows
from retrieval.classify.parts import Part, part_from_arrays

_CHILD = "indexer.training.classifier.child"


class Tuning(NamedTuple):
    beta: float = 1.0
    """The weight of an unjudged document's agreement with its neighbours."""
    pretraining_steps: int = 500


class Networks(NamedTuple):
    parts: dict[str, Part]
    held_out_scores: dict[str, Floats]


class Problem(NamedTuple):
    rows: Rows
    targets: Array
    folds: list[DocIds]
    exclusive: bool
    seed: int


def fit_networks(methods: Sequence[str], problem: Problem, tuning: Tuning, progress: Progress) -> Networks:
    request = {
        "methods": methods,
        "folds": [fold.tolist() for fold in problem.folds],
        "exclusive": problem.exclusive,
        "seed": problem.seed,
        "beta": tuning.beta,
        "steps": tuning.pretraining_steps,
    }
    given = sparse_to_arrays(problem.rows.words, "words")
    given |= {"codes": problem.rows.codes, "targets": problem.targets}
    header, arrays = run_child(f"{_CHILD}:train_parts", request, given, progress)
    parts = {name: part_from_arrays(spec, arrays, name) for name, spec in header["parts"].items()}
    return Networks(parts, {name: arrays[f"scores.{name}"] for name in parts})


def fit_autoencoder(codes: Floats, progress: Progress) -> Packet:
    request = {"seed": 0, "steps": Tuning().pretraining_steps}
    return run_child(f"{_CHILD}:train_autoencoder", request, {"codes": codes}, progress)
