"""A full disk and a locked database give a clear error, and lose nothing."""

import shutil
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa

import indexer
from indexer.tasks.lease import run_here
from retrieval import Library
from retrieval.errors import InvalidInput, Unavailable
from server.app import create_app
from tests import corpus
from tests.helpers import NOTES
from tests.service.helpers import answers, disk_space, limit_files

MORE = corpus.documents(400, seed=1, prefix="more")


def assert_whole(library, size):
    assert library.verify()["collections"] == [
        {"name": "notes", "documents": size, "repaired": [], "problems": []}
    ]


def test_a_database_that_cannot_grow(trained_library, trained, client):
    before = answers(trained)
    with disk_space(50_000):
        reply = client.post(f"{NOTES}/documents", json=MORE)
        assert answers(trained) == before
    assert (reply.status_code, reply.json["code"]) == (503, "disk_full") and "Retry-After" in reply.headers
    assert_whole(trained_library, 200)
    assert client.post(f"{NOTES}/documents", json=MORE).json["added"] == 400


def test_sqlites_own_report_of_a_full_disk(trained):
    with pytest.raises(Unavailable, match="disk is full") as caught, trained.database.writing() as connection:
        connection.exec_driver_sql("PRAGMA max_page_count = 1")
        connection.execute(sa.text("UPDATE texts SET text = text || zeroblob(10000)"))
    assert caught.value.code == "disk_full" and trained.get("d0")["text"] == corpus.documents()[0]["text"]


@pytest.mark.parametrize("stage", ["Indexing keywords", "Encoding"])
def test_documents_are_stored_but_the_index_cannot_be_written(trained_library, trained, stage):
    def fill_disk(step):
        if step.stage == stage:
            limit_files(2000)

    many = corpus.documents(2100, seed=1, prefix="more")
    with disk_space(), pytest.raises(Unavailable, match="the disk is full") as caught:
        trained.add(many, progress=fill_disk)
    assert caught.value.code == "disk_full" and "The documents are stored" in caught.value.message
    assert not list(trained_library.cache.rglob("draft"))
    assert trained.get("more2099")["text"] == many[-1]["text"]
    assert trained.search("honey", filter={"id": "more2097"}, mode="detail")["total"] == 1
    assert trained.add(many)["unchanged"] == 2100
    assert_whole(trained_library, 2300)


def test_no_claim_of_storing_when_the_index_failed_first(trained):
    trained.delete("d0")
    trained.close()
    shutil.rmtree(trained.index.folder(trained.index.state()))
    with disk_space(100), pytest.raises(Unavailable, match="index") as caught:
        trained.add(MORE)
    assert "try again" in caught.value.message and "are stored" not in caught.value.message
    assert trained.status()["documents"] == 199


def test_a_restore_with_no_room_changes_nothing(trained_library, trained, tmp_path):
    trained_library.backup(tmp_path / "backup.db")
    trained.delete("d0")
    trained.database.forget_deleted()
    with disk_space(50_000), pytest.raises(Unavailable, match="disk"):
        trained_library.restore(tmp_path / "backup.db", force=True)
    assert_whole(trained_library, 199)


def test_an_upload_with_no_room_for_its_temporary_file(client):
    with disk_space(1000):
        text = b'{"text": "pump"}\n' * 20_000
        reply = client.post(
            f"{NOTES}/documents", data=b" " * 4_000_000 + text, content_type="application/x-ndjson"
        )
    assert (reply.status_code, reply.json["code"]) == (503, "disk_full")


def test_a_training_that_meets_a_full_disk(trained_library, trained, monkeypatch, tmp_path):
    def write_scratch(*_):
        with disk_space(10):
            (tmp_path / "scratch").write_bytes(bytes(100))

    monkeypatch.setattr(f"{indexer.train.__module__}.fit_model", write_scratch)
    with pytest.raises(OSError, match="too large"):
        run_here(trained, "train", {})
    assert trained_library.tasks()[0]["error"]["code"] == "disk_full"
    assert trained.search("honey")["model"] == 1


def test_a_locked_database(trained_library, cli, monkeypatch):
    monkeypatch.setenv("NEARFOLD_LOCK_SECONDS", "0.05")
    with Library(trained_library.path) as library, closing(sqlite3.connect(library.database.file)) as holder:
        client = create_app(library).test_client()
        holder.execute("BEGIN IMMEDIATE")
        reply = client.post(f"{NOTES}/documents", json=MORE)
        assert (reply.status_code, reply.json["code"]) == (503, "database_locked")
        assert "locked" in cli("delete", "notes", "d1", status=1).err
        assert client.get(f"{NOTES}/search?q=honey").json["hits"]
        holder.rollback()
        assert client.post(f"{NOTES}/documents", json=MORE).json["added"] == 400
        assert_whole(library, 600)


@pytest.mark.parametrize("value", ["soon", "-1", "nan"])
def test_a_bad_setting_is_named(tmp_path, monkeypatch, value):
    monkeypatch.setenv("NEARFOLD_LOCK_SECONDS", value)
    with pytest.raises(InvalidInput, match="NEARFOLD_LOCK_SECONDS"):
        Library(tmp_path)
