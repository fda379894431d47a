"""Accuracy of each method with few labels and with all, through the product's own training and serving."""

import argparse
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

import indexer
from benchmarks.corpora import Corpus, labelled
from indexer.training.classifier.collection import gather
from indexer.training.classifier.examples import Examples
from indexer.training.classifier.fit import fit_classifier
from indexer.training.classifier.learning_curve import baseline
from indexer.training.classifier.networks import Tuning
from indexer.training.classifier.options import ClassifierOptions
from indexer.training.classifier.validation import without
from retrieval import Collection, Library
from retrieval.base.arrays import Array, Mask
from retrieval.base.progress import silent

SYSTEMS = {
    "auto": ("auto", Tuning()),
    "linear": ("linear", Tuning()),
    "mtc": ("mtc", Tuning()),
    "mtc-beta-0": ("mtc", Tuning(beta=0)),
    "scratch": ("mtc", Tuning(beta=0, pretraining_steps=0)),
    "tangent-knn": ("tangent-knn", Tuning()),
}


def prepared(library: Library, name: str, corpus: Corpus) -> Collection:
    """A collection with a model, which a library that is kept between runs has already."""
    collection = library.collection(name)
    documents = zip(corpus.ids, corpus.texts, corpus.labels, strict=True)
    collection.add({"id": id, "text": text, "labels": labels} for id, text, labels in documents)
    if not collection.models():
        indexer.train(collection)
    return collection


def drawn(examples: Examples, each: int, seed: int) -> Examples:
    """Only so many random documents of each label keep their labels; 0 stands for all."""
    if not each:
        return examples
    rng = np.random.default_rng(seed)
    kept = np.concatenate(
        [rng.permutation(np.flatnonzero(column == 1))[:each] for column in examples.targets.T]
    )
    return replace(
        examples, targets=without(examples.targets, np.setdiff1d(np.arange(len(examples.targets)), kept))
    )


def quality(chosen: Mask, truth: Mask, exclusive: bool) -> float:
    """Accuracy, or for multi-label the micro-averaged F1."""
    right = (chosen & truth).sum()
    return float(right / len(truth) if exclusive else 2 * right / (chosen.sum() + truth.sum()))


def calibration_error(scores: Array, right: Mask) -> float:
    """The mean gap between score and share right, over ten equal parts of the suggestions."""
    parts = np.array_split(np.argsort(scores), 10)
    return float(np.mean([abs(scores[part].mean() - right[part].mean()) for part in parts]))


def measure(collection: Collection, test: Corpus, arguments: argparse.Namespace) -> None:
    view = collection.index.view()
    everything = gather(view, view.version, ClassifierOptions(), silent)
    rows = everything.features(test.texts)
    truth = np.array([[label in own for label in everything.labels] for own in test.labels])
    for each in arguments.each:
        found: defaultdict[str, list[tuple[float, float, float]]] = defaultdict(list)
        choices = defaultdict(list)
        for seed in range(arguments.draws if each else 1):
            examples = drawn(everything, each, seed)
            found["svm"].append(
                (quality(baseline(examples, rows), truth, examples.exclusive), np.nan, np.nan)
            )
            for name in arguments.systems:
                method, tuning = SYSTEMS[name]
                options, started = (
                    ClassifierOptions.checked({"method": method, "seed": seed}),
                    time.perf_counter(),
                )
                classifier, info = fit_classifier(examples, options, silent, tuning)
                seconds, scores = time.perf_counter() - started, classifier.probabilities(rows)
                chosen = classifier.blend.decide(scores)
                error = calibration_error(scores[chosen], truth[chosen])
                found[name].append((quality(chosen, truth, examples.exclusive), error, seconds))
                choices[name].append(info["chose"])
        print(f"\n{each or 'All'} labels a class: {'accuracy' if everything.exclusive else 'micro F1'}")
        for name, values in found.items():
            mean, error, seconds = np.mean(values, axis=0)
            draws = " ".join(f"{value[0]:.3f}" for value in values)
            extras = f"  calibration error {error:.3f}  {seconds:.0f} s  {', '.join(choices[name])}"
            print(f"{name:<12} {mean:.3f}  ({draws}){extras if choices[name] else ''}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the corpora")
    parser.add_argument("--corpus", default="20newsgroups")
    parser.add_argument("--each", type=int, nargs="+", default=[10, 0], help="labels a class; 0 for all")
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--systems", nargs="+", choices=list(SYSTEMS), default=list(SYSTEMS))
    parser.add_argument("--validate", action="store_true", help="test on a fifth of train, for tuning")
    parser.add_argument("--library", type=Path, help="keep the trained collection here for later runs")
    arguments = parser.parse_args()
    train = labelled(arguments.data, arguments.corpus, "train")
    train, test = (
        train.split(0.2)
        if arguments.validate
        else (train, labelled(arguments.data, arguments.corpus, "test"))
    )
    with tempfile.TemporaryDirectory() as folder, Library(arguments.library or folder) as library:
        name = arguments.corpus + "-validation" * arguments.validate
        measure(prepared(library, name, train), test, arguments)


if __name__ == "__main__":
    main()
