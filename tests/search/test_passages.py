"""Passages across a collection, confidence, and tuning."""

import json
import random

import pytest

from retrieval.errors import Conflict, InvalidInput
from retrieval.text.passages import passages_of
from tests import corpus, real_text

pytestmark = pytest.mark.sqlite
CODE = "```sh\n# not a heading\nwidget install --frozen\n\n" + "echo waiting\n" * 30 + "```"
GUIDE = f"""# Widget

Widget builds things.

## Installing

Install it with the frozen lock file.

{CODE}

## Caching

### Clearing

Run `widget prune` to empty the cache. It keeps what is in use.

Removing
--------

Delete the folder.
"""


def test_passages_follow_headings_and_keep_code_whole():
    found = [(GUIDE[start:end], headings) for start, end, headings in passages_of(GUIDE, 200)]
    assert found == [
        ("# Widget\n\nWidget builds things.", ("Widget",)),
        ("## Installing\n\nInstall it with the frozen lock file.", ("Widget", "Installing")),
        (CODE, ("Widget", "Installing")),
        (
            "### Clearing\n\nRun `widget prune` to empty the cache. It keeps what is in use.",
            ("Widget", "Caching", "Clearing"),
        ),
        ("Removing\n--------\n\nDelete the folder.", ("Widget", "Removing")),
    ]


def test_the_best_passage_of_the_collection_by_every_door(trained, client, cli):
    trained.add(
        [
            {"id": "guide", "text": GUIDE, "shelf": 1},
            {"id": "scan", "text": "Minutes.\fThe cache was full.\f"},
        ]
    )
    question = "how do I empty the cache"
    reply = trained.passages(question, limit=2)
    first, second = reply["passages"]
    assert (
        first["headings"] == ["Widget", "Caching", "Clearing"]
        and GUIDE[first["start"] : first["end"]] == first["text"]
    )
    assert (second["id"], second["page"], second["text"]) == ("scan", 2, "The cache was full.")
    assert client.post("/v1/collections/notes/passages", json={"q": question, "limit": 2}).json == reply
    assert cli("passages", "notes", question, "--limit", 2, "--json").json() == reply
    assert "guide > Widget > Caching > Clearing" in cli("passages", "notes", question).out
    assert {one["id"] for one in trained.passages(question, filter={"shelf": 1})["passages"]} == {"guide"}
    trained.delete("guide")
    assert trained.passages(question)["passages"][0]["id"] == "scan"
    with pytest.raises(InvalidInput):
        trained.passages(" ")


def test_a_passage_deep_in_a_long_text_is_found_once(collection):
    paragraphs = [one["text"] for one in real_text.documents(900)]
    paragraphs[700] = (
        "Filler is here. " * 80 + "The glimmerite valve was torn on Monday. " + "Filler is there. " * 80
    )
    collection.add({"text": "\n\n".join(paragraphs)})
    found = collection.passages("when was the glimmerite valve torn", characters=300)["passages"]
    assert ["torn on Monday" in one["text"] for one in found] == [True] and len(found[0]["text"]) <= 300


def test_confidence_says_when_there_is_no_answer(collection, cli):
    collection.add(real_text.documents(1000))
    answered = ["how do I raise an exception", "what does the global statement do", "slicing a sequence"]
    foreign = ["how long should bread dough rise", "which order do the planets come in", "zorblat"]
    for question in (*answered, *foreign):
        found = collection.search(question)["confidence"]
        assert found == collection.passages(question)["confidence"] and (found > 0.5) == (
            question in answered
        ), question
    assert "may hold no answer" in cli("search", "notes", foreign[0]).err
    assert collection.search(answered[0], filter={"id": "nobody"})["confidence"] == 0


def test_confidence_is_the_same_in_every_mode(trained):
    assert (
        len(
            {
                trained.search("honey from the queen", mode=mode)["confidence"]
                for mode in ("hybrid", "keyword", "topic")
            }
        )
        == 1
    )
    assert trained.similar("d1")["confidence"] is None


def judged_by_title(trained):
    """Each query matches one title and one text, and these users want whichever comes second now."""
    rng, queries = random.Random(0), {}
    for number in range(40):
        words = " ".join(f"{rng.choice(['glim', 'zorb'])}{letter}{number}x" for letter in "ab")
        filler = corpus.documents(1, seed=number)[0]["text"]
        trained.add(
            [
                {"id": f"t{number}", "title": words, "text": filler},
                {"id": f"b{number}", "text": f"{filler} {words} and {words}"},
            ]
        )
        queries[f"q{number}"] = words
    return queries, {query: {trained.search(text)["hits"][1]["id"]: 1} for query, text in queries.items()}


def test_tuned_weights_are_kept_only_if_they_win(trained, trained_library, cli, tmp_path):
    queries, qrels = judged_by_title(trained)
    as_now = {query: {trained.search(text)["hits"][0]["id"]: 1} for query, text in queries.items()}
    assert not trained.tune(queries, as_now)["kept"] and not trained.untune()["had_weights"]
    (tmp_path / "q.jsonl").write_text(
        "".join(json.dumps({"_id": id, "text": text}) + "\n" for id, text in queries.items())
    )
    (tmp_path / "qrels.txt").write_text(
        "".join(f"{query} 0 {id} 1\n" for query, own in qrels.items() for id in own)
    )
    result = cli(
        "tune", "notes", "--queries", tmp_path / "q.jsonl", "--qrels", tmp_path / "qrels.txt", "--json"
    ).json()
    assert result["kept"] and result["after"] > result["before"] + 0.1
    [hit] = trained.search(queries["q3"], limit=1, explain=True)["hits"]
    assert hit["id"] in qrels["q3"] and sum(hit["explain"]["signals"].values()) == pytest.approx(
        hit["score"], abs=1e-5
    )
    trained_library.restore(trained_library.backup(tmp_path / "backup.db")["file"], force=True)
    assert trained.search(queries["q3"])["hits"][0]["id"] in qrels["q3"]
    cli("tune", "notes", "--reset")
    assert trained.search(queries["q3"])["hits"][0]["id"] in as_now["q3"]


def test_tuning_names_what_it_lacks(trained, trained_library):
    with pytest.raises(InvalidInput, match="0 of these 1 do"):
        trained.tune({"q": "honey"}, {"q": {"nobody": 1}})
    (bare := trained_library.collection("bare")).add({"text": "honey"})
    with pytest.raises(Conflict, match="needs a model"):
        bare.tune({"q": "honey"}, {})
