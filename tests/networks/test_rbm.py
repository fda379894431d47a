from itertools import product

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.utils.estimator_checks import check_estimator

from retrieval.errors import InvalidInput, NearfoldError
from retrieval.networks import RBM
from retrieval.networks.boltzmann import MOST_DRAWS, Machine, draw_words, reconstruction_loss
from retrieval.networks.trainer import Run


def states(units):
    return torch.tensor(list(product([0.0, 1.0], repeat=units)))


def tiny(visible="binary", hidden="binary", scale=1.0):
    run = Run(1, "cpu")
    machine = Machine(run.normal(4, 3) * scale, visible, hidden)
    machine.visible_bias += run.normal(4)
    machine.hidden_bias += run.normal(3)
    return machine


def negative_energy(machine, visible, hidden):
    """For every pair of a visible and a hidden state."""
    pairs = visible @ machine.weight @ hidden.T
    return pairs + (visible @ machine.visible_bias)[:, None] + hidden @ machine.hidden_bias


def test_binary_conditionals_equal_enumeration():
    machine, visible, hidden = tiny(), states(4), states(3)
    joint = negative_energy(machine, visible, hidden)
    torch.testing.assert_close(machine.hidden_mean(visible), joint.softmax(dim=1) @ hidden)
    mean = machine.visible_mean(machine.visible_logits(hidden), torch.ones(8))
    torch.testing.assert_close(mean, joint.softmax(dim=0).T @ visible)


def test_word_counts_equal_enumeration_of_three_word_documents():
    machine, hidden = tiny("counts"), states(3)
    documents = torch.stack([torch.eye(4)[list(words)].sum(dim=0) for words in product(range(4), repeat=3)])
    expected = negative_energy(machine, documents, hidden).softmax(dim=0).T @ documents
    torch.testing.assert_close(
        machine.visible_mean(machine.visible_logits(hidden), torch.full((8,), 3)), expected
    )


def test_gaussian_and_linear_means_equal_integration():
    grid = torch.cartesian_prod(*[torch.arange(-9.0, 9.1, 0.75)] * 4)
    machine, hidden = tiny("gaussian", scale=0.5), states(3)
    joint = negative_energy(machine, grid, hidden).double() - grid.square().sum(dim=1, keepdim=True) / 2
    expected = joint.softmax(dim=0).T @ grid.double()
    torch.testing.assert_close(machine.visible_logits(hidden).double(), expected, atol=1e-3, rtol=0)

    machine, visible, grid = tiny(hidden="linear", scale=0.5), states(4), grid[:, :3].unique(dim=0)
    joint = negative_energy(machine, visible, grid) - grid.square().sum(dim=1) / 2
    torch.testing.assert_close(machine.hidden_mean(visible), joint.softmax(dim=1) @ grid, atol=1e-3, rtol=0)


@pytest.mark.parametrize("share", [0, 0.05, 0.5])
def test_the_downward_pass_is_the_same_however_few_units_are_on(share):
    run = Run(0, "cpu")
    machine = Machine(run.normal(37, 21), "counts", "binary")
    machine.visible_bias += run.normal(37)
    hidden = (run.uniform(30, 21) < share) * run.normal(30, 21)
    torch.testing.assert_close(
        machine.visible_logits(hidden), hidden @ machine.weight.T + machine.visible_bias
    )


def test_a_long_chain_gives_the_exact_likelihood_gradient():
    machine, data = tiny(), states(4)[[1, 6, 11, 12]]
    estimate, _ = machine.gradients(data.repeat(4000, 1), 15, True, Run(0, "cpu"))
    parts = [part.requires_grad_() for part in (machine.weight, machine.visible_bias, machine.hidden_bias)]
    log_partition = negative_energy(machine, states(4), states(3)).logsumexp(dim=(0, 1))
    surprise = log_partition - negative_energy(machine, data, states(3)).logsumexp(dim=1).mean()
    for found, exact in zip(estimate, torch.autograd.grad(surprise, parts), strict=True):
        torch.testing.assert_close(found, exact, atol=0.015, rtol=0)


