"""The Manifold Tangent Classifier as it does best on text.

It reads the words beside the codes, and a document's tangents are the steps to its nearest neighbours.
The answer should not change along those steps, so an unjudged document learns what its neighbourhood believes.
"""

import itertools
from dataclasses import replace

import numpy as np
import torch
from scipy.special import expit, softmax
from torch import Tensor, nn
from torch.nn import functional

from retrieval.base.arrays import Array, DocIds, Sparse
from retrieval.base.network import Network
from retrieval.classify.features import Rows
from retrieval.classify.parts import GAIN, WordNetwork
from retrieval.networks.centres import CentredDense
from retrieval.networks.layers import Dense, Stack, product, to_array
from retrieval.networks.trainer import Run, Schedule, train

MOST_WORDS = 20_000
"""The commonest, which come first in the vocabulary."""
OUTPUT_GAIN = 30.0
"""The output starts at zero, so it must learn this much faster than the pretrained layer."""
DROPPED_WORDS = 0.3
NOISE = 0.3
"""It is added to the codes in training, since a model places the texts that it saw better than new ones."""
NEIGHBOURS = 10
ROUNDS = 5
"""How often the beliefs are gathered again, after the first quarter of the steps."""
SUREST = 0.9
"""The share of each label's unjudged documents that is learned from."""
JUDGED_BATCH, UNJUDGED_BATCH = 64, 256
_BLOCK = 500


def nearest(rows: Rows, of: DocIds) -> DocIds:
    """Return the neighbours of some rows among all, by the sum of the cosines of their codes and of their words."""
    count, others = min(NEIGHBOURS, len(rows) - 1), rows.words.T.tocsr()
    found = [np.empty((0, count), dtype=np.int64)]
    for first in range(0, len(of), _BLOCK):
        own = of[first : first + _BLOCK]
        likeness = rows.codes[own] @ rows.codes.T + (rows.words[own] @ others).toarray()
        likeness[np.arange(len(own)), own] = -np.inf
        found.append(np.argpartition(-likeness, count - 1)[:, :count])
    return np.concatenate(found)


class _Net(nn.Module):
    def __init__(self, encoder: Network, rows: Rows, targets: Array, run: Run) -> None:
        super().__init__()
        hidden, self._run = Stack.load(encoder, run.device), run
        odds = ((targets == 1).sum(axis=0) + 1) / ((targets == 0).sum(axis=0) + 1)
        bias = torch.tensor(np.log(odds) / OUTPUT_GAIN, dtype=torch.float32)
        output = Dense(torch.zeros(encoder.sizes[-1], len(bias)), bias, "linear")
        centre = torch.tensor(encoder(GAIN * rows.codes).mean(axis=0))
        self.stack = Stack([*hidden.layers, CentredDense(output, centre)])
        self.words = nn.Parameter(torch.zeros(rows.words.shape[1], len(bias)))

    def forward(self, rows: Rows) -> Tensor:
        words: Sparse = rows.words.copy()
        words.data *= (self._run.rng.random(words.nnz) >= DROPPED_WORDS) / (1 - DROPPED_WORDS)
        from_codes = self.stack.logits(
            torch.tensor(GAIN * rows.codes) + NOISE * self._run.normal(*rows.codes.shape)
        )
        return OUTPUT_GAIN * (from_codes + product(self._run.batch(words), self.words))

    def export(self) -> WordNetwork:
        *hidden, last = self.stack.export().layers
        gain = np.float32(OUTPUT_GAIN)
        last = replace(last, weight=gain * last.weight, bias=gain * last.bias)
        return WordNetwork(Network([*hidden, last]), gain * to_array(self.words))


class TextMTC:
    """One is made for a collection's rows, and fitted once for each fold and once on every label."""

    def __init__(self, rows: Rows, unjudged: DocIds, exclusive: bool, encoder: Network, beta: float) -> None:
        """Documents held out for validation must not be among the `unjudged`, or they would be easier than new ones."""
        self._rows = Rows(rows.words[:, :MOST_WORDS].tocsr(), rows.codes)
        self._unjudged = unjudged if beta else unjudged[:0]
        self._neighbours = nearest(rows, self._unjudged)
        self._exclusive, self._encoder, self._beta = exclusive, encoder, beta

    def fit(self, targets: Array, seed: int) -> WordNetwork:
        run, judged = Run(seed, "cpu"), self._judged(targets)
        net = _Net(self._encoder, self._rows, targets, run)
        steps = int(np.clip((targets >= 0).any(axis=1).sum() // 8, np.clip(len(targets) // 4, 60, 400), 800))
        rounds = np.linspace(steps / 4, steps, ROUNDS, endpoint=False).astype(int)
        counter, sure, beliefs = itertools.count(), self._unjudged[:0], targets[:0]

        def loss(chosen: DocIds) -> Tensor:
            nonlocal sure, beliefs
            if next(counter) in rounds and len(self._unjudged):
                sure, beliefs = self._beliefs(net.export(), targets)
            error = self._error(net(self._rows[judged[chosen]]), targets[judged[chosen]])
            if not len(sure):
                return error
            drawn = run.rng.integers(len(sure), size=UNJUDGED_BATCH)
            return error + self._beta * self._error(net(self._rows[sure[drawn]]), beliefs[drawn])

        train(net, loss, len(judged), Schedule(steps=steps, batch_size=JUDGED_BATCH), run, "Fitting the MTC")
        return net.export()

    def _judged(self, targets: Array) -> DocIds:
        """Among many negatives, a few positives would seldom be in a batch, so they are repeated."""
        holding, judged = (np.flatnonzero(cells.any(axis=1)) for cells in (targets == 1, targets >= 0))
        if self._exclusive:
            return holding
        return np.concatenate([judged, np.tile(holding, max(len(judged) // (3 * len(holding)) - 1, 0))])

    def _error(self, logits: Tensor, targets: Array) -> Tensor:
        wanted = torch.as_tensor(targets, dtype=torch.float32)
        if self._exclusive:
            return functional.cross_entropy(logits, wanted.argmax(dim=1))
        cells = functional.binary_cross_entropy_with_logits(logits, wanted.clamp(min=0), reduction="none")
        return (cells * (wanted >= 0)).sum(dim=1).mean()

    def _beliefs(self, network: WordNetwork, targets: Array) -> tuple[DocIds, Array]:
        """Return the unjudged rows to learn from, and for each the mean of its own belief and its neighbours'."""
        logits, positive = network(self._rows), targets == 1
        if self._exclusive:
            own = np.where(positive.any(axis=1, keepdims=True), positive, softmax(logits, axis=1))
        else:
            own = np.where(targets >= 0, targets, expit(logits))
        shared = (own[self._unjudged] + own[self._neighbours].mean(axis=1)) / 2
        if not self._exclusive:
            return self._unjudged, shared
        best, sureness = shared.argmax(axis=1), shared.max(axis=1)
        bars = {label: np.quantile(sureness[best == label], 1 - SUREST) for label in np.unique(best)}
        sure = sureness >= [bars[label] for label in best]
        return self._unjudged[sure], shared[sure]
