import csv
import gzip
import io
import os
import subprocess
import sys
import time

import pytest

import indexer
from indexer.export.formats import MOST_COLUMNS
from indexer.tasks.lease import run_here
from retrieval import Library, NearfoldError
from retrieval.errors import TooLarge
from tests import corpus

NOTES = "/v1/collections/notes"


def test_revoking_the_last_key_closes_the_library_until_it_is_opened(client, cli):
    key = {"Authorization": f"Bearer {cli('keys', 'create', 'ann').out.strip()}"}
    assert "Revoke them first" in cli("keys", "open", status=1).err
    assert "stays closed" in cli("keys", "revoke", "ann").err
    for headers in (key, {}):
        reply = client.get(NOTES, headers=headers)
        assert reply.status_code == 401 and "nearfold keys open" in reply.json["message"]
    assert "stays closed" in cli("keys").err
    cli("keys", "open")
    assert client.get(NOTES).status_code == 200


def test_a_restore_never_opens_a_library(client, cli, tmp_path):
    cli("backup", tmp_path / "open.db")
    assert "closed" not in cli("restore", tmp_path / "open.db", "--force").err
    cli("keys", "create", "ann")
    for _ in range(2):
        assert "stays closed" in cli("restore", tmp_path / "open.db", "--force").err
        assert client.get(NOTES).status_code == 401
    cli("backup", tmp_path / "closed.db")
    with Library(tmp_path / "elsewhere") as other:
        assert other.restore(tmp_path / "closed.db")["closed"]


def test_metadata_labels_and_phrases_have_limits(collection):
    fine = {"id": "fine", "text": "pump", "to": "someone@example.org, " * 20_000, "labels": ["x" * 1000]}
    summary = collection.add(
        [fine, {"text": "a", "note": "é" * 3_000_000}, {"text": "b", "labels": ["x" * 1001]}]
    )
    assert summary["added"] == 1
    assert ["METADATA_BYTES" in one["reason"] for one in summary["skipped"]] == [True, False]
    for refused in (
        lambda: collection.label("fine", add=["x" * 1001]),
        lambda: collection.update("fine", {"note": "x" * 21_000_000}),
        lambda: collection.update("fine", {"note": "x" * 4_900_000}),
        lambda: collection.search("pump", filter={"$text": "pump " * 30_000}),
        lambda: collection.search("pump", filter={"$query": "pump " * 30_000}),
    ):
        with pytest.raises(TooLarge):
            refused()


def test_rare_keys_share_a_column_and_come_back(collection, library, cli, tmp_path):
    collection.add(
        {"id": at, "text": "note", "year": at, f"key {at}": [at]} for at in range(MOST_COLUMNS + 50)
    )
    cli("export", "notes", "--format", "csv", "--out", tmp_path / "out.csv")
    header = next(csv.reader(io.StringIO((tmp_path / "out.csv").read_text("utf-8-sig"))))
    assert header == ["id", "title", "text", "labels", "year", "metadata"]
    cli("add", "again", tmp_path / "out.csv")
    assert list(library.collection("again").export()) == list(collection.export())


@pytest.mark.parametrize("end", ["\n", "\r\n", " \n"])
@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.jsonl", '{"text": "first one"}\n', '{"text": "last one"}\n'),
        ("a.csv", "id,text\n1,first one\n", "2,last one\n"),
        ("a.ris", "TY  - JOUR\nTI  - First one\nER  - \n", "TY  - JOUR\nTI  - Last one\nER  - \n"),
    ],
    ids=["jsonl", "csv", "ris"],
)
def test_blank_lines_cost_next_to_nothing_and_are_counted(tmp_path, name, before, after, end):
    blanks = 4_000_000
    (path := tmp_path / f"{name}.gz").write_bytes(gzip.compress((before + end * blanks + after).encode(), 1))
    started = time.process_time()
    records = list(indexer.read(path))
    assert time.process_time() - started < 2
    assert [one.origin.line for one in records][1:] == [before.count("\n") + blanks + 1]


def test_a_tiny_file_may_not_expand_far(client):
    reply = client.post(
        f"{NOTES}/documents?source=a.jsonl.gz", data=gzip.compress(b'{"text": "a b"}' + b"\n" * 12_000_000)
    )
    assert "ARCHIVE_RATIO" in str(reply.json)


def test_an_import_is_told_that_its_collection_was_dropped(collection):
    for is_made_again in (False, True):

        def documents(is_made_again=is_made_again):
            yield from ({"text": f"note {number}"} for number in range(2001))
            collection.drop()
            if is_made_again:
                collection.create()

        with pytest.raises(NearfoldError, match="was dropped"):
            collection.add(documents())
    assert collection.status()["documents"] == 0


def test_a_training_and_its_task_are_told_too(collection, library):
    collection.add(corpus.documents())
    started = []

    def drop(_step):
        if not started:
            started.append(library.tasks()[0]["id"])
            collection.drop()

    with pytest.raises(NearfoldError, match="was dropped"):
        run_here(collection, "train", {}, drop)
    task = library.task(started[0])
    assert (task["status"], task["error"]["code"]) == ("failed", "collection_dropped")


@pytest.mark.skipif(sys.platform == "win32", reason="It has no pseudo-terminals of this kind.")
@pytest.mark.parametrize("format", ["csv", "jsonl", "ris"])
def test_no_escape_sequence_reaches_a_terminal(collection, library, format):
    collection.add(
        {"id": "a", "title": "a\x9b2J", "text": "before \x1b]0;owned\x07 after", "note": "\x1b[31m"}
    )
    screen, terminal = os.openpty()
    command = [
        sys.executable,
        "-m",
        "indexer.cli",
        "export",
        "notes",
        "--format",
        format,
        "--data",
        library.path,
    ]
    subprocess.run(command, stdout=terminal, check=True)
    shown = os.read(screen, 10_000).decode()
    os.close(screen), os.close(terminal)
    assert "after" in shown and not {"\x1b", "\x07", "\x9b"} & set(shown)


def test_a_query_that_is_a_document_can_be_left_out_of_its_own_hits(collection):
    collection.add(
        [{"id": "q", "text": "pump seal leak"}, {"id": "d", "text": "pump seal"}, {"id": "e", "text": "bee"}]
    )
    judged = {"queries": {"q": "pump seal leak"}, "qrels": {"q": {"d": 1}}}
    plain, beir = collection.evaluate(**judged), collection.evaluate(**judged, exclude_self=True)
    assert [round(one["systems"][0]["measures"]["nDCG@10"]["mean"], 3) for one in (plain, beir)] == [0.631, 1]
    assert "--exclude-self" in plain["notes"][-1] and "left out" in beir["notes"][-1]
