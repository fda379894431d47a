import numpy as np
import torch
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import entropy

from retrieval.base.arrays import unit
from retrieval.networks.centres import centre_autoencoder
from retrieval.networks.graph import CODE_WEIGHT, neighbour_graph
from retrieval.networks.layers import Stack
from retrieval.networks.neighbours import (
    CODE_TEMPERATURE,
    TARGET_TEMPERATURE,
    fragments,
    neighbour_loss,
    plane_loss,
)
from retrieval.networks.trainer import Run
from retrieval.spaces.encoder import weigh
from retrieval.spaces.lsa import fit_lsa

LABELS = np.arange(400) % 4


def noisy_topics():
    rates = 0.02 + 0.05 * np.kron(np.eye(4), np.ones(100))
    counts = sparse.csr_matrix(np.random.default_rng(0).poisson(rates[LABELS]))
    rows = weigh(counts, "tfidf", np.ones(400, dtype=np.float32))
    return rows, fit_lsa(rows, 32, whiten=False)(rows)


def same_label_share(codes):
    scores = unit(codes) @ unit(codes).T - 9 * np.eye(len(codes))
    return (LABELS[np.argsort(-scores, axis=1)[:, :50]] == LABELS[:, None]).mean()


def test_neighbours_equal_brute_force():
    rows, codes = noisy_topics()
    scores = (1 - CODE_WEIGHT) * (rows @ rows.T).toarray() + CODE_WEIGHT * unit(codes) @ unit(codes).T
    np.fill_diagonal(scores, -9)
    found = neighbour_graph(rows, codes, Run(0)).neighbours
    best = -np.sort(-scores, axis=1)[:, : found.shape[1]]
    np.testing.assert_allclose(np.take_along_axis(scores, found, axis=1), best, atol=1e-5)


def test_positions_group_topics_better_than_the_codes_they_start_from():
    rows, codes = noisy_topics()
    assert same_label_share(neighbour_graph(rows, codes, Run(0)).positions) > same_label_share(codes) + 0.1


def divergence(logits, positions):
    others = ~np.eye(len(logits), dtype=bool)
    both = (positions @ positions.T / TARGET_TEMPERATURE, logits)
    return entropy(*(softmax(part[others].reshape(len(logits), -1), axis=1) for part in both), axis=1).mean()


def test_the_losses_are_divergences_between_choices_of_another_row():
    rng = np.random.default_rng(0)
    codes, positions = rng.normal(size=(5, 2)).astype(np.float32), unit(rng.normal(size=(5, 8)))
    tensors = torch.tensor(codes), torch.tensor(positions)
    by_cosine = (1 - cdist(codes, codes, "cosine")) / CODE_TEMPERATURE
    np.testing.assert_allclose(neighbour_loss(*tensors), divergence(by_cosine, positions), rtol=1e-4)
    by_distance = np.log(1 / (1 + cdist(codes, codes, "sqeuclidean")))
    np.testing.assert_allclose(plane_loss(*tensors), divergence(by_distance, positions), rtol=1e-4)


def test_fragments_keep_each_rows_share_at_unit_length():
    rows, _ = noisy_topics()
    before = rows.copy()
    kept = fragments(rows, np.tile([0.5, 1.0], 200), np.random.default_rng(0))
    assert 0.45 < kept[::2].nnz / rows[::2].nnz < 0.55
    assert kept[1::2].nnz == rows[1::2].nnz
    np.testing.assert_allclose(kept.power(2).sum(axis=1), 1, rtol=1e-5)
    assert (before != rows).nnz == 0


def test_centring_changes_no_reconstruction_and_zeroes_the_mean_code():
    run, (rows, _) = Run(0, "cpu"), noisy_topics()
    encoder = Stack.random([400, 9, 6, 3], "sigmoid", "linear", run.generator)
    decoder = Stack.random([3, 6, 9, 400], "sigmoid", "linear", run.generator)
    expected = decoder.export()(encoder.export()(rows))
    encoder, decoder = centre_autoencoder(encoder, decoder, run.batch(rows))
    np.testing.assert_allclose(decoder(encoder(run.batch(rows))).detach(), expected, atol=1e-5)
    np.testing.assert_allclose(decoder.export()(encoder.export()(rows)), expected, atol=1e-5)
    np.testing.assert_allclose(encoder.export()(rows).mean(axis=0), 0, atol=1e-5)
