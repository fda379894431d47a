import json
import random

import numpy as np
import pytest
from sklearn import metrics

from indexer import evaluate_classifier
from indexer.training.classifier.collection import gather
from indexer.training.classifier.options import ClassifierOptions
from indexer.training.classifier.validation import Validation
from retrieval.base.progress import silent
from retrieval.errors import Conflict
from retrieval.evaluation.classification import Predictions, classification_report
from retrieval.evaluation.html import render
from tests import corpus


def report_of(truth, chosen, exclusive):
    curve = [Predictions(10, chosen, truth == 1)]
    return classification_report(
        list("abcd"), truth, curve, chosen * 0.9, "linear", exclusive, np.arange(len(truth))
    )


def test_single_label_measures_equal_scikit_learn():
    wanted, given = np.random.default_rng(0).integers(4, size=(2, 200))
    report = report_of(np.eye(4, dtype=int)[wanted], np.eye(4, dtype=bool)[given], exclusive=True)
    measures = report["systems"][0]["measures"]
    assert measures["Accuracy"]["mean"] == pytest.approx(metrics.accuracy_score(wanted, given))
    assert measures["Macro F1"]["mean"] == pytest.approx(
        metrics.f1_score(wanted, given, average="macro"), abs=1e-6
    )
    assert np.array_equal(
        report["confusion"]["counts"], np.pad(metrics.confusion_matrix(wanted, given), (0, 1))
    )
    assert "lost to" in report["verdict"]


def test_multi_label_measures_equal_scikit_learn():
    truth, chosen = np.random.default_rng(0).random((2, 200, 4)) < 0.3
    report = report_of(truth * 1, chosen, exclusive=False)
    micro = report["systems"][0]["measures"]["Micro F1"]["mean"]
    assert micro == pytest.approx(metrics.f1_score(truth, chosen, average="micro"), abs=1e-6)
    rows = sorted(report["labels"], key=lambda row: row["label"])
    ours = [[row[name] for row in rows] for name in ("precision", "recall", "f1", "documents")]
    assert np.allclose(ours, metrics.precision_recall_fscore_support(truth, chosen), atol=1e-6)


def test_a_report_on_held_out_labels_leaves_the_classifier_alone(trained):
    trained.label(filter={"labels": "bees"}, add=["<b>bees"], remove=["bees"])
    report = evaluate_classifier(trained, method="linear")
    curve = report["systems"][0]["learning_curve"]
    assert (report["documents"], curve["judged"][0], curve["judged"][-1], curve["values"][-1]) == (
        49,
        8,
        151,
        1,
    )
    assert trained.reports()[0]["kind"] == "classification" and trained.status()["classifier"] is None
    assert "&lt;b&gt;bees" in render(report) and "<b>" not in render(report)


def test_a_test_file_with_oddities(few, cli, tmp_path):
    odd = [{"text": "honey"}, {"text": "zorblat", "labels": ["unheard"]}, corpus.documents(1)[0]]
    (tmp_path / "test.jsonl").write_text("\n".join(map(json.dumps, corpus.documents(8, 1, "t") + odd)))
    ran = cli(
        "classifier", "evaluate", "notes", "--test", tmp_path / "test.jsonl", "--out", tmp_path / "r.html"
    )
    assert "accuracy 0.889" in ran.out
    assert all(note in ran.out for note in ("no label: 1", "collection too: 1", "missed: 1"))
    assert "unheard" in (tmp_path / "r.html").read_text()


def test_a_lone_label_can_be_evaluated_once_there_is_something_to_hold_out(unlabelled):
    unlabelled.label("d1", add=["bees"])
    with pytest.raises(Conflict, match="no labelled document to test on"):
        evaluate_classifier(unlabelled)
    unlabelled.label([f"d{n}" for n in range(1, 80, 4)], add=["bees"])
    unlabelled.label([f"d{n}" for n in range(0, 80, 4)], reject=["bees"])
    assert evaluate_classifier(unlabelled, method="linear")["labels"][0]["f1"] == 1


def noise(count):
    """Records whose labels have nothing to do with their words, so that only a leak beats chance."""
    rng = random.Random(0)
    words = ["".join(rng.choices("bcdfghjklmnpqrstvw", k=7)) for _ in range(3000)]
    return [(rng.sample(words, 120), "ab"[number % 2]) for number in range(count)]


KIN = {
    "copies": lambda number, copy, words: {"text": " ".join(words)},
    "near copies": lambda number, copy, words: {"text": " ".join([*words, f"copy{copy}"])},
    "threads": lambda number, copy, words: {
        "text": " ".join(words[:20] + words[20 + 30 * copy : 50 + 30 * copy]),
        "metadata": {"file_type": "eml", "message_id": f"<{number}.{copy}@x>"}
        | ({"in_reply_to": f"<{number}.0@x>"} if copy else {}),
    },
    "families": lambda number, copy, words: {
        "text": " ".join(words[:20] + words[20 + 30 * copy : 50 + 30 * copy]),
        "metadata": {"file_type": "pdf"}
        | ({"parent": f"{number}.0"} if copy else {"attachments": ["one", "two"]}),
    },
}


@pytest.mark.parametrize("kind", KIN)
def test_kin_stay_on_one_side_of_every_split(library, kind):
    collection = library.collection("kin")
    collection.add(
        {"id": f"{number}.{copy}", "labels": [label], **KIN[kind](number, copy, words)}
        for number, (words, label) in enumerate(noise(100))
        for copy in range(3)
    )
    report = evaluate_classifier(collection, method="linear")
    accuracy = report["systems"][0]["measures"]["Accuracy"]
    assert report["documents"] == 75 and accuracy["mean"] < 0.75
    # Copies widen the interval to that of 25 documents.
    assert accuracy["high"] - accuracy["low"] > 0.3 or "copies" not in kind
    assert report["classifier"]["validation"]["linear"]["accuracy"] < 0.7
    examples = gather(collection.index.view(), None, ClassifierOptions(), silent)
    folds = Validation(examples, examples.targets).folds
    assert sorted(map(len, folds)) == [99, 99, 102]
