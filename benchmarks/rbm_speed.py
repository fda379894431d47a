"""An epoch of the first RBM on 20 Newsgroups, against scikit-learn's BernoulliRBM of the same size.

python -m benchmarks.rbm_speed --data DIR
"""

import argparse
import time
from pathlib import Path

from sklearn.base import BaseEstimator
from sklearn.neural_network import BernoulliRBM

from benchmarks.corpora import labelled
from indexer.training.counting import count_terms
from indexer.training.passages import Passage
from retrieval.arrays import Sparse
from retrieval.networks import RBM
from retrieval.text.analyzer import Analyzer

EPOCHS = 5


def epoch_seconds(estimator: BaseEstimator, rows: Sparse) -> tuple[float, float]:
    """By the clock, and of CPU."""
    clock, cpu = time.perf_counter(), time.process_time()
    estimator.fit(rows)
    return (time.perf_counter() - clock) / EPOCHS, (time.process_time() - cpu) / EPOCHS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the corpora")
    texts = labelled(parser.parse_args().data, "20newsgroups", "train").shuffled().texts
    counts = count_terms([Passage(text, "") for text in texts], Analyzer(), 2000).whole
    print(f"{counts.shape[0]:,} x {counts.shape[1]:,} x 500, batches of 100, sparse float32 input")
    peer = epoch_seconds(BernoulliRBM(500, batch_size=100, n_iter=EPOCHS, random_state=0), counts.sign())
    print(f"BernoulliRBM   {peer[0]:.2f} s, {peer[1]:.2f} s of CPU")
    for name, sample in (("drawn words", True), ("mean counts", False)):
        rbm = RBM(500, visible="counts", sample_visible=sample, epochs=EPOCHS, device="cpu")
        clock, cpu = epoch_seconds(rbm, counts)
        print(
            f"{name:<15}{clock:.2f} s, {cpu:.2f} s of CPU: {peer[0] / clock:.1f} and {peer[1] / cpu:.1f} times faster"
        )


if __name__ == "__main__":
    main()
