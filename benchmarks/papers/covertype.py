"""Forest CoverType, on four layers: a plain network, CAE+H and the MTC.

python -m benchmarks.papers.covertype --data DIR [--full] [--validate]
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.papers.checkpoints import Checkpoints
from benchmarks.papers.classifiers import (
    CAE,
    MTC,
    NETWORK,
    Split,
    classifier_parser,
    error,
    print_errors,
    read_arrays,
    trained_stack,
)
from benchmarks.papers.command import start
from retrieval.arrays import Array
from retrieval.networks import ContractiveAutoencoder, ManifoldTangentClassifier

PUBLISHED = {MTC: 3.13}
LAYERS = 4
TEST_ROWS, VALIDATION_ROWS = 81_012, 20_000
MEASUREMENTS = 10
"""The first columns. The others are 0 or 1."""
SPREAD = 3
"""A measurement's deviation, and half a flag's height. Fine boundaries are learned sooner from large inputs."""


@dataclass(frozen=True)
class Plan:
    width: int
    pretraining_steps: int
    """For each layer."""
    steps: int
    rate: float
    scratch_rate: float
    """Random weights run at this rate too, which did best for them in short trials."""


SHORT, FULL = Plan(192, 500, 11_000, 0.02, 0.035), Plan(1000, 20_000, 200_000, 0.005, 0.009)


def split_rows(table: Array, covers: Array, held: int, unused: int = 0) -> Split:
    """Shuffled, less the last `unused` rows, and scaled by the rows that train."""
    order = np.random.default_rng(0).permutation(len(table))[: len(table) - unused]
    rows = table[order].astype(np.float32)
    known = rows[:-held, :MEASUREMENTS].astype(np.float64)
    rows[:, :MEASUREMENTS] = SPREAD * (rows[:, :MEASUREMENTS] - known.mean(axis=0)) / known.std(axis=0)
    rows[:, MEASUREMENTS:] *= 2 * SPREAD
    return Split.holding_out(rows, covers[order].astype(np.int64), held)


def run(plan: Plan, split: Split, checkpoints: Checkpoints) -> dict[str, list[float]]:
    sizes = (plan.width,) * LAYERS
    encoder = trained_stack(
        ContractiveAutoencoder(sizes, steps=plan.pretraining_steps), split.rows, checkpoints
    )
    common: dict[str, Any] = {"batch_size": 512, "output_gain": 1, "centred": True}
    tuning: dict[str, Any] = common | {"steps": plan.steps, "learning_rate": plan.rate}
    # Random weights also get the updates that pretraining took.
    scratch: dict[str, Any] = common | {"beta": 0, "steps": plan.steps + LAYERS * plan.pretraining_steps}
    untrained = ContractiveAutoencoder(sizes, steps=0)
    models = {
        NETWORK: ManifoldTangentClassifier(untrained, learning_rate=plan.scratch_rate, **scratch),
        f"{NETWORK}, at the MTC's rate": ManifoldTangentClassifier(
            untrained, learning_rate=plan.rate, **scratch
        ),
        MTC: ManifoldTangentClassifier(encoder, beta=0.03, tangents="drawn", **tuning),
        CAE: ManifoldTangentClassifier(encoder, beta=0, **tuning),
    }
    return {name: [error(name, model, split, checkpoints)] for name, model in models.items()}


def main() -> None:
    options = classifier_parser(__doc__).parse_args()
    checkpoints = start(options, "mtc-covertype")
    warnings.filterwarnings("ignore", "The input runs from")  # Only a few outlying rows saturate.
    table, covers = read_arrays(options.data / "covtype.npz", "x", "y")
    held, unused = (VALIDATION_ROWS, TEST_ROWS) if options.validate else (TEST_ROWS, 0)
    errors = run(FULL if options.full else SHORT, split_rows(table, covers, held, unused), checkpoints)
    print_errors("CoverType", errors, PUBLISHED)


if __name__ == "__main__":
    main()
