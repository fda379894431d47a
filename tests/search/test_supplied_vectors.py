import numpy as np
import pytest

from retrieval import Library
from retrieval.engine.local import chain
from retrieval.errors import InvalidInput, NotFound
from tests import corpus

ROWS = np.random.default_rng(0).normal(size=(300, 24)).astype(np.float32)


def records(rows=ROWS):
    return [{"id": f"v{at}", "text": f"note {at}", "_vectors": {"image": row}} for at, row in enumerate(rows)]


def nearest(collection, vector, **more):
    return collection.search(mode="image", vectors={"image": vector}, **more)


def ids(reply):
    return [hit["id"] for hit in reply["hits"]]


def test_a_search_equals_brute_force_through_edits_and_deletions(collection, monkeypatch):
    monkeypatch.setattr(chain, "PUBLISH_AT", 20)
    rng, held = np.random.default_rng(1), {f"v{at}": row for at, row in enumerate(ROWS)}
    collection.add(records())
    for turn in range(6):
        moved, rewritten, emptied, deleted = rng.choice(sorted(held), (4, 8), replace=False).tolist()
        held |= {id: rng.normal(size=24).astype("f") for id in moved}
        assert collection.add({"id": id, "_vectors": {"image": held[id]}} for id in moved)["updated"] == 8
        collection.add({"id": id, "text": f"rewritten {turn} {id}"} for id in rewritten)
        collection.add({"id": id, "_vectors": {"image": None}} for id in emptied)
        collection.delete(deleted)
        held = {id: row for id, row in held.items() if id not in emptied + deleted}
        query = rng.normal(size=24)
        cosines = {id: row @ query / np.linalg.norm(row) / np.linalg.norm(query) for id, row in held.items()}
        reply = nearest(collection, query, limit=1000)
        assert {hit["id"]: hit["score"] for hit in reply["hits"]} == pytest.approx(cosines, abs=1e-5)
        assert ids(nearest(collection, query)) == sorted(cosines, key=cosines.get, reverse=True)[:10]
        assert f"{8 * (turn + 1)} of the documents have no vector" in reply["warnings"][0]


def test_vectors_come_back_from_exports_and_backups(collection, library, tmp_path, cli):
    collection.add([*records(ROWS[:5]), {"id": "bare", "text": "none", "vector": [1, 2]}])
    assert collection.add(records(ROWS[:5]))["unchanged"] == 5
    assert np.array_equal(np.float32(collection.get("v1")["_vectors"]["image"]), ROWS[1])
    assert collection.get("bare")["metadata"] == {"vector": [1, 2]}
    for format in ("jsonl", "csv"):
        cli("export", "notes", "--format", format, "--out", tmp_path / f"out.{format}")
        cli("add", format, tmp_path / f"out.{format}")
        assert list(library.collection(format).export()) == list(collection.export())
    with Library(tmp_path / "other") as other:
        other.restore(library.backup(tmp_path / "backup.db")["file"])
        assert ids(nearest(other.collection("notes"), ROWS[3]))[0] == "v3"
    assert library.verify()["ok"]


@pytest.mark.parametrize(
    ("vectors", "reason"),
    [
        ({"image": [1.0, 2.0]}, "length 24"),
        ({"image": [float("nan")] * 24}, "not finite"),
        ({"image": [1e39] * 24}, "too large"),
        ({"image": [10**400] * 24}, "too large"),
        ({"image": [0] * 24}, "all zeros"),
        ({"image": ["1"] * 24}, "list of numbers"),
        ({"image": [True] * 24}, "list of numbers"),
        ({"image": [[1.0] * 24]}, "list of numbers"),
        ({"topic": [1.0]}, "taken"),
        ({"a/b": [1.0]}, "cannot name"),
        ([1.0], "must be an object"),
    ],
)
def test_a_bad_vector_costs_only_its_own_record(collection, vectors, reason):
    summary = collection.add([*records(ROWS[:2]), {"id": "bad", "text": "x", "_vectors": vectors}])
    assert summary["added"] == 2 and reason in summary["skipped"][0]["reason"]
    with pytest.raises(InvalidInput, match=reason):
        collection.update("v0", {"_vectors": vectors})


def test_a_query_is_checked_too(collection):
    collection.add(records(ROWS[:3]))
    for parameters, reason in [
        ({"mode": "image"}, "can read no text"),
        ({"mode": "image", "vectors": {"image": [1.0]}}, "length 24"),
        ({"vectors": {"imag": [1.0]}}, "stored spaces are: image"),
        ({"mode": "imag"}, "lsa, image"),
        ({"mode": "keyword", "vectors": {"image": ROWS[0]}}, "no use"),
    ]:
        with pytest.raises(InvalidInput, match=reason):
            collection.search("note", **parameters)


def test_hybrid_similar_and_the_map_need_no_model(collection):
    collection.add(records())
    reply = collection.search("note", vectors={"image": ROWS[7]}, explain=True)
    assert reply["mode"] == "hybrid" and ids(reply)[0] == "v7" and reply["total"] == len(ROWS)
    assert sum(reply["hits"][0]["explain"]["signals"].values()) == pytest.approx(
        reply["hits"][0]["score"], abs=1e-5
    )
    assert ids(collection.search(vectors={"image": ROWS[7]}))[0] == "v7"
    assert ids(collection.similar("v7", mode="image")) == ids(nearest(collection, ROWS[7], limit=11))[1:]
    whole, some = collection.map("image"), collection.map("image", filter={"id": "v7"})
    assert whole["total"] == len(ROWS) and some["x"] == pytest.approx([whole["x"][7]], abs=1e-3)


def test_an_emptied_or_deleted_space_can_take_another_length(collection):
    collection.add(records(ROWS[:2]))
    collection.search("note")
    collection.delete(["v0", "v1"])
    collection.add(records(ROWS[:2, :3]))
    assert collection.spaces() == [{"name": "image", "kind": "supplied", "dimensions": 3, "documents": 2}]
    collection.delete_space("image")
    assert collection.spaces() == [] and "_vectors" not in collection.get("v0")
    with pytest.raises(NotFound):
        collection.delete_space("image")


def test_a_report_scores_the_space(trained):
    labels = sorted({label for one in corpus.documents() for label in one["labels"]})
    trained.add(
        {"id": one["id"], "_vectors": {"truth": [float(label in one["labels"]) for label in labels]}}
        for one in corpus.documents()
    )
    [system] = [one for one in trained.evaluate()["systems"] if one["method"] == "truth"]
    assert system["measures"]["P@10"]["mean"] == pytest.approx(1)
