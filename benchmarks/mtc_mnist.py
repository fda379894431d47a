"""MNIST from a few labels, at the estimators' defaults: python -m benchmarks.mtc_mnist --data DIR."""

import argparse
import time
from pathlib import Path

import numpy as np

from benchmarks.images import keep_labels, load_mnist
from retrieval.codes.network import Network
from retrieval.networks import ContractiveAutoencoder, ManifoldTangentClassifier, TangentNeighboursClassifier
from retrieval.networks.targets import PartlyLabelledClassifier

VALIDATION_ROWS = 10_000


def systems(encoder: Network, seed: int) -> dict[str, PartlyLabelledClassifier]:
    untrained = ContractiveAutoencoder(steps=0, random_state=seed)
    networks: dict[str, PartlyLabelledClassifier] = {
        # Random weights want other rates than trained ones; these did best on the validation rows.
        "NN": ManifoldTangentClassifier(
            untrained, beta=0, learning_rate=0.01, output_gain=1, random_state=seed
        ),
        "CAE": ManifoldTangentClassifier(encoder, beta=0, random_state=seed),
        "MTC, labelled rows only": ManifoldTangentClassifier(encoder, unlabelled_weight=0, random_state=seed),
        "MTC": ManifoldTangentClassifier(encoder, random_state=seed),
    }
    # Finding every held-out row's tangents is slow, so neighbours run on the first draw alone.
    if seed:
        return networks
    return networks | {
        "Euclidean neighbour": TangentNeighboursClassifier(encoder, n_tangents=0),
        "Tangent neighbour": TangentNeighboursClassifier(encoder),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds mnist/")
    parser.add_argument("--labels", type=int, default=1000)
    parser.add_argument("--draws", type=int, default=3, help="how many seeded choices of labelled rows")
    parser.add_argument("--validation", action="store_true", help="score on held-out training rows, not test")
    options = parser.parse_args()

    rows, digits = load_mnist(options.data, "train")
    if options.validation:
        rows, held_rows = np.split(rows, [-VALIDATION_ROWS])
        digits, held_digits = np.split(digits, [-VALIDATION_ROWS])
    else:
        held_rows, held_digits = load_mnist(options.data, "test")

    started = time.process_time()
    # The stack sees no labels, so one serves every draw.
    encoder = ContractiveAutoencoder().fit(rows).network_
    print(f"CAE+H {encoder.sizes}: {time.process_time() - started:.0f} CPU s", flush=True)
    errors: dict[str, list[float]] = {}
    for seed in range(options.draws):
        labels = keep_labels(digits, options.labels, seed)
        for name, model in systems(encoder, seed).items():
            started = time.process_time()
            error = 100 * (1 - model.fit(rows, labels).score(held_rows, held_digits))
            errors.setdefault(name, []).append(error)
            print(f"draw {seed}, {name}: {error:.2f}%, {time.process_time() - started:.0f} CPU s", flush=True)

    print(f"\n| Error at {options.labels} labels, % | Mean | Draws |\n|---|---|---|")
    for name, values in errors.items():
        print(f"| {name} | {np.mean(values):.2f} | {', '.join(f'{value:.2f}' for value in values)} |")


if __name__ == "__main__":
    main()
