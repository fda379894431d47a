import numpy as np
import pytest
import torch
from scipy import sparse

from retrieval.networks.layers import Dense, Stack
from retrieval.networks.trainer import Run
from retrieval.networks.unlabelled import adversarial_step, default_radius, divergence, indecision


@pytest.mark.parametrize("multilabel", [False, True])
def test_divergence_is_kullback_leiblers(multilabel):
    logits, moved = torch.randn(2, 5, 4, generator=torch.Generator().manual_seed(0))
    family = torch.distributions.Bernoulli if multilabel else torch.distributions.Categorical
    expected = torch.distributions.kl_divergence(family(logits=logits), family(logits=moved)).sum() / 5
    torch.testing.assert_close(divergence(logits, moved, multilabel), expected)


@pytest.mark.parametrize("steepness", [1, 1e-30])
def test_the_adversarial_step_goes_uphill_within_the_tangent_plane(steepness):
    encoder = Stack([Dense(torch.eye(3)[:, :2], torch.zeros(2), "linear")])
    uphill = steepness * torch.tensor([3.0, -4, 12])
    moved = adversarial_step(encoder, torch.ones(2, 3), lambda rows: (rows @ uphill).sum(), 5, Run(0, "cpu"))
    torch.testing.assert_close(moved, torch.tensor([[4.0, -3, 1]] * 2))


def test_indecision_is_least_for_firm_classes_in_their_shares():
    shares, firm = torch.tensor([0.75, 0.25]), 200 * torch.eye(2)
    assert indecision(firm[[0, 0, 0, 1]], shares) == pytest.approx(0, abs=1e-6)
    assert indecision(firm[[0, 0, 0, 0]], shares) == pytest.approx(-np.log(0.75))
    assert indecision(shares.log().repeat(4, 1), shares) > 0.1


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_the_default_radius_stops_short_of_the_next_row(form):
    assert 1 < default_radius(form(2.0 * np.arange(10)[:, None])) < 2
    assert default_radius(form(np.ones((10, 2)))) == 0


def test_copies_of_rows_leave_the_default_radius_as_it_is():
    rows = np.random.default_rng(0).random((50, 20), dtype=np.float32)
    assert default_radius(np.tile(rows, (3, 1))) == pytest.approx(default_radius(rows))
