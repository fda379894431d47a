"""The child process's part: CAE+H, the MTC and tangent neighbours."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from indexer.training.child import Packet
from indexer.training.classifier.examples import judged_rows
from indexer.training.classifier.text_mtc import TextMTC
from indexer.training.classifier.validation import without
from retrieval.base.arrays import Array, Floats
from retrieval.base.network import Network
from retrieval.base.progress import Progress, Step
from retrieval.base.tensor_file import sparse_from_arrays
from retrieval.classify.features import Rows
from retrieval.classify.parts import GAIN, Part, part_to_arrays, scores_of
from retrieval.networks import ContractiveAutoencoder, TangentNeighboursClassifier

HIDDEN = (256,)
PENALTY = 0.6
"""Both λ and γ."""
TANGENTS = 8
MOST_VOTERS = 2000
MOST_NEIGHBOURS = 10
_STAGES = {"mtc": "Fitting the MTC", "tangent-knn": "Finding tangent neighbours"}


def train_autoencoder(header: dict[str, Any], arrays: dict[str, Array], progress: Progress) -> Packet:
    network = _autoencoder(GAIN * arrays["codes"], header["steps"], header["seed"], progress)
    return {"activations": network.activations}, network.to_arrays("encoder")


def _autoencoder(rows: Floats, steps: int, seed: int, progress: Progress) -> Network:
    torch.set_num_threads(1)  # The layers are too small to gain from more.
    torch.set_flush_denormal(True)
    stack = ContractiveAutoencoder(
        HIDDEN,
        contraction=PENALTY,
        curvature=PENALTY,
        loss="squared",
        steps=steps,
        learning_rate=0.01,
        random_state=seed,
        device="cpu",
    )
    network: Network = stack.fit(
        rows, progress=lambda step: progress(step._replace(stage="Training CAE+H"))
    ).network_
    return network


def train_parts(header: dict[str, Any], arrays: dict[str, Array], progress: Progress) -> Packet:
    """Each wanted method fitted on every label, and its scores for each fold when fitted without that one."""
    targets, seed = arrays["targets"], header["seed"]
    rows = Rows(sparse_from_arrays(arrays, "words"), arrays["codes"])
    encoder = _autoencoder(GAIN * rows.codes, header["steps"], seed, progress)
    fits: dict[str, Callable[[Array], Part]] = {}
    if "mtc" in header["methods"]:
        unjudged = np.flatnonzero(~judged_rows(targets))
        fits["mtc"] = partial(
            TextMTC(rows, unjudged, header["exclusive"], encoder, header["beta"]).fit, seed=seed
        )
    if "tangent-knn" in header["methods"]:
        fits["tangent-knn"] = partial(_neighbours, GAIN * rows.codes, encoder)
    found: dict[str, Array] = {}
    specs, folds = {}, [np.array(fold) for fold in header["folds"]]
    for name, fit in fits.items():
        scores = [np.empty((0, targets.shape[1]), dtype=np.float32)]
        for done, fold in enumerate(folds):
            progress(Step(_STAGES[name], done, len(folds) + 1))
            scores.append(scores_of(fit(without(targets, fold)), rows[fold]))
        progress(Step(_STAGES[name], len(folds), len(folds) + 1))
        specs[name], own = part_to_arrays(fit(targets), name)
        found |= own | {f"scores.{name}": np.concatenate(scores)}
    return {"parts": specs}, found


def _neighbours(rows: Floats, encoder: Network, targets: Array) -> Part:
    positive, judged = targets == 1, judged_rows(targets)
    # Each label keeps some voters, however many the common ones have.
    early = (positive & (positive.cumsum(axis=0) <= MOST_VOTERS // targets.shape[1])).any(axis=1)
    voters = np.flatnonzero(judged)[np.argsort(~early[judged], kind="stable")[:MOST_VOTERS]]
    count = int(np.clip(np.median(positive.sum(axis=0)), 3, MOST_NEIGHBOURS))
    estimator = TangentNeighboursClassifier(
        encoder, n_neighbors=count, n_tangents=TANGENTS, stiffness=1.0, candidates=30, device="cpu"
    )
    fitted = estimator.fit(rows[voters], _table(targets[voters])).neighbours_
    return replace(fitted, targets=targets[voters].astype(np.float32))


def _table(targets: Array) -> Array:
    """The estimators read a single column as a class a row, so a lone label is given twice."""
    return np.tile(targets, 2) if targets.shape[1] == 1 else targets
