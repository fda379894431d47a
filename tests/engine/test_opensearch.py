"""What only OpenSearch can get wrong: its limits, partial answers, lost indexes and lost nodes."""

import os
import random
import ssl
import threading
import time
from base64 import b64encode
from contextlib import nullcontext, suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests
import trustme

import indexer
from benchmarks.scaling import opensearch as servers
from benchmarks.scaling.waits import wait_for
from retrieval import Library
from retrieval.engine.opensearch import cluster, indexes
from retrieval.errors import NearfoldError, Unavailable
from retrieval.search import answer
from retrieval.settings import engine_settings, limits
from server.app import create_app
from tests import corpus, real_text
from tests.conftest import on_opensearch
from tests.corpus import ids

pytestmark = pytest.mark.opensearch


def held(url):
    return sorted(requests.get(f"{url}/nearfold-*/_alias", timeout=60).json())


def test_every_feature_answers_as_the_local_engine_does(trained, trained_library, tmp_path):
    trained.add(
        [
            *real_text.documents(300),
            {"id": "twin", **{name: trained.get("d1")[name] for name in ("title", "text")}},
        ]
    )
    trained.label(["d1", "d5"], add=["wanted"])
    trained.label("d0", reject=["wanted"])

    def answers(own):
        searches = [
            own.search("honey from the queen", facets=["labels", "year", "_topic"]),
            own.search("raise an excepton", typos=True, prefix=True, mode="keyword"),
            own.search("pump", sort=["-year", "title"], group_by="labels", collapse=True),
            own.search('"raise an exception" -class', min_score=0.3),
            own.search("comet", mode="hash", filter={"year": {"$gte": 2020}}),
            own.similar("d2"),
        ]
        return [
            [(ids(one), one["total"], one.get("facets"), one["confidence"]) for one in searches],
            own.passages("how is a class defined")["passages"][0]["text"],
            own.term_report(["hon* w/5 queen", "exceptoin~1 NOT class"]),
            [one["id"] for one in own.export(q="wax", distinct=True)],
            own.duplicates()["groups"],
            [one["id"] for one in own.review("wanted")["documents"]][:3],
            own.completions("hon")[:1],
            own.topics(),
            own.map()["ids"],
            own.evaluate()["verdict"],
            own.status()["labels"],
        ]

    theirs = answers(trained)
    assert not list(trained_library.cache.glob("*/*/draft")) and trained_library.verify()["ok"]
    # The fixture restores the environment. `monkeypatch` would end after it, and leave the engine set for later tests.
    del os.environ["NEARFOLD_ENGINE_URL"]
    with Library(trained_library.path) as local:
        for one, other in zip(theirs, answers(local.collection("notes")), strict=True):
            assert one == other


def test_no_limit_of_opensearch_cuts_an_answer(collection, monkeypatch):
    monkeypatch.setattr(answer, "limits", lambda: replace(limits(), query_seconds=100))
    long = "x" * 40_000
    collection.add(
        {"id": n, "text": f"pump w{n}", f"field{n % 1500}": n, "shelf": f"s{n}"} for n in range(10_500)
    )
    collection.add({"id": "long", "text": f"{long} pump", "shelf": f"{long} end"})
    assert len(collection.export(q="pump")) == 10_501 == len(collection.export(sort=["-shelf"]))
    assert collection.documents(offset=10_400, limit=5)["documents"][0]["id"] == "10400"
    assert (
        collection.search("pump", filter={"$or": [{"$query": f"w{n} AND pump"} for n in range(600)]})["total"]
        == 600
    )
    assert collection.search(" ".join(f"w{n}" for n in range(220)))["total"] == 220
    assert collection.search("pump pre/1 w1*", syntax="boolean")["total"] == 1611
    assert collection.documents(filter={"field1499": {"$gt": 3000}})["total"] == 5
    assert "has 10,501 values" in collection.search("pump", facets="shelf")["warnings"][0]
    assert (
        collection.documents(filter={"shelf": f"{long} end"}, facets="shelf")["facets"]["shelf"][0]["value"]
        == f"{long} end"
    )
    assert collection.documents(filter={"shelf": f"{long} other"})["total"] == 0


