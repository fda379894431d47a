import numpy as np
import pytest
import torch
from scipy import sparse
from torch import nn

from retrieval.networks.adam import Adam
from retrieval.networks.layers import ACTIVATIONS, Stack, product
from retrieval.networks.trainer import Run, Schedule, train


@pytest.fixture
def rows():
    return sparse.random(9, 7, 0.3, format="csr", random_state=0, dtype=np.float32)


def test_the_sparse_product_and_its_gradient_equal_the_dense(rows):
    run = Run(0, "cpu")
    weight, results = run.normal(7, 4).requires_grad_(), []
    for batch in (run.batch(rows), run.batch(rows.toarray())):
        value = product(batch, weight)
        results.append((value, torch.autograd.grad(value.sin().sum(), weight)))
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_numpy_networks_equal_torch(rows, activation):
    run = Run(0, "cpu")
    stack = Stack.random([7, 6, 3], activation, activation, run.generator)
    for layer in stack.layers:
        layer.bias.data += run.normal(len(layer.bias))
    expected = stack(run.batch(rows * 5)).detach()
    np.testing.assert_allclose(stack.export()(rows * 5), expected, atol=1e-5)
    np.testing.assert_allclose(stack.export()(rows.toarray() * 5), expected, atol=1e-5)
    torch.testing.assert_close(Stack.load(stack.export(), run.device)(run.batch(rows * 5)), expected)


def test_adam_equals_torchs_optimiser():
    ours, theirs = (torch.tensor([1.0, -2.0], requires_grad=True) for _ in range(2))
    adam, reference = Adam([ours], 0.1), torch.optim.AdamW([theirs], lr=0.05, weight_decay=0.1)
    for _ in range(20):
        reference.zero_grad()
        ((ours**4).sum() + (theirs**4).sum()).backward()
        adam.step(0.05)
        reference.step()
    torch.testing.assert_close(ours, theirs)


def test_each_epoch_visits_every_row_once():
    batches = Run(0).minibatches(10, 4)
    first, second = (np.concatenate([next(batches) for _ in range(3)]).tolist() for _ in range(2))
    assert sorted(first) == sorted(second) == list(range(10))
    assert first != second


def test_a_step_budget_replaces_epochs():
    steps, point = [], nn.Parameter(torch.zeros(()))
    schedule = Schedule(epochs=1, steps=205, batch_size=5, learning_rate=0.2)
    run = Run(progress=steps.append)
    history = train(nn.ParameterList([point]), lambda _: (point - 3) ** 2, 50, schedule, run, "fit")
    assert [(step.done, step.total) for step in steps] == [(done, 205) for done in range(1, 206)]
    assert len(history.train) == 21
    assert point.item() == pytest.approx(3, abs=0.01)


def test_early_stopping_returns_to_the_best_epoch():
    point = nn.Parameter(torch.zeros(()))
    schedule = Schedule(epochs=100, learning_rate=0.1, one_cycle=False, patience=3)
    history = train(
        nn.ParameterList([point]), lambda _: -point, 1, schedule, Run(), "fit", lambda: abs(point.item() - 1)
    )
    assert len(history.validation) == 13
    assert point.item() == pytest.approx(1, abs=1e-4)
