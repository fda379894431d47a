from fractions import Fraction
from math import comb

import numpy as np
import pytest

from retrieval.errors import InvalidInput
from retrieval.review.stopping_rule import p_value


def by_the_paper(finds, unread, recall):
    """Every run of the latest documents, in whole numbers."""
    found, least = sum(finds), 1
    total = next(total for total in range(max(found, 1), 10**6) if Fraction(found, total) < recall)
    for start in range(len(finds)):
        drawn, hits = len(finds) - start, sum(finds[start:])
        pool, relevant = unread + drawn, total - (found - hits)
        if relevant > pool:
            return 0
        ways = sum(comb(relevant, k) * comb(pool - relevant, drawn - k) for k in range(hits + 1))
        least = min(least, Fraction(ways, comb(pool, drawn)))
    return least


@pytest.mark.parametrize("recall", ["0.8", "0.95", "1"])
def test_the_p_value_is_the_papers(recall):
    rng = np.random.default_rng(0)
    cases = [[True] * 19 + [False] * 90, [False] * 30]
    cases += [(rng.random(size) < 0.7 ** (np.arange(size) / 9)).tolist() for size in rng.integers(1, 150, 25)]
    for finds, unread in zip(cases, rng.integers(0, 60, len(cases)).tolist(), strict=True):
        expected = by_the_paper(finds, unread, Fraction(recall))
        assert p_value(np.array(finds), 0, unread, float(recall)) == pytest.approx(float(expected), abs=1e-9)


def test_it_goes_by_the_order_of_the_judgements_that_stand(notes):
    assert [notes.stopping("x")[name] for name in ("can_stop", "p", "read", "found", "unread")] == [
        False,
        1,
        0,
        0,
        40,
    ]
    bees, others = [f"d{n}" for n in range(1, 40, 4)], [f"d{n}" for n in range(40) if n % 4 != 1]
    first = notes.label(others[:25], reject=["x"])["number"]
    notes.label(bees, add=["x"])
    assert not notes.stopping("x", recall=0.8)["can_stop"]
    notes.undo(first)
    notes.label(others[:25], reject=["x"])
    found = notes.stopping("x", recall=0.8)
    assert (
        found["p"] == pytest.approx(by_the_paper([1] * 10 + [0] * 25, 5, Fraction("0.8")))
        and found["can_stop"]
    )
    assert found["curve"][10] == [10, 10] and found["curve"][-1] == [35, 10]
    assert not notes.stopping("x", recall=0.8, confidence=0.999)["can_stop"]
    assert notes.stopping("x", filter={"number": {"$lt": 20}})["p"] == 0
    notes.label(others[24], reject=["x"], reviewer="ann")
    notes.label(others[24], add=["x"], reviewer="bo")
    disputed = notes.stopping("x", recall=0.8)
    assert disputed["p"] > found["p"] and "conflict" in disputed["warnings"][0]
    with pytest.raises(InvalidInput, match="recall"):
        notes.stopping("x", recall=95)


def test_a_rejection_by_filter_is_no_evidence(notes):
    notes.label(["d1", "d5"], add=["x"])
    notes.label(filter={"number": {"$gt": 5}}, reject=["x"])
    found = notes.stopping("x", recall=0.6)
    assert (found["read"], found["unread"], found["can_stop"]) == (36, 4, False) and "filter" in found[
        "warnings"
    ][0]


def test_a_bias_lowers_p_as_far_as_a_drawn_urn_says():
    """Nineteen are found, so two more would break 95%. What is the chance that 200 draws of 400 miss both?"""
    rng, odds = np.random.default_rng(0), np.r_[1.5, 1.5, np.ones(398)]
    drawn = np.argsort(rng.exponential(size=(20_000, 400)) / odds, axis=1)[:, :200]
    missed, nothing = (drawn > 1).all(axis=1).mean(), np.zeros(200, dtype=bool)
    assert p_value(nothing, 19, 200, 0.95, 1.5) == pytest.approx(missed, abs=0.01)
    assert p_value(nothing, 19, 200, 0.95) > missed + 0.1
