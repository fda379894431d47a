import lzma
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from retrieval import Library
from retrieval.errors import Conflict, Forbidden, InvalidInput, NotFound
from retrieval.store import changes
from retrieval.store.schema import notes as notes_table
from retrieval.writes import edits
from tests.fixtures.make import FOLDER


def state(collection, id="d1", label="x"):
    document = collection.get(id)
    assert (label in document["labels"]) == (document.get("_review", {}).get(label) == "added")
    return document.get("_review", {}).get(label)


def opinions(collection, label="x"):
    return {
        one["id"]: [(said["reviewer"], said["decision"]) for said in one["judgements"]]
        for one in collection.conflicts(label)["documents"]
    }


def test_a_disagreement_is_a_conflict_and_each_undo_withdraws_only_its_own(notes):
    notes.label("d1", add=["x"], reviewer="ann")
    reply = notes.label("d1", reject=["x"], reviewer="bo")
    assert reply["conflicts"] == ["d1"] and "disagree" in reply["warnings"][0]
    assert state(notes) is None and opinions(notes) == {"d1": [("ann", "added"), ("bo", "rejected")]}
    counts = [
        notes.documents(filter={field: "x"})["total"] for field in ("_conflict", "_rejected", "_reviewed")
    ]
    assert counts == [1, 0, 0]
    assert (
        notes.search(notes.get("d1")["title"], filter={"id": "d1"}, fields=["review"])["hits"][0]["review"]
        == {}
    )
    notes.undo(reviewer="ann")
    assert state(notes) == "rejected" and opinions(notes) == {}
    notes.undo(reviewer="bo")
    assert state(notes) is None
    told = [(one["kind"], one["reviewer"], one["number"]) for one in notes.events("x")["events"]]
    assert told == [("judgement", "ann", 1), ("judgement", "bo", 2), ("undo", "ann", 1), ("undo", "bo", 2)]


def test_an_agreeing_answer_outlasts_the_undo_of_the_other(notes):
    for reviewer in ("ann", "bo"):
        assert notes.label("d1", add=["x"], reviewer=reviewer)["changed"] == 1
    notes.undo(reviewer="ann")
    assert state(notes) == "added"


def test_an_earlier_labelling_is_undone_after_a_later_one(notes):
    notes.add({"id": "d1", "labels": ["x"]})
    first, second = notes.label("d1", reject=["x"]), notes.label("d1", remove=["x"])
    notes.undo(first["number"])
    assert state(notes) == "removed"
    notes.undo(second["number"])
    assert notes.get("d1")["labels"] == ["x"] and "_review" not in notes.get("d1")


def test_unnamed_calls_decide_and_never_undo_a_named_one(notes):
    notes.label("d1", add=["x"])
    notes.label("d1", reject=["x"])
    assert state(notes) == "rejected" and notes.label("d1", reject=["x"])["number"] is None
    named = notes.label("d2", add=["x"], reviewer="ann")["number"]
    assert [notes.undo()["number"] for _ in range(2)] == [2, 1]
    with pytest.raises(NotFound, match="named reviewer"):
        notes.undo()
    with pytest.raises(Forbidden, match="'ann'"):
        notes.undo(named, reviewer="bo")
    assert state(notes, "d2") == "added"


def test_a_resolution_decides_until_it_is_undone_or_disputed(notes):
    with pytest.raises(Conflict, match="not in conflict"):
        notes.label("d1", add=["x"], resolve=True)
    notes.label("d1", add=["x"], reviewer="ann")
    notes.label("d1", reject=["x"], reviewer="bo")
    notes.label("d1", add=["x"], reviewer="cy", resolve=True)
    assert state(notes) == "added"
    with pytest.raises(Conflict, match="cy has added"):
        notes.label("d1", reject=["x"], reviewer="di", resolve=True)
    assert notes.label("d1", reject=["x"], reviewer="bo")["changed"] == 0
    notes.label("d1", reject=["x"], reviewer="di")
    assert opinions(notes) == {"d1": [("cy", "added"), ("di", "rejected")]}
    notes.undo(reviewer="di")
    notes.undo(reviewer="cy")
    assert opinions(notes) == {"d1": [("ann", "added"), ("bo", "rejected")]}
    assert notes.label(filter={"year": {"$gt": 0}}, reject=["x"], resolve=True)["changed"] == 1


def test_a_conflict_outlasts_an_import_and_a_rewrite(notes):
    notes.label("d1", add=["x"], reviewer="ann")
    notes.label("d1", reject=["x"], reviewer="bo")
    notes.add({"id": "d1", "text": "Another text", "labels": ["x"]})
    assert state(notes) is None and list(opinions(notes)) == ["d1"]


