import subprocess
import sys

import numpy as np
import pytest

import indexer
from indexer.training.classifier import examples
from retrieval.errors import Conflict, InvalidInput
from tests import corpus
from tests.helpers import labels_of

NEW = corpus.documents(40, seed=1, prefix="new")


@pytest.mark.parametrize("fixture", ["few", "modelless"])
def test_a_few_labels_file_new_documents(fixture, request):
    collection = request.getfixturevalue(fixture)
    described = indexer.train_classifier(collection)
    assert (described["chose"], described["multilabel"], described["judged"]) == ("linear", False, 12)
    assert described["labels"] == sorted(corpus.TOPICS)
    assert labels_of(collection, NEW) == [one["labels"] for one in NEW]


def test_unlabelled_documents_teach_words_that_no_labelled_one_has(modelless):
    modelless.add(
        [{"id": f"u{n}", "text": f"honey hive queen pollen comb bee varroa {n}"} for n in range(10)]
    )
    assert indexer.train_classifier(modelless, "linear")["self_trained"]
    assert labels_of(modelless, ["varroa"]) == [["bees"]]


def test_it_abstains_and_names_its_words_as_they_are_written(few):
    indexer.train_classifier(few)
    assert labels_of(few, ["", "!!!", "the of and", "zorblat"]) == [[]] * 4
    (result,) = few.classify("Two Rockets reached orbit, zorblat.", top=4)["results"]
    best, *others = result["labels"]
    assert (best["label"], best["suggested"], set(best["words"])) == ("space", True, {"Rockets", "orbit"})
    assert not any(other["suggested"] or other["score"] > best["score"] for other in others)
    assert sum(one["score"] for one in result["labels"]) == pytest.approx(1, abs=0.001)


def test_scores_are_calibrated_when_labels_are_noisy(collection):
    rng, given = np.random.default_rng(0), corpus.documents(600)
    collection.add(
        [one | {"labels": [rng.choice(list(corpus.TOPICS))]} if rng.random() < 0.4 else one for one in given]
    )
    indexer.train_classifier(collection, "linear")
    scores = [result["labels"][0]["score"] for result in collection.classify(NEW)["results"]]
    assert np.mean(scores) == pytest.approx(0.7, abs=0.08)


def test_multi_label(few):
    pairs = zip(corpus.documents(40, seed=2), corpus.documents(41, seed=3)[1:], strict=True)
    few.add([{"text": f"{a['text']} {b['text']}", "labels": a["labels"] + b["labels"]} for a, b in pairs])
    assert indexer.train_classifier(few, "linear")["multilabel"]
    both, one = labels_of(few, [f"{NEW[1]['text']} {NEW[2]['text']}", NEW[0]])
    assert (set(both), one) == ({"bees", "space"}, ["pumps"])
    with pytest.raises(Conflict, match="40 documents have several"):
        indexer.train_classifier(few, "linear", multilabel=False)


@pytest.mark.parametrize(("accepted", "rejected"), [(1, 0), (4, 0), (4, 6)])
def test_a_lone_label(unlabelled, accepted, rejected):
    unlabelled.label([f"d{1 + 4 * n}" for n in range(accepted)], add=["bees"])
    unlabelled.label([f"d{2 * n}" for n in range(rejected)], reject=["bees"])
    indexer.train_classifier(unlabelled, "linear")
    found = np.array([bool(labels) for labels in labels_of(unlabelled, NEW)])
    wanted = np.array([one["labels"] == ["bees"] for one in NEW])
    assert found[wanted].mean() >= 0.8 and not found[~wanted].any()


def test_rejections_make_none_of_the_labels_an_answer(unlabelled):
    unlabelled.label(["d0", "d4", "d8"], add=["pumps"])
    unlabelled.label(["d1", "d5", "d9"], add=["bees"])
    unlabelled.label(["d2", "d3", "d6", "d7"], reject=["pumps", "bees"])
    indexer.train_classifier(unlabelled, "linear")
    assert labels_of(unlabelled, NEW[:4]) == [["pumps"], ["bees"], [], []]


def test_one_example_a_label_in_a_tiny_collection(collection):
    collection.add([{"text": "pump seal", "labels": ["a"]}, {"text": "honey", "labels": ["b"]}, {"text": ""}])
    assert indexer.train_classifier(collection)["validation"] == {}
    assert labels_of(collection, ["seal", "honey"]) == [["a"], ["b"]]


def test_a_rare_label_survives_sampling(trained, monkeypatch):
    monkeypatch.setattr(examples, "MOST_JUDGED", 8)
    monkeypatch.setattr(examples, "KEPT_OF_EACH_LABEL", 3)
    trained.add({"text": "glimmerite", "labels": ["rare"]})
    described = indexer.train_classifier(trained, "linear")
    assert described["judged"] < 25 and described["examples"]["rare"] == 1


def test_what_cannot_be_learned_is_refused(collection):
    collection.add([{"id": "a", "text": "pump"}, {"id": "b", "text": "seal"}])
    for call, code in [
        (lambda: collection.classify("pump"), "no_classifier"),
        (lambda: indexer.train_classifier(collection), "labels_needed"),
        (lambda: indexer.train_classifier(collection, "mtc"), "no_model"),
        (
            lambda: collection.label(["a", "b"], add=["x"]) and indexer.train_classifier(collection),
            "labels_needed",
        ),
    ]:
        with pytest.raises(Conflict) as caught:
            call()
        assert caught.value.code == code
    with pytest.raises(InvalidInput, match="method"):
        indexer.train_classifier(collection, "svm")


def test_the_mtc_is_served_without_torch_or_scikit_learn(few, trained_library):
    described = indexer.train_classifier(few, "mtc")
    assert list(described["weights"]) == ["mtc"] and described["beta"] > 0
    assert labels_of(few, [*NEW, ""]) == [*(one["labels"] for one in NEW), []]
    script = (
        "import sys, retrieval; notes = retrieval.Library(sys.argv[1]).collection('notes'); notes.review('bees');"
        "print(notes.classify('honey')['results'][0]['labels'][0]['words'], {'torch', 'sklearn'} & set(sys.modules))"
    )
    ran = subprocess.run(
        [sys.executable, "-c", script, trained_library.path], capture_output=True, text=True, check=True
    )
    assert ran.stdout == "['honey'] set()\n"
