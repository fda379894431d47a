"""Servers and workers with a cache each, on one database."""

import os
import threading

import pytest

from benchmarks.scaling import replicas
from benchmarks.scaling.fleet import Fleet
from benchmarks.scaling.traffic import Traffic
from benchmarks.scaling.waits import wait_for
from retrieval import Library
from retrieval.search.view import Index
from server import readiness
from server.app import create_app
from tests import corpus
from tests.helpers import copy_model


@pytest.mark.postgresql
def test_kills_and_a_database_crash_under_load(trained_library, postgresql, tmp_path):
    # A task's process must start within one lease, on cores that the whole fleet shares. It has no attempt to spare.
    env = {"NEARFOLD_DATABASE_URL": trained_library.url, "NEARFOLD_LEASE_SECONDS": "12"}
    with Fleet(tmp_path / "fleet", env) as fleet:
        trial = replicas.Trial(fleet, postgresql, [one["text"] for one in corpus.documents()], writes=10)
        try:
            assert trial.run("evaluations") == []
        finally:
            if postgresql.process.poll() is not None:
                postgresql.start()
    counts = trial.traffic.counts
    assert counts["acknowledged writes"] >= 40 and counts["writes read back"] >= 30 and counts["503s"] >= 10
    assert trial.rankings.total() == 200 and trained_library.collection("notes").reports()
    assert not any(postgresql.password in log.read_text() for log in tmp_path.glob("fleet/*/log"))


def test_the_trial_notices_a_stale_read_and_another_ranking(monkeypatch):
    traffic = Traffic([], ["pump"])
    monkeypatch.setattr(traffic, "_post", lambda *_: {"hits": [{"text": "old"}]})
    traffic._look_for("", "a", "new", "keyword")
    assert len(traffic.faults) == 1

    def reply(**scores):
        return {"total": 9, "hits": [{"id": id, "score": score} for id, score in scores.items()]}

    assert replicas.compared(reply(a=0.9, b=0.8), reply(b=0.9, a=0.8)) == "different"
    assert replicas.compared(reply(a=0.9, b=0.8), reply(c=0.9, b=0.8)) == "different"
    assert replicas.compared(reply(a=0.9, b=0.8), reply(a=0.9, c=0.8)) == "alike but for ties"


@pytest.fixture
def start_replica(trained_library, tmp_path, monkeypatch):
    """What each process of `serve` does, here, with an empty cache."""
    stop, started = threading.Event(), []
    monkeypatch.setattr(readiness, "_building", threading.Event())
    monkeypatch.setattr(readiness, "_FOLLOW_SECONDS", 0.02)

    def start():
        url = f"sqlite:///{trained_library.database.file}"
        started.append(readiness.opened(str(tmp_path / "replica"), url, stop))
        return started[0], create_app(started[0]).test_client()

    yield start
    stop.set()
    started[0].close()


def test_a_new_replica_is_ready_only_once_its_indexes_are_built(start_replica, trained, monkeypatch):
    real, go_on = Index.view, threading.Event()
    monkeypatch.setattr(Index, "view", lambda *given: go_on.wait(60) and real(*given))
    replica, client = start_replica()
    reply = client.get("/health")
    assert (reply.status_code, reply.json["code"]) == (503, "not_ready")
    assert client.get("/health/live").status_code == 200
    go_on.set()
    wait_for(lambda: client.get("/health").status_code == 200)
    assert list(replica.cache.glob("*/vectors-*/0-200.*")) and list(replica.cache.glob("*/terms-*/0-200.*"))

    # It follows without being asked, so that no request has to wait for a large import.
    trained.add(corpus.documents(400, prefix="more"))
    wait_for(lambda: list(replica.cache.glob("*/vectors-*/0-600.*")))


def test_a_damaged_collection_does_not_keep_a_replica_from_serving(start_replica, trained_library, caplog):
    trained_library.collection("sound").add({"text": "pump"})
    with trained_library.database.writing() as connection:
        connection.exec_driver_sql("UPDATE models SET data = substr(data, 1, 5000)")
    _, client = start_replica()
    wait_for(lambda: client.get("/health").status_code == 200)
    assert "'notes' could not be indexed" in caplog.text
    assert client.get("/v1/collections/sound/search?q=pump").json["total"] == 1


def test_a_replicas_folder_is_not_imported(trained_library, tmp_path, cli):
    (tmp_path / "files").mkdir()
    (tmp_path / "files" / "a.txt").write_text("pump")
    with Library(tmp_path / "files" / "data", f"sqlite:///{trained_library.database.file}") as replica:
        replica.collection("notes").search("pump")
    assert cli("add", "files", tmp_path / "files", "--json").json()["added"] == 1


def test_a_replica_clears_away_what_was_dropped_elsewhere(start_replica, trained, tmp_path):
    (left := tmp_path / "replica" / "cache" / ("0" * 16)).mkdir(parents=True)
    replica, client = start_replica()
    wait_for(lambda: client.get("/health").status_code == 200)
    assert not left.exists() and list(replica.cache.iterdir())
    trained.drop()
    wait_for(lambda: not replica.collection("notes").index.engine.is_loaded)
    wait_for(lambda: not list(replica.cache.iterdir()))


def test_a_replica_frees_the_codes_of_old_models(start_replica, trained):
    replica, client = start_replica()
    wait_for(lambda: client.get("/health").status_code == 200)
    [first] = replica.cache.glob("*/vectors-*")
    (older := first.with_name("vectors-0-00000000")).mkdir()
    for folder in (first, older):
        os.utime(folder, (0, 0))
    trained.activate(copy_model(trained))
    wait_for(lambda: not older.exists())
    assert first.exists(), "for going back"