@pytest.mark.parametrize("wipe", ["delete", "overwrite"])
def test_judgements_that_were_wiped_stay_in_the_record_and_never_come_back(notes, wipe):
    notes.label("d1", add=["x"], reviewer="ann", note="Plainly")
    notes.delete("d1") if wipe == "delete" else None
    notes.add({"id": "d1", "text": "honey", "labels": []}, overwrite_labels=wipe == "overwrite")
    notes.label("d1", reject=["x"], reviewer="bo")
    assert state(notes) == "rejected"
    notes.undo(reviewer="bo")
    assert state(notes) is None and notes.undo(reviewer="ann")["changed"] == 0
    events = notes.events(id="d1")["events"]
    assert [one["kind"] for one in events] == ["judgement", "cleared", "judgement", "undo"]
    assert events[0]["note"] == (None if wipe == "delete" else "Plainly")


def test_a_repeated_token_changes_nothing_even_after_an_undo(notes):
    send = lambda **more: notes.label("d1", reviewer="ann", token="t", **more)  # noqa: E731
    first = send(add=["x"])
    assert send(add=["x"]) == first
    notes.undo(first["number"], reviewer="ann")
    assert send(add=["x"])["number"] == first["number"] and state(notes) is None
    with pytest.raises(Conflict, match="token"):
        send(reject=["x"])


def test_reasons_come_from_the_reviews_list(notes):
    notes.review_settings("x", reasons=["Wrong population"])
    with pytest.raises(InvalidInput, match="Wrong population"):
        notes.label("d1", reject=["x"], reason="Wrong populatoin")
    with pytest.raises(InvalidInput, match="blank"):
        notes.label("d1", reject=["x"], reviewer=" ")
    notes.label("d1", reject=["x"], reason="wrong POPULATION ")
    assert [one["reason"] for one in notes.events()["events"]] == ["Wrong population"]


def test_a_key_judges_only_as_itself(library, notes, call):
    ann, bo = (library.keys.create("write", name=name)["key"] for name in ("ann", "bo"))
    reader = library.keys.create("read", name="cy")["key"]
    call("POST", "labels", 403, ann, ids=["d1"], add=["x"], reviewer="bo")
    call("GET", "review", 403, ann, label="x", reviewer="bo")
    call("GET", "review", 403, reader, label="x", reviewer="cy")
    first = call("POST", "labels", key=ann, ids=["d1"], add=["x"])["number"]
    call("POST", "labels", key=bo, ids=["d1"], reject=["x"])
    assert state(notes) == "rejected"
    call("POST", "labels/undo", 403, bo, number=first)
    assert call("POST", "labels/undo", key=ann)["number"] == first and state(notes) == "rejected"
    call("PATCH", "documents/d2", key=bo, labels=["x"])
    call("DELETE", "documents/d2", key=ann)
    assert [one["key"] for one in call("GET", "events", key=reader)["events"]] == [
        "ann",
        "bo",
        "ann",
        "bo",
        "ann",
    ]


def test_renaming_takes_judgements_and_settings_along(notes):
    notes.add({"id": "d0", "labels": ["x"]})
    notes.review_settings("x", criteria="Bees")
    notes.label("d1", add=["x"], reviewer="ann")
    notes.label("d2", add=["x"], reviewer="ann")
    notes.label("d2", reject=["x"], reviewer="bo")
    before = notes.stopping("x")
    assert notes.rename_label("x", "y") == {
        "label": "y",
        "merged": False,
        "changed": 3,
        "conflicts": ["d2"],
        "warnings": [],
    }
    assert [(one["label"], one["criteria"]) for one in notes.reviews()] == [("y", "Bees")]
    assert notes.stopping("y") == before | {"label": "y"}
    assert notes.review("x")["label"] == "y"
    notes.add({"id": "d0", "labels": ["x"]})
    assert notes.get("d0")["labels"] == ["y"]
    notes.undo(reviewer="bo")
    assert state(notes, "d2", "y") == "added" and state(notes, "d2") is None
    notes.rename_label("y", "x")
    assert [one["labels"] for one in notes.documents(limit=4)["documents"]] == [["x"], ["x"], ["x"], []]
    with pytest.raises(NotFound):
        notes.rename_label("y", "z")


