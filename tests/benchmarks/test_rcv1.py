from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import normalize

from benchmarks.papers import rcv1
from benchmarks.papers.checkpoints import Checkpoints
from benchmarks.papers.documents import draw_curves


@pytest.fixture
def counts(monkeypatch):
    """Stories on two topics, the first of them empty, which `fetch_rcv1` hands over as it does the real ones."""
    topics = np.eye(2)[np.arange(300) % 2]
    counts = np.random.default_rng(0).poisson(np.kron(topics, np.ones(40)))
    counts[0] = 0
    weights = (np.log(np.maximum(counts, 1)) + (counts > 0)) * np.log(300 / (counts > 0).sum(axis=0))
    stories = SimpleNamespace(data=sparse.csr_matrix(normalize(weights)), target=sparse.csr_matrix(topics))
    monkeypatch.setattr(rcv1, "fetch_rcv1", lambda data_home: stories)
    return counts


def test_counts_are_recovered_from_the_weights(counts, tmp_path):
    recovered = rcv1.recover_counts(rcv1.fetch_rcv1(tmp_path).data, 70)
    commonest = np.argsort(-(counts > 0).sum(axis=0), kind="stable")[:70]
    np.testing.assert_array_equal(recovered.toarray(), counts[:, commonest])


def test_stories_keep_their_topics_through_to_the_curves(counts, tmp_path):
    systems = rcv1.score_rcv1(tmp_path, Checkpoints(tmp_path), layers=(16, 4), pretrain_epochs=10, epochs=3)
    assert systems[0]["measures"]["P@15"]["mean"] > 0.95
    draw_curves({"RCV1-v2": systems}, tmp_path / "curves.png")
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
