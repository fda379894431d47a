"""Precision-recall curves and maps of the autoencoder and LSA, and training time against size.

python -m benchmarks.papers.documents --data DIR [--corpus NAME...] [--paper NAME...]
With --full: the published recipe on all of RCV1-v2, which scikit-learn downloads to DIR.
"""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from benchmarks.corpora import LABELLED
from benchmarks.papers.checkpoints import Checkpoints
from benchmarks.papers.command import new_parser, start
from benchmarks.papers.pictures import save
from benchmarks.papers.rcv1 import PUBLISHED, score_rcv1
from benchmarks.same_topic import read_parts, trained
from indexer.training.passages import Passage
from indexer.training.term_counts import count_terms
from retrieval.evaluation.baselines import PAPERS_TERMS
from retrieval.evaluation.maps import sampled_maps
from retrieval.evaluation.topic_report import Material, topic_report
from retrieval.networks import DeepAutoencoder

Json = Mapping[str, Any]
STYLES = {
    "Autoencoder-10, paper": {"color": "tab:red"},
    "Autoencoder-10, default": {"color": "tab:orange"},
    "Papers' LSA-10": {"color": "tab:blue", "linestyle": "--"},
    "Papers' LSA-50": {"color": "tab:cyan", "linestyle": "--"},
    "LSA-10 on TF-IDF": {"color": "grey", "linestyle": ":"},
}
"""The systems that are drawn."""


def report_on(data: Path, corpus: str, presets: Sequence[str], checkpoints: Checkpoints) -> Json:
    """The product's own report, on the models of `benchmarks.same_topic`."""

    def evaluate() -> dict[str, Any]:
        analyzer, train, test = read_parts(data, corpus)
        models = {number: trained(name, analyzer, train, checkpoints) for number, name in enumerate(presets)}
        documents = [{"text": text, "labels": own} for text, own in zip(test.texts, test.labels, strict=True)]
        report = topic_report(corpus, models, lambda _: Material(train.texts), documents, {}, "test")
        for system in report["systems"]:
            if system["method"] == "topic":
                system["name"] = f"Autoencoder-10, {presets[system['model']]}"
        # The report maps its best model, and the first preset is the one to picture.
        return report | {"maps": sampled_maps(0, models[0], test.texts, test.labels)}

    return checkpoints.figures(corpus, evaluate, presets)


def draw_curves(systems: Mapping[str, Sequence[Json]], path: Path) -> None:
    """A panel for each corpus. Prints the figures of what it draws."""
    figure = Figure(figsize=(3.6 * len(systems), 3.8), layout="constrained")
    lines = {}
    for axes, corpus in zip(figure.subplots(1, len(systems), squeeze=False)[0], systems, strict=True):
        for system in (system for system in systems[corpus] if system["name"] in STYLES):
            name, curve = system["name"], system["curve"]
            [lines[name]] = axes.semilogx(curve["recall"], curve["precision"], **STYLES[name])
            figures = "  ".join(f"{key} {value['mean']:.3f}" for key, value in system["measures"].items())
            print(f"{corpus:<14}{name:<26}{figures}")
        axes.set(title=corpus, xlabel="Recall", ylabel="Precision", xlim=(0.001, 1), ylim=(0, 1))
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=len(systems) + 2, frameon=False)
    save(figure, path)


def draw_maps(corpus: str, maps: Json, path: Path) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    groups = np.array([-1 if group is None else group for group in maps["groups"]])
    colours = [*colormaps["tab10"](range(10)), "black", "gold"]
    titles = {"map": f"{corpus}: the map space", "lsa": "Papers' LSA-2"}
    for axes, space in zip(figure.subplots(1, 2), titles, strict=True):
        points = np.array(maps["points"][space])
        axes.scatter(*points[groups < 0].T, s=6, linewidths=0, color="lightgrey")
        for group, label in enumerate(maps["labels"]):
            axes.scatter(*points[groups == group].T, s=6, linewidths=0, color=colours[group], label=label)
        # A few very long documents would squeeze LSA's picture into a corner.
        low, high = np.percentile(points, [0, 100] if space == "map" else [1, 99], axis=0)
        low, high = low - (high - low) / 20, high + (high - low) / 20
        axes.set(title=titles[space], xticks=[], yticks=[], xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, markerscale=3, fontsize=9)
    save(figure, path)


def time_epochs(data: Path, corpus: str) -> dict[str, Any]:
    """CPU seconds of an epoch of the published recipe's two phases, on growing shares of a corpus."""
    analyzer, train, _ = read_parts(data, corpus)
    counts = count_terms([Passage(text, "") for text in train.texts], analyzer, PAPERS_TERMS).whole
    sizes = [counts.shape[0] // share for share in (8, 4, 2, 1)]
    seconds: dict[str, list[float]] = {"Pretraining": [], "Fine-tuning": []}
    ends: dict[str, float] = {}
    model = DeepAutoencoder(**PUBLISHED, pretrain_epochs=1, epochs=1, validation_fraction=0)
    model.set_params(progress=lambda step: ends.update({step.stage: time.process_time()}))
    for size in sizes:
        began = time.process_time()
        model.fit(counts[:size])
        *_, pretrained, tuned = ends.values()
        seconds["Pretraining"].append(pretrained - began)
        seconds["Fine-tuning"].append(tuned - pretrained)
    return {"sizes": sizes, "seconds": seconds}


def draw_times(times: Json, path: Path) -> None:
    figure = Figure(figsize=(4.5, 3))
    axes = figure.subplots()
    for phase, seconds in times["seconds"].items():
        power = np.polyfit(np.log(times["sizes"]), np.log(seconds), 1)[0]
        print(f"{phase}: {np.round(seconds, 2)} CPU s at {times['sizes']} documents; power {power:.2f}")
        axes.plot(times["sizes"], seconds, "o-", label=phase)
    axes.set(xlabel="Documents", ylabel="CPU seconds an epoch", xlim=(0, None), ylim=(0, None))
    axes.legend(frameon=False)
    save(figure, path)


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--corpus", nargs="+", default=LABELLED[:3], help="the last is also timed")
    parser.add_argument(
        "--paper", nargs="*", default=["rcv1-subset"], help="corpora that also get the slow `paper` preset"
    )
    options = parser.parse_args()
    checkpoints = start(options, "documents")
    folder = checkpoints.folder
    if options.full:
        draw_curves({"RCV1-v2": score_rcv1(options.data, checkpoints)}, folder / "precision-recall.png")
        return
    reports = {}
    for name in options.corpus:
        presets = ["default", "paper"] if name in options.paper else ["default"]
        reports[name] = report_on(options.data, name, presets, checkpoints)
    draw_curves(
        {name: report["systems"] for name, report in reports.items()}, folder / "precision-recall.png"
    )
    for name, report in reports.items():
        draw_maps(name, report["maps"], folder / f"{name}-maps.png")
    timed = options.corpus[-1]
    times = checkpoints.figures("times", lambda: time_epochs(options.data, timed), timed)
    draw_times(times, folder / "training-time.png")


if __name__ == "__main__":
    main()
