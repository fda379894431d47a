"""Several processes on one library, some of them killed."""

import json
import subprocess

from benchmarks import kills, made_up
from benchmarks.busy_server import searching
from benchmarks.scaling.waits import wait_for
from retrieval import Library
from tests import corpus
from tests.service.helpers import command
from tests.serving import running_server


def test_an_import_beside_eight_clients(trained_library, trained, tmp_path):
    # The made-up words mean nothing to this model, so each text also gets some that do.
    def document(serial):
        return {"id": serial, "text": f"{made_up.text(serial)} {texts[serial % 200]}"}

    texts = [one["text"] for one in corpus.documents()]
    trained.delete(filter={"id": {"$exists": True}})
    trained.add(map(document, range(300)))
    (tmp_path / "more.jsonl").write_text(
        "\n".join(json.dumps(document(serial)) for serial in range(300, 4500))
    )
    with running_server(trained_library.path, workers=2) as server:
        with searching(f"{server.url}/v1/collections/notes", lambda rng: rng.choice(texts)[:60]) as tally:
            subprocess.run(command(trained_library, "add", "notes", tmp_path / "more.jsonl"), check=True)
        assert tally.failures == [] and len(tally.seconds) >= 8
        for _ in range(6):
            found = server.call("GET", "/v1/collections/notes/search", params={"q": made_up.mark(4499)})
            assert corpus.ids(found.json()) == ["4499"]
    assert trained_library.verify()["collections"][0]["repaired"] == []


def test_a_few_kills(tmp_path):
    phases = ["importing", "importing", "training", *["compacting", "importing"] * 3]
    faults, landed, acknowledged = kills.run(tmp_path, phases)
    assert faults == [] and acknowledged > 500
    assert (landed["importing"], landed["training"], landed["compacting"]) == (5, 1, 3)


def test_the_check_after_a_kill_notices_a_loss(tmp_path):
    trial = kills.Trial(tmp_path, 0)
    trial.kill("importing", "importing")
    assert list(trial.faults()) == []
    with Library(tmp_path) as library:
        victim = library.collection(kills.NAME)
        lost = victim.documents()["documents"][0]["id"]
        victim.delete(lost)
    assert f"{lost} is not as it was last acknowledged." in trial.faults()


def test_a_process_with_its_own_cache_serves_the_old_model_meanwhile(
    trained_library, trained, tmp_path, retrain
):
    with Library(tmp_path / "replica", f"sqlite:///{trained_library.database.file}") as replica:
        notes = replica.collection("notes")
        assert notes.search("honey")["model"] == 1
        retrain(trained)
        assert notes.search("honey")["model"] == 1
        assert wait_for(lambda: notes.search("honey"), lambda found: found["model"] == 2)["hits"]
