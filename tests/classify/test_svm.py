import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import LinearSVC

from retrieval.classify import svm
from retrieval.classify.features import Rows


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    words = sparse.random(120, 40, density=0.2, format="csr", dtype=np.float32, random_state=0)
    codes = rng.normal(size=(120, 3)).astype(np.float32)
    return Rows(words, codes - codes.mean(axis=0)), words @ rng.normal(size=(40, 2)) + codes[:, :2] > 0, rng


def test_it_reaches_the_same_weights_as_liblinear(problem, monkeypatch):
    monkeypatch.setattr(svm, "TOLERANCE", 1e-4)
    monkeypatch.setattr(svm, "MOST_STEPS", 200)
    rows, positive, rng = problem
    costs = rng.uniform(0.2, 2, size=positive.shape)
    ours = svm.fit_svm(rows, positive, costs, code_scale=0.5)(rows)
    joined = sparse.hstack([rows.words, rows.codes / 2]).tocsr()
    for label in range(2):
        theirs = LinearSVC(tol=1e-8).fit(joined, positive[:, label], sample_weight=costs[:, label])
        assert ours[:, label] == pytest.approx(theirs.decision_function(joined), abs=0.01)


def test_a_cell_that_costs_nothing_plays_no_part(problem):
    rows, positive, rng = problem
    known = rng.random(positive.shape) < 0.5
    one, other = (svm.fit_svm(rows, wanted, known * 1.0) for wanted in (positive, positive ^ ~known))
    assert one(rows) == pytest.approx(other(rows), abs=1e-5)
