import tracemalloc

import ir_measures
import numpy as np
import pytest
from ir_measures import AP, P
from scipy.sparse import csr_matrix
from scipy.stats import ttest_rel
from sklearn.metrics.pairwise import cosine_similarity

from retrieval.errors import InvalidInput
from retrieval.evaluation.results import interval, paired_difference
from retrieval.evaluation.same_topic import same_topic


def clusters(count, seed=0, dimensions=8):
    """Codes near one of five centres, labelled by it; one in four has a second label."""
    random = np.random.default_rng(seed)
    topics = random.integers(5, size=count)
    codes = (2 * np.eye(dimensions)[topics] + random.normal(size=(count, dimensions))).astype(np.float32)
    return codes, [[t, 10 + row % 3] if row % 4 == 0 else [t] for row, t in enumerate(topics.tolist())]


def means(result):
    return [result.mean(measure) for measure in result.values]


@pytest.mark.parametrize("form", [np.asarray, csr_matrix])
@pytest.mark.parametrize("separate", [False, True])
def test_equals_ir_measures(form, separate):
    codes, labels = clusters(110)
    others, other_labels = clusters(130, seed=1) if separate else (codes, labels)
    cosines = cosine_similarity(codes, others)
    rows = {q: [d for d in range(len(others)) if separate or d != q] for q in range(len(codes))}
    run = {str(q): {str(d): float(cosines[q, d]) for d in rows[q]} for q in rows}
    qrels = {str(q): {str(d): 1 for d in rows[q] if {*labels[q]} & {*other_labels[d]}} for q in rows}
    expected = ir_measures.calc_aggregate([P @ 10, P @ 100, AP], qrels, run)

    result = same_topic(form(codes), labels, (form(others), other_labels) if separate else None)

    assert means(result) == pytest.approx([expected[P @ 10], expected[P @ 100], expected[AP]], abs=1e-5)
    assert result.curve.precision[result.curve.depths == 10] == pytest.approx(result.mean("P@10"), abs=1e-6)
    assert result.curve.recall[-1] == pytest.approx(1)


def test_hamming_ranks_as_the_cosine_of_signs():
    codes, labels = clusters(200, dimensions=40)
    packed = same_topic(np.packbits(codes > 0, axis=1), labels)
    assert means(packed) == pytest.approx(means(same_topic(np.sign(codes), labels)))


def test_input_order_moves_nothing():
    codes, labels = clusters(300)
    codes = codes.round()
    order = np.argsort([own[0] for own in labels])
    before, after = same_topic(codes, labels), same_topic(codes[order], [labels[row] for row in order])
    for measure, values in before.values.items():
        assert values[order] == pytest.approx(after.values[measure], abs=1e-12)


def test_rounding_noise_does_not_break_ties():
    codes = np.tile(np.float32([0.3, -1.7, 0.9]), (40, 1))
    codes[20:, 0] = np.nextafter(codes[0, 0], 1)
    result = same_topic(np.float32([[1, 0, 0]]), [["b"]], (codes, [["a"]] * 20 + [["b"]] * 20))
    assert result.mean("P@10") == pytest.approx(0.5)


def test_zero_codes_rank_last_and_query_at_chance():
    codes = np.float32([[1, 0], [0, 0], [-1, 0], [-1, 0.1]])
    result = same_topic(codes, [["a"], ["a"], ["b"], ["b"]], depths=[2])
    assert result.values["P@2"][:2].tolist() == pytest.approx([0, 1 / 3])


def test_queries_with_nothing_relevant_are_not_scored():
    result = same_topic(np.eye(4), [["a"], ["a"], ["alone"], []])
    assert np.isnan(result.values["MAP"]).tolist() == [False, False, True, True]
    assert result.mean("P@100") == pytest.approx(1 / 3, abs=1e-6)


@pytest.mark.parametrize("tied", [False, True])
def test_sampling_keeps_precision_for_every_query(tied):
    codes, labels = clusters(600)
    codes = np.sign(codes) if tied else codes
    whole, sampled = (same_topic(codes, labels, depths=[1, 5], curve_queries=n) for n in (600, 50))
    assert sampled.values["P@5"] == pytest.approx(whole.values["P@5"])
    assert np.count_nonzero(~np.isnan(sampled.values["MAP"])) == 50


def test_memory_stays_far_below_the_score_matrix():
    queries, database = clusters(1500), clusters(40_000)
    tracemalloc.start()
    same_topic(*queries, database, curve_queries=5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1500 * 40_000 * 8 / 5


@pytest.mark.parametrize(
    ("codes", "labels", "message"),
    [
        (np.eye(2), [["a"], ["b"]], "shares a label"),
        (np.eye(2), ["ab", "ba"], "as a list"),
        (np.eye(3), [["a"], ["a"]], "a code for each"),
        (np.full((2, 2), np.nan), [["a"], ["a"]], "NaN"),
    ],
)
def test_bad_input_is_named(codes, labels, message):
    with pytest.raises(InvalidInput, match=message):
        same_topic(codes, labels)


def test_paired_difference_equals_scipy():
    ours, theirs = np.random.default_rng(0).random((2, 30))
    expected = ttest_rel(ours, theirs)
    found = paired_difference(np.append(ours, np.nan), np.append(theirs, np.nan))
    assert found["p"] == pytest.approx(expected.pvalue, rel=1e-3)
    assert [found["low"], found["high"]] == pytest.approx(list(expected.confidence_interval()), abs=1e-6)


def test_equal_systems_and_lone_queries_claim_nothing():
    assert paired_difference(np.ones(5), np.ones(5))["p"] == 1
    assert interval(np.array([0.5])) == {"mean": 0.5, "low": 0, "high": 1}