def test_a_killed_indexer_goes_on_and_a_lost_index_is_rebuilt(library, collection, opensearch, monkeypatch):
    monkeypatch.setattr(indexes, "_STEP", 20)
    for start in range(0, 100, 25):
        collection.add(corpus.documents(100)[start : start + 25])
    [name] = held(opensearch)
    requests.delete(f"{opensearch}/{name}", timeout=60)

    def kill(step):
        if step.done > 40:
            raise KeyboardInterrupt

    with Library(library.path) as other, pytest.raises(KeyboardInterrupt):
        other.collection("notes").index.view(kill)
    assert collection.search("")["total"] == 100
    requests.delete(f"{opensearch}/{name}/_doc/7?refresh=true", timeout=60)
    collection.add({"id": "late", "text": "pump"})
    assert collection.search("")["total"] == 101 and len(held(opensearch)) == 1 and held(opensearch) != [name]


def test_a_new_model_is_swapped_in_and_nothing_outlives_its_collection(trained, trained_library, opensearch):
    assert trained.search("honey")["model"] == 1
    before = held(opensearch)
    indexer.train(trained)
    assert trained.search("honey")["model"] == 2 and len(held(opensearch)) == 1 and held(opensearch) != before
    before = held(opensearch)
    trained.delete("d1")
    trained.purge()
    assert trained.search("")["total"] == 199 and not set(held(opensearch)) & set(before)
    trained.drop()
    assert held(opensearch) == []


def test_a_point_in_time_that_has_run_out_is_renewed(collection, opensearch):
    collection.add(corpus.documents(20))
    total = collection.search("pump")["total"]
    requests.delete(f"{opensearch}/_search/point_in_time/_all", timeout=60)
    assert collection.search("pump")["total"] == total > 0


@pytest.mark.parametrize(
    "reply",
    [
        {"timed_out": True, "_shards": {"total": 3, "successful": 3, "failed": 0}},
        {"_shards": {"total": 3, "successful": 2, "failed": 1}},
        {"_shards": {"total": 3, "successful": 2, "failed": 0}},
    ],
)
def test_a_partial_reply_is_no_answer(reply, database_url):
    with pytest.raises(Unavailable):
        cluster.whole(reply)


def test_a_refused_item_is_sent_again_or_reported(collection, monkeypatch):
    collection.add({"id": "first", "text": "pump"})
    own, statuses = cluster.connect(engine_settings()), [429]
    call = own.call

    def refusing(method, path, body=None, **parameters):
        if path.endswith("_bulk") and statuses:
            return {"items": [{"index": {"status": statuses.pop(), "error": {"type": "some_exception"}}}]}
        return call(method, path, body, **parameters)

    monkeypatch.setattr(own, "call", refusing)
    collection.add({"id": "second", "text": "pump"})
    statuses += [400] * 4
    with pytest.raises(Unavailable, match="some_exception"):
        collection.add({"id": "third", "text": "pump"})
    assert collection.search("pump")["total"] == 3


def test_an_error_never_shows_the_password(tmp_path, database_url):
    os.environ["NEARFOLD_ENGINE_URL"] = f"http://admin:hunter2@127.0.0.1:{servers.free_port()}"
    with Library(tmp_path) as library, pytest.raises(Unavailable) as raised:
        library.collection("notes").add({"text": "pump"})
    assert "hunter2" not in str(raised.value)


