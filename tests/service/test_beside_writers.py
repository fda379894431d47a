"""Searches beside writers that are busy, and clients that are slow."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from os import environ

import psutil
import pytest
from filelock import FileLock

from benchmarks.scaling.waits import wait_for
from retrieval import Library
from retrieval.base.progress import silent
from retrieval.engine.local import chain
from retrieval.writes.imports import Import
from retrieval.writes.upsert import Rules
from tests import corpus
from tests.corpus import ids
from tests.helpers import NOTES
from tests.serving import running_server

LATE = [one | {"text": f"{one['text']} glimmerite"} for one in corpus.documents(300, prefix="late")]


def threads(server):
    """A worker starts a thread for each request that finds none idle."""
    return sum(child.num_threads() for child in psutil.Process(server.process.pid).children())


@contextmanager
def importing_elsewhere(library):
    """The documents are stored, and their writer holds every lock of the index."""
    with ExitStack() as stack:
        for lock in library.cache.glob("*/*/lock"):
            stack.enter_context(FileLock(lock))
        Import(library.database, "notes", Rules(), ()).run(LATE, silent)
        yield


@pytest.mark.parametrize("is_loaded", [True, False])
def test_past_its_deadline_a_search_says_how_far_behind_it_is(
    trained_library, trained, monkeypatch, is_loaded
):
    monkeypatch.setenv("NEARFOLD_SEARCH_WAIT_SECONDS", "0.2")
    if is_loaded:
        trained.search("honey")
    with importing_elsewhere(trained_library):
        reply = trained.search("honey glimmerite", mode="keyword", limit=500)
        assert reply["behind"] == 300 and "300 changes" in reply["warnings"][0]
        assert ids(reply) and not any(id.startswith("late") for id in ids(reply))
        assert trained.documents()["behind"] == trained.status()["behind"] == 300
    reply = wait_for(lambda: trained.search("glimmerite", mode="keyword"), lambda found: not found["behind"])
    assert (reply["total"], reply["warnings"]) == (300, [])


def test_a_command_finishes_its_own_first_build(library, collection, monkeypatch):
    monkeypatch.setenv("NEARFOLD_SEARCH_WAIT_SECONDS", "0.0001")
    collection.create()
    Import(library.database, "notes", Rules(), ()).run(LATE, silent)
    assert collection.search("glimmerite")["total"] == 300


def test_searches_that_wait_hold_up_nothing_else(trained_library):
    trained_library.collection("other").add({"id": "a", "text": "pump"})
    env = environ | {"NEARFOLD_SEARCH_WAIT_SECONDS": "60"}
    with running_server(trained_library.path, env=env) as server, ThreadPoolExecutor(12) as pool:
        with importing_elsewhere(trained_library):
            before = threads(server)
            waiting = [pool.submit(server.call, "GET", f"{NOTES}/search?q=glimmerite") for _ in range(12)]
            wait_for(lambda: threads(server) >= before + 10)
            assert server.call("GET", "/health/live").ok
            assert ids(server.call("GET", "/v1/collections/other/search?q=pump").json()) == ["a"]
            assert not any(one.done() for one in waiting)
        assert {(one.result().json()["total"], one.result().json()["behind"]) for one in waiting} == {
            (300, 0)
        }


def test_slow_clients_take_no_thread_that_searches_need(library, collection):
    collection.add({"id": n, "text": "." * 100_000 + "pump"} for n in range(150))
    requests = [
        f"POST {NOTES}/export HTTP/1.1\r\nHost: localhost\r\nContent-Length: 0\r\n\r\n",
        f"POST {NOTES}/documents HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000\r\n\r\n[",
    ]
    with running_server(library.path) as server, ExitStack() as stack:
        before, clients = threads(server), []
        for request in requests * 6:
            client = stack.enter_context(
                socket.create_connection(("127.0.0.1", int(server.url.split(":")[2])))
            )
            client.sendall(request.encode())
            clients.append(client)
        for export in clients[::2]:
            assert export.recv(12) == b"HTTP/1.1 200"
        wait_for(lambda: threads(server) >= before + 6)
        assert server.call("GET", f"{NOTES}/search?q=pump&fields=title").json()["total"] == 150


@pytest.mark.parametrize("publish_at", [3, 200])
def test_a_document_that_is_being_rewritten_is_always_found(
    trained_library, trained, monkeypatch, publish_at
):
    monkeypatch.setattr(chain, "PUBLISH_AT", publish_at)
    trained.add({"id": "busy", "text": "glimmerite pump", "kind": "busy"})
    stop, versions = threading.Event(), set()

    def rewrite():
        with Library(trained_library.path) as library:
            for number in range(100_000):
                library.collection("notes").update("busy", {"text": f"glimmerite pump {number}"})
                if number % 5 == 0:
                    library.collection("notes").search("pump")
                if stop.is_set():
                    return

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(rewrite)
        try:
            while len(versions) < 20 and not writing.done():
                for mode in ("keyword", "hybrid"):
                    reply = trained.search("glimmerite", mode=mode, filter={"kind": "busy"})
                    assert (ids(reply), reply["total"]) == (["busy"], 1)
                    versions.add(reply["hits"][0]["snippet"])
                assert [one["id"] for one in trained.export(q="glimmerite")] == ["busy"]
                assert len(trained.documents(filter={"kind": "busy"})["documents"]) == 1
        finally:
            stop.set()
        writing.result()
