"""A real Dask scheduler and workers, each a process of its own on loopback."""

import json
import sys
import threading
from functools import partial
from itertools import count, islice
from operator import mul, truediv

import numpy as np
import pytest

import indexer
from benchmarks.scaling.cluster import compare
from benchmarks.scaling.fleet import Fleet
from benchmarks.speed.processes import free_port
from indexer.cluster import remote
from indexer.tasks import worker
from indexer.tasks.kinds import enqueue
from retrieval.base.executor import spread
from retrieval.errors import Conflict, Unavailable
from tests import corpus


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("cluster")) as started:
        yield started


@pytest.fixture(scope="module")
def address(fleet):
    """Of a scheduler with one lasting worker."""
    found, _ = fleet.scheduler()
    fleet.dask_workers(found, 1)
    return found


def write_documents(file, size):
    file.write_text("\n".join(map(json.dumps, corpus.documents(size, seed=1, prefix="more"))))
    return file


def test_a_worker_killed_midway_changes_no_code(trained_folder, fleet, address, tmp_path):
    (tmp_path / "files").mkdir()
    for number, document in enumerate(corpus.documents(80)):
        (tmp_path / "files" / f"{number}.html").write_text(f"<p>{document['text'] * (1 + number % 20)}")
    paths = [tmp_path / "files", write_documents(tmp_path / "more.jsonl", 10_000)]
    [doomed] = fleet.dask_workers(address, 1)
    codes, faults = compare(trained_folder, paths, address, doomed)
    assert faults == [] and codes == 5 * 10_280


def test_the_commands_take_a_scheduler(trained, cli, address, tmp_path, monkeypatch):
    sent, real = [], remote.packed
    monkeypatch.setattr(remote, "packed", lambda function: sent.append(function) or real(function))
    file = write_documents(tmp_path / "more.jsonl", 300)
    assert cli("add", "notes", file, "--scheduler", address, "--json").json()["added"] == 300
    assert len(sent) == 4, "extraction, the analysis of fields and of texts, and encoding"
    cli("--scheduler", address, "encode", "notes", file, "--out", tmp_path / "codes.npy")
    assert sent[-1].keywords == {"space": "topic"} and np.array_equal(
        np.load(tmp_path / "codes.npy"), trained.encode(indexer.read(file))
    )
    assert cli("verify", "--json").json()["collections"][0]["repaired"] == []


def test_order_is_kept_and_little_is_read_ahead(address):
    endless = count()
    with indexer.spread_over(address):
        assert list(islice(spread(partial(mul, 2), endless), 20)) == list(range(0, 40, 2))
        assert next(endless) <= 24
        with pytest.raises(ZeroDivisionError):
            list(spread(partial(truediv, 1), [1, 0]))


def test_a_cluster_that_differs_is_refused(address, cli, tmp_path, monkeypatch):
    other = remote.environment() | {"nearfold": "0.0.1", "NEARFOLD_MAX_FILE_BYTES": "5"}
    with indexer.spread_over(address):
        monkeypatch.setattr(remote, "environment", lambda: other)
        with pytest.raises(Conflict, match="FILE_BYTES is 250000000 there and 5 here"):
            list(spread(abs, [1]))
    refused = cli("add", "notes", write_documents(tmp_path / "a.jsonl", 1), "--scheduler", address, status=1)
    assert "0.0.1 here" in refused.err and cli("list", "--json").json()["collections"] == []


def test_no_wait_for_ever_for_workers_or_a_scheduler_that_died(fleet, monkeypatch):
    address, scheduler = fleet.scheduler()
    [only] = fleet.dask_workers(address, 1)
    with indexer.spread_over(address):
        results = spread(abs, count())
        assert next(results) == 0
        monkeypatch.setenv("NEARFOLD_CLUSTER_SECONDS", "2")  # Only now, since it also limits connecting.
        only.kill()
        with pytest.raises(Unavailable, match="no worker for 2 s"):
            list(results)
        scheduler.kill()
        with pytest.raises(Unavailable, match="stopped answering"):
            list(spread(abs, [1]))


def test_a_wrong_address_is_named(library, collection, cli, monkeypatch):
    monkeypatch.setenv("NEARFOLD_CLUSTER_SECONDS", "0.2")
    closed = f"tcp://127.0.0.1:{free_port()}"
    assert "No Dask scheduler answers" in cli("train", "notes", "--scheduler", closed, status=1).err
    assert "cannot be used" in cli("verify", "--scheduler", closed.replace("tcp", "ftp"), status=1).err
    collection.create()
    task = enqueue(collection, "train", {})
    worker.work(library, threading.Event(), until_idle=True, scheduler=closed)
    assert library.task(task["id"])["error"]["code"] == "cluster_unavailable"


def test_a_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.delitem(sys.modules, "indexer.cluster.ordered_map", raising=False)
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert '".[dask]"' in cli("verify", "--scheduler", f"tcp://127.0.0.1:{free_port()}", status=1).err
