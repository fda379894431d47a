"""Limits, metrics and logs, on a real server: Flask's test client sends no chunks and breaks no connection."""

import json
import os
import socket

import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.scaling.waits import wait_for
from server.app import create_app
from tests.helpers import NOTES
from tests.serving import running_server

LIMITS = {"REQUEST_BYTES": 50_000, "DOCUMENT_BYTES": 1000, "QUERY_CHARACTERS": 300, "WINDOW": 50}
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    env = os.environ | {f"NEARFOLD_MAX_{name}": str(value) for name, value in LIMITS.items()}
    with running_server(tmp_path_factory.mktemp("limited"), workers=2, env=env) as running:
        running.call("POST", f"{NOTES}/documents", json=[{"id": "1", "text": "pump seal"}])
        yield running


def chunked(body):
    return (body[start : start + 7000] for start in range(0, len(body), 7000))


def outcome(reply):
    return reply.status_code, reply.json().get("code")


@pytest.mark.parametrize("sent", [bytes, chunked])
@pytest.mark.parametrize(("route", "body"), [("search", b'{"q": "pump"}'), ("documents", b'[{"id": "1"}]')])
def test_a_body_is_never_trimmed(server, route, body, sent):
    for size, expected in [(50_000, (200, None)), (50_001, (413, "too_large")), (60_000, (413, "too_large"))]:
        reply = server.call("POST", f"{NOTES}/{route}", data=sent(body.ljust(size)), headers=JSON)
        assert outcome(reply) == expected, size


def form(text):
    return (
        b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n'
        + text
        + b"\r\n--b--\r\n"
    )


@pytest.mark.parametrize("sent", [bytes, chunked])
def test_too_large_a_form_stores_nothing(server, sent):
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    body = sent(form(b"text\n" + b"pump seal\n" * 5500))
    assert outcome(server.call("POST", "/v1/collections/big/documents", data=body, headers=headers)) == (
        413,
        "too_large",
    )
    assert server.call("GET", "/v1/collections/big").status_code == 404


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("text/csv", b"id,text\n1,pump se"),
        ("multipart/form-data; boundary=b", form(b"id,text\n1,pump se")[:-9]),
    ],
)
def test_a_body_that_breaks_off_changes_nothing(server, kind, body):
    def logged():
        return [line for line in server.log.read_text().splitlines() if "'broken'" in line]

    earlier = len(logged())
    head = "POST /v1/collections/broken/documents HTTP/1.1\r\nHost: localhost\r\nContent-Length: 500\r\n"
    with socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2]))) as connection:
        connection.sendall(f"{head}Expect: 100-continue\r\nContent-Type: {kind}\r\n\r\n".encode())
        assert b"100" in connection.recv(100)  # The application has begun to read.
        connection.sendall(body)
    assert " 400 " in wait_for(lambda: logged()[earlier:])[0]
    assert "broken" not in server.call("GET", "/v1/collections").text


def test_pruning_takes_a_body_of_known_length(server):
    path = f"{NOTES}/documents?source=a.json&prune=true"
    assert outcome(server.call("POST", path, data=chunked(b'[{"id": "1"}]'))) == (400, "length_required")
    assert server.call("POST", path, data=b'[{"id": "1"}]').ok


def test_the_limits_of_a_search(server):
    def search(**body):
        return server.call("POST", f"{NOTES}/search", json=body)

    def nested(depth):
        return {"$not": nested(depth - 1)} if depth else {"year": 1}

    assert search(q="p" * 300, offset=40, limit=10, filter=nested(20)).ok
    assert outcome(search(q="p" * 301)) == (413, "too_large")
    assert outcome(search(q="pump", offset=41, limit=10)) == (400, "window_too_large")
    assert "32" in search(q="pump", filter=nested(40)).json()["message"]
    deep = server.call("POST", f"{NOTES}/search", data="[" * 20_000)
    assert outcome(deep) == (400, "invalid_json")


def test_the_limits_of_a_document(server):
    deep = json.loads('{"a":' * 40 + "1" + "}" * 40)
    documents = [
        {"id": "é" * 256, "text": "é" * 500},
        {"id": "é" * 257},
        {"text": "é" * 501},
        {"metadata": deep},
    ]
    summary = server.call("POST", "/v1/collections/sizes/documents", json=documents).json()
    assert summary["added"] == 1
    for skip, limit in zip(summary["skipped"], ("512", "1,000", "32"), strict=True):
        assert limit in skip["reason"]


def test_metrics_add_up_over_workers(server):
    def samples():
        families = text_string_to_metric_families(server.call("GET", "/metrics").text)
        return {(s.name, *sorted(s.labels.values())): s.value for family in families for s in family.samples}

    before = samples()
    for _ in range(20):
        server.call("GET", f"{NOTES}/skipped")
    server.call("GET", "/no/such/route")
    found, route = samples(), "/v1/collections/<name>/skipped"
    assert found["nearfold_requests_total", route, "200", "GET"] == 20
    assert found["nearfold_request_seconds_count", route, "GET"] == 20
    unmatched = ("nearfold_requests_total", "404", "GET", "unmatched")  # Other tests share the server.
    assert found[unmatched] == before.get(unmatched, 0) + 1
    assert found["nearfold_documents", "notes"] == 1


def test_logs_hold_no_text_query_id_or_key(server):
    logs = "/v1/collections/logs"
    server.call(
        "POST", f"{logs}/documents?source=xyzzy.json", json=[{"id": "xyzzy", "text": "xyzzy"}, "xyzzy"]
    )
    server.call("GET", f"{logs}/search?q=xyzzy", headers={"Authorization": "Bearer xyzzy"})
    server.call("GET", f"{logs}/documents/xyzzy")
    server.call("POST", f"{logs}/search", data="xyzzy")
    server.call("GET", "/xyzzy")
    log = server.log.read_text()
    assert "GET /v1/collections/<name>/search 'logs' 200" in log
    assert "xyzzy" not in log + server.call("GET", "/metrics").text


def test_a_bug_is_logged_without_its_message(library, monkeypatch, caplog):
    secret = "xyzzy"
    monkeypatch.setattr(library, "collections", lambda: int(secret))
    reply = create_app(library).test_client().get("/health")
    assert (reply.status_code, reply.json["code"]) == (500, "internal_error")
    assert "ValueError" in caplog.text and secret not in caplog.text + reply.text
