"""The smallest model on Hugging Face, run both ways. Each runtime is the other's oracle."""

import json
import shutil
import socket
import threading
from pathlib import Path

import numpy as np
import pytest

import indexer
from indexer.tasks.worker import work
from retrieval.errors import Conflict, InvalidInput
from retrieval.spaces.pretrained import encoder
from retrieval.spaces.pretrained.recipe import Recipe
from retrieval.writes import pretrained

pytestmark = pytest.mark.sqlite
ONNX, SAFETENSORS = "Xenova/all-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L6-v2"
NOTES = {
    "car": "The automobile would not start this morning.",
    "bread": "Knead the dough and let it rise overnight.",
    "doctor": "A physician examined the feverish child.",
    "long": "The committee met and approved the minutes. " * 60
    + "A volcano erupted and lava covered the village. " * 9,
    "blank": "",
}


def downloaded(model):
    try:
        return Recipe.of(model)
    except InvalidInput as error:
        pytest.skip(f"Hugging Face is out of reach: {error}")


@pytest.fixture(scope="module")
def model_folder():
    return downloaded(ONNX).source.folder(download=False)


@pytest.fixture
def offline(model_folder, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("It reached for the network."))


@pytest.fixture
def notes(collection, model_folder, offline):
    collection.add({"id": id, "text": text} for id, text in NOTES.items())
    collection.encode_pretrained(model_folder)
    return collection


def first(collection, query, **more):
    return collection.search(query, **more)["hits"][0]["id"]


def test_numpy_and_onnx_agree():
    by_onnx, by_numpy = (encoder.load(downloaded(model)) for model in (ONNX, SAFETENSORS))
    for text in list(NOTES.values())[:4]:
        assert (by_onnx.document(text) * by_numpy.document(text)).sum(axis=1).min() > 0.97
    # The start of this sentence's vector is printed in the documentation of sentence-transformers.
    vector = by_numpy.query("This framework generates embeddings for each input sentence")
    assert vector[:3] == pytest.approx([-0.01372, -0.04285, -0.01563], abs=3e-4)


def test_meaning_is_found_without_a_shared_word_or_a_model(notes):
    assert (
        first(notes, "vehicle engine trouble") == first(notes, "vehicle trouble", mode="pretrained") == "car"
    )
    hit = notes.search("molten rock from a mountain", mode="pretrained")["hits"][0]
    whole = (
        notes.encode([NOTES["long"]], "pretrained")[0]
        @ notes.encode("molten rock from a mountain", "pretrained")[0]
    )
    assert hit["id"] == "long" and hit["score"] > whole
    assert notes.similar({"text": "a sick kid at the clinic"})["hits"][0]["id"] == "doctor"
    assert notes.spaces()[0]["documents"] == 4


def test_new_and_rewritten_documents_are_encoded(notes):
    notes.add({"id": "cat", "text": "The kitten purred on the sofa."})
    notes.update("car", {"text": "Shares fell sharply on Wall Street."})
    assert first(notes, "feline pet") == "cat" and first(notes, "stock market crash") == "car"


def test_a_server_answers_by_keyword_until_its_task_has_run(notes, library):
    library.serving.set()
    for number in range(2):
        notes.add({"id": f"cat{number}", "text": f"The kitten purred on sofa {number}."})
    assert [task["kind"] for task in library.tasks()] == ["encode"]
    assert first(notes, "kitten") == "cat0"
    assert "3 of the documents" in notes.search("feline", mode="pretrained")["warnings"][0]
    work(library, threading.Event(), until_idle=True)
    assert first(notes, "feline pet", mode="pretrained").startswith("cat")


def test_a_stopped_encoding_goes_on_and_outlasts_retraining(trained, model_folder, offline, monkeypatch):
    trained.delete(filter={"id": {"$nin": [one["id"] for one in trained.documents(limit=70)["documents"]]}})
    encoded, document = [], encoder.PretrainedEncoder.document
    monkeypatch.setattr(
        encoder.PretrainedEncoder, "document", lambda *given: encoded.append(1) or document(*given)
    )

    def stop(step):
        if step.stage == pretrained.STAGE:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trained.encode_pretrained(model_folder, stop)
    assert trained.spaces()[-1]["documents"] == 32
    indexer.train(trained, pretrained=model_folder)
    assert trained.spaces()[-1]["documents"] == len(encoded) == 70
    assert set(trained.search("honey", explain=True)["hits"][0]["explain"]["signals"]) >= {
        "detail",
        "pretrained",
    }
    assert "pretrained" in [system["method"] for system in trained.evaluate()["systems"]]


def test_a_classifier_reads_the_space(notes):
    notes.delete("blank")
    notes.label("car", add=["vehicles"])
    notes.label("doctor", add=["health"])
    assert indexer.train_classifier(notes, "linear")["spaces"] == ["pretrained"]
    results = notes.classify(["my truck broke down", "nurses at the hospital"])["results"]
    assert [one["labels"][0]["label"] for one in results] == ["vehicles", "health"]


def test_the_review_queue_reads_the_space(notes):
    notes.delete("blank")
    notes.add({"id": "truck", "text": "A broken engine: my vehicle refuses to run."})
    notes.label("car", add=["vehicles"])
    with_space = {one["id"]: one["score"] for one in notes.review("vehicles")["documents"]}
    notes.delete_space("pretrained")
    gains = {one["id"]: with_space[one["id"]] - one["score"] for one in notes.review("vehicles")["documents"]}
    assert max(gains, key=gains.get) == "truck" and gains["truck"] > 0


def test_a_machine_without_the_model_says_so(collection, model_folder, tmp_path, offline):
    copy = Path(shutil.copytree(model_folder, tmp_path / "model"))
    collection.add({"id": "car", "text": NOTES["car"]})
    collection.encode_pretrained(copy)
    encoder._loaded.cache_clear()
    moved = copy.rename(tmp_path / "moved")
    reply = collection.search("automobile")
    assert reply["total"] == 1 and "played no part" in reply["warnings"][0]
    assert "no pretrained vectors yet" in collection.add({"id": "b", "text": NOTES["bread"]})["notices"][0]
    with pytest.raises(Conflict, match="cannot be read on this machine"):
        collection.search("automobile", mode="pretrained")
    assert collection.encode_pretrained(moved)["documents"] == 2


def test_a_folders_own_pooling_and_prefixes_are_used(model_folder, tmp_path):
    folder = Path(shutil.copytree(model_folder, tmp_path / "model"))
    plain = encoder.load(Recipe.of(str(folder)))
    (folder / "config_sentence_transformers.json").write_text(
        json.dumps({"prompts": {"query": "question: "}})
    )
    prefixed = encoder.load(Recipe.of(str(folder)))
    assert np.allclose(prefixed.query("bees"), plain.query("question: bees"))
    assert np.allclose(prefixed.document("bees"), plain.document("bees"))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling" / "config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    assert encoder.load(Recipe.of(str(folder))).document("bees")[0] @ plain.document("bees")[0] < 0.9


def test_what_cannot_be_run_is_refused_before_training(trained, tmp_path, cli):
    (tmp_path / "pytorch_model.bin").write_bytes(b"pickle")
    assert "Pickled weights are never loaded" in cli("train", "notes", "--pretrained", tmp_path, status=1).err
    assert "There is no folder" in cli("spaces", "notes", "--pretrained", tmp_path / "nowhere", status=1).err
    assert len(trained.models()) == 1
