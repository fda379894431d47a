"""Scores are a function of what a collection holds, and not of how it came to hold it."""

import bm25s
import pytest

from retrieval import Library
from retrieval.engine.local.term_segment import TermSegment
from retrieval.text.analyzer import Analyzer
from tests import corpus, real_text
from tests.corpus import ids

pytestmark = pytest.mark.sqlite


def scores(collection, query, **parameters):
    return {
        hit["id"]: hit["score"]
        for hit in collection.search(query, limit=5000, fields=[], **parameters)["hits"]
    }


def test_scores_equal_bm25s_on_real_text_through_edits_deletions_and_merges(library, collection, monkeypatch):
    monkeypatch.setattr(TermSegment, "MOST_WEIGHT", 12_000)
    texts = real_text.documents(1050)
    for start, end in [(0, 500), (500, 750), (750, 1000), (1000, 1005)]:
        collection.add(texts[start:end], language="en")
        collection.delete([one["id"] for one in texts[start:end:3]])
    collection.add(new | {"id": old["id"]} for old, new in zip(texts[1::40], texts[1005:], strict=False))
    documents = list(collection.export())
    assert len(collection.index.view().searcher.terms.parts) > 2
    reference = bm25s.BM25(k1=1.2, b=0.75)
    reference.index([Analyzer().terms(f"{d['title']}\n{d['text']}") for d in documents], show_progress=False)
    for query in (
        "raise an exception",
        "return a sorted list of strings",
        "class attribute lookup",
        "encoding",
    ):
        theirs = reference.get_scores(Analyzer().terms(query))
        expected = {
            d["id"]: score / theirs.max() for d, score in zip(documents, theirs, strict=True) if score
        }
        assert scores(collection, query) == pytest.approx(expected, abs=2e-6)
    assert library.verify()["collections"][0]["repaired"] == []


@pytest.mark.parametrize("mode", ["keyword", "hybrid"])
def test_deleted_documents_leave_no_trace_on_any_replica(trained_library, trained, tmp_path, mode):
    query = "glimmerite report"
    trained.add({"id": "best", "text": "glimmerite pump"})
    before = scores(trained, query, mode=mode)
    trained.add({"id": f"x{n}", "text": f"glimmerite report {'pump ' * (n % 50)}"} for n in range(600))
    assert ids(trained.search(query, mode=mode))[0] != "best"
    trained.delete([f"x{n}" for n in range(600)])
    with Library(tmp_path / "replica", f"sqlite:///{trained_library.database.file}") as replica:
        for asked in (trained, replica.collection("notes")):
            assert scores(asked, query, mode=mode) == before
            assert ids(asked.search(query, mode=mode))[0] == "best"


def test_the_best_few_are_those_of_the_whole_order(trained):
    whole = ids(trained.search("pump honey week", mode="keyword", limit=200))
    for count in (1, 5, 16, 24, 25, 100):
        assert ids(trained.search("pump honey week", mode="keyword", limit=count)) == whole[:count]


def test_a_new_language_is_searched_before_a_model_has_it(trained):
    before = scores(trained, "honey queen", mode="detail")
    trained.create(language="de")
    assert scores(trained, "honey queen", mode="detail") == pytest.approx(before, abs=1e-5)
    trained.add({"id": "houses", "text": "Häusern pump"})
    assert ids(trained.search("Haus pump"))[0] == "houses"


def test_a_total_under_a_filter_is_exact(collection):
    documents = corpus.documents(400)
    collection.add(documents)
    expected = sum("report" in one["text"] and one["metadata"]["year"] >= 2020 for one in documents)
    reply = collection.search("report", filter={"year": {"$gte": 2020}})
    assert (reply["total"], reply["total_exact"]) == (expected, True)