def test_merging_gives_the_label_to_whatever_had_either(notes):
    notes.label(["d1", "d2", "d3"], add=["Old"])
    notes.label(["d2", "d4"], add=["x"])
    notes.label("d3", reject=["x"])
    notes.label(["d4", "d5"], reject=["Old"])
    notes.label("d6", add=["x"], reviewer="ann")
    notes.label("d6", reject=["Old"], reviewer="bo")
    notes.review_settings("Old", opinions=2)
    with pytest.raises(Conflict, match="different settings"):
        notes.rename_label("Old", "x")
    notes.review_settings("Old", opinions=1)
    reply = notes.rename_label("Old", "x")
    assert (reply["merged"], reply["conflicts"]) == (True, ["d6"])
    assert [state(notes, f"d{n}") for n in range(1, 7)] == ["added"] * 4 + ["rejected", None]
    assert notes.documents(filter={"_reviewed": "Old"})["total"] == 0


@pytest.mark.sqlite
def test_the_released_log_becomes_events(tmp_path):
    file = tmp_path / "nearfold.db"
    file.write_bytes(lzma.decompress(next(FOLDER.glob("schema0001-*.db.xz")).read_bytes()))
    more = [
        (2, 1, '{"verdicts": {"bees": "added"}, "changed": 1}', '{"pump/6": {"bees": [false, "rejected"]}}'),
        (3, 0, '{"verdicts": {"bees": "added"}, "changed": 1}', '{"gone": {"bees": [false, null]}}'),
    ]
    with closing(sqlite3.connect(file)) as connection, connection:
        columns = "collection, created_at, number, undone, summary, before"
        connection.executemany(f"INSERT INTO labellings ({columns}) VALUES (1, 1e9, ?, ?, ?, ?)", more)
    with Library(tmp_path) as library:
        notes = library.collection("notes")
        told = [
            (one["kind"], one["id"], one["decision"], one["number"]) for one in notes.events("bees")["events"]
        ]
        assert told == [
            ("judgement", "pump/6", "rejected", 1),
            ("judgement", "pump/6", "added", 2),
            ("undo", "pump/6", "added", 2),
            ("judgement", "gone", "added", 3),
            ("cleared", "gone", None, None),
        ]
        assert notes.label("pump/6", add=["bees"], reviewer="ann")["number"] == 4
        notes.undo(1)
        assert notes.get("pump/6")["_review"] == {"bees": "added"}


def test_renaming_names_the_saved_searches_that_ask_for_the_old_label(notes):
    notes.label("d1", add=["café", "cafés"])
    notes.save_search("filtered", filter={"labels": {"$in": ["café"]}})
    notes.save_search("boolean", q="honey AND labels:café", syntax="boolean")
    notes.save_search("the word", q="café")
    notes.save_search("another label", filter={"labels": "cafés"})
    assert notes.rename_label("café", "tea")["warnings"] == [
        f"The saved search {name!r} still asks for 'café'. Save it again." for name in ("boolean", "filtered")
    ]


def test_a_large_labelling_lets_others_write_and_is_completed_by_repeating_it(
    library, collection, monkeypatch
):
    monkeypatch.setattr(edits, "_EVENTS_A_TURN", 20)
    collection.add({"id": n, "text": f"pump {n}"} for n in range(35))
    every, turns = {"id": {"$exists": True}}, []

    def between_turns(_seconds):
        turns.append(library.collection("other").add({"text": f"valve {len(turns)}"})["added"])
        if len(turns) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(changes, "time", SimpleNamespace(sleep=between_turns))
    with pytest.raises(KeyboardInterrupt):
        collection.label(filter=every, add=["x", "y"], token="t")
    assert [(one["changed"], one["unfinished"]) for one in collection.labellings()] == [(20, True)]
    reply = collection.label(filter=every, add=["x", "y"], token="t")
    assert (reply["changed"], reply["number"]) == (35, 1) and "unfinished" not in collection.labellings()[0]
    assert len(collection.events()["events"]) == 70
    assert collection.undo()["changed"] == 35 and not any(one["labels"] for one in collection.export())
    assert turns == [1] * 8


def test_a_note_is_stored_once(collection):
    collection.add({"id": n, "text": f"pump {n}"} for n in range(30))
    collection.label(filter={"id": {"$exists": True}}, add=["x", "y"], note="seen in the second review")
    collection.rename_label("x", "z")
    assert {one["note"] for one in collection.events("z")["events"]} == {"seen in the second review"}
    with collection.database.reading() as connection:
        assert list(connection.scalars(sa.select(notes_table.c.text))).count("seen in the second review") == 1
