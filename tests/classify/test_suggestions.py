import pytest

import indexer
from indexer.training.classifier.collection import refit
from retrieval import Library
from retrieval.base.progress import silent
from tests import corpus
from tests.helpers import copy_model


def suggested(collection, id):
    return [one["label"] for one in collection.get(id).get("_suggested", [])]


def another_model(collection):
    """A copy of the first, stored and followed as training does."""
    version = copy_model(collection)
    refit(collection, version, silent)
    return version


def serving(collection):
    described = collection.classifier()
    return described["version"], described["model"]


def test_suggestions_are_kept_apart_from_labels(few):
    few.label("d21", reject=["bees"])
    indexer.train_classifier(few, "linear")
    assert suggested(few, "d17") == []
    assert few.suggest() == {"classifier": 1, "documents": 200, "suggested": 199}
    assert (suggested(few, "d17"), few.get("d17")["labels"], suggested(few, "d21")) == (["bees"], [], [])
    assert few.documents(filter={"suggested": "bees"})["total"] == 49
    assert indexer.train_classifier(few, "linear")["judged"] == 13


def test_later_and_rewritten_documents_get_theirs(few, trained_library):
    indexer.train_classifier(few, "linear", suggest=True)
    with Library(trained_library.path, trained_library.url) as other:
        other.collection("notes").add([{"id": "new", "text": "rocket launch"}, {"id": "blank", "text": ""}])
    assert (suggested(few, "new"), suggested(few, "blank")) == (["space"], [])
    assert few.update("new", {"text": "tax audit"})["_suggested"][0]["label"] == "money"


def test_a_new_classifier_renews_them(few):
    indexer.train_classifier(few, "linear", suggest=True)
    few.label(filter={"labels": "bees"}, add=["insects"], remove=["bees"])
    indexer.train_classifier(few, "linear")
    assert suggested(few, "d17") == ["insects"]


def test_a_label_given_while_suggesting_is_kept(few, monkeypatch):
    indexer.train_classifier(few, "linear")
    view_type, fetch = type(few.index.view()), type(few.index.view()).fetch
    monkeypatch.setattr(view_type, "fetch", lambda *given: (fetch(*given), few.label("d17", add=["mine"]))[0])
    few.suggest()
    assert (few.get("d17")["labels"], suggested(few, "d17")) == (["mine"], ["bees"])


def test_training_a_model_refits_the_classifier_first(modelless):
    indexer.train_classifier(modelless, "linear")
    indexer.train(modelless, activate=False)
    assert serving(modelless) == (1, None)
    modelless.activate(1)
    assert serving(modelless) == (2, 1) and modelless.classifier()["method"] == "linear"


def test_rolling_back_never_loses_labels(few):
    indexer.train_classifier(few, "linear")
    few.activate(another_model(few))
    assert serving(few) == (2, 2)
    few.activate(1)
    assert serving(few) == (1, 1)
    few.activate(2)
    few.add({"text": "glimmerite", "labels": ["rare"]})
    indexer.train_classifier(few, "linear")
    few.activate(1)
    assert serving(few) == (3, 2)
    assert few.classify("glimmerite")["results"][0]["labels"][0]["label"] == "rare"


def test_a_classifier_that_cannot_be_refitted_goes_on_serving(few):
    indexer.train_classifier(few, "linear")
    few.label(filter={"labels": {"$exists": True}}, remove=list(corpus.TOPICS))
    few.activate(another_model(few))
    assert serving(few) == (1, 1)
    assert few.classify("honey hive")["results"][0]["labels"][0]["score"] == pytest.approx(1, abs=0.5)


def test_a_judged_suggestion_leaves_at_once_and_an_undo_brings_it_back(few):
    def waiting():
        exported = {one["id"] for one in few.export(filter={"suggested": "bees"})}
        counts = few.documents(facets=["_suggested"])["facets"]["_suggested"]
        assert {"value": "bees", "count": len(exported)} in counts
        return exported

    indexer.train_classifier(few, "linear", suggest=True)
    before = waiting()
    few.label("d17", add=["bees"])
    few.label("d21", reject=["bees"])
    assert (before - waiting(), suggested(few, "d21")) == ({"d17", "d21"}, [])
    few.undo()
    assert (before - waiting(), suggested(few, "d21")) == ({"d17"}, ["bees"])
