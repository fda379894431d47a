import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics.pairwise import cosine_similarity

import indexer
from retrieval.errors import Conflict
from retrieval.evaluation.baselines import baselines
from retrieval.evaluation.same_topic import same_topic
from retrieval.evaluation.topic_report import Material, topic_report
from retrieval.text.analyzer import Analyzer
from tests import corpus


@pytest.fixture
def report_on(oracle, train_texts):
    def report_on(documents, models=None, seen=0, source="test", **options):
        models = models or {1: oracle}
        return topic_report(
            "news", models, lambda _: Material(train_texts), documents, {1: seen}, source, **options
        )

    return report_on


def test_baselines_equal_scikit_learn(train_texts, documents):
    train, texts = train_texts[:55], [document["text"] for document in documents]
    tfidf, counts = TfidfVectorizer(sublinear_tf=True).fit(train), CountVectorizer().fit(train)
    on_tfidf = TruncatedSVD(50, algorithm="arpack", random_state=0).fit(tfidf.transform(train))
    on_logs = TruncatedSVD(10, algorithm="arpack", random_state=0).fit(counts.transform(train).log1p())
    expected = {
        "TF-IDF": tfidf.transform(texts),
        "LSA-50 on TF-IDF": on_tfidf.transform(tfidf.transform(texts)),
        "Papers' LSA-10": on_logs.transform(counts.transform(texts).log1p()) / on_logs.singular_values_,
    }
    found = {baseline.name: baseline.codes for baseline in baselines(Analyzer(), train, texts)}
    assert found.keys() == {*expected, "Papers' LSA-50", "LSA-10 on TF-IDF"}
    for name, codes in expected.items():
        np.testing.assert_allclose(cosine_similarity(found[name]), cosine_similarity(codes), atol=1e-3)


@pytest.mark.parametrize(("train", "rank"), [([], 0), (["", "the"], 0), (["pump seal"] * 3, 1), (["1 2"], 1)])
def test_baselines_fit_on_next_to_nothing(train, rank):
    codes = next(baselines(Analyzer(), train, ["pump 1", "zorblat"])).codes
    assert np.count_nonzero(codes, axis=1).tolist() == [rank, 0]


def test_a_win_is_reported_with_the_models_facts(report_on, documents, oracle):
    report = report_on(documents)
    assert json.loads(json.dumps(report, allow_nan=False)) == report
    assert report["verdict"].startswith(
        "Model 1's autoencoder beat LSA-50 on TF-IDF, the best baseline: P@10"
    )
    assert report["models"] == [{"version": 1, "preset": "default", "sample": 150, "seed": 7, "seen": 0}]
    assert report["notes"] == ["Model 1 saw none of the 240 test documents in training."]
    texts, labels = ([document[field] for document in documents] for field in ("text", "labels"))
    for system, space, size in zip(report["systems"], ["topic", "hash"], [16, 1], strict=False):
        expected = same_topic(oracle.encode(texts, space), labels).mean("MAP")
        assert (system["measures"]["MAP"]["mean"], system["bytes"]) == (
            pytest.approx(expected, abs=2e-3),
            size,
        )
    assert [len(points) for points in report["maps"]["points"].values()] == [240, 240]


def test_a_loss_is_reported(report_on, documents, untrained):
    report = report_on(documents, {1: untrained})
    assert report["verdict"].startswith("Model 1's autoencoder lost to")
    assert report["comparisons"][-1]["outcome"] == "behind"


def test_a_better_space_is_named(report_on, documents, untrained, oracle):
    model = replace(untrained, encoders=untrained.encoders | {"detail": oracle.encoder("topic")})
    verdict = report_on(documents, {1: model})["verdict"]
    assert "It lost to Papers' LSA-4, the best of its size" in verdict
    assert "Model 1's detail code scored highest" in verdict


def test_the_better_of_two_models_leads(report_on, documents, untrained, oracle):
    report = report_on(documents, {1: untrained, 2: oracle})
    assert report["verdict"].startswith("Model 2's autoencoder beat")
    assert "It beat Model 1's autoencoder" in report["verdict"]
    assert report["maps"]["model"] == 2


def test_identical_texts_are_within_noise(report_on, documents):
    report = report_on([document | {"text": "t1 t150"} for document in documents[:12]])
    assert "was within noise of" in report["verdict"]
    assert {row["outcome"] for row in report["comparisons"]} == {"within noise"}


def test_input_order_changes_nothing(report_on, documents):
    assert report_on(documents[:60]) == report_on(documents[59::-1])


def test_what_was_seen_or_not_scored_is_stated(report_on, documents):
    odd = [
        {"text": "t1"},
        {"text": "t1", "labels": ["all", "lone"]},
        {"text": "", "labels": ["all", "topic 0"]},
    ]
    tagged = [document | {"labels": [*document["labels"], "all"]} for document in documents[:20]]
    report = report_on(tagged + odd, seen=23, source="collection")
    assert (report["documents"], report["queries"], len(report["maps"]["groups"])) == (22, 21, 21)
    parts = [
        "saw all of the 23",
        "'all' was ignored",
        "1 document was left",
        "shares no label",
        "knows no term",
    ]
    assert [part in note for part, note in zip(parts, report["notes"], strict=True)] == [True] * 5


@pytest.mark.parametrize(
    ("labels", "fault"),
    [
        ([], "None of"),
        ([[], []], "None of"),
        ([["a"], ["b"]], "No two"),
        ([["a"], ["a", "b"], []], "share 'a'"),
    ],
)
def test_useless_labels_say_what_is_needed(report_on, labels, fault):
    with pytest.raises(Conflict, match=f"{fault}.*--test"):
        report_on([{"text": "t1", "labels": own} for own in labels])


def test_progress_can_cancel(report_on, documents):
    def cancel(step):
        if step.stage.startswith("Scoring"):
            raise TimeoutError

    with pytest.raises(TimeoutError):
        report_on(documents, progress=cancel)


def test_baselines_learn_from_what_the_leading_model_learned_from(trained):
    indexer.train(trained, holdout=0.5, activate=False)
    report = trained.evaluate(models=[2, 1])
    leader = int(report["verdict"].split("'")[0].split()[1])
    assert [model["seen"] for model in report["models"]] == [0, 100]
    assert report["baseline_sample"] == {1: 200, 2: 100}[leader]
    assert f"no verdict on model {3 - leader}" in report["verdict"]
    assert not any(f"Model {3 - leader}" in row["against"] for row in report["comparisons"])


def test_there_is_no_verdict_when_the_models_texts_are_gone(trained):
    gone = corpus.documents(100)
    trained.delete([document["id"] for document in gone])
    report = trained.evaluate(gone)
    assert report["verdict"].startswith("Model 1's autoencoder scored MAP")
    assert "no verdict on the baselines" in report["verdict"] and "beat" not in report["verdict"]
    assert all(row["against"].startswith("Model 1") for row in report["comparisons"])
