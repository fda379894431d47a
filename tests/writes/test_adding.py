import datetime
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import indexer
from retrieval import Library
from retrieval.documents.records import Notice, Origin, Record
from retrieval.errors import InvalidInput, NotFound
from tests import corpus
from tests.corpus import ids


def counts(summary):
    return summary["added"], summary["updated"], summary["unchanged"]


def from_sheet(rows):
    return [Record(row, Origin("/sheet.csv", "sheet.csv", line)) for line, row in enumerate(rows, 2)]


def test_ids_are_exact_strings(collection):
    given = [7, "007", 9007199254740993, "box/3 é.txt", "/a//b", "a\nb", " "]
    summary = collection.add([*({"id": id, "text": "pump"} for id in given), {"id": True}])
    assert [skip["line"] for skip in summary["skipped"]] == [8]
    assert ids(collection.search("pump")) == list(map(str, given))
    for id in given:
        assert collection.get(id)["id"] == str(id)
        assert collection.delete(id)["deleted"] == 1
    with pytest.raises(NotFound, match="007"):
        collection.get("007")


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ("text", "must be an object"),
        ({"id": 1.5}, "whole number"),
        ({"id": ".."}, "URL"),
        ({"id": "é" * 300}, "512 bytes"),
        ({"text": ["a"]}, "text must be a string"),
        ({"text": "a\0b"}, "NUL"),
        ({"title": "\ud83d"}, "surrogate"),
        ({"labels": [{}]}, "label"),
        ({"metadata": 3}, "metadata"),
        ({"size": float("nan")}, "nan"),
        ({"text": "é" * 10_000_001}, "20,000,000 bytes"),
    ],
)
def test_a_bad_record_is_named_and_the_good_are_kept(collection, record, cause):
    summary = collection.add([{"text": "one"}, record, {"text": "two"}])
    [skip] = summary["skipped"]
    assert (summary["added"], skip["line"]) == (2, 2)
    assert cause in skip["reason"]


def test_other_keys_become_metadata(collection):
    collection.add(
        {"id": "a", "big": 2**70, "count": np.int64(3), "day": datetime.date(2025, 4, 3), "labels": "x"}
    )
    metadata = {"big": 2**70, "count": 3, "day": "2025-04-03"}
    assert collection.get("a") == {"id": "a", "title": "", "text": "", "labels": ["x"], "metadata": metadata}


def test_a_path_is_not_taken_for_documents(collection):
    with pytest.raises(InvalidInput, match=r"indexer\.read"):
        collection.add("notes.jsonl")


def test_an_upsert_replaces_only_what_it_carries(collection):
    collection.add({"id": "a", "title": "T", "text": "pump", "labels": ["x"], "metadata": {"k": 1, "j": 2}})
    collection.add({"id": "a", "text": "honey", "k": 5})
    assert collection.get("a") == {
        "id": "a",
        "title": "T",
        "text": "honey",
        "labels": ["x"],
        "metadata": {"k": 5, "j": 2},
    }
    assert (ids(collection.search("pump")), ids(collection.search("honey"))) == ([], ["a"])
    collection.add({"id": "a", "metadata": {"z": 0}, "labels": []})
    assert collection.get("a") == {
        "id": "a",
        "title": "T",
        "text": "honey",
        "labels": [],
        "metadata": {"z": 0},
    }


def test_update_merges_metadata(collection):
    collection.add({"id": "a", "text": "pump", "labels": ["x"], "k": 1, "j": 2})
    updated = collection.update("a", {"metadata": {"k": None, "new": 3}, "labels": ["y"], "text": "seal"})
    assert (updated["metadata"], updated["labels"], updated["text"]) == ({"j": 2, "new": 3}, ["y"], "seal")
    collection.add({"id": "a", "labels": ["x"]})
    assert collection.get("a")["labels"] == ["y"]


def test_the_last_of_a_repeated_id_wins_and_a_rerun_changes_nothing(collection):
    records = [{"id": "a", "text": "first"}, {"text": "no id"}, {"id": "a", "text": "last"}]
    summary = collection.add(records)
    assert (counts(summary), summary["repeated"], collection.get("a")["text"]) == ((2, 0, 0), ["a"], "last")
    sequence = collection.status()["sequence"]
    assert counts(collection.add(records)) == (0, 0, 2)
    assert collection.status()["sequence"] == sequence


def test_made_ids_ignore_order_and_keep_rows_with_one_text_apart(library):
    rows = [{"text": f"printer broken {n % 3}", "customer": n} for n in range(9)]
    exports = []
    for name, ordered in (("one", rows), ("two", rows[::-1])):
        library.collection(name).add(from_sheet(ordered))
        exports.append({document["id"]: document for document in library.collection(name).export()})
    assert exports[0] == exports[1]
    assert len(exports[0]) == 9