@pytest.fixture
def gate(opensearch):
    """What the security plugin would be: TLS by a private authority, and a password. It gives that and its port."""
    authority, expected = trustme.CA(), f"Basic {b64encode(b'nearfold:p@ss/word').decode()}"

    class Gate(BaseHTTPRequestHandler):
        def forward(self):
            body, status, reply = self.rfile.read(int(self.headers["Content-Length"] or 0)), 401, b"{}"
            if self.headers["Authorization"] == expected:
                kind = {"Content-Type": self.headers["Content-Type"]}
                passed = requests.request(
                    self.command, opensearch + self.path, data=body, headers=kind, timeout=60
                )
                status, reply = passed.status_code, passed.content
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(reply)

        do_GET = do_POST = do_PUT = do_DELETE = forward

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with ThreadingHTTPServer(("127.0.0.1", 0), Gate) as server, authority.cert_pem.tempfile() as file:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield file, server.server_port
        server.shutdown()


@pytest.mark.parametrize(
    ("password", "is_trusted", "refusal"),
    [
        ("p%40ss%2Fword", True, None),
        ("other", True, "name and password"),
        ("p%40ss%2Fword", False, "NEARFOLD_ENGINE_CA"),
    ],
)
def test_tls_and_a_password(tmp_path, database_url, gate, password, is_trusted, refusal):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NEARFOLD_ENGINE_URL", f"https://nearfold:{password}@127.0.0.1:{gate[1]}")
        patch.setenv("NEARFOLD_ENGINE_CA", gate[0] * is_trusted)
        with (
            Library(tmp_path) as library,
            pytest.raises(Unavailable, match=refusal) if refusal else nullcontext(),
        ):
            library.collection("notes").add({"id": "one", "text": "pump"})
            assert ids(library.collection("notes").search("pump")) == ["one"]


def test_a_dead_node_loses_nothing_and_a_missing_shard_is_a_503(tmp_path, database_url):
    with (
        servers.running(2, "512m") as (lasting, doomed),
        on_opensearch(f"{lasting.url},{doomed.url}", lasting.url),
        Library(tmp_path) as library,
    ):
        notes, lone = library.collection("notes"), library.collection("lone")
        for one in (notes, lone):
            one.add(corpus.documents(40))
        bare = {"index": {"auto_expand_replicas": False, "number_of_replicas": 0}}
        requests.get(
            f"{lasting.url}/_cluster/health?wait_for_status=green&timeout=60s", timeout=90
        ).raise_for_status()
        name = lone.index.view().searcher.index
        wait_for(lambda: _is_on_both(lasting.url, name, bare))
        # Until a shard is written to again, the files of its dropped replica could stand in for it.
        lone.add({"id": f"later{number}", "text": "pump"} for number in range(40))
        written, wrong, stop = [], [], threading.Event()

        def work():
            rng = random.Random(0)
            while not stop.is_set():
                with suppress(Unavailable):
                    notes.add({"id": (id := f"w{rng.random()}"), "text": "glimmerite"})
                    written.append(id)
                    reply = notes.search("glimmerite", limit=1000, fields=[])
                    wrong.extend([] if reply["behind"] else set(written) - set(ids(reply)))

        (worker := threading.Thread(target=work)).start()
        try:
            wait_for(lambda: len(written) > 5)
            doomed.kill()
            count = len(written)
            wait_for(lambda: len(written) > count + 5)
        finally:
            stop.set()
            worker.join()
        assert wrong == [] and set(written) <= set(ids(notes.search("glimmerite", limit=1000)))
        started = time.monotonic()
        reply = create_app(library).test_client().get("/v1/collections/lone/search?q=pump")
        assert (reply.status_code, reply.json["code"]) == (503, "engine_unavailable")
        with pytest.raises(NearfoldError):
            lone.export(q="pump")
        assert time.monotonic() - started < 50, "A refresh has waited for the missing shard."


def _is_on_both(url, name, settings):
    """Without replicas, and with at most two of its three shards on a node, an index needs both nodes."""
    spread = {"index": settings["index"] | {"routing.allocation.total_shards_per_node": 2}}
    requests.put(f"{url}/{name}/_settings", json=spread, timeout=60).raise_for_status()
    shards = requests.get(f"{url}/_cat/shards/{name}?format=json", timeout=60).json()
    return {(one["node"], one["state"]) for one in shards} == {
        ("node0", "STARTED"),
        ("node1", "STARTED"),
    } and len(shards) == 3
