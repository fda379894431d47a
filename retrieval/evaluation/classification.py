"""Measures of predicted labels, and the classification report."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from retrieval.base.arrays import Array, Mask
from retrieval.evaluation.results import CONFIDENCE
from retrieval.evaluation.verdict import counted

BASELINE = "Linear SVM on TF-IDF"
RESAMPLES = 200
MOST_CONFUSED = 30
"""Labels in the confusion matrix. The rest share its last row and column."""
BINS = 5


class Predictions(NamedTuple):
    """What each system said of the test documents, documents × labels, after so many judged ones."""

    judged: int
    ours: Mask
    baseline: Mask


def classification_report(
    labels: Sequence[str],
    truth: Array,
    curve: Sequence[Predictions],
    scores: Array,
    name: str,
    exclusive: bool,
    kin: Array,
) -> dict[str, Any]:
    """`truth` holds 1, 0 and -1 for not known. The last of `curve` learned from every label, and gave `scores`.

    Documents with one number in `kin` are resampled together, since copies are no further evidence.
    """
    last, measure = curve[-1], "Accuracy" if exclusive else "Micro F1"
    groups, places = np.unique(kin, return_inverse=True)
    counts = np.random.default_rng(0).multinomial(
        len(groups), np.full(len(groups), 1 / len(groups)), RESAMPLES
    )
    resamples = np.vstack([np.ones(len(truth)), counts[:, places]])
    ours, theirs = (_measures(truth, chosen, resamples, exclusive) for chosen in (last.ours, last.baseline))
    difference = _interval(ours[measure] - theirs[measure])
    verb = "beat" if difference["low"] > 0 else "lost to" if difference["high"] < 0 else "was within noise of"
    figures = f"{measure[0].lower()}{measure[1:]} {ours[measure][0]:.3f} against {theirs[measure][0]:.3f}"
    learned = counted(last.judged, "judged document", "judged documents")

    def system(name: str, method: str, values: Mapping[str, Array], side: str) -> dict[str, Any]:
        points = [
            _measures(truth, getattr(point, side), resamples[:1], exclusive)[measure][0] for point in curve
        ]
        return {
            "name": name,
            "method": method,
            "measures": {title: _interval(resampled) for title, resampled in values.items()},
            "learning_curve": {
                "judged": [point.judged for point in curve],
                "values": np.round(points, 6).tolist(),
            },
        }

    return {
        "kind": "classification",
        "verdict": f"From {learned}, {name} {verb} a linear SVM on TF-IDF: {figures}.",
        "documents": len(truth),
        "measure": measure,
        "systems": [system(name, "classifier", ours, "ours"), system(BASELINE, "tfidf", theirs, "baseline")],
        "difference": difference,
        "labels": _by_label(labels, truth, last),
        "confusion": _confusion(labels, truth, last.ours),
        "calibration": _calibration(scores[last.ours & (truth >= 0)], truth[last.ours & (truth >= 0)]),
    }


def _cells(truth: Array, chosen: Mask) -> tuple[Mask, Mask, Mask]:
    """Right suggestions, suggestions that can be checked, and true labels."""
    return chosen & (truth == 1), chosen & (truth >= 0), truth == 1


def _share(part: Array, whole: Array) -> Array:
    return np.asarray(part / np.maximum(whole, 1))


def _measures(truth: Array, chosen: Mask, resamples: Array, exclusive: bool) -> dict[str, Array]:
    """A value for each resample, which says how often each document counts."""
    right, said, held = (resamples @ cells for cells in _cells(truth, chosen))
    macro = _share(_share(2 * right, said + held).sum(axis=1), (held > 0).sum(axis=1))
    right, said, held = (cells.sum(axis=1) for cells in (right, said, held))
    if exclusive:
        return {"Accuracy": _share(right, held), "Macro F1": macro}
    micro = {"Precision": _share(right, said), "Recall": _share(right, held)}
    return {"Micro F1": _share(2 * right, said + held), "Macro F1": macro, **micro}


def _interval(values: Array) -> dict[str, float]:
    """The first value is the test set's own; the others are its bootstrap."""
    low, high = np.quantile(values[1:], [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return {
        name: round(float(value), 6) for name, value in (("mean", values[0]), ("low", low), ("high", high))
    }


def _by_label(labels: Sequence[str], truth: Array, last: Predictions) -> list[dict[str, Any]]:
    """The commonest first. A measure that would divide by nothing is null."""

    def share(part: int, whole: int) -> float | None:
        return round(part / whole, 6) if whole else None

    right, said, held = (cells.sum(axis=0).tolist() for cells in _cells(truth, last.ours))
    their_right, their_said, _ = (cells.sum(axis=0).tolist() for cells in _cells(truth, last.baseline))
    rows = [
        {
            "label": label,
            "documents": held[at],
            "precision": share(right[at], said[at]),
            "recall": share(right[at], held[at]),
            "f1": share(2 * right[at], said[at] + held[at]),
            "baseline_f1": share(2 * their_right[at], their_said[at] + held[at]),
        }
        for at, label in enumerate(labels)
    ]
    return sorted(rows, key=lambda row: -row["documents"])


def _confusion(labels: Sequence[str], truth: Array, chosen: Mask) -> dict[str, Any]:
    """True labels down, suggested across. Each missed label is paired with each wrong one, or with "none"."""
    right, said, held = _cells(truth, chosen)
    shown = np.sort(np.argsort(-held.sum(axis=0), kind="stable")[:MOST_CONFUSED])
    missed, wrong = held & ~right, said & ~right

    def padded(cells: Mask, other: Any) -> Array:
        """The last column takes a mistake that has no counterpart among the labels shown."""
        return np.column_stack([cells[:, shown], ~cells[:, shown].any(axis=1) & other]).astype(np.int64)

    counts = padded(missed, wrong[:, shown].any(axis=1)).T @ padded(wrong, missed[:, shown].any(axis=1))
    counts += np.diag([*right[:, shown].sum(axis=0), (~(held | said)[:, shown].any(axis=1)).sum()])
    return {"labels": [labels[at] for at in shown], "counts": counts.tolist()}


def _calibration(scores: Array, truth: Array) -> list[dict[str, Any]]:
    bins = np.minimum(scores * BINS, BINS - 1).astype(int)
    return [
        {
            "scores": [number / BINS, (number + 1) / BINS],
            "suggestions": int((bins == number).sum()),
            "mean_score": round(float(scores[bins == number].mean()), 4),
            "right": round(float(truth[bins == number].mean()), 4),
        }
        for number in np.unique(bins).tolist()
    ]
