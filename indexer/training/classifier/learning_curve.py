"""Training classifiers on more and more of a collection's labels, and testing them for a report."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.svm import LinearSVC

from indexer.training.classifier.collection import gather
from indexer.training.classifier.examples import Examples, judged_rows
from indexer.training.classifier.fit import fit_classifier
from indexer.training.classifier.options import ClassifierOptions
from indexer.training.classifier.validation import spread_order, without
from retrieval.base.arrays import Array, DocIds, Mask
from retrieval.base.progress import Progress, Step, silent
from retrieval.classify.features import Rows
from retrieval.collection import Collection
from retrieval.documents import Json, digest
from retrieval.documents.checks import Draft, drafts_of
from retrieval.errors import Conflict
from retrieval.evaluation.classification import Predictions, classification_report
from retrieval.evaluation.verdict import model_facts
from retrieval.search.view import View
from retrieval.store import documents, reports

HELD_OUT = 0.25
POINTS = 4
GROWTH = 4
"""Each point of the learning curve has at least this many times the labels of the one before."""


def evaluate_classifier(
    collection: Collection,
    test: Iterable[Mapping[str, Any]] | None = None,
    *,
    progress: Progress = silent,
    **options: Any,
) -> Json:
    """A stored report. Takes `method`, `multilabel` and `seed`. The active classifier stays as it is."""
    chosen, view = ClassifierOptions.checked(options), collection.index.view(progress)
    examples = gather(view, view.version, chosen, progress)
    notes: list[str] = []
    if test is None:
        held = _held_out(examples.targets, examples.kin)
        kin = examples.kin[held]
        labels, rows, truth = examples.labels, examples.rows[held], examples.targets[held]
        examples = replace(examples, targets=without(examples.targets, held))
    else:
        labels, rows, truth, notes = _test_set(view, examples, list(drafts_of(test)))
        kin = np.arange(len(truth))
    if not (truth == 1).any():
        advice = (
            "Label more documents, or give test documents that have labels. "
            "Copies, threads and families of the documents that are learned from cannot be tested on."
        )
        raise Conflict(f"There is no labelled document to test on. {advice}", "labels_needed")
    if not (truth == 0).any():
        notes.append("No tested document is known to lack the label, so precision says nothing. Reject some.")
    order, curve, unlearned = (
        spread_order(examples.targets),
        [],
        ((0, 0), (0, len(labels) - len(examples.labels))),
    )
    for size in _sizes(order, examples.targets):

        def watch(step: Step, size: int = size) -> None:
            progress(step._replace(stage=f"{size:,} labels: {step.stage}"))

        fewer = replace(examples, targets=without(examples.targets, order[size:]))
        classifier, info = fit_classifier(fewer, chosen, watch)
        scores = classifier.probabilities(rows)
        answers = classifier.blend.decide(scores), baseline(fewer, rows)
        curve.append(Predictions(size, *(np.pad(answer, unlearned) for answer in answers)))
    name = f"auto ({info['chose']})" if chosen.method == "auto" else chosen.method
    report = classification_report(
        labels, truth, curve, np.pad(scores, unlearned), name, examples.exclusive, kin
    )
    report |= {
        "collection": collection.name,
        "source": "holdout" if test is None else "test",
        "classifier": info,
        "models": [model_facts(view.model.info | {"version": view.version})] if view.model else [],
        "notes": [*notes, *info["notes"]],
    }
    with collection.database.writing() as connection:
        id = reports.save(connection, view.state.key, report)
    return collection.report(id)


def _held_out(targets: Array, kin: DocIds) -> DocIds:
    """A random share of the judged rows, with their kin, but never a label's first example."""
    judged = np.flatnonzero(judged_rows(targets))
    groups = np.setdiff1d(kin[judged], kin[(targets == 1).argmax(axis=0)])
    return judged[np.isin(kin[judged], groups[len(groups) - int(np.ceil(HELD_OUT * len(groups))) :])]


def _test_set(
    view: View, examples: Examples, given: Sequence[Draft]
) -> tuple[list[str], Rows, Array, list[str]]:
    """Labels that the collection lacks come last, and can only be missed."""
    labelled = [draft for draft in given if draft.labels or not examples.always]
    digests = [digest(draft.title or "", draft.text or "") for draft in labelled]
    with view.database.reading() as connection:
        entries = documents.entries(connection, view.state.key, "digest", list(set(digests)))
    learned = {entry.digest for entry in entries if entry.labels or entry.verdicts}
    tested = [draft for draft, own in zip(labelled, digests, strict=True) if own not in learned]
    unlearned = sorted({label for draft in tested for label in draft.labels or ()} - set(examples.labels))
    columns = {label: column for column, label in enumerate([*examples.labels, *unlearned])}
    truth = np.zeros((len(tested), len(columns)), dtype=np.int8)
    for row, draft in zip(truth, tested, strict=True):
        row[[columns[label] for label in draft.labels or ()]] = 1
    notes = {
        "Test documents left out for having no label: {:,}.": len(given) - len(labelled),
        "Test documents left out for being judged in the collection too: {:,}.": len(labelled) - len(tested),
        "Labels that only test documents have, and so count as missed: {:,}.": len(unlearned),
    }
    rows = examples.features.of_drafts(tested)
    return list(columns), rows, truth, [note.format(count) for note, count in notes.items() if count]


def _sizes(order: Array, targets: Array) -> list[int]:
    """From about two examples a label to all of them."""
    least = 2 * max(targets.shape[1], 2)
    steps = min(int(np.log(max(len(order) / least, 1)) / np.log(GROWTH)), POINTS - 1)
    return sorted({round(size) for size in np.geomspace(len(order), least, steps + 1)})


def baseline(examples: Examples, rows: Rows) -> Mask:
    """scikit-learn's linear SVM on the words alone. A label with no negative example takes all other rows as such."""
    scores = np.empty((len(rows), len(examples.labels)))
    for column, known in enumerate(examples.targets.T):
        used = known >= (0 if (known == 0).any() else -1)
        if (known[used] == 1).all():
            scores[:, column] = 1
        else:
            svm = LinearSVC(dual=True, random_state=0).fit(examples.rows.words[used], known[used] == 1)
            scores[:, column] = svm.decision_function(rows.words)
    chosen = (scores > 0) & (not examples.exclusive)
    chosen[np.arange(len(rows)), scores.argmax(axis=1)] |= examples.always
    return np.asarray(chosen)
