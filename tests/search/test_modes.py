import json

import numpy as np
import pytest

from retrieval.errors import Conflict, InvalidInput, NotFound
from tests import corpus
from tests.corpus import ids
from tests.helpers import copy_model

CODE_MODES = ["topic", "detail", "hash", "lsa"]
MODES = ["hybrid", "keyword", *CODE_MODES]
BEES = "honey hive queen pollen nectar swarm"


def labels(reply):
    return [label for hit in reply["hits"] for label in hit["labels"]]


@pytest.mark.parametrize("mode", MODES)
def test_finds_the_topic(trained, mode):
    for reply in (trained.search(BEES, mode=mode), trained.similar("d1", mode=mode)):
        assert (reply["mode"], reply["model"]) == (mode, 1)
        assert labels(reply) == ["bees"] * 10


@pytest.mark.parametrize("space", ["topic", "detail", "lsa"])
def test_code_search_equals_brute_force(trained, space):
    documents = corpus.documents() + corpus.documents(30, seed=1, prefix="new")
    trained.add(documents)
    trained.delete([document["id"] for document in documents[::7]])
    del documents[::7]
    codes, query = trained.encode(documents, space), trained.encode(BEES, space)[0]
    cosines = codes @ query / np.linalg.norm(codes, axis=1) / np.linalg.norm(query)
    expected = dict(zip((document["id"] for document in documents), cosines, strict=True))
    reply = trained.search(BEES, mode=space, limit=25)
    assert reply["total"] == len(documents)
    assert [hit["score"] for hit in reply["hits"]] == pytest.approx(np.sort(cosines)[::-1][:25], abs=1e-5)
    assert all(hit["score"] == pytest.approx(expected[hit["id"]], abs=1e-5) for hit in reply["hits"])


@pytest.mark.parametrize("mode", MODES)
def test_nothing_known_finds_nothing(trained, mode):
    for query in ("!!!", "the of and", "zorblat"):
        assert trained.search(query, mode=mode)["hits"] == []
    assert bool(trained.search("zorblat", mode=mode)["warnings"]) == (mode in CODE_MODES)
    reply = trained.search("zorblat pump", mode=mode)
    assert reply["unknown_terms"] == ["zorblat"]
    assert ids(reply) == ids(trained.search("pump", mode=mode)) != []


@pytest.mark.parametrize("mode", MODES)
def test_empty_documents_are_kept_but_never_rank(trained, mode):
    trained.add(
        [{"id": "empty", "text": ""}, {"id": "marks", "text": "???"}, {"id": "full", "text": "pump seal"}]
    )
    reply = trained.search("pump seal", mode=mode, limit=1000, explain=True)
    json.dumps(reply, allow_nan=False)
    assert {"empty", "marks", "full"} & set(ids(reply)) == {"full"}
    assert trained.get("empty")["text"] == ""
    assert trained.similar("empty", mode=mode)["hits"] == []


def test_fewer_documents_than_the_limit_and_none(trained):
    for left in (["d0", "d1", "d2"], []):
        trained.delete(filter={"id": {"$nin": left}})
        for mode in CODE_MODES:
            assert sorted(ids(trained.search(BEES, mode=mode, limit=10))) == left


@pytest.mark.parametrize("mode", CODE_MODES)
def test_filters_apply_before_ranking(trained, mode):
    trained.add(corpus.documents(800, seed=2, prefix="more"))
    far = ["d0", "d4", "more8", "more12", "more16"]
    assert sorted(ids(trained.search(BEES, mode=mode, filter={"id": {"$in": far}}))) == sorted(far)


@pytest.mark.parametrize("mode", MODES)
def test_pages_join_up_through_ties_and_past_the_pool(trained, mode):
    trained.add({"id": f"copy{n}", "text": "pump seal valve report"} for n in range(30))
    trained.add(corpus.documents(500, seed=3, prefix="more"))
    query = "pump seal report week"
    whole = trained.search(query, mode=mode, limit=600)
    starts = [*range(0, 60, 10), *range(60, 600, 90)]
    pages = [
        trained.search(query, mode=mode, offset=start, limit=end - start)
        for start, end in zip(starts, [*starts[1:], 600], strict=True)
    ]
    assert [hit for page in pages for hit in page["hits"]] == whole["hits"]
    assert {page["total"] for page in pages} == {whole["total"]}
    assert len(set(ids(whole))) == min(600, whole["total"])
    scores = [hit["score"] for hit in whole["hits"]]
    assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize("mode", MODES)
