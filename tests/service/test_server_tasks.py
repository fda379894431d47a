"""Real trainings, run by a real server's worker, and what happens when that server stops."""

import http.client
import json
import subprocess
import time
from contextlib import closing

import psutil
import pytest

from benchmarks.scaling.waits import wait_for
from tests import corpus
from tests.helpers import NOTES
from tests.service.helpers import command, run_sql
from tests.serving import command_of, running_server


def search(server, q, **parameters):
    return server.call("POST", f"{NOTES}/search", json={"q": q, **parameters}).json()


def topic_scores(server):
    """Of every document. Ties fall in the order of storing, which adding one again changes."""
    reply = search(server, "honey queen", mode="topic", limit=200)
    return reply["model"], {hit["id"]: hit["score"] for hit in reply["hits"]}


def start_training(server, library):
    """Returns once the training process exists, which is seconds before it can end."""
    reply = server.call("POST", f"{NOTES}/train", json={"seed": 1})
    assert reply.status_code == 202 and reply.headers["Location"] == f"/v1/tasks/{reply.json()['id']}"
    wait_for(lambda: any("nearfold-training" in command_of(one) for one in family(server)))
    return library.task(reply.json()["id"])


def family(server):
    return psutil.Process(server.process.pid).children(recursive=True)


def wait_until_gone(processes):
    wait_for(lambda: not any(map(command_of, processes)))


def test_retraining_and_rolling_back(trained_library, server):
    _, before = topic_scores(server)
    task = start_training(server, trained_library)
    late = [{"id": "late", "text": "honey queen swarm hive glimmerite"}]
    assert server.call("POST", f"{NOTES}/documents", json=late).ok
    assert server.call("DELETE", f"{NOTES}/documents/d1").ok
    models = []

    def look():
        found = search(server, "honey queen", mode="detail", filter={"id": {"$in": ["late", "d1"]}})
        assert corpus.ids(found) == ["late"]
        models.append(found["model"])
        return trained_library.task(task["id"])

    task = wait_for(look, lambda found: found["finished_at"])
    look()
    assert (task["status"], task["result"]["version"]) == ("succeeded", 2) and task["progress"]["losses"]
    assert models == sorted(models) and set(models) == {1, 2}

    server.call("POST", f"{NOTES}/documents", json=[corpus.documents()[1]])
    server.call("DELETE", f"{NOTES}/documents/late")
    assert server.call("POST", f"{NOTES}/models/1/activate").json()["active"]
    assert "d1" in before and topic_scores(server) == (1, pytest.approx(before, abs=1e-3))
    assert server.call("POST", f"{NOTES}/models/9/activate").json()["code"] == "model_not_found"

    task = start_training(server, trained_library)
    training = [
        one for one in family(server) if any(word.startswith("indexer.t") for word in command_of(one))
    ]
    assert server.call("POST", f"/v1/tasks/{task['id']}/cancel").json()["status"] == "canceled"
    wait_until_gone(training)
    assert [model["active"] for model in trained_library.collection("notes").models()] == [True, False]


def test_a_killed_servers_task_is_taken_over(trained_library, trained):
    with running_server(trained_library.path) as server:
        task = start_training(server, trained_library)
        processes = family(server)
        assert server.call("POST", f"{NOTES}/documents", json=[{"id": "last", "text": "glimmerite"}]).ok
        server.process.kill()
        wait_until_gone(processes)
    assert trained.search("honey")["model"] == 1 and corpus.ids(trained.search("glimmerite")) == ["last"]
    run_sql(trained_library.database.file, "UPDATE tasks SET leased_until = 1")
    subprocess.run(command(trained_library, "worker", "--until-idle"), check=True)
    task = trained_library.task(task["id"])
    assert (task["status"], task["attempts"], trained.search("honey")["model"]) == ("succeeded", 2, 2)


def test_a_killed_task_worker_is_replaced(trained_library, server):
    task = start_training(server, trained_library)
    running = [one for one in family(server) if "nearfold-task" in command_of(one)]
    running[0].parent().kill()
    wait_until_gone(running)
    run_sql(trained_library.database.file, "UPDATE tasks SET leased_until = 1")
    task = wait_for(lambda: trained_library.task(task["id"]), lambda found: found["finished_at"])
    assert (task["status"], task["attempts"]) == ("succeeded", 2)


def test_shutting_down_answers_requests_and_gives_the_task_back(trained_library, trained, server):
    task = start_training(server, trained_library)
    processes = family(server)
    body = json.dumps([{"id": "last", "text": "glimmerite"}]).encode()
    with closing(http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=60)) as connection:
        connection.putrequest("POST", f"{NOTES}/documents")
        for header in [
            ("Content-Length", len(body)),
            ("Expect", "100-continue"),
            ("Content-Type", "application/json"),
        ]:
            connection.putheader(*header)
        connection.endheaders()
        assert b"100" in connection.sock.recv(100)  # The application has begun to read.
        server.process.terminate()
        time.sleep(0.5)
        connection.send(body)
        assert connection.getresponse().status == 200
    assert server.process.wait(60) == 0
    wait_until_gone(processes)
    task = trained_library.task(task["id"])
    assert (task["status"], task["attempts"]) == ("enqueued", 0)
    assert corpus.ids(trained.search("glimmerite")) == ["last"]


def test_shutting_down_is_clean_while_abandoned_searches_run(trained_library, trained, server):
    processes = family(server)
    connections = [http.client.HTTPConnection(server.url.removeprefix("http://")) for _ in range(400)]
    for connection in connections:
        connection.request("GET", f"{NOTES}/search?q=honey+queen&limit=200&explain=true")
    assert connections[0].getresponse().status == 200
    for connection in connections:
        connection.close()
    server.process.terminate()
    assert server.process.wait(60) == 0
    wait_until_gone(processes)
    assert [line for line in server.log.read_text().splitlines()[1:] if " INFO " not in line] == []
