import numpy as np
import pytest

from retrieval.errors import InvalidInput
from retrieval.review import learner
from retrieval.review import queue as review
from retrieval.review.recall import estimate
from tests import corpus


def numbers(reply):
    return [int(one["id"][1:]) for one in reply["documents"]]


def judge(collection, found):
    collection.label([f"d{n}" for n in found if n % 4 == 1], add=["bees"])
    collection.label([f"d{n}" for n in found if n % 4 != 1], reject=["bees"])


@pytest.mark.parametrize("shortlist", [5, 400])
@pytest.mark.parametrize("fixture", ["few", "modelless"])
def test_the_queue_finds_a_topic_without_a_classifier(fixture, shortlist, request, monkeypatch):
    monkeypatch.setattr(learner, "SHORTLIST", shortlist)
    collection, read = request.getfixturevalue(fixture), []
    for _ in range(5):
        read += numbers(collection.review("bees"))
        judge(collection, read[-10:])
    assert len(set(read)) == 50
    assert collection.review("bees")["counts"] == {"accepted": 50, "rejected": 3, "unreviewed": 147}


def test_orders(few):
    likely, everything = few.review("bees"), few.review("bees", limit=1000)["documents"]
    scores = [one["score"] for one in everything]
    assert len(scores) == 197 and scores == sorted(scores, reverse=True)
    assert likely["documents"][0]["words"][0].lower() in corpus.TOPICS["bees"].split()
    unsure = few.review("bees", order="uncertain", limit=1)["documents"][0]["score"]
    assert abs(unsure - 0.5) == min(abs(score - 0.5) for score in scores)
    drawn = numbers(few.review("bees", order="random", limit=20))
    judge(few, drawn[:10])
    assert numbers(few.review("bees", order="random")) == drawn[10:] != sorted(drawn[10:])


def test_a_rejection_and_its_undoing_show_at_once(few):
    before = few.review("bees")["documents"]
    few.label(before[0]["id"], reject=["bees"])
    assert before[0]["id"] not in [one["id"] for one in few.review("bees", limit=1000)["documents"]]
    few.undo()
    assert few.review("bees")["documents"] == before


def test_a_new_label_a_filter_and_odd_documents(few):
    few.add([{"id": "long", "text": "honey " * 2000, "odd": 1}, {"id": "empty", "odd": 1}])
    fresh = few.review("new", filter={"year": 2016}, limit=100)
    assert {(n % 10) for n in numbers(fresh)} == {1} and fresh["counts"]["unreviewed"] == 20
    assert fresh["documents"][0]["score"] is None and "random" in fresh["warnings"][0]
    long, empty = few.review("bees", filter={"odd": 1})["documents"]
    assert (long["cut"], len(long["text"])) == (True, review.SHOWN_CHARACTERS) and empty["score"] < 0.5
    assert few.review("bees", filter={"odd": 2})["documents"] == []
    with pytest.raises(InvalidInput):
        few.review(" ")


def test_recall_counts_only_random_draws(unlabelled):
    judge(unlabelled, [1])
    judge(unlabelled, numbers(unlabelled.review("bees", limit=20)))
    assert unlabelled.recall("bees")["recall"] is None
    drawn = numbers(unlabelled.review("bees", order="random", limit=60))
    judge(unlabelled, drawn)
    found = unlabelled.recall("bees")
    assert (found["sampled"], found["found"], found["needed"]) == (60, sum(n % 4 == 1 for n in drawn), 0)
    assert found["interval"][0] < found["accepted"] / 50 < found["interval"][1] < 1
    judge(unlabelled, numbers(unlabelled.review("bees", limit=1000)))
    assert unlabelled.recall("bees")["interval"] == [1, 1]


@pytest.mark.parametrize("share_found", [0.3, 0.95])
def test_the_interval_covers_the_truth_when_sampling_alternates_with_searching(share_found):
    rng, covered, widths = np.random.default_rng(0), [], []
    for _ in range(200):
        relevant, times, clock = rng.permutation(3000) < 200, np.full(3000, np.inf), 1
        for searched, drawn in ((0, 20), (share_found, 150), (0.2, 150)):
            found = rng.permutation(
                np.flatnonzero(
                    np.isinf(times) & (rng.random(3000) < np.where(relevant, searched, searched / 20))
                )
            )
            times[found] = clock + np.arange(len(found))
            times[np.flatnonzero(np.isinf(times))[:drawn]] = clock + len(found) + np.arange(drawn)
            clock += len(found) + drawn
        accepted = relevant & np.isfinite(times)
        low, high = estimate(times, accepted)["interval"]
        covered.append(low <= accepted.sum() / 200 <= high)
        widths.append(high - low)
    assert np.mean(covered) >= 0.92 and np.mean(widths) < 0.35