def test_a_hit_is_always_its_own_document(trained_library, trained, mode):
    texts = {"a": "orbit rocket", "b": "invoice tax", "c": "honey queen wax"}
    trained.add({"id": id, "text": text, "kind": "new"} for id, text in texts.items())
    trained.delete("a")
    for _ in range(2):
        hit = trained.search(texts["c"], mode=mode, filter={"kind": "new"})["hits"][0]
        assert (hit["id"], hit["snippet"]) == ("c", texts["c"])
        trained.add({"id": "a", "text": texts["a"], "kind": "new"})
        trained_library.close()


def test_new_words_and_identifiers_come_first(trained):
    trained.add(
        [{"id": "new", "text": "glimmerite gasket recall"}, {"id": "part", "text": "KX-4471 invoice"}]
    )
    trained.add({"id": "alien", "text": "vexillum quorl"})
    for query, id in [
        ("glimmerite", "new"),
        ("KX-4471", "part"),
        ("pump KX-4471", "part"),
        ("quorl honey", "alien"),
    ]:
        assert ids(trained.search(query))[0] == id


@pytest.mark.parametrize("mode", ["hybrid", "keyword", "detail"])
def test_a_long_document_is_found_by_its_last_page(trained, mode):
    body = " ".join(document["text"] for document in corpus.documents(2000, seed=4)[3::4])
    ending = " ".join(["comet probe moon apiary smoker larva"] * 20)
    trained.add({"id": "long", "text": f"{body} {ending}"})
    reply = trained.search("comet probe moon apiary smoker larva", mode=mode, limit=3)
    assert "long" in ids(reply)
    assert "apiary" in reply["hits"][ids(reply).index("long")]["snippet"]


def test_hybrid_reaches_documents_without_the_query_word(trained):
    by_keyword, reply = trained.search("apiary", mode="keyword"), trained.search("apiary", limit=50)
    assert reply["total"] > by_keyword["total"]
    assert set(labels(reply)) == {"bees"}


def test_min_score_cuts_the_tail(trained):
    reply = trained.search("honey report", min_score=0.4, limit=200)
    assert set(labels(reply)) == {"bees"}
    assert reply["total"] == len(reply["hits"]) < trained.search("honey report")["total"]


def test_min_score_finds_five_notes_among_five_hundred(trained):
    trained.delete(filter={"id": {"$exists": True}})
    others = corpus.documents(2000, seed=5)
    trained.add(others[3::4] + others[1:20:4])
    reply = trained.search("report on honey from the hive and the queen bee", min_score=0.3, limit=100)
    assert labels(reply) == ["bees"] * 5


def test_the_order_of_tied_documents_moves_no_measure(trained):
    copies = [{"id": f"copy{n}", "text": "pump seal valve glimmerite"} for n in range(240)]
    trained.add(copies)
    halves = [{"q": dict.fromkeys((copy["id"] for copy in part), 1)} for part in (copies[:120], copies[120:])]
    for qrels in halves:
        report = trained.evaluate(queries={"q": "pump glimmerite"}, qrels=qrels)
        assert report["systems"][0]["measures"]["nDCG@10"]["mean"] == pytest.approx(0.5)


def test_examples_for_and_against(trained):
    mixed = {"text": "honey hive queen orbit rocket launch"}
    for against, wanted in (("d1", "space"), ({"text": corpus.TOPICS["space"]}, "bees")):
        assert labels(trained.similar(mixed, against)) == [wanted] * 10
    assert not {"d1", "d5", "d9"} & set(ids(trained.similar(["d1", "d5"], ["d9"], limit=200)))
    with pytest.raises(NotFound, match="nobody"):
        trained.similar("nobody")
    with pytest.raises(InvalidInput, match="positive"):
        trained.similar([], ["d1"])


