"""What the experiments of Rifai et al. share: kept stacks, kept errors and the MNIST split."""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from benchmarks.images import load_mnist
from benchmarks.papers.checkpoints import Checkpoints, pack_networks, unpack_networks
from benchmarks.papers.command import new_parser
from indexer.training.child import Packet
from retrieval.base.arrays import Array, Floats, Ints, Matrix
from retrieval.base.network import Network
from retrieval.networks import ContractiveAutoencoder

MNIST = "mtc-mnist"
"""The MNIST commands keep their checkpoints in one folder, so that they share stacks."""
NETWORK, CAE, MTC = "Plain network", "CAE+H", "MTC"
BLOCK = 5000
"""Rows predicted at once."""


@dataclass(frozen=True)
class Split:
    rows: Floats
    labels: Ints
    held_rows: Floats
    held_labels: Ints

    @classmethod
    def holding_out(cls, rows: Floats, labels: Ints, count: int) -> Self:
        return cls(rows[:-count], labels[:-count], rows[-count:], labels[-count:])

    def labelled(self) -> Self:
        """For a model that has no use for unlabelled rows."""
        known = self.labels >= 0
        return replace(self, rows=self.rows[known], labels=self.labels[known])


def classifier_parser(description: str | None) -> argparse.ArgumentParser:
    parser = new_parser(description)
    parser.add_argument("--validate", action="store_true", help="score held-out training rows, for tuning")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="fit only these rows of the table")
    return parser


def chosen(models: Mapping[str, BaseEstimator], only: Sequence[str] | None) -> dict[str, BaseEstimator]:
    """Return the models that --only names."""
    if unknown := set(only or ()) - set(models):
        raise SystemExit(f"--only takes {' or '.join(map(repr, models))}, not {unknown.pop()!r}.")
    return {name: models[name] for name in only or models}


def split_mnist(options: argparse.Namespace) -> Split:
    rows, digits = load_mnist(options.data, "train")
    if options.validate:
        return Split.holding_out(rows, digits, len(rows) // 6)
    return Split(rows, digits, *load_mnist(options.data, "test"))


def read_arrays(path: Path, *names: str) -> list[Array]:
    if not path.is_file():
        raise SystemExit(f"{path} is missing. Point --data at the folder that holds the data sets.")
    with np.load(path) as file:
        return [file[name] for name in names]


def _settings(estimator: BaseEstimator) -> list[tuple[str, Any]]:
    """With a steady `repr`, in which a trained network stands as a sum of its weights."""
    return [
        (name, [float(layer.weight.sum()) for layer in value.layers] if isinstance(value, Network) else value)
        for name, value in estimator.get_params().items()
    ]


def trained_stack(stack: ContractiveAutoencoder, rows: Matrix, checkpoints: Checkpoints) -> Network:
    settings = _settings(stack), rows.shape, float(rows.sum())
    network = checkpoints.network("CAE+H", lambda: stack.fit(rows).network_, settings)
    print(f"CAE+H {network.sizes}: {checkpoints.seconds['CAE+H']:.0f} CPU s", flush=True)
    return network


def trained_halves(
    stack: ContractiveAutoencoder, rows: Matrix, checkpoints: Checkpoints
) -> dict[str, Network]:
    """The stack's "encoder" and "decoder"."""

    def fit() -> Packet:
        stack.fit(rows)
        return pack_networks({"encoder": stack.network_, "decoder": stack.decoder_})

    halves = unpack_networks(
        checkpoints.stage("halves", fit, (_settings(stack), rows.shape, float(rows.sum())))
    )
    print(f"CAE+H {halves['encoder'].sizes}: {checkpoints.seconds['halves']:.0f} CPU s", flush=True)
    return halves


def error(name: str, model: BaseEstimator, split: Split, checkpoints: Checkpoints) -> float:
    """The percentage of held-out rows that the model gets wrong, once fitted to the others."""

    def predict() -> Ints:
        model.fit(split.rows, split.labels)
        blocks = np.array_split(split.held_rows, len(split.held_rows) // BLOCK + 1)
        return np.concatenate([model.predict(block) for block in blocks])

    settings = _settings(model), split.rows.shape, split.labels.tobytes(), split.held_labels.tobytes()
    wrong = 100 * float(np.mean(checkpoints.array(name, predict, settings) != split.held_labels))
    print(f"{name}: {wrong:.2f}%, {checkpoints.seconds[name]:.0f} CPU s", flush=True)
    return wrong


def print_errors(title: str, errors: Mapping[str, Sequence[float]], published: Mapping[str, float]) -> None:
    print(f"\n| {title} | Error, % | Draws | Published |\n|---|---|---|---|")
    for name, draws in errors.items():
        each = ", ".join(f"{draw:.2f}" for draw in draws)
        print(f"| {name} | {np.mean(draws):.2f} | {each} | {published.get(name, '')} |")
    print(flush=True)
