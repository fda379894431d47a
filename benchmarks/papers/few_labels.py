"""MNIST from a few labels: a plain network, an SVM, CAE+H and the MTC.

python -m benchmarks.papers.few_labels --data DIR [--labels 1000] [--draws 3] [--only MTC] [--full] [--validate]
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from benchmarks.images import keep_labels
from benchmarks.papers.checkpoints import Checkpoints
from benchmarks.papers.classifiers import (
    CAE,
    MNIST,
    MTC,
    NETWORK,
    Split,
    chosen,
    classifier_parser,
    error,
    print_errors,
    split_mnist,
    trained_stack,
)
from benchmarks.papers.command import start
from retrieval.base.network import Network
from retrieval.networks import ContractiveAutoencoder, ManifoldTangentClassifier

SVM, PAPER = "SVM", "MTC, the paper's objective"
PUBLISHED = {
    100: {NETWORK: 25.81, SVM: 23.44, CAE: 13.47, PAPER: 12.03},
    600: {NETWORK: 11.44, SVM: 8.85, CAE: 6.3, PAPER: 5.13},
    1000: {NETWORK: 10.7, SVM: 7.77, CAE: 4.77, PAPER: 3.64},
    3000: {NETWORK: 6.04, SVM: 4.21, CAE: 3.22, PAPER: 2.57},
}
FULL_STACK: dict[str, Any] = {"hidden_sizes": (2000,), "steps": 50_000, "learning_rate": 0.003}
STEPS, FULL_STEPS = 600, 10_000
GENTLE: dict[str, Any] = {"learning_rate": 0.0003, "output_gain": 100}
"""With no unlabelled rows to hold it in place, the stack does best when it hardly moves."""


def networks(encoder: Network, seed: int, steps: int, labels: int) -> dict[str, ManifoldTangentClassifier]:
    untrained = ContractiveAutoencoder(encoder.sizes[1:], steps=0, centred=False, random_state=seed)
    tuned = partial(ManifoldTangentClassifier, steps=steps, random_state=seed)
    # The tangent penalty keeps a network from overfitting, so it gains from a step for each label.
    longer = max(steps // 2, min(labels, 2000))
    return {
        # Random weights want other rates than trained ones; these did best on the validation rows.
        NETWORK: tuned(untrained, beta=0, learning_rate=0.01, output_gain=1),
        CAE: tuned(encoder, beta=0, steps=steps // 2, **GENTLE),
        PAPER: tuned(encoder, unlabelled_weight=0, n_tangents=25, tangents="drawn", steps=longer, **GENTLE),
        MTC: tuned(encoder),
    }


def run(
    encoder: Network,
    split: Split,
    count: int,
    draws: int,
    steps: int,
    checkpoints: Checkpoints,
    only: Sequence[str] | None = None,
) -> dict[str, list[float]]:
    """Each system's error for each draw of `count` labels."""
    errors = defaultdict(list)
    for seed in range(draws):
        partly = replace(split, labels=keep_labels(split.labels, count, seed))
        svm = GridSearchCV(SVC(C=10), {"gamma": [0.01, 0.02, 0.04]}, cv=3)
        for name, model in chosen({SVM: svm, **networks(encoder, seed, steps, count)}, only).items():
            given = partly.labelled() if name == SVM else partly
            errors[name].append(error(f"{name}, {count} labels, draw {seed}", model, given, checkpoints))
    return errors


def main() -> None:
    parser = classifier_parser(__doc__)
    parser.add_argument("--labels", type=int, nargs="+", choices=PUBLISHED, default=list(PUBLISHED))
    parser.add_argument("--draws", type=int, default=3, help="how many seeded choices of labelled rows")
    options = parser.parse_args()
    checkpoints, split = start(options, MNIST), split_mnist(options)
    # The stack sees no labels, so one serves every draw.
    stack = ContractiveAutoencoder(**FULL_STACK if options.full else {})
    encoder = trained_stack(stack, split.rows, checkpoints)
    steps = FULL_STEPS if options.full else STEPS
    for count in options.labels:
        errors = run(encoder, split, count, options.draws, steps, checkpoints, options.only)
        print_errors(f"{count} labels", errors, PUBLISHED[count])


if __name__ == "__main__":
    main()
