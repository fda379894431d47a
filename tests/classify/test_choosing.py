"""For speed, the networks run in this process here, and try only the first β."""

import pkgutil

import numpy as np
import pytest

import indexer
from indexer.training.classifier import networks
from indexer.training.classifier.validation import Trial, preferred
from retrieval.base.tensor_file import pack, unpack
from tests import corpus
from tests.helpers import labels_of


@pytest.fixture(autouse=True)
def without_a_child(monkeypatch):
    def call(function, header, arrays, progress):
        header = header | {"betas": header.get("betas", ())[:1]}
        return unpack(pack(*pkgutil.resolve_name(function)(header, arrays, progress)))

    monkeypatch.setattr(networks, "run_child", call)


def test_auto_compares_every_method_and_says_what_it_chose(few):
    few.label("d16", add=["bees"])
    few.label(["d12", "d13"], add=["space"])
    described = indexer.train_classifier(few)
    assert list(described["validation"]) == ["linear", "mtc", "tangent-knn", "blend"]
    assert described["chose"] in described["validation"]
    assert labels_of(few, ["invoice tax audit"]) == [["money"]]


def test_tangent_neighbours(few):
    assert list(indexer.train_classifier(few, "tangent-knn")["weights"]) == ["tangent-knn"]
    new = corpus.documents(8, seed=1)
    assert labels_of(few, new) == [one["labels"] for one in new]


@pytest.mark.parametrize("method", ["mtc", "tangent-knn"])
def test_networks_learn_a_lone_label(unlabelled, method):
    unlabelled.label(["d1", "d5"], add=["bees"])
    indexer.train_classifier(unlabelled, method)
    assert labels_of(unlabelled, corpus.documents(4, seed=1)) == [[], ["bees"], [], []]


@pytest.mark.parametrize(("fewer", "chosen"), [(2, "usual"), (10, "other")])
def test_another_method_must_win_clearly(fewer, chosen):
    trials = {
        name: Trial({}, None, (np.arange(100) < wrong) * 1, {})
        for name, wrong in (("usual", 20), ("other", 20 - fewer))
    }
    assert preferred(trials) == chosen


def test_tangents_need_no_labels_and_are_trained_once(unlabelled, cli):
    unlabelled.add({"id": "empty", "text": "???"})
    found = cli("tangents", "notes", "d1", "--json").json()["tangents"]
    held = set(
        unlabelled.get("d1")["text"].strip(".").split() + unlabelled.get("d1")["title"].lower().split()
    )
    assert [one["strength"] for one in found] == sorted((one["strength"] for one in found), reverse=True)
    assert found and all(
        one["added"] and held.isdisjoint(one["added"]) and held >= set(one["removed"]) for one in found
    )
    assert "no tangents" in cli("tangents", "notes", "empty").err
    assert "no document" in cli("tangents", "notes", "missing", status=1).err
    assert [task["kind"] for task in cli("tasks", "--json").json()["tasks"]] == ["tangents"]
