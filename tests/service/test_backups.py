import shutil
import threading

import pytest

from indexer.tasks.kinds import enqueue
from retrieval import Library
from retrieval.errors import Conflict, InvalidInput, NearfoldError, Unavailable
from retrieval.store import tasks
from retrieval.store.sql import database
from tests import corpus
from tests.helpers import NOTES
from tests.service.helpers import answers, disk_space, files_holding, run_sql


@pytest.fixture
def backup(trained_library, tmp_path):
    file = tmp_path / "kept 100% é?" / "backup.db"
    file.parent.mkdir()
    trained_library.backup(file)
    return file


@pytest.fixture
def other(tmp_path):
    with Library(tmp_path / "other") as opened:
        yield opened


def test_one_file_restores_everything(trained_library, trained, other, backup):
    trained.label("d1", add=["urgent"], reject=["space"])
    trained_library.collection("second").add([{"id": "é/1", "text": "pump", "big": 2**70}])
    key = trained_library.keys.create("write", "notes", "nightly")
    trained_library.backup(backup)
    before = backup.read_bytes()

    summary = other.restore(backup)

    assert [path.name for path in backup.parent.iterdir()] == ["backup.db"]
    assert backup.read_bytes() == before and backup.stat().st_mode & 0o077 == 0
    assert summary["collections"] == trained_library.collections() and summary["keys"] == [key["name"]]
    for name in ("notes", "second"):
        assert list(other.collection(name).export()) == list(trained_library.collection(name).export())
    restored = other.collection("notes")
    assert answers(restored) == answers(trained) and restored.models() == trained.models()
    assert other.keys.grants() == trained_library.keys.grants()
    assert restored.undo()["ids"] == ["d1"]
    assert other.verify()["collections"][0] == {
        "name": "notes",
        "documents": 200,
        "repaired": [],
        "problems": [],
    }


def test_a_backup_is_of_one_moment_and_holds_no_writer_up(trained_library, trained, other, tmp_path):
    def write_meanwhile(step):
        trained.add([{"id": step.stage, "text": "late"}])
        trained.delete("d3")

    trained_library.backup(tmp_path / "backup.db", write_meanwhile)
    other.restore(tmp_path / "backup.db")
    assert {one["id"] for one in other.collection("notes").export()} == {f"d{n}" for n in range(200)}
    assert other.verify()["collections"][0]["repaired"] == []


