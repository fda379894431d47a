"""What a user has edited stands above the document's file, until they ask for the file's text."""

import json
import lzma
import sqlite3
import threading

import pytest

import indexer
from retrieval import Library
from tests.fixtures.make import FOLDER
from tests.samples import mail, write_all
from tests.writes.doors import DOORS, add_by, client_of

SECRET = "The feed pump leaks at the seal, and Ann Lee has ordered a new gasket for it from the yard."
REDACTED = SECRET.replace("Ann Lee", "[name]")
LONGER = f"{SECRET} It came on Monday."
OTHER = "Two colonies swarmed in May, so the orchard gave less honey than in any year before."
FILES = {
    "a.txt": lambda text, other: text,
    "a.csv": lambda text, other: f'id,text\n1,"{text}"\n2,"{other}"\n',
    "no ids.csv": lambda text, other: f'text,hall\n"{text}",north\n"{other}",south\n',
    "a.jsonl": lambda text, other: (
        f"{json.dumps({'id': 1, 'text': text})}\n{json.dumps({'id': 2, 'text': other})}"
    ),
    "a.eml": lambda text, other: mail("Leak", other, attached={"note.txt": text.encode()}),
}
every_door = pytest.mark.parametrize("door", DOORS)


@pytest.fixture
def add(library, tmp_path):
    def added(name, text=SECRET, other=OTHER, door="python", **options):
        write_all(tmp_path, {name: FILES[name](text, other)})
        return add_by(door, library, tmp_path / name, **options)

    return added


def texts(collection):
    return sorted(one["text"].strip() for one in collection.export() if "pump" in one["text"])


def redact(collection):
    [id] = [one["id"] for one in collection.export() if "pump" in one["text"]]
    collection.update(id, {"text": REDACTED})
    return id


@every_door
@pytest.mark.sqlite
@pytest.mark.parametrize("name", FILES)
def test_an_unchanged_record_leaves_an_edit_alone(add, collection, monkeypatch, name, door):
    add(name, door=door)
    redact(collection)
    again = add(name, door=door)
    assert (again["added"], again["updated"], again["skipped"]) == (0, 0, [])
    assert any("keep their edits" in notice for notice in again["notices"])
    monkeypatch.setattr("indexer.known.READERS", 1000)
    assert add(name, door=door, overwrite_labels=True, replace=True)["updated"] == 0
    assert add(name, other=f"{OTHER} So it goes.", door=door)["skipped"] == []
    assert texts(collection) == [REDACTED] and collection.search("Lee", mode="keyword")["total"] == 0
    add(name, door=door, replace=True, force=True)
    assert texts(collection) == [SECRET]


@every_door
@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
def test_a_change_on_both_sides_is_skipped_until_it_is_settled(add, collection, name, door):
    add(name, door=door)
    id = redact(collection)
    for options in ({"dry_run": True}, {}, {"prune": True, "force": True}):
        summary = add(name, LONGER, door=door, **options)
        assert [(one["id"], one["kept_as"]) for one in summary["clashes"]] == [(id, None)]
        assert "--replace" in summary["skipped"][0]["reason"] and texts(collection) == [REDACTED]
    both = add(name, LONGER, door=door, keep_both=True)
    assert collection.get(both["clashes"][0]["kept_as"])["text"] == LONGER
    assert collection.get(id)["text"] == REDACTED and collection.skipped() == []
    assert add(name, LONGER, door=door, prune=True)["clashes"] == [] and len(texts(collection)) == 2
    collection.undo_import(both["number"])
    replaced = add(name, LONGER, door=door, replace=True)
    assert texts(collection) == [LONGER] and "were replaced" in replaced["notices"][-1]
    collection.undo_import(replaced["number"])
    assert add(name, door=door)["skipped"] == [] and texts(collection) == [REDACTED]


@pytest.mark.parametrize("struck", ["[withheld]", ""])
def test_an_upload_is_compared_with_the_text_from_before_the_edit(library, collection, tmp_path, struck):
    def upload(text, hall="north"):
        table = write_all(tmp_path, {"a.csv": f'id,text,hall\n1,"{text}",{hall}\n'}) / "a.csv"
        return add_by("http", library, table)

    upload(SECRET)
    collection.update(1, {"text": struck})
    assert upload(SECRET, "south")["updated"] == 1
    assert len(upload(LONGER)["skipped"]) == 1
    assert [(one["text"], one["metadata"]) for one in collection.export()] == [(struck, {"hall": "south"})]


