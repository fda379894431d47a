"""The blend leans on whichever of its models ranks the answers better."""

import numpy as np
import scipy

from retrieval.base.arrays import unit
from retrieval.classify.features import Rows
from retrieval.review.blend import Features, Sizes, fit_blend

SIZES = Sizes(30, 100, 200)


def fitted(telling):
    """Return the share of new accepted rows that come first, and how far the terms' model moves the scores."""
    rng, accepted = np.random.default_rng(0), np.tile(np.arange(sum(SIZES)) < SIZES.accepted, 2)
    words, codes = (
        (rng.random((len(accepted), 300)) < 0.05).astype(np.float32),
        rng.normal(size=(len(accepted), 8)),
    )
    if telling == "word":
        words[:, 0] = accepted
    else:
        codes[:, 0] += 6 * accepted - 3
    rows = Rows(scipy.sparse.csr_matrix(unit(words)), unit(codes.astype(np.float32)))
    old, new = rows[: sum(SIZES)], rows[sum(SIZES) :]
    linear, by_terms = fit_blend(
        Features(old, old.words), SIZES, 2000, np.array([[0.18] * 8, [1] * 8], np.float32)
    )
    scores = (linear(new) + new.words @ by_terms)[:, 0]
    return np.mean(np.argsort(-scores)[: SIZES.accepted] < SIZES.accepted), (old.words @ by_terms)[
        -200:
    ].std()


def test_one_word_makes_it_sharp_and_codes_make_it_smooth():
    (found_by_word, sharp), (found_by_code, smooth) = fitted("word"), fitted("code")
    assert min(found_by_word, found_by_code) >= 0.75 and sharp > 0.5 and smooth < 0.1


def test_a_record_without_words_does_not_wait_until_the_end(collection):
    texts = ["honey hive", "honey queen", *(f"pump seal valve {n}" for n in range(60))]
    collection.add(
        [*({"id": n, "text": text} for n, text in enumerate(texts)), {"id": "blank", "text": "???"}]
    )
    collection.label(0, add=["bees"])
    collection.label(range(2, 12), reject=["bees"])
    assert [one["id"] for one in collection.review("bees", limit=2)["documents"]] == ["1", "blank"]
