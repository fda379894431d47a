from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from retrieval.base.network import Layer, Network
from retrieval.spaces.encoder import Encoder, weigh
from retrieval.spaces.model import LearnedSpace
from retrieval.text.analyzer import Analyzer
from retrieval.text.vocabulary import Vocabulary

COUNTS = sparse.csr_matrix(
    [[1, 2, 0, 0, 3, 9], [0, 0, 0, 0, 0, 0], [4, 0, 1, 0, 0, 2], [0, 0, 0, 7, 1, 0]], dtype=np.float32
)


def test_tfidf_equals_scikit_learns():
    reference = TfidfTransformer(sublinear_tf=True).fit(COUNTS)
    found = weigh(COUNTS, "tfidf", reference.idf_.astype(np.float32))
    np.testing.assert_allclose(found.toarray(), reference.transform(COUNTS).toarray(), rtol=1e-6)


@pytest.mark.parametrize("weighting", ["counts", "log", "tfidf"])
def test_a_row_has_the_same_code_alone_and_in_a_batch(weighting):
    def normal(*shape):
        return np.random.default_rng(0).normal(size=shape).astype(np.float32)

    network = Network([Layer(normal(3, 5), normal(5), "sigmoid"), Layer(normal(5, 2), normal(2), "linear")])
    encoder = Encoder(np.array([1, 3, 4]), np.array([1, 2, 3], dtype=np.float32), weighting, network)
    terms = ["ant", "bee", "cat", "dog", "elk", "fox"]
    model = SimpleNamespace(analyzer=Analyzer(), vocabulary=Vocabulary(terms, terms, np.ones(6)))
    texts = [" ".join(np.repeat(terms, row)) for row in COUNTS.toarray().astype(int)]
    alone = np.concatenate(list(map(LearnedSpace("topic", model, encoder).encode_query, texts)))
    assert alone.dtype == np.float32
    assert alone.any(axis=1).tolist() == [True, False, False, True]
    np.testing.assert_allclose(alone, encoder(COUNTS), atol=1e-6)
