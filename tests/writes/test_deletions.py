"""A deletion leaves nothing that a route gives, and a purge nothing on the disk."""

import os
import signal
import stat
import subprocess
import sys
import threading

import pytest

import indexer
from benchmarks.scaling.waits import wait_for
from retrieval import Library
from retrieval.errors import Dropped, NotFound
from tests import corpus
from tests.samples import mail, write_all

SECRET = "zanzibarite"
on_sqlite = pytest.mark.sqlite


def files_with(folder, word):
    return [path.name for path in folder.rglob("*") if path.is_file() and word.encode() in path.read_bytes()]


@pytest.fixture
def add(collection, tmp_path):
    return lambda files, **rules: collection.add(indexer.read(write_all(tmp_path / "box", files)), **rules)


def test_no_original_version_or_note_gives_what_was_deleted(add, collection):
    table = f"id,text\n1,the {SECRET} deal\n2,a seal is worn\n3,wax\n"
    add({"t.csv": table, "m.eml": mail("Deal", attached={"a.txt": SECRET.encode(), "b.txt": b"plain"})})
    number = add({"t.csv": table.replace("deal", "deal is off").replace("worn", "worn out")})["number"]
    collection.label(["1", "2"], add=["hot"], note="both matter")
    collection.label("1", add=["cold"], note=f"names {SECRET}")
    reply = collection.delete(["1", "box/m.eml/a.txt"])
    assert "no longer have one: 3" in reply["warnings"][0]
    collection.undo_import(number, force=True)
    for id in ("2", "3", "box/m.eml"):
        with pytest.raises(NotFound, match="deleted"):
            collection.original(id)
    assert collection.original("box/m.eml/b.txt").read() == b"plain" and collection.versions("1") == []
    notes = {(one["id"], one["note"]) for one in collection.events()["events"] if one["kind"] == "judgement"}
    assert notes == {("1", None), ("2", "both matter")}


def test_deleting_a_message_names_or_takes_its_attachments(add, collection):
    inner = mail("Earlier", attached={"deep.txt": b"deep"})
    add({name: mail(name, attached={"in.eml": inner}) for name in ("a.eml", "b.eml")})
    named = collection.delete("box/a.eml")
    assert named["attachments"] == ["box/a.eml/in.eml", "box/a.eml/in.eml/deep.txt"] and named["deleted"] == 1
    assert "attachments stay" in named["warnings"][0]
    assert collection.delete("box/b.eml", attachments=True)["deleted"] == 3


def test_a_pruned_document_can_be_deleted(add, collection, tmp_path):
    add({"a.txt": SECRET})
    collection.prune(str(tmp_path / "box"), force=True)
    assert collection.delete("box/a.txt")["deleted"] == 1 and collection.versions("box/a.txt") == []


def test_a_purge_leaves_no_trace(add, library, collection, cli):
    collection.add(corpus.documents(300))
    add({f"{SECRET}.txt": f"the {SECRET} deal", "t.csv": f"id,text\nr,{SECRET} one\n"})
    add({"t.csv": "id,text\nr,redacted\n"})
    collection.add(corpus.documents(300, prefix="more"))
    collection.label(f"box/{SECRET}.txt", add=["hot"], note=f"on {SECRET}")
    collection.delete(f"box/{SECRET}.txt")
    assert files_with(library.path, SECRET)
    assert "1 version" in cli("purge", "notes").out
    assert files_with(library.path, SECRET) == []
    assert files_with(library.backup(library.path / "copy.db") and library.path, SECRET) == []
    assert collection.search("redacted")["total"] == 1 and library.verify()["ok"]


@on_sqlite
def test_a_model_gives_no_deleted_word_and_a_purge_says_to_retrain(trained_library, trained):
    word = trained.topics()[0]["words"][0]
    trained.delete(filter={"$text": word})
    assert files_with(trained_library.cache, word)
    kept = next(iter(trained.export()))
    told = [
        trained.topics(),
        trained.search(kept["text"], explain=True, limit=50),
        trained.related(kept["text"]),
    ]
    assert word not in str(told)
    trained_library.tidy()
    assert files_with(trained_library.cache, word) == []
    reply = trained.purge()
    assert "Model 1" in reply["retrain"][0] and "`nearfold train notes`" in reply["advice"]


@on_sqlite
def test_a_library_and_its_exports_are_their_owners_alone(tmp_path):
    (tmp_path / "made").mkdir(0o755)
    for name in ("made", "new"):
        with Library(tmp_path / name) as library:
            library.collection("notes").add({"text": "pump"})
            indexer.write(library.collection("notes").export(), tmp_path / "out.zip")
            own = [library.path, *library.path.iterdir(), tmp_path / "out.zip"]
            assert [path.name for path in own if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


@on_sqlite
@pytest.mark.parametrize("is_unnamed", [True, False])
def test_a_killed_export_leaves_no_draft(tmp_path, is_unnamed):
    script = (
        "import os, pathlib, sys; from retrieval.base import drafts\n"
        f"drafts.sys = sys if {is_unnamed} else type('', (), {{'platform': 'darwin'}})\n"
        "with drafts.replacing(pathlib.Path(sys.argv[1])): os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "a.csv"]).returncode == -signal.SIGKILL
    assert len(os.listdir(tmp_path)) == 0 or not is_unnamed  # noqa: PTH208
    with Library(tmp_path / "data") as library:
        library.collection("notes").add({"text": "pump"})
        indexer.write(library.collection("notes").export(), tmp_path / "b.csv")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b.csv", "data"]


def test_a_restore_keeps_revocations(library, collection, tmp_path):
    collection.add({"text": "pump"})
    for name in ("ann", "bo"):
        library.keys.create(name=name)
    library.backup(tmp_path / "backup.db")
    library.keys.revoke("bo")
    for _ in range(2):
        assert library.restore(tmp_path / "backup.db", force=True)["keys"] == ["ann"]


@on_sqlite
def test_a_watch_follows_its_folder_and_trains(collection, tmp_path, monkeypatch):
    trainings = []
    monkeypatch.setattr("indexer.watcher.run_here", lambda *given: trainings.append(given[1]))
    folder, stop = (
        write_all(tmp_path / "box", {"a.md": "pump", "b.md": "seal", "c.md": "wax", "x.log": "no"}),
        threading.Event(),
    )
    accounts = indexer.watch(collection, folder, include="*.md", stop=stop)
    assert next(accounts)["added"] == 3
    collection.label("box/c.md", add=["hot"])
    for name in ("b.md", "c.md"):
        (folder / name).unlink()
    write_all(folder, {"a.md": "valve"} | {f"in/{n}.md": f"bee {n}" for n in range(20)})
    wait_for(lambda: next(accounts) and collection.status()["documents"] == 22)
    assert (collection.get("box/a.md")["text"], collection.get("box/c.md")["labels"]) == ("valve", ["hot"])
    collection.drop()
    write_all(folder, {"d.md": "hose"})
    with pytest.raises((Dropped, NotFound)):
        next(accounts)