def test_a_row_without_an_id_keeps_its_edit_when_its_other_cells_change(library, collection, tmp_path):
    def add_rows(hall):
        table = f'text,hall\n"{SECRET}",{hall}\n"{OTHER}",east\nThe valve has stuck open again,west\n'
        return add_by("python", library, write_all(tmp_path, {"a.csv": table}) / "a.csv")

    add_rows("north")
    collection.update(id := redact(collection), {"text": "[withheld]"})
    assert add_rows("south")["added"] == 0
    assert (collection.get(id)["text"], collection.get(id)["metadata"]) == ("[withheld]", {"hall": "south"})


def test_fields_that_nobody_edited_follow_the_file(library, collection, tmp_path):
    def add_rows(hall, owner="Ann"):
        table = f'id,text,hall,owner\n1,"{SECRET}",{hall},{owner}\n'
        return add_by("python", library, write_all(tmp_path, {"a.csv": table}) / "a.csv")

    add_rows("north")
    collection.update(1, {"owner": None, "checked": True})
    collection.add({"id": 1, "text": REDACTED})
    assert add_rows("south")["updated"] == 1
    assert (collection.get(1)["text"], collection.get(1)["metadata"]) == (
        REDACTED,
        {"hall": "south", "checked": True},
    )
    assert len(add_rows("south", "Bo")["skipped"]) == 1
    assert collection.produce({"id": "1"}, prefix="A", dry_run=True)["natives_withheld"] == 1


def test_other_columns_cannot_bring_back_what_was_struck(add, collection):
    add("no ids.csv")
    id = redact(collection)
    assert add("no ids.csv", text_column="hall")["skipped"] == []
    assert collection.get(id)["text"] == REDACTED and "Lee" not in json.dumps(list(collection.export()))


def test_an_edit_ends_when_it_is_taken_back_or_the_file_agrees(add, collection):
    add("a.txt")
    collection.update(redact(collection), {"text": SECRET})
    assert add("a.txt", LONGER)["updated"] == 1
    redact(collection)
    assert add("a.txt", REDACTED)["skipped"] == []
    assert add("a.txt", LONGER)["skipped"] == [] and texts(collection) == [LONGER]


def test_a_sheet_of_metadata_leaves_an_edit_alone(library, collection, tmp_path):
    collection.add({"id": 1, "text": SECRET})
    sheet = write_all(tmp_path, {"sheet.csv": "id,year\n1,2020\n"}) / "sheet.csv"
    add_by("python", library, sheet)
    client_of(library).patch("/v1/collections/notes/documents/1", json={"metadata": {"year": 2021}})
    assert add_by("python", library, sheet)["updated"] == 0
    assert collection.get(1)["metadata"] == {"year": 2021}


@pytest.mark.sqlite
def test_a_watch_neither_replaces_nor_prunes_an_edited_document(collection, tmp_path):
    folder, stop = write_all(tmp_path / "dump", {"a.txt": SECRET, "b.txt": OTHER}), threading.Event()
    accounts = indexer.watch(collection, folder, train=False, stop=stop)
    next(accounts)
    redact(collection)
    write_all(folder, {"c.txt": "A valve has stuck open."})
    assert (next(accounts)["updated"], texts(collection)) == (0, [REDACTED])
    (folder / "a.txt").unlink()
    assert any("edited by a user" in one for account in [next(accounts)] for one in account["notices"])
    stop.set()
    assert texts(collection) == [REDACTED]


@pytest.mark.sqlite
def test_an_edit_from_before_the_upgrade_stays(tmp_path):
    file = tmp_path / "nearfold.db"
    file.write_bytes(lzma.decompress(next(FOLDER.glob("schema0007*.db.xz")).read_bytes()))
    with sqlite3.connect(file) as old:
        old.execute(
            """UPDATE documents SET metadata = '{"by": "[name]"}', sequence = sequence + 1 WHERE id = 'bee/1'"""
        )
        old.execute("UPDATE collections SET sequence = sequence + 1")
    old.close()
    with Library(tmp_path) as library:
        notes = library.collection("notes")
        summary = add_by("python", library, FOLDER / "notes.csv", label_column="shelf")
        assert (summary["added"], summary["clashes"]) == (0, [])
        assert notes.get("bee/1")["metadata"] == {"by": "[name]"}
