import json

import pytest

from indexer.tasks.kinds import job
from retrieval.base.progress import silent
from retrieval.store import tasks
from tests.helpers import NOTES


def finish(collection, reply):
    """Does what a worker would with the task in a reply."""
    assert reply.status_code == 202
    with collection.database.reading() as connection:
        _, kind, options = tasks.work(connection, reply.json["id"])
    return job(kind)(collection, progress=silent, **options)


def test_from_labels_to_suggestions_over_http(few, client):
    assert client.get(f"{NOTES}/classifier").status_code == 404
    assert client.post(f"{NOTES}/suggestions").json["code"] == "no_classifier"
    assert finish(few, client.post(f"{NOTES}/classifier")) == client.get(f"{NOTES}/classifier").json
    reply = client.post(f"{NOTES}/classify", json={"texts": ["honey", ""]}).json
    assert [[one["label"] for one in result["labels"]] for result in reply["results"]] == [["bees"], []]
    assert finish(few, client.post(f"{NOTES}/suggestions"))["suggested"] == 200
    report = finish(few, client.post(f"{NOTES}/classifier/evaluations", json={"method": "linear"}))["report"]
    assert "Learning curve" in client.get(f"{NOTES}/evaluations/{report}?format=html").text
    queue = client.get(
        f"{NOTES}/review", query_string={"label": "bees", "limit": 2, "filter": '{"year": 2016}'}
    ).json
    assert [one["metadata"]["number"] % 20 for one in queue["documents"]] == [1, 1]
    assert client.get(f"{NOTES}/recall?label=bees").json["needed"] == 30


def test_tangents_start_one_task(client):
    first, second = (client.get(f"{NOTES}/tangents?id=d{n}") for n in range(2))
    assert (first.status_code, first.json["kind"], first.json["id"]) == (202, "tangents", second.json["id"])
    assert client.get(f"{NOTES}/tangents?id=missing").status_code == 404


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("classifier", {"method": "svm"}),
        ("classifier", {"seed": -1}),
        ("classify", {"texts": [1]}),
        ("classifier/evaluations", {"test": [{"labels": [[]]}]}),
        ("review", None),
        ("review?label=a&order=best", None),
        ("recall?label=", None),
    ],
)
def test_bad_requests_are_refused(client, path, body):
    assert client.open(f"{NOTES}/{path}", method="POST" if body else "GET", json=body).status_code == 400


def test_the_commands(few, cli, tmp_path):
    path = tmp_path / "new.jsonl"
    path.write_text('{"id": "a", "text": "rocket orbit"}\n{"id": "b", "text": "!!!"}\n{"id": true}\n')
    assert "classifier train notes" in cli("classify", "notes", path, status=1).err
    assert "auto chose linear" in cli("classifier", "train", "notes").out
    assert cli("classifier", "show", "notes", "--json").json() == few.classifier()
    first, second = map(json.loads, cli("classify", "notes", path, status=3).out.splitlines())
    assert (first["id"], first["labels"][0]["label"], second) == ("a", "space", {"id": "b", "labels": []})
    assert "200 of 200" in cli("classify", "notes").out
    assert len(cli("export", "notes", "--filter", '{"suggested": "bees"}').out.splitlines()) == 50
    assert len(cli("review", "notes", "bees", "--limit", 3).out.splitlines()) == 4
    assert "Judge 30 more" in cli("review", "notes", "bees", "--recall").out
