import numpy as np
from scipy import sparse
from sklearn.decomposition import TruncatedSVD

from retrieval.spaces.lsa import fit_lsa


def log_counts():
    rng = np.random.default_rng(0)
    rates = rng.gamma(0.3, size=(80, 5)) @ rng.gamma(0.3, size=(5, 40)) * 4
    return sparse.csr_matrix(np.log1p(rng.poisson(rates)), dtype=np.float32)


def test_it_equals_scikit_learns_exact_svd():
    rows = log_counts()
    reference = TruncatedSVD(4, algorithm="arpack", random_state=0).fit(rows)
    expected = np.abs(reference.transform(rows))
    np.testing.assert_allclose(np.abs(fit_lsa(rows, 4, whiten=False)(rows)), expected, atol=1e-3)
    whitened = np.abs(fit_lsa(rows, 4, whiten=True)(rows))
    np.testing.assert_allclose(whitened, expected / reference.singular_values_, atol=1e-4)


def test_dimensions_past_the_rank_are_zero():
    rows = log_counts()[[0, 1, 0, 1]]
    codes = fit_lsa(rows, 6, whiten=True)(rows)
    assert codes.any(axis=0).tolist() == [True, True, False, False, False, False]