@pytest.mark.sqlite
def test_a_failed_backup_leaves_the_last_one(trained_library, backup):
    before = backup.read_bytes()
    with disk_space(len(before) // 2), pytest.raises(Unavailable, match=r"backup\.db could not be written"):
        trained_library.backup(backup)
    assert list(backup.parent.iterdir()) == [backup] and backup.read_bytes() == before


@pytest.mark.sqlite
def test_a_backup_replaces_nothing_but_a_backup(trained_library, other, backup, tmp_path):
    (tmp_path / "notes.csv").write_text("id,text")
    Library(tmp_path / "closed").close()
    databases = (trained_library.database.file, tmp_path / "closed" / "nearfold.db")
    for file in (tmp_path / "notes.csv", *databases, tmp_path, tmp_path / "no" / "b.db"):
        with pytest.raises(InvalidInput):
            trained_library.backup(file)
    with pytest.raises(Conflict, match="empty"):
        other.backup(backup)
    assert (tmp_path / "notes.csv").read_text() == "id,text" and other.restore(backup)["collections"]


def test_restoring_over_a_library_takes_force(trained_library, trained, backup, cli):
    trained.add([{"id": "late", "text": "glimmerite"}])
    trained_library.collection("later").add([{"text": "glimmerite"}])
    assert "--force" in cli("restore", backup, status=1).err
    assert trained.get("late")

    assert "Restored 1 collection, 200 documents" in cli("restore", backup, "--force").out
    assert trained.search("glimmerite")["hits"] == []
    assert files_holding(trained_library.path, "glimmerit") == []
    # The new document takes the key and the sequence number that `late` had.
    trained.add([{"id": "new", "text": "zorblat"}])
    assert corpus.ids(trained.search("zorblat")) == ["new"]


def _flip(file, old, new):
    file.write_bytes(file.read_bytes().replace(old, new))


SPOILERS = {
    "no file": lambda file: file.unlink(),
    "not a nearfold": lambda file: file.write_text("id,text"),
    "is not a nearfold": lambda file: run_sql(file, "DROP TABLE texts"),
    "damaged": lambda file: file.write_bytes(file.read_bytes()[: file.stat().st_size // 2]),
    "has changed": lambda file: _flip(file, b"gasket ", b"basket "),
    "is damaged": lambda file: _flip(file, b"gasket ", b"g\xffsket "),
    "JSON": lambda file: _flip(file, b'{"year"', b'["year"'),
    "newer nearfold": lambda file: run_sql(file, "UPDATE alembic_version SET version_num = '9999'"),
}


@pytest.mark.parametrize("message", SPOILERS)
@pytest.mark.sqlite
def test_a_bad_backup_changes_nothing(trained_library, trained, backup, message):
    SPOILERS[message](backup)
    before = trained.index.state()
    with pytest.raises(NearfoldError, match=message) as caught:
        trained_library.restore(backup, force=True)
    assert caught.value.code in ("bad_backup", "newer_version") and "valve" not in caught.value.message
    assert trained.index.state() == before


@pytest.mark.sqlite
def test_an_older_backup_is_upgraded_as_a_copy(backup, other, tmp_path, monkeypatch):
    scripts = shutil.copytree(database._migrations(), tmp_path / "migrations")
    (scripts / "versions" / "next.py").write_text(
        f"from alembic import op\nrevision, down_revision = '9000', '{database.REVISION}'\n"
        "def upgrade(): op.execute(\"UPDATE collections SET name = 'upgraded'\")\n"
    )
    monkeypatch.setattr(database, "_migrations", lambda: scripts)
    monkeypatch.setattr(database, "REVISION", "9000")
    before = backup.read_bytes()
    assert [found["name"] for found in other.restore(backup)["collections"]] == ["upgraded"]
    assert backup.read_bytes() == before and not list(other.path.glob(".*"))


def test_a_restore_is_one_transaction(trained_library, trained, backup):
    trained.add([{"id": "late", "text": "glimmerite"}])

    def fail_late(step):
        assert corpus.ids(trained.search("glimmerite")) == ["late"]
        if step.stage == "Copying texts":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trained_library.restore(backup, force=True, progress=fail_late)
    assert trained.status()["documents"] == 201


def test_no_task_outlives_a_restore(trained_library, trained, backup):
    enqueue(trained, "train", {})
    with trained.database.writing() as connection:
        lease = tasks.begin(connection, trained.index.state().key, "train")
    trained_library.backup(backup)
    trained_library.restore(backup, force=True)
    assert [(t["status"], t["error"]["code"]) for t in trained_library.tasks()] == [
        ("failed", "task_interrupted")
    ] * 2
    with trained.database.reading() as connection:
        assert not tasks.is_held(connection, lease)
    assert enqueue(trained, "train", {})["id"] > 2


@pytest.mark.parametrize("start", [0, 40_000])
@pytest.mark.sqlite
def test_a_damaged_database_is_set_aside(trained_library, backup, cli, start):
    trained_library.close()
    with trained_library.database.file.open("r+b") as stream:
        stream.seek(start)
        stream.write(b"\x55" * 60_000)
    assert "restore" in cli("verify", status=1).err
    assert "--force" in cli("restore", backup, status=1).err
    assert "no file" in cli("restore", "missing.db", "--force", status=1).err
    assert not list(trained_library.path.glob("*damaged*"))
    assert "kept as" in cli("restore", backup, "--force").err
    assert cli("verify", "--json").json()["ok"] and cli("search", "notes", "honey", "--json").json()["hits"]


def test_a_running_server_follows_a_restore(trained_library, server, cli, tmp_path):
    def search(q):
        return server.call("GET", f"{NOTES}/search", params={"q": q})

    replies, done = [], threading.Event()

    def keep_searching():
        while not done.wait(0.002):
            replies.append(search("honey queen"))

    assert search("honey").ok
    searcher = threading.Thread(target=keep_searching)
    searcher.start()
    try:
        assert "200 documents" in cli("backup", tmp_path / "backup.db").out
        for _ in range(3):
            server.call("POST", f"{NOTES}/documents", json=[{"id": "late", "text": "glimmerite"}])
            assert corpus.ids(search("glimmerite").json()) == ["late"]
            cli("restore", tmp_path / "backup.db", "--force")
            assert search("glimmerite").json()["hits"] == []
    finally:
        done.set()
        searcher.join()
    assert {(reply.status_code, len(reply.json().get("hits", ()))) for reply in replies} == {(200, 10)}, (
        "\n".join(line for line in server.log.read_text().splitlines() if " INFO " not in line)
    )
