"""Whatever a released version stored must open in every later one. Never mend a failure here by a new fixture."""

import json
import lzma

import numpy as np
import pytest
import sqlalchemy as sa

import indexer
from indexer.tasks.kinds import job
from retrieval import Library
from retrieval.evaluation.html import render
from retrieval.store.schema import metadata
from server.app import create_app
from tests.corpus import ids
from tests.fixtures.make import CURRENT, FOLDER

STORED = sorted(path.name.removesuffix(".db.xz") for path in FOLDER.glob("*.db.xz"))
SUBJECTS = ["pumps", "bees", "money"]


@pytest.fixture(params=STORED)
def name(request):
    return request.param


@pytest.fixture
def recorded(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


@pytest.fixture
def stored(name, tmp_path, database_url):
    """A copy with no cache: opened where it lies, or on PostgreSQL restored as a backup."""
    file = tmp_path / "nearfold.db"
    file.write_bytes(lzma.decompress((FOLDER / f"{name}.db.xz").read_bytes()))
    with Library(tmp_path / "restored", database_url) if database_url else Library(tmp_path) as library:
        if database_url:
            library.restore(file)
        yield library


def test_todays_formats_have_a_stored_library():
    assert CURRENT in STORED, "A format has changed. Add a library with: python -m tests.fixtures.make"


@pytest.mark.sqlite
@pytest.mark.parametrize("name", [CURRENT])
def test_the_newest_has_a_row_in_every_table(stored):
    with stored.database.reading() as connection:
        empty = [t.name for t in metadata.sorted_tables if not connection.execute(sa.select(t)).first()]
    assert empty == []


@pytest.mark.parametrize("name", [name for name in STORED if name > "schema0002"])
def test_it_holds_its_originals_and_threads(stored):
    assert stored.collection("notes").original("pump/6").read() == (FOLDER / "notes.csv").read_bytes()
    assert stored.collection("mail").get("pump.eml")["_thread"]


def test_it_holds_what_was_stored(stored, recorded):
    for name, documents in recorded["documents"].items():
        assert list(stored.collection(name).export()) == documents
    notes = stored.collection("notes")
    assert [skip["line"] for skip in notes.skipped()] == [26]
    assert "LSA" in render(notes.report(notes.reports()[0]["id"]))
    [task] = stored.tasks()
    assert job(task["kind"])(notes)["documents"] == 24
    client, key = create_app(stored).test_client(), {"Authorization": f"Bearer {recorded['key']}"}
    assert client.get("/v1/collections/notes").status_code == 401
    assert client.get("/v1/collections/notes", headers=key).json["documents"] == 24
    assert stored.verify()["ok"]


def test_it_is_searched_in_every_mode(stored, recorded):
    notes = stored.collection("notes")
    for space, codes in recorded["codes"].items():
        np.testing.assert_allclose(notes.encode(recorded["probes"], space), codes, atol=1e-4)
    for mode in ("hybrid", "keyword", "topic", "detail", "hash", "lsa"):
        best = [ids(notes.search(probe, mode=mode))[0] for probe in recorded["probes"]]
        assert [id.partition("/")[0] for id in best] == ["pump", "bee", "money"], mode
    assert ids(notes.search("kx4471", mode="keyword", filter={"written": {"$gte": "2023"}})) == ["pump/6"]
    assert ids(notes.similar("bee/1"))[0].startswith("bee/")
    assert sum(topic["documents"] for topic in notes.topics()) == 24
    assert sorted(ids(stored.collection("notizen").search("Biene"))) == ["3", "4"]


def test_it_classifies_as_it_did(stored, recorded):
    notes = stored.collection("notes")
    found = [result["labels"][0] for result in notes.classify(recorded["probes"])["results"]]
    assert [best["label"] for best in found] == SUBJECTS
    before = [labels[0]["score"] for labels in recorded["classified"]]
    assert [best["score"] for best in found] == pytest.approx(before, abs=1e-3)
    assert notes.tangents("bee/1")["tangents"][0]["added"]
    [german] = stored.collection("notizen").classify("Der Honig der Bienen")["results"]
    assert german["labels"][0]["label"] == "Bienen"


def test_it_takes_writes(stored, name):
    notes = stored.collection("notes")
    # Up to schema 0007 a collection remembered its label column for every file, and it still does once upgraded.
    column = "&label_column=shelf" * (name > "schema0008")
    client = create_app(stored).test_client()
    stored.keys.revoke("reader")
    stored.keys.open()
    table = "id,text,shelf\nbee/9,The swarm left honey in the hive by the orchard,bees\n"
    assert (
        client.post(f"/v1/collections/notes/documents?source=more.csv{column}", data=table).json["added"] == 1
    )
    added = notes.get("bee/9")
    assert (added["labels"], added["_suggested"][0]["label"]) == (["bees"], "bees")
    assert ids(notes.search("orchard"))[0] == "bee/9"
    assert "bee/9" in ids(notes.search("swarm honey hive", mode="detail"))
    notes.delete("pump/1")
    assert "pump/1" not in ids(notes.search("seal leak"))
    notes.undo()
    assert notes.get("pump/6")["labels"] == []
    assert indexer.train_classifier(notes, "linear")["version"] == 2
    assert stored.verify()["ok"]
