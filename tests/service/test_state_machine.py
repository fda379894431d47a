"""Any sequence of writes, trainings and restarts leaves the library equal to a dictionary."""

import copy
import itertools
import shutil

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from benchmarks.scaling.waits import wait_for
from retrieval import Library
from retrieval.engine.local import chain
from retrieval.engine.local.term_segment import TermSegment
from retrieval.engine.tree import HasVector
from retrieval.errors import InvalidInput
from tests import corpus

WORDS = ["pump", "honey", "orbit", "invoice", "zorblat"]
"""The model knows all but the last."""
IDS = st.sampled_from([*"abcdefghij", "007", "box/3 é"])
TEXTS = st.lists(st.sampled_from(WORDS), max_size=4).map(" ".join)
LABELS = st.sampled_from(["red", "green"])
FIELDS = {
    "text": TEXTS,
    "labels": st.lists(LABELS, unique=True),
    "metadata": st.fixed_dictionaries({"n": st.integers(0, 3)}),
}
DOCUMENTS = st.fixed_dictionaries({"id": IDS}, optional=FIELDS) | st.fixed_dictionaries({"id": IDS, **FIELDS})
PROCESSES = st.sampled_from([0, 1])


class Machine(RuleBasedStateMachine):
    """Two open libraries on one folder stand for two processes. Either may write, and either is asked."""

    def __init__(self, folder, retrain):
        super().__init__()
        self.folder, self.retrain = folder, retrain
        self.libraries = [Library(folder), Library(folder)]
        self.fresh = Library(folder / "fresh")
        self.notes(0).create("en")
        self.documents, self.models, self.active, self.saved = {}, 0, None, None
        self.asked = 0

    def notes(self, process):
        return self.libraries[process].collection("notes")

    def teardown(self):
        for library in (*self.libraries, self.fresh):
            library.close()

    @rule(process=PROCESSES, batch=st.lists(DOCUMENTS, min_size=1, max_size=8))
    def add(self, process, batch):
        new = {given["id"] for given in batch} - self.documents.keys()
        assert self.notes(process).add(batch)["added"] == len(new)
        for given in batch:
            empty = {"text": "", "labels": [], "metadata": {}, "said": {}}
            self.documents[given["id"]] = self.documents.get(given["id"], empty) | given

    @precondition(lambda self: self.documents)
    @rule(process=PROCESSES, data=st.data(), text=TEXTS)
    def update(self, process, data, text):
        id = data.draw(st.sampled_from(sorted(self.documents)))
        self.notes(process).update(id, {"text": text})
        self.documents[id]["text"] = text

    @precondition(lambda self: self.documents)
    @rule(process=PROCESSES, data=st.data(), label=LABELS, verb=st.sampled_from(["add", "remove", "reject"]))
    def label(self, process, data, label, verb):
        id = data.draw(st.sampled_from(sorted(self.documents)))
        self.notes(process).label(id, **{verb: [label]})
        self.documents[id]["said"][label] = verb

    @rule(process=PROCESSES, ids=st.lists(IDS, min_size=1, max_size=4, unique=True))
    def delete(self, process, ids):
        assert self.notes(process).delete(ids)["deleted"] == sum(
            bool(self.documents.pop(id, None)) for id in ids
        )

    @rule(process=PROCESSES, n=st.integers(0, 3))
    def delete_by_filter(self, process, n):
        if self.documents and not any("n" in one["metadata"] for one in self.documents.values()):
            with pytest.raises(InvalidInput, match="No document has the key"):
                self.notes(process).delete(filter={"n": n})
        elif self.documents:
            self.notes(process).delete(filter={"n": n})
        self.documents = {id: one for id, one in self.documents.items() if one["metadata"].get("n") != n}

    @rule(process=PROCESSES)
    def train(self, process):
        self.models = self.active = self.models + 1
        assert self.retrain(self.notes(process))["version"] == self.active

    @precondition(lambda self: self.models > 1)
    @rule(process=PROCESSES, data=st.data())
    def activate(self, process, data):
        self.active = data.draw(st.integers(1, self.models))
        self.notes(process).activate(self.active)

    @rule(process=PROCESSES, lose_cache=st.booleans())
    def restart(self, process, lose_cache):
        self.libraries[process].close()
        if lose_cache:
            shutil.rmtree(self.folder / "cache", ignore_errors=True)
        self.libraries[process] = Library(self.folder)

    @rule(process=PROCESSES)
    def back_up_or_restore(self, process):
        if self.saved is None:
            self.libraries[process].backup(self.folder / "backup")
            self.saved = copy.deepcopy((self.documents, self.models, self.active))
        else:
            self.libraries[process].restore(self.folder / "backup", force=True)
            (self.documents, self.models, self.active), self.saved = self.saved, None

    @rule(process=PROCESSES)
    def ask_the_other_and_verify(self, process):
        """One process is asked for many steps on end, so that the other falls far behind."""
        self.asked = process
        (found,) = self.libraries[process].verify()["collections"]
        assert found["problems"] == [] and all("missing." in one or "yet" in one for one in found["repaired"])

    def having(self, condition):
        return sorted(id for id, document in self.documents.items() if condition(document))

    @invariant()
    def agrees(self):
        notes = self.notes(self.asked)
        stored = {one["id"]: (one["text"], set(one["labels"]), one["metadata"]) for one in notes.export()}
        assert stored == {
            id: (one["text"], labels_of(one), one["metadata"]) for id, one in self.documents.items()
        }
        for word in WORDS:
            found = notes.search(word, mode="keyword", limit=50, fields=[])
            assert sorted(corpus.ids(found)) == self.having(lambda one, word=word: word in one["text"])
        red = notes.documents(filter={"labels": "red"}, limit=50)["documents"]
        assert sorted(one["id"] for one in red) == self.having(lambda one: "red" in labels_of(one))
        assert wait_for(lambda: notes.search("pump")["model"] == self.active)
        if self.active:
            self.codes_agree(notes)
        self.scores_agree_with_a_fresh_build(notes)

    def scores_agree_with_a_fresh_build(self, notes):
        fresh = self.fresh.collection("fresh")
        fresh.add(({"id": id, "text": one["text"]} for id, one in self.documents.items()), language="en")
        for query in ("pump honey zorblat", 'orbit "invoice pump"', "honey -zorblat"):
            ours, theirs = (one.search(query, mode="keyword", limit=50, fields=[]) for one in (notes, fresh))
            assert sorted(map(repr, ours["hits"])) == sorted(map(repr, theirs["hits"]))
        fresh.drop()

    def codes_agree(self, notes):
        hits = notes.search("pump", mode="detail", limit=50, fields=[])["hits"]
        assert sorted(hit["id"] for hit in hits) == self.having(
            lambda one: set(one["text"].split()) - {"zorblat"}
        )
        keys = notes.index.view().docs(HasVector("detail"))
        codes = notes.index.view().vectors("detail", keys)
        fresh = notes.encode(
            [self.documents[one.id]["text"] for one in notes.index.view().fetch(keys)], "detail"
        )
        assert np.allclose(codes, fresh / np.linalg.norm(fresh, axis=1, keepdims=True), atol=1e-4)


def labels_of(document):
    said = document["said"]
    return {label for label in [*document["labels"], *said] if said.get(label, "add") == "add"}


def test_the_library_agrees_with_a_dictionary(tmp_path, retrain, monkeypatch):
    # So that a dozen documents are enough for segments to be published and merged.
    monkeypatch.setattr(chain, "PUBLISH_AT", 4)
    monkeypatch.setattr(TermSegment, "MOST_WEIGHT", 150)
    folders = (tmp_path / str(number) for number in itertools.count())
    chosen = settings(max_examples=8, stateful_step_count=40, suppress_health_check=list(HealthCheck))
    run_state_machine_as_test(lambda: Machine(next(folders), retrain), settings=chosen)
