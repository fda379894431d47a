"""The smallest model on Hugging Face, run both ways. Each runtime is the other's oracle."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import indexer
from indexer.tasks.worker import work
from retrieval.errors import Conflict, InvalidInput
from retrieval.search.results import reranker
from retrieval.spaces.pretrained import encoder
from retrieval.spaces.pretrained.recipe import Recipe
from retrieval.store import collections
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
    """The ONNX copy. Its pooling is found through its card, in the files of the original."""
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


def configured(folder, files):
    shutil.copytree(downloaded(SAFETENSORS).source.folder(download=False), folder)
    for name, content in files.items():
        (folder / name).unlink(missing_ok=True)
        if content is not None:
            (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return str(folder)


POOLING, PROMPTS = "1_Pooling/config.json", "config_sentence_transformers.json"
ORACLE = """
import json, sys
from sentence_transformers import CrossEncoder, SentenceTransformer
text, *folders = sys.argv[1:]
models = [SentenceTransformer(folder, device="cpu") for folder in folders]
# Only `encode` applies a default prompt. The other two take a prompt that the model does not name for an empty one.
ways = [[one.encode] * 2 if one.default_prompt_name else [one.encode_query, one.encode_document] for one in models]
vectors = [[way(text).tolist() for way in own] for own in ways]
reranker = CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2", device="cpu")
logits = reranker.predict([(text, "Bees make honey."), (text, "Pumps leak.")])
print(json.dumps([vectors, logits.tolist()]))
"""


@pytest.mark.slow
def test_vectors_and_scores_are_those_of_sentence_transformers(tmp_path):
    variants = [
        {},
        {POOLING: {"embedding_dimension": 384, "pooling_mode": "cls"}},
        {
            POOLING: {
                "word_embedding_dimension": 384,
                "pooling_mode_max_tokens": True,
                "pooling_mode_mean_tokens": False,
            }
        },
        {PROMPTS: {"prompts": {"query": "question: ", "document": "text: "}}},
        {PROMPTS: {"prompts": {"usual": "sentence: "}, "default_prompt_name": "usual"}},
    ]
    text, folders = (
        "Who makes honey?",
        [configured(tmp_path / str(number), own) for number, own in enumerate(variants)],
    )
    printed = subprocess.check_output([sys.executable, "-c", ORACLE, text, *folders], text=True)
    vectors, logits = json.loads(printed.splitlines()[-1])
    for folder, (query, document) in zip(folders, vectors, strict=True):
        ours = encoder.load(Recipe.of(folder))
        assert np.array([ours.query(text), *ours.document(text)]) == pytest.approx(
            np.array([query, document]), abs=1e-3
        ), folder
    chances = [reranker.load().relevance(text, own) for own in ("Bees make honey.", "Pumps leak.")]
    assert chances == pytest.approx(1 / (1 + np.exp(-np.array(logits))), abs=0.02)


def test_a_model_that_does_not_say_how_it_pools_is_refused_until_the_user_does(collection, cli, tmp_path):
    collection.add({"id": "car", "text": NOTES["car"]})
    folder = configured(tmp_path / "model", {POOLING: None, "modules.json": None})
    assert "--pooling" in cli("spaces", "notes", "--pretrained", folder, status=1).err
    shown = cli("spaces", "notes", "--pretrained", folder, "--pooling", "first", "--query-prefix", "q: ").out
    assert "pooling is first" in shown and "'q: ' for queries" in shown


def test_prefixes_come_from_the_models_files_and_never_from_a_path(tmp_path):
    (tmp_path / "e5-small-v2").mkdir()
    assert Recipe.of(configured(tmp_path / "e5-small-v2" / "other", {}))[-2:] == ("", "")
    card = 'Use "search_query: what" and "search_document: that".'
    assert Recipe.of(configured(tmp_path / "a", {"README.md": card}))[-2:] == (
        "search_query: ",
        "search_document: ",
    )
    with pytest.raises(InvalidInput, match="--query-prefix"):
        Recipe.of(configured(tmp_path / "e5-base", {}))


def test_vectors_of_a_wrong_recipe_are_never_used_and_are_encoded_again(collection, library, tmp_path):
    collection.add({"id": id, "text": NOTES[id]} for id in ("car", "bread"))
    folder = configured(tmp_path / "model", {POOLING: {"pooling_mode": "cls"}})
    collection.encode_pretrained(folder, pooling="mean")
    with library.database.writing() as connection:
        state = collections.get(connection, "notes")
        old = {name: own for name, own in state.stored_spaces["pretrained"].items() if name != "rules"}
        collections.update(connection, state.key, spaces=json.dumps({"pretrained": old}))
    assert "do not confirm" in collection.search("automobile")["warnings"][0]
    collection.add({"id": "doctor", "text": NOTES["doctor"]})
    assert [collection.spaces()[0][name] for name in ("pooling", "documents")] == ["first", 3]
    assert collection.search(NOTES["car"], mode="pretrained")["hits"][0]["score"] == pytest.approx(
        1, abs=1e-5
    )


def test_a_cached_model_loads_by_name_with_the_hub_offline(collection, model_folder, tmp_path):
    collection.add({"id": "car", "text": NOTES["car"]})
    command = [
        sys.executable,
        "-m",
        "indexer.cli",
        "spaces",
        "notes",
        "--pretrained",
        ONNX,
        "--data",
        tmp_path / "data",
    ]
    assert "pooling is mean" in subprocess.check_output(
        command, env=os.environ | {"HF_HUB_OFFLINE": "1"}, text=True
    )


def test_a_cross_encoder_puts_the_answer_before_the_echo(collection, cli, model_folder):
    texts = {
        "echo": "How many people live in Berlin? Many people ask.",
        "answer": "Berlin has 3.7 million inhabitants.",
    }
    collection.add({"id": id, "text": text} for id, text in texts.items())
    collection.add({"id": n, "text": f"People like number {n}."} for n in range(30))
    question = "How many people live in Berlin?"
    assert first(collection, question) == "echo"
    whole = cli("search", "notes", question, "--rerank", "--limit", 40, "--json").json()["hits"]
    assert whole[0]["id"] == "answer" == collection.passages(question, rerank=True)["passages"][0]["id"]
    assert len(whole) == 32 and [hit["score"] for hit in whole] == sorted(
        (hit["score"] for hit in whole), reverse=True
    )
    assert collection.search(question, rerank=True, offset=15)["hits"] == whole[15:25]


def test_what_cannot_be_run_is_refused_before_training(trained, tmp_path, cli):
    (tmp_path / "pytorch_model.bin").write_bytes(b"pickle")
    assert "Pickled weights are never loaded" in cli("train", "notes", "--pretrained", tmp_path, status=1).err
    assert "There is no folder" in cli("spaces", "notes", "--pretrained", tmp_path / "nowhere", status=1).err
    assert len(trained.models()) == 1
