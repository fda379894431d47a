"""Same-topic retrieval by each preset, beside the baselines.

python -m benchmarks.same_topic --data DIR [--corpus NAME...] [--run NAME...] [--validate] [--out DIR]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.corpora import LABELLED, Corpus, labelled
from benchmarks.papers.checkpoints import Checkpoints
from indexer.training.fit import fit_model
from indexer.training.options import TrainOptions
from indexer.training.passages import SAMPLE_SIZE
from retrieval.base.arrays import Array
from retrieval.evaluation.baselines import baselines
from retrieval.evaluation.results import Curve, Result
from retrieval.evaluation.same_topic import same_topic
from retrieval.spaces.model import Model
from retrieval.text.analyzer import Analyzer
from retrieval.text.languages import detect

RUNS = {
    "default": TrainOptions(bits=32),
    "paper": TrainOptions(preset="paper"),
    "wide": TrainOptions(vocabulary=20_000, bits=128),
}
"""`hash` is trained last and changes no other space, so it needs no run of its own."""
RECALLS = np.linspace(0.01, 0.5, 50)


def show(name: str, result: Result, note: str = "") -> None:
    figures = "  ".join(f"{measure} {result.mean(measure):.3f}" for measure in ("P@10", "P@100", "MAP"))
    print(f"  {name:<28}{figures}  {note}".rstrip(), flush=True)


def score_baselines(analyzer: Analyzer, train: Corpus, test: Corpus) -> list[Curve]:
    """Print them all, and return the curves of the papers' LSA."""
    curves = []
    for baseline in baselines(analyzer, train.texts, test.texts):
        result = same_topic(baseline.codes, test.labels)
        show(baseline.name, result)
        if baseline.method == "lsa":
            curves.append(result.curve)
    return curves


def read_parts(data: Path, corpus: str, validate: bool = False) -> tuple[Analyzer, Corpus, Corpus]:
    train = labelled(data, corpus, "train").shuffled()
    train, test = train.split(0.25) if validate else (train, labelled(data, corpus, "test"))
    return Analyzer(detect(train.texts[:500]).language), train, test


def trained(name: str, analyzer: Analyzer, train: Corpus, checkpoints: Checkpoints) -> Model:
    """The model of a run, trained unless `checkpoints` holds it."""
    texts = train.texts[:SAMPLE_SIZE]

    def fit() -> Array:
        return np.frombuffer(fit_model(texts, analyzer, RUNS[name]).to_bytes(), np.uint8)

    return Model.from_bytes(checkpoints.array(name, fit, (RUNS[name], texts)).tobytes())


def least_lead(curve: Curve, others: list[Curve]) -> float:
    return float(min((curve.precision_at(RECALLS) - other.precision_at(RECALLS)).min() for other in others))


def score_run(name: str, model: Model, train: Corpus, test: Corpus, lsa_curves: list[Curve]) -> None:
    result = same_topic(model.encode(test.texts, "topic"), test.labels)
    lead = least_lead(result.curve, lsa_curves)
    show(f"{name} topic", result, f"least lead over the papers' LSA curves {lead:+.3f}")
    if name == "default":
        show("default detail", same_topic(model.encode(test.texts, "detail"), test.labels))
    if "hash" in model.encoders:
        database = (model.encode(train.texts, "hash"), train.labels)
        result = same_topic(model.encode(test.texts, "hash"), test.labels, database)
        show(f"hash, {RUNS[name].bits} bits", result, "train is the database")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the corpora")
    parser.add_argument("--corpus", nargs="+", default=LABELLED[:3])
    parser.add_argument("--run", nargs="+", choices=RUNS, default=list(RUNS))
    parser.add_argument("--validate", action="store_true", help="score a quarter of train, for tuning")
    parser.add_argument("--out", type=Path, help="keep the models here, and use those that it holds")
    arguments = parser.parse_args()
    for corpus in arguments.corpus:
        analyzer, train, test = read_parts(arguments.data, corpus, arguments.validate)
        print(f"{corpus}: {len(train):,} to learn from, {len(test):,} queries, language {analyzer.language}")
        lsa_curves = score_baselines(analyzer, train, test)
        with tempfile.TemporaryDirectory() as scratch:
            checkpoints = Checkpoints((arguments.out or Path(scratch)) / "documents")
            for name in arguments.run:
                model = trained(name, analyzer, train, checkpoints)
                print(f"  {name} took {checkpoints.seconds[name]:.0f} s of CPU to train")
                score_run(name, model, train, test, lsa_curves)


if __name__ == "__main__":
    main()
