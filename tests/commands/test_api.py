import io
import json
from urllib.parse import quote

import pytest

from tests import corpus
from tests.corpus import ids
from tests.helpers import NOTES


def test_from_documents_to_a_report_on_a_real_server(server):
    assert server.call("POST", f"{NOTES}/documents", json=corpus.documents(100)).json()["added"] == 100
    assert server.call("GET", f"{NOTES}/search?q=honey").json()["mode"] == "keyword"
    for route in ("train", "evaluations"):
        accepted = server.call("POST", f"{NOTES}/{route}")
        task = server.finished(accepted.json())
        assert (accepted.status_code, task["status"]) == (202, "succeeded")
    reply = server.call("POST", f"{NOTES}/similar", json={"positive": [{"id": "d1"}]}).json()
    assert (reply["mode"], {hit["labels"][0] for hit in reply["hits"]}) == ("hybrid", {"bees"})
    report = f"{NOTES}/evaluations/{task['result']['report']}"
    assert "saw all" in server.call("GET", report).json()["notes"][0]
    assert "<svg" in server.call("GET", report, headers={"Accept": "text/html"}).text
    for id in ("7", "box/3 é.txt", "/home//a/", "a\nb", "100%2F?#", "a/../b"):
        server.call("POST", f"{NOTES}/documents", json=[{"id": id}])
        path = f"{NOTES}/documents/{quote(id, safe='')}"
        assert server.call("GET", path).json()["id"] == id
        assert [server.call("DELETE", path).status_code for _ in range(2)] == [200, 404]


@pytest.mark.parametrize(
    "body",
    [
        {"json": [{"id": "a", "text": "pump"}]},
        {"data": '{"id": "a", "text": "pump"}\n', "content_type": "application/x-ndjson"},
        {"data": '{"id": "a", "text": "pump"}\n', "content_type": "application/x-www-form-urlencoded"},
        {"data": "id;text\r\na;pump\r\n", "content_type": "text/csv"},
        {"data": {"file": (io.BytesIO(b"id,text\na,pump\n"), "sheet.csv")}},
    ],
)
def test_documents_arrive_in_any_form(client, body):
    assert client.post("/v1/collections/new/documents", **body).json["added"] == 1
    assert ids(client.get("/v1/collections/new/search?q=pump").json) == ["a"]


def test_get_post_and_python_give_one_reply(client, trained):
    asked = {
        "q": "honey",
        "limit": 3,
        "facets": "labels,year",
        "filter": {"year": {"$gte": 2020}},
        "explain": True,
    }
    replies = [
        client.post(f"{NOTES}/search", json=asked).json,
        client.get(f"{NOTES}/search", query_string=asked | {"filter": json.dumps(asked["filter"])}).json,
        trained.search(**asked),
    ]
    assert replies[0] | {"took_ms": 0} == replies[1] | {"took_ms": 0} == replies[2] | {"took_ms": 0}


def test_edit_label_and_export(client):
    patched = client.patch(f"{NOTES}/documents/d1", json={"metadata": {"year": None, "k": 1}}).json
    assert patched["metadata"] == {"number": 1, "k": 1}
    assert client.post(f"{NOTES}/labels", json={"filter": {"k": 1}, "add": ["x"]}).json["changed"] == 1
    lines = client.post(f"{NOTES}/export", json={"filter": {"labels": "x"}}).text.splitlines()
    assert [json.loads(line)["id"] for line in lines] == ["d1"]
    assert client.post(f"{NOTES}/labels/undo").json["ids"] == ["d1"]
    assert client.post(f"{NOTES}/deletions", json={"ids": ["d0", "d1"]}).json["deleted"] == 2
    page = client.get(f"{NOTES}/documents?limit=2&offset=1").json
    assert ([document["id"] for document in page["documents"]], page["total"]) == (["d3", "d4"], 198)


def test_create_and_drop(client):
    created = client.put("/v1/collections/neu", json={"language": "de"})
    assert (created.status_code, created.json["language"]) == (201, "de")
    assert client.put("/v1/collections/neu").json["language"] == "de"
    client.delete("/v1/collections/neu")
    assert [found["name"] for found in client.get("/v1/collections").json["collections"]] == ["notes"]


@pytest.mark.parametrize(
    ("method", "path", "data", "status", "code"),
    [
        ("GET", "/v1/nowhere", None, 404, "route_not_found"),
        ("PUT", f"{NOTES}/search", None, 405, "method_not_allowed"),
        ("GET", "/v1/collections/none/search?q=x", None, 404, "collection_not_found"),
        ("GET", f"{NOTES}/search?query=x", None, 400, "invalid_parameter"),
        ("GET", f"{NOTES}/search?q=x&mode=magic", None, 400, "invalid_parameter"),
        ("GET", f"{NOTES}/search?q=x&filter={{", None, 400, "invalid_json"),
        ("POST", f"{NOTES}/search", "[" * 100_000, 400, "invalid_json"),
        ("POST", f"{NOTES}/documents", '[{"id": ', 400, "unreadable_body"),
        ("POST", f"{NOTES}/train", '{"bits": 7}', 400, "invalid_parameter"),
        ("POST", f"{NOTES}/models/9/activate", None, 404, "model_not_found"),
        ("GET", "/v1/tasks/99999999999999999999999", None, 404, "task_not_found"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_every_error_is_json(client, method, path, data, status, code):
    response = client.open(path, method=method, data=data, content_type="application/json")
    assert (response.status_code, response.json["code"]) == (status, code)
    assert response.json["message"]