def test_a_label_stays_on_its_row_when_the_sheet_is_sorted_and_edited(collection):
    rows = [{"text": f"printer broken {n % 3}", "customer": n, "state": "open"} for n in range(9)]
    collection.add(from_sheet(rows))
    collection.label(filter={"customer": 4}, add=["urgent"])
    for state in ("open", "closed", "closed", "archived"):
        random.Random(0).shuffle(rows)
        summary = collection.add(from_sheet([row | {"state": state} for row in rows]), prune=True)
        assert (summary["added"], summary["pruned"]) == (0, [])
        [labelled] = collection.export(filter={"labels": "urgent"})
        assert labelled["metadata"] == {"customer": 4, "state": state}


def test_a_label_stays_when_the_sheet_is_renumbered_and_saved_elsewhere(collection):
    texts = ["pump", "seal", "valve"]
    collection.add(from_sheet([{"text": text, "No": n} for n, text in enumerate(texts)]))
    collection.label(filter={"No": 0}, add=["urgent"])
    collection.add([{"text": text, "No": n} for n, text in enumerate(texts[::-1])])
    assert [(d["metadata"]["No"], d["labels"]) for d in collection.export()] == [
        (2, ["urgent"]),
        (1, []),
        (0, []),
    ]


def test_a_new_days_rows_do_not_replace_old_ones_with_a_stock_text(collection):
    for day in (1, 2):
        rows = [{"text": text, "day": day} for text in ("Password reset please", f"pump{day}", f"seal{day}")]
        assert counts(collection.add(from_sheet(rows))) == (3, 0, 0)


def test_the_same_text_from_elsewhere_is_another_document(collection):
    collection.add({"text": "printer broken", "customer": 1})
    assert counts(collection.add({"text": "printer broken", "customer": 2})) == (1, 0, 0)


def test_a_dry_run_previews_and_changes_nothing(library, collection):
    assert counts(collection.add([{"id": "a"}], dry_run=True, prune=True)) == (1, 0, 0)
    assert library.collections() == []
    collection.add([{"id": "a"}, {"id": "b"}])
    assert counts(collection.add([{"id": "a"}, {"id": "b", "text": "x"}, {"id": "c"}], dry_run=True)) == (
        1,
        1,
        1,
    )
    assert [document["text"] for document in collection.export()] == ["", ""]


def test_the_language_is_guessed_again_until_there_is_enough_text(collection):
    collection.add({"text": "Test"})
    collection.add({"id": "de", "text": "Die Häuser sind nicht mit dem Auto zu erreichen"})
    assert ids(collection.search("Haus")) == ["de"]


def test_threads_share_a_collection(collection):
    def write_and_find(number):
        collection.add({"id": number, "text": f"word{number}"})
        return ids(collection.search(f"word{number}"))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(write_and_find, range(16))) == [[str(number)] for number in range(16)]


def test_a_library_with_any_name_can_be_moved(trained_library, tmp_path):
    expected = ids(trained_library.collection("notes").search("honey"))
    trained_library.close()
    folder = trained_library.path
    for name in ("資料 é", "100% moved?"):
        folder = folder.rename(tmp_path / name)
        with Library(folder, trained_library.url) as moved:
            moved.collection("notes").add(corpus.documents())
            assert ids(moved.collection("notes").search("honey")) == expected
            moved.collection(name).add(corpus.documents(300))
            assert moved.collection(name).search("honey")["total"] > 0


def test_true_replaces_one(collection):
    collection.add({"id": "a", "done": 1, "parts": [{"done": 0}], "size": 7})
    assert counts(collection.add({"id": "a", "size": 7.0})) == (0, 0, 1)
    assert counts(collection.add({"id": "a", "parts": [{"done": False}]})) == (0, 1, 0)
    collection.update("a", {"done": True})
    assert collection.documents(filter={"done": True, "parts.done": False})["total"] == 1


def test_a_file_keeps_the_metadata_added_to_its_document(collection, tmp_path):
    note = tmp_path / "a.md"
    note.write_text("---\nstatus: draft\n---\npump")
    collection.add(indexer.read(note))
    collection.add({"id": "a.md", "owner": "legal"})
    assert counts(collection.add(indexer.read(note))) == (0, 0, 1)
    assert collection.get("a.md")["metadata"]["owner"] == "legal"
    note.write_text("pump")
    collection.add(indexer.read(note))
    assert collection.get("a.md")["metadata"] == {"file_type": "markdown", "owner": "legal"}


def test_notices_about_a_body_with_no_name(collection):
    notices = [Notice(Origin(), "Columns."), Notice(Origin(line=3), "Totals.")]
    assert collection.add(notices)["notices"] == ["Columns.", "line 3: Totals."]
