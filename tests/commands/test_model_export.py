import io
import json
import zipfile
from dataclasses import replace

import faiss
import numpy as np
import pytest
import safetensors.numpy
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import check_is_fitted

import indexer
from retrieval import Model
from retrieval.base.arrays import unit
from retrieval.errors import Conflict, InvalidInput
from tests import corpus

TEXTS = [f"{one['title']}\n{one['text']}" for one in corpus.documents(40, seed=5)]


def test_rows_follow_the_ids_after_edits_and_deletions(trained, cli, tmp_path):
    trained.delete(["d0", "d7"])
    trained.update("d3", {"title": "", "text": "honey queen hive"})
    trained.add([{"id": "ünknown", "text": "zorblat", "_vectors": {"image": [3, 4]}}])
    out = tmp_path / "new" / "model"
    assert "199 documents" in cli("export-model", "notes", "--out", out).out
    ids = json.loads((out / "ids.json").read_text())
    documents = [trained.get(id) for id in ids]
    texts = [f"{one['title'] or ''}\n{one['text']}" for one in documents]
    assert len(set(ids)) == 199 and "d0" not in ids
    model = Model.load(out)
    for space in ("topic", "map", "detail", "lsa", "hash"):
        codes, index = np.load(out / f"{space}.npy"), faiss.read_index(str(out / f"{space}.faiss"))
        fresh = model.space(space).encode(texts)
        expected = {"map": fresh, "hash": np.sign(fresh)}.get(space, unit(fresh))
        assert np.allclose(codes, expected, atol=1e-3) and not codes[ids.index("ünknown")].any()
        assert np.array_equal(index.reconstruct_n(0, index.ntotal), codes)
    detail = np.load(out / "detail.npy")
    nearest = faiss.read_index(str(out / "detail.faiss")).search(detail[[ids.index("d1")]], 6)[1][0, 1:]
    assert {ids[row] for row in nearest} == set(corpus.ids(trained.similar("d1", mode="detail", limit=5)))
    assert np.allclose(np.load(out / "image.npy")[ids.index("ünknown")], [0.6, 0.8], atol=1e-3)
    vocabulary = json.loads((out / "vocabulary.json").read_text())
    assert np.array_equal(
        [one["idf"] for one in vocabulary], safetensors.numpy.load_file(out / "model.safetensors")["idf"]
    )
    assert "| `hash` | 32 | 198 |" in (out / "model-card.md").read_text()
    trained.delete_space("image")
    assert "image.faiss" in cli("export-model", "notes", "--out", out, status=1).err


def test_an_imported_model_serves_as_it_did_at_home(trained, trained_library, cli, tmp_path):
    indexer.export_model(trained, tmp_path / "model")
    other = trained_library.collection("other")
    other.add(corpus.documents(8) + corpus.documents(40, seed=3, prefix="n"))
    assert "is active" in cli("import-model", "other", tmp_path / "model").out
    assert np.array_equal(other.encode(TEXTS, "detail"), trained.encode(TEXTS, "detail"))
    assert {tuple(hit["labels"]) for hit in other.search("honey", mode="topic", limit=5)["hits"]} == {
        ("bees",)
    }
    report = other.evaluate()
    assert "saw 8 of the 48" in report["notes"][0] and "no verdict on the baselines" in report["verdict"]
    assert other.purge()["retrain"] == [] and not other.status()["drift"]["retrain"]
    other.delete(["d1"])
    assert "Model 1 learned from texts that are gone" in other.purge()["retrain"][0]


def test_a_model_travels_over_http(client, trained_library):
    zipped = client.get("/v1/collections/notes/model").data
    with zipfile.ZipFile(io.BytesIO(zipped)) as archive:
        assert archive.testzip() is None and len(json.loads(archive.read("ids.json"))) == 200
        weights = archive.read("model.safetensors")
    trained_library.collection("other").add(corpus.documents(8))
    assert client.get("/v1/collections/other/model").json["code"] == "no_model"
    for version, body in enumerate((zipped, weights), 1):
        reply = client.post("/v1/collections/other/models", data=body)
        assert (reply.status_code, reply.json["version"], reply.json["active"]) == (201, version, False)
    foreign = safetensors.numpy.save({"weight": np.ones(3)})
    for body in (b"", b"PK\3\4", zipped[:5000], weights[:-9], foreign):
        assert client.post("/v1/collections/other/models", data=body).json["code"] == "bad_model"


def test_a_damaged_or_foreign_model_is_refused(trained, trained_library, tmp_path):
    model, other = trained.model(), trained_library.collection("other")
    other.add({"text": f"zorblat quuxen {word}"} for word in ("frob", "nitz", "honey"))
    with pytest.raises(Conflict, match="no word of 2 in 3"):
        other.add_model(model)
    with pytest.raises(InvalidInput, match="record of its training"):
        trained.add_model(replace(model, info={}))
    with pytest.raises(InvalidInput, match="safetensors cannot be read"):
        Model.load(tmp_path)
    arrays = safetensors.numpy.load(model.to_bytes())
    for weight in (arrays["detail.0.weight"][1:], arrays["detail.0.weight"] * np.nan):
        with pytest.raises(InvalidInput, match="damaged"):
            Model.load(safetensors.numpy.save(arrays | {"detail.0.weight": weight}))
    assert other.models() == [] and len(trained.models()) == 1


def test_the_autoencoder_is_a_fitted_estimator(trained):
    autoencoder = trained.model().autoencoder()
    check_is_fitted(autoencoder)
    codes = autoencoder.encode([corpus.TOPICS["bees"], "zorblat"])
    words, none = autoencoder.decode(codes, count=25)
    own = set(words) - set(corpus.COMMON.split())
    assert len(own & set(corpus.TOPICS["bees"].split())) > len(own) / 2 and none == []
    assert autoencoder.inverse_transform(codes).sum(axis=1) == pytest.approx([1, 0], abs=1e-5)
    pipeline = make_pipeline(autoencoder, LogisticRegression())
    assert cross_val_score(pipeline, TEXTS, np.arange(40) % 4, cv=2).mean() == 1
    with pytest.raises(InvalidInput, match="row of 10"):
        autoencoder.decode([1, 2])


def test_tangents_are_the_singular_vectors_of_the_jacobian(trained):
    autoencoder = trained.model().autoencoder()
    atlas = autoencoder.tangents(TEXTS[:1], count=2)
    steps = 1e-3 * np.eye(len(autoencoder.words_))
    jacobian = (
        autoencoder.encoder_(atlas.points + steps) - autoencoder.encoder_(atlas.points - steps)
    ) / 2e-3
    directions, values, _ = np.linalg.svd(jacobian)
    assert atlas.singular_values[0] == pytest.approx(values[:2], rel=0.02)
    assert abs(atlas.tangents[0, 0] @ directions[:, 0]) > 0.99
