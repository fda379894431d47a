"""The `detail` space: one linear layer, trained so that a fragment finds its passage."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from indexer.training.material import Material
from retrieval.arrays import Keys
from retrieval.codes.encoder import weigh
from retrieval.codes.network import Network
from retrieval.networks.layers import Dense
from retrieval.networks.neighbours import fragments
from retrieval.networks.training import Run, train

FRAGMENT = 0.15
"""The share of a passage's words that stand in for a query."""
NEIGHBOUR_SHARE = 0.3
"""How often a fragment must find a neighbour instead, which ties together words that mean the same."""
TEMPERATURE = 0.1


def train_detail(material: Material, run: Run) -> Network:
    rows = weigh(material.whole, "tfidf", material.idf)
    own = weigh(material.own, "tfidf", material.idf)
    start = torch.tensor(material.directions, device=run.device) * 10
    layer = Dense(start, start.new_zeros(start.shape[1]), "linear")
    layer.bias.requires_grad_(False)
    neighbours = material.graph.neighbours[:, :10]

    def loss(chosen: Keys) -> Tensor:
        count = len(chosen)
        others = neighbours[chosen, run.rng.integers(neighbours.shape[1], size=count)]
        answers = rows[np.where(run.rng.random(count) < NEIGHBOUR_SHARE, others, chosen)]
        queries = fragments(own[chosen], FRAGMENT, run.rng)
        codes = functional.normalize(layer(run.batch(sparse.vstack([queries, answers], format="csr"))))
        scores = codes[:count] @ codes[count:].T / TEMPERATURE
        return functional.cross_entropy(scores, torch.arange(count, device=run.device))

    train(layer, loss, len(material), material.schedule(300, 40, 512, learning_rate=0.01), run, "Detail")
    return Network([layer.export()])
