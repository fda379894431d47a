"""The cache can be damaged, removed or out of date, and answers stay right."""

import errno
import mmap
import os
import shutil
import time
from functools import cache

import psutil
import pytest

from retrieval import Library
from retrieval.engine.local import chain, engine
from retrieval.errors import Unavailable
from retrieval.settings import Limits
from retrieval.text import analyzer
from tests import corpus
from tests.helpers import NOTES
from tests.service.helpers import MODES, answers, files_holding

HARMS = {
    "halved": lambda path: os.truncate(path, path.stat().st_size // 2),
    "emptied": lambda path: os.truncate(path, 0),
    "removed": lambda path: path.unlink(),
}


@pytest.fixture(autouse=True)
def _every_file_mapped(monkeypatch):
    monkeypatch.setattr(chain, "MAPPED_BYTES", 0)
    monkeypatch.setattr(engine, "TRUST_SECONDS", 0)


def cache_files(cache):
    """One of each kind."""
    files = (path for path in sorted(cache.rglob("*")) if path.is_file())
    return {path.parent.name.partition("-")[0] + " lock" * (path.name == "lock"): path for path in files}


@pytest.mark.parametrize("is_open", [False, True], ids=["closed", "open"])
@pytest.mark.parametrize("harm", HARMS)
def test_any_one_file(trained_library, trained, harm, is_open):
    expected = answers(trained)
    kinds = cache_files(trained_library.cache)
    assert {"terms", "fields", "vectors"} <= kinds.keys()
    for kind in kinds:
        if not is_open:
            trained.index.close()
        HARMS[harm](cache_files(trained_library.cache)[kind])
        assert answers(trained) == expected, kind
    trained.add([{"id": "new", "text": "glimmerite"}])
    assert corpus.ids(trained.search("glimmerite")) == ["new"]


@pytest.mark.parametrize("harm", HARMS)
def test_a_write_is_the_first_to_meet_the_damage(trained_library, trained, harm):
    trained.add([{"id": "new", "text": "first"}])
    for number, kind in enumerate(cache_files(trained_library.cache)):
        if path := cache_files(trained_library.cache).get(kind):
            HARMS[harm](path)
        trained.add([{"id": "new", "text": f"glimmerite{number}"}])
        assert corpus.ids(trained.search(f"glimmerite{number}")) == ["new"], kind
        assert trained.search("honey", mode="keyword")["total"] > 10


def test_a_running_server_survives_all_files_being_harmed(trained_library, server):
    def asked():
        replies = [
            server.call("GET", f"{NOTES}/search", params={"q": "honey queen", "mode": m}) for m in MODES
        ]
        return [corpus.ids(reply.json()) for reply in replies]

    expected = asked()
    for harm in HARMS.values():
        for path in [path for path in trained_library.cache.rglob("*") if path.is_file()]:
            harm(path)
        time.sleep(0.05)  # Longer than a process trusts its files without looking.
        assert asked() == expected
    shutil.rmtree(trained_library.cache)
    assert server.call("POST", f"{NOTES}/documents", json=[{"id": "new", "text": "glimmerite"}]).ok
    assert corpus.ids(server.call("GET", f"{NOTES}/search?q=glimmerite").json()) == ["new"]
    assert "ERROR" not in server.log.read_text()


def test_a_process_lets_go_of_files_that_another_has_rebuilt(trained_library, trained):
    expected = answers(trained)
    for path in cache_files(trained_library.cache).values():
        HARMS["emptied"](path)
    with Library(trained_library.path) as second:
        assert answers(second.collection("notes")) == expected
    assert answers(trained) == expected


def test_an_older_database_under_a_newer_cache(trained_library, trained, tmp_path):
    trained_library.close()
    shutil.copy(trained_library.database.file, tmp_path / "copy")
    trained.add([{"id": "late", "text": "glimmerite"}])
    trained_library.close()
    shutil.copy(tmp_path / "copy", trained_library.database.file)
    trained.add([{"id": "new", "text": "zorblat"}])
    assert trained.search("glimmerite")["hits"] == [] and corpus.ids(trained.search("zorblat")) == ["new"]


def test_damage_is_logged_and_an_error_of_the_system_is_no_damage(
    trained_library, trained, monkeypatch, caplog
):
    def no_descriptor(*_, **__):
        raise OSError(errno.EMFILE, "Too many open files")

    files = {path: path.stat().st_mtime_ns for path in trained_library.cache.rglob("*-*.*")}
    with monkeypatch.context() as patch, pytest.raises(Unavailable, match="Too many open files"):
        patch.setattr(mmap, "mmap", no_descriptor)
        trained.search("honey")
    assert trained.search("honey")["hits"] and not caplog.text
    assert files == {path: path.stat().st_mtime_ns for path in trained_library.cache.rglob("*-*.*")}
    HARMS["halved"](cache_files(trained_library.cache)["terms"])
    assert trained.search("honey")["hits"] and "fails its checksum" in caplog.text


def test_idle_collections_are_closed(library, monkeypatch):
    monkeypatch.setattr(chain, "PUBLISH_AT", 1)
    monkeypatch.setattr("retrieval.library.limits", lambda: Limits(open_collections=4))
    held = [library.collection(f"c{number}") for number in range(20)]
    for collection in held[:4]:
        collection.add({"id": collection.name, "text": "pump"})
        collection.search("pump")
    before = psutil.Process().num_fds()
    for collection in held * 2:
        collection.add({"id": collection.name, "text": "pump"})
        assert corpus.ids(collection.search("pump")) == [collection.name]
    assert [collection.index.engine.is_loaded for collection in held] == [False] * 16 + [True] * 4
    assert psutil.Process().num_fds() <= before + 4


def test_a_new_stemmer_rebuilds_the_index(trained_library, trained, monkeypatch):
    assert trained.search("honey", mode="keyword")["hits"]
    trained_library.close()
    monkeypatch.setattr(analyzer, "_library_versions", lambda: ["another"])
    monkeypatch.setattr(analyzer, "_lexicon", cache(analyzer._Lexicon))
    monkeypatch.setattr(analyzer._Lexicon, "_stem", lambda _, word: word[:4])
    assert corpus.ids(trained.search("honeys", mode="keyword", filter={"labels": "bees"}))
    assert trained_library.verify()["collections"][0]["repaired"] == []


def test_a_moved_folder_works(trained_library, trained, tmp_path):
    expected = answers(trained)
    trained_library.close()
    with Library(trained_library.path.rename(tmp_path / "資料 é")) as moved:
        assert answers(moved.collection("notes")) == expected


def test_a_dropped_collection_leaves_no_text(trained_library, server):
    secrets = "/v1/collections/secrets"
    long = {"id": "long", "text": "xyzzyplugh " * 5000, "labels": ["xyzzylabel"], "note": "xyzzynote"}
    server.call("POST", f"{secrets}/documents", json=[long, {"id": "xyzzyid", "text": "xyzzyold"}])
    server.call("PATCH", f"{secrets}/documents/xyzzyid", json={"text": "xyzzynew", "labels": ["xyzzymine"]})
    assert server.call("GET", f"{secrets}/search?q=xyzzynew").json()["total"] == 1
    assert files_holding(trained_library.path, "xyzzy")
    assert server.call("DELETE", secrets).ok
    assert files_holding(trained_library.path, "xyzzy") == []
    assert server.call("GET", f"{NOTES}/search?q=honey").json()["hits"]
