import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sklearn.metrics import cohen_kappa_score

from retrieval import Library
from retrieval.errors import Conflict


def taken(collection, reviewer, limit=5, **parameters):
    return [
        one["id"] for one in collection.review("x", reviewer=reviewer, limit=limit, **parameters)["documents"]
    ]


def test_reviewers_get_different_documents_and_keep_their_own(notes):
    notes.label("d1", add=["x"])
    ann, bo = taken(notes, "ann", 15), taken(notes, "bo", 15)
    assert len({*ann, *bo}) == 30 and taken(notes, "ann", 15) == ann
    assert len(taken(notes, "cy", 15)) == 9
    last = notes.review("x", reviewer="di")
    assert (last["documents"], last["leased"], last["counts"]["unreviewed"]) == ([], 39, 39)
    assert len(taken(notes, None, 100)) == 39
    assert notes.lease("x", "di", hold=[ann[0], "gone"])["lost"] == [ann[0], "gone"]
    assert notes.lease("x", "ann", hold=ann[:1])["held"] == ann[:1]
    assert set(taken(notes, "di", 100)) == set(ann[1:])


def test_a_lease_ends_by_itself_and_a_late_answer_still_counts(notes):
    notes.review_settings("x", lease_seconds=0.05)
    ann = taken(notes, "ann")
    time.sleep(0.1)
    assert taken(notes, "bo") == ann
    assert notes.label(ann[0], add=["x"], reviewer="ann")["changed"] == 1


def test_replicas_that_ask_at_once_never_share_a_document(library, notes, tmp_path, monkeypatch):
    monkeypatch.setattr("retrieval.review.queue._SPARE", 1)
    notes.label("d1", add=["x"])

    def work(name):
        with Library(tmp_path / name if library.url else library.path, library.url) as replica:
            own, read = replica.collection("notes"), []
            while batch := taken(own, name, 3):
                own.label(batch, reject=["x"], reviewer=name)
                read += batch
            return read

    with ThreadPoolExecutor(4) as pool:
        read = [id for own in pool.map(work, ["ann", "bo", "cy", "di"]) for id in own]
    assert len(read) == len(set(read)) == 39


def test_a_blind_second_reviewer_learns_nothing_of_the_first_opinion(library, notes, call):
    ann, bo, lead = (
        library.keys.create(role, name=name)["key"]
        for role, name in [("write", "ann"), ("write", "bo"), ("admin", "lead")]
    )
    call("PUT", "reviews/x", key=ann, opinions=2, blind=True, criteria="About bees")
    call("POST", "labels", key=ann, ids=["d2"], reject=["x"], reviewer="ann", note="Secret")
    call("POST", "labels", key=ann, ids=["d1"], add=["x"], reviewer="ann")
    queue = call("GET", "review", key=bo, label="x", reviewer="bo", limit=3)
    assert queue["settings"]["criteria"] == "About bees" and queue["counts"]["accepted"] == 0
    shown = [(one["id"], one["labels"], one["score"], one["words"]) for one in queue["documents"]]
    assert shown[:2] == [("d2", [], None, []), ("d1", [], None, [])] and int(shown[2][0][1:]) % 4 == 1
    for path in ("events", "decisions", "labels", "documents", "review"):
        seen = str(call("GET", path, key=bo, **({} if path in ("labels", "documents") else {"label": "x"})))
        assert "added" not in seen and "Secret" not in seen, path
    assert all("Secret" in str(call("GET", "events", key=key)) for key in (ann, lead))
    assert not {"d1", "d2"} & set(taken(notes, "ann", 100))
    call("POST", "labels", key=bo, ids=["d1"], add=["x"], reviewer="bo")
    assert notes.get("d1")["labels"] == ["x"] and "added" in str(call("GET", "events", key=bo))
    call("POST", "labels", key=bo, ids=["d2"], add=["x"], reviewer="bo")
    assert not any("Secret" in str(call("GET", path, key=bo, label="x")) for path in ("events", "decisions"))
    assert "blind" in str(call("GET", "conflicts", key=bo, label="x", status=403))
    assert "Secret" in str(call("GET", "conflicts", key=lead, label="x"))
    call("PUT", "reviews/x", key=lead, blind=False)
    assert call("GET", "conflicts", key=bo, label="x")["total"] == 1


def test_an_open_review_shows_the_first_opinion(notes):
    notes.review_settings("x", opinions=2)
    notes.label("d7", reject=["x"], reviewer="ann", reason="No bees")
    [said] = notes.review("x", reviewer="bo")["documents"][0]["judgements"]
    assert (said["reviewer"], said["reason"]) == ("ann", "No bees")


def test_a_share_is_screened_twice_and_settings_can_change(notes):
    everything = taken(notes, "ann", 100)
    notes.label(everything, reject=["x"], reviewer="ann")
    warning = notes.review_settings("x", opinions=2, share=0.25)["warnings"][0]
    some = taken(notes, "bo", 100)
    assert 4 <= len(some) <= 17 and f": {len(some)}." in warning
    notes.review_settings("x", share=0.6)
    assert set(some) < set(taken(notes, "bo", 100)) < set(everything)
    assert notes.review_settings("x", opinions=1)["share"] == 0.6
    assert notes.review("x")["counts"]["rejected"] == 40


def test_kappa_is_scikit_learns_and_is_not_raised_by_giving_in(notes):
    assert notes.agreement("x")["kappa"] is None
    rng = random.Random(0)
    said = {
        name: [(number % 4 == 1) != (rng.random() < 0.15) for number in range(40)] for name in ("ann", "bo")
    }
    for name, answers in said.items():
        notes.label([f"d{n}" for n, yes in enumerate(answers) if yes], add=["x"], reviewer=name)
        notes.label([f"d{n}" for n, yes in enumerate(answers) if not yes], reject=["x"], reviewer=name)
    found = notes.agreement("x")
    assert found["kappa"] == pytest.approx(cohen_kappa_score(*said.values()), abs=1e-4)
    assert found["agreement"] == 1 - notes.conflicts("x")["total"] / 40 < 1
    notes.label(filter={"_conflict": "x"}, add=["x"], reviewer="bo")
    assert notes.agreement("x") == found


def test_a_stale_write_of_a_saved_search_or_of_synonyms_is_refused(notes, call):
    first = call("PUT", "searches/bees", q="honey", revision="")
    call("PUT", "searches/bees", 409, q="wax", revision="")
    call("PUT", "searches/bees", q="hive", revision=first["revision"])
    assert call("PUT", "searches/bees", 409, q="wax", revision=first["revision"])["code"] == "stale_write"
    assert [one["parameters"]["q"] for one in notes.saved_searches()] == ["hive"]
    read = notes.status()["synonyms_revision"]
    notes.create(synonyms=[["car", "auto"]], synonyms_revision=read)
    with pytest.raises(Conflict, match="synonyms"):
        notes.create(synonyms=[], synonyms_revision=read)
