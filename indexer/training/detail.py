"""The `detail` space: one linear layer, trained so that a fragment finds its passage."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from indexer.training.material import Material
from retrieval.base.arrays import Ints
from retrieval.base.network import Network
from retrieval.networks.neighbours import fragments, neighbour_loss
from retrieval.networks.trainer import Run, train
from retrieval.spaces.encoder import weigh

FRAGMENT, FEWEST_WORDS = 0.15, 4
"""The share of a passage's words that stand in for a query. A short one gives more, up to half."""
NEIGHBOUR_SHARE = 0.5
"""How often a fragment must find a neighbour instead, which ties together words that mean the same."""
TEMPERATURE = 0.07
"""So cold a softmax learns mostly from the hardest wrong answers in the batch."""
TOPIC_WEIGHT = 0.7
"""Of the neighbour loss, which serves "more like this" and costs short queries little."""


def train_detail(material: Material, run: Run) -> Network:
    rows = weigh(material.whole, "tfidf", material.idf)
    own = weigh(material.own, "tfidf", material.idf)
    layer = material.lsa_layer(run)
    positions = torch.tensor(material.graph.positions, device=run.device)
    neighbours = material.graph.neighbours[:, :10]
    shares = (FEWEST_WORDS / np.maximum(own.getnnz(axis=1), 1)).clip(FRAGMENT, 0.5)

    def loss(chosen: Ints) -> Tensor:
        count = len(chosen)
        others = neighbours[chosen, run.rng.integers(neighbours.shape[1], size=count)]
        answers = rows[np.where(run.rng.random(count) < NEIGHBOUR_SHARE, others, chosen)]
        queries = fragments(own[chosen], shares[chosen], run.rng)
        codes = functional.normalize(layer(run.batch(sparse.vstack([queries, answers], format="csr"))))
        scores = codes[:count] @ codes[count:].T / TEMPERATURE
        found = functional.cross_entropy(scores, torch.arange(count, device=run.device))
        return found + TOPIC_WEIGHT * neighbour_loss(codes[:count], positions[chosen])

    train(layer, loss, len(material), material.schedule(500, 150, 512, learning_rate=0.01), run, "Detail")
    return Network([layer.export()])