def test_training_moves_probability_to_the_data():
    data = np.array([[1, 1, 0, 0], [0, 0, 1, 1]] * 50)
    rbm = RBM(3, epochs=40, batch_size=10, cd_steps=3, sample_visible=True, device="cpu").fit(data)
    machine = Machine(torch.tensor(rbm.encoder_.layers[0].weight), "binary", "binary")
    machine.hidden_bias += torch.tensor(rbm.encoder_.layers[0].bias)
    machine.visible_bias += torch.tensor(rbm.decoder_.layers[0].bias)
    probability = negative_energy(machine, states(4), states(3)).logsumexp(dim=1).softmax(dim=0)
    assert probability[0b1100] + probability[0b0011] > 0.9


def test_drawn_words_keep_lengths_and_average_to_the_mean():
    mean = torch.tensor([[0.2, 1.5, 0.0, 0.6], [0.0] * 4, [900.0, 50.0, 1.0, 49.0]])
    drawn = draw_words(mean.repeat(2000, 1), Run(0, "cpu")).rows
    assert drawn[2::3].data.min() == pytest.approx(1000 / MOST_DRAWS)
    counts = drawn.toarray().reshape(2000, 3, 4)
    np.testing.assert_allclose(counts.sum(axis=2)[0], mean.sum(dim=1), rtol=1e-5)
    np.testing.assert_allclose(counts.mean(axis=0), mean, atol=0.12)


@pytest.mark.parametrize("visible", ["binary", "gaussian", "counts"])
@pytest.mark.parametrize("sample", [False, True])
def test_sparse_and_dense_rows_train_alike(visible, sample):
    rows = sparse.random(30, 12, 0.3, format="csr", random_state=0, dtype=np.float32)
    rbm = RBM(5, visible=visible, sample_visible=sample, epochs=2, batch_size=10)
    np.testing.assert_allclose(rbm.fit_transform(rows), rbm.fit_transform(rows.toarray()), atol=1e-5)


def test_word_loss_is_the_cross_entropy_of_shares():
    run, counts = Run(0, "cpu"), np.array([[2.0, 0, 1], [0, 0, 0], [0, 5, 0]], dtype=np.float32)
    logits = run.normal(3, 3)
    logs = logits.log_softmax(dim=1)
    expected = -(2 / 3 * logs[0, 0] + 1 / 3 * logs[0, 2] + logs[2, 1]) / 3
    for rows in (counts, sparse.csr_matrix(counts)):
        torch.testing.assert_close(reconstruction_loss(logits, run.batch(rows), "counts"), expected)


@pytest.mark.parametrize(
    ("settings", "rows", "cause"),
    [
        ({}, [[0.0, 255.0]], "from 0 to 1"),
        ({"visible": "counts"}, [[-1.0, 2.0]], "Negative"),
        ({}, [[np.nan, 1.0]], "NaN"),
        ({"visible": "poisson"}, [[0.0, 1.0]], "visible must be one of"),
        ({"cd_steps": 0}, [[0.0, 1.0]], "cd_steps"),
        ({"device": "cuda:99"}, [[0.0, 1.0]], "not available"),
        ({"device": "abacus"}, [[0.0, 1.0]], "Unknown device"),
    ],
)
def test_bad_input_is_named(settings, rows, cause):
    with pytest.raises(InvalidInput, match=cause):
        RBM(2, **settings).fit(rows)


def test_divergence_is_reported():
    rows = np.random.default_rng(0).normal(size=(50, 5)) * 1e3
    with pytest.raises(NearfoldError, match="diverged"):
        RBM(4, visible="gaussian", hidden="linear", learning_rate=1.0).fit(rows)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_accepts_it():
    results = check_estimator(RBM(3, visible="gaussian", epochs=1), on_fail=None)
    assert [result["check_name"] for result in results if result["status"] == "failed"] == []
