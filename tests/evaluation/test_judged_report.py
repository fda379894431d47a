import json

import ir_measures
import numpy as np
import pytest
from ir_measures import AP, RR, P, R, nDCG

from retrieval.errors import InvalidInput
from retrieval.evaluation.judged_report import MEASURES, judged_report, trec_run_lines


def report_on(runs, qrels, queries=None, missing=0):
    queries = queries or {query: query for query in qrels}
    return judged_report("c", lambda text, mode: runs[mode][text], list(runs), queries, qrels, missing, None)


def noisy_run(qrels, noise):
    random = np.random.default_rng(0)
    return {
        query: sorted(
            ((f"d{n}", np.float32(grades.get(f"d{n}", 0) + random.normal(0, noise))) for n in range(150)),
            key=lambda hit: -hit[1],
        )
        for query, grades in qrels.items()
    }


@pytest.fixture
def qrels():
    random = np.random.default_rng(1)
    return {
        f"q{q}": {f"d{n}": int(random.integers(4)) for n in random.integers(170, size=12)} for q in range(30)
    }


def test_measures_equal_ir_measures_on_the_exported_run(qrels):
    qrels["q1"] = {"d1": 0}
    runs = {"hybrid": noisy_run(qrels, 1) | {"q0": []}, "keyword": noisy_run(qrels, 3)}
    report = report_on(runs, qrels, {query: query for query in [*qrels, "unjudged"]}, missing=2)
    report = json.loads(json.dumps(report, allow_nan=False))

    measures = [nDCG @ 10, AP, RR, P @ 10, R @ 100, R @ 1000]
    expected = ir_measures.calc_aggregate(
        measures, qrels, ir_measures.read_trec_run("\n".join(trec_run_lines(report)))
    )
    found = report["systems"][0]["measures"]
    assert [found[name]["mean"] for name in MEASURES] == pytest.approx(
        [expected[m] for m in measures], abs=1e-5
    )
    assert report["queries"] == 30
    assert [note.split(",")[0].split(".")[0] for note in report["notes"]] == [
        "2 judged documents are not in the collection",
        "1 query has no relevant document",
        "Hybrid search found nothing for 1 query",
    ]


@pytest.mark.parametrize(("noise", "verb"), [(1, "beat"), (2, "was within noise of"), (9, "lost to")])
def test_the_verdict_goes_either_way(qrels, noise, verb):
    report = report_on({"hybrid": noisy_run(qrels, noise), "keyword": noisy_run(qrels, 2)}, qrels)
    assert report["verdict"].startswith(f"Hybrid search {verb} BM25: nDCG@10")


def test_the_verdict_names_a_better_mode(qrels):
    runs = {mode: noisy_run(qrels, noise) for mode, noise in [("hybrid", 2), ("keyword", 9), ("detail", 0.5)]}
    assert "It lost to Detail search, the best mode" in report_on(runs, qrels)["verdict"]


def test_the_order_of_ties_is_no_help():
    hits = [("a", 1.0), ("b", 1.0)]
    report = report_on({"hybrid": {"q": hits}, "keyword": {"q": hits[::-1]}}, {"q": {"a": 1}})
    assert [system["measures"]["MRR"]["mean"] for system in report["systems"]] == [0.75, 0.75]


def test_padded_topic_numbers_match_and_absent_queries_are_named():
    report = report_on(
        {"keyword": {"pump": [("a b", 2.0)]}}, {"51": {"a b": 1}, "52": {"a": 1}}, {"051": "pump"}
    )
    assert report["verdict"].startswith("BM25 scored nDCG@10 1.000")
    assert "'52'" in report["notes"][0]
    assert list(trec_run_lines(report)) == ["51 Q0 a%20b 1 2.0 nearfold-keyword"]


def test_files_that_do_not_belong_together_are_refused():
    with pytest.raises(InvalidInput, match=r"\['q1'\].*\['7'\]"):
        report_on({"keyword": {}}, {"7": {"a": 1}}, {"q1": "pump"})
