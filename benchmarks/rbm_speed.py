"""An epoch of the first RBM on 20 Newsgroups, against scikit-learn's BernoulliRBM of the same size.

python -m benchmarks.rbm_speed --data DIR
"""

import argparse
import time
from functools import partial
from pathlib import Path
from statistics import median

from sklearn.base import BaseEstimator
from sklearn.neural_network import BernoulliRBM

from benchmarks.corpora import labelled
from indexer.training.passages import Passage
from indexer.training.term_counts import count_terms
from retrieval.base.arrays import Sparse
from retrieval.networks import RBM
from retrieval.text.analyzer import Analyzer

EPOCHS = 5
# A shared machine's speed swings, so the estimators take turns and medians count.
ROUNDS = 7


def epoch_seconds(estimator: BaseEstimator, rows: Sparse) -> float:
    started = time.perf_counter()
    estimator.fit(rows)
    return (time.perf_counter() - started) / EPOCHS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the corpora")
    texts = labelled(parser.parse_args().data, "20newsgroups", "train").shuffled().texts
    counts = count_terms([Passage(text, "") for text in texts], Analyzer(), 2000).whole
    print(f"{counts.shape[0]:,} x {counts.shape[1]:,} x 500, batches of 100, sparse float32 input")
    ours = partial(RBM, 500, visible="counts", epochs=EPOCHS, device="cpu")
    fits = {
        "BernoulliRBM": (BernoulliRBM(500, batch_size=100, n_iter=EPOCHS, random_state=0), counts.sign()),
        "drawn words": (ours(), counts),
        "mean counts": (ours(sample_visible=False), counts),
    }
    rounds = [{name: epoch_seconds(*fit) for name, fit in fits.items()} for _ in range(ROUNDS)]
    for name in fits:
        seconds = median(times[name] for times in rounds)
        ratios = [times["BernoulliRBM"] / times[name] for times in rounds]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"{name:<15}{seconds:.2f} s: {median(ratios):.2f} times as fast ({spread})")


if __name__ == "__main__":
    main()