@pytest.mark.parametrize("mode", MODES)
def test_signals_add_up_to_the_score(trained, mode):
    for hit in trained.search(BEES, mode=mode, explain=True)["hits"]:
        why = hit["explain"]
        assert sum(why["signals"].values()) == pytest.approx(hit["score"], abs=1e-5)
        assert set(why["matched_terms"]) == set(BEES.split()) & set(
            f"{hit['title']} {hit['snippet']}".lower().replace(".", "").split()
        )
        assert why["topic_words"][0] in corpus.TOPICS["bees"]


def test_collapses_near_duplicates(trained):
    text = " ".join(corpus.TOPICS.values())
    trained.add({"id": f"copy{n}", "text": f"{text} glimmerite {n}"} for n in range(5))
    trained.add({"id": "other", "text": "glimmerite pump"})
    reply = trained.search("glimmerite", collapse=True)
    assert {hit["id"]: len(hit["duplicates"]) for hit in reply["hits"]} == {"other": 0, "copy0": 4}
    assert (reply["total"], reply["total_exact"]) == (2, True)


def test_fields_choose_what_a_hit_holds(trained):
    assert set(trained.search(BEES, fields=["text"])["hits"][0]) == {"id", "score", "text"}


def test_related_words(trained):
    related = [found["word"] for found in trained.related("honey", 5)]
    assert len(related) == 5
    assert set(related[:3]) <= set(corpus.TOPICS["bees"].split()) - {"honey"}
    assert trained.related("zorblat") == []


def test_a_word_that_is_gone_is_no_longer_related(trained):
    word = trained.related("honey", 5)[0]["word"]
    trained.delete(filter={"$text": word})
    related = [found["word"] for found in trained.related("honey", 5)]
    assert len(related) == 5 and word not in related


def test_an_inactive_model_can_be_deleted(trained_library, trained, cli):
    trained.activate(copy_model(trained))
    with pytest.raises(Conflict, match="active"):
        trained.delete_model(2)
    trained.activate(1)
    cli("models", "notes", "--delete", 2)
    assert [model["version"] for model in trained.models()] == [1]
    assert not list(trained_library.cache.glob("*/vectors-2-*"))
    for call in (trained.activate, trained.delete_model):
        with pytest.raises(NotFound):
            call(2)
    assert copy_model(trained) == 3, "a number is never given twice"
    assert trained_library.verify()["ok"] and trained.search(BEES)["model"] == 1


def test_topics_and_the_map_cover_the_collection(trained):
    topics = trained.topics()
    assert sum(topic["documents"] for topic in topics) == 200
    members = trained.documents(filter={"topic": topics[0]["topic"]}, limit=200)["documents"]
    assert len(members) == topics[0]["documents"]
    assert topics[0]["words"][0] in corpus.TOPICS[members[0]["labels"][0]]
    for space in ("map", "lsa"):
        points = trained.map(space)
        expected = trained.encode(corpus.documents(), space)[:, :2]
        assert np.column_stack([points["x"], points["y"]]) == pytest.approx(
            expected, abs=float(abs(expected).max()) / 1000
        )


def test_encode_gives_a_row_for_each_text(trained):
    codes = trained.encode(["pump seal", "zorblat", ""], "topic")
    assert (codes.shape, codes.dtype, codes.any(axis=1).tolist()) == (
        (3, 10),
        np.float32,
        [True, False, False],
    )
    bits = trained.encode([{"title": "pump"}], "hash")
    assert (bits.shape, bits.dtype) == ((1, 4), np.uint8)


def test_status_shows_drift(trained):
    assert trained.status()["advice"] is None
    trained.add({"text": "glimmerite gasket recall"})
    assert trained.status()["drift"]["new_documents"] == 1
    assert not trained.status()["drift"]["retrain"]
    trained.add({"text": f"glimmerite quorl {n}"} for n in range(25))
    assert trained.status()["drift"]["retrain"]
    assert "nearfold train notes" in trained.status()["advice"]
