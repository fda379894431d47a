"""The `hash` space: codes whose signs keep neighbours together."""

import torch
from torch import Tensor

from indexer.training.material import Material
from retrieval.arrays import Keys
from retrieval.codes.encoder import weigh
from retrieval.codes.network import Network
from retrieval.networks.layers import Dense, Stack
from retrieval.networks.neighbours import fragments, neighbour_loss
from retrieval.networks.training import Run, train


def train_hash(material: Material, bits: int, run: Run) -> Network:
    rows = weigh(material.whole, "tfidf", material.idf)
    start = torch.tensor(material.directions, device=run.device) * 10
    width = start.shape[1]
    network = Stack(
        [Dense(start, start.new_zeros(width), "gelu"), Dense.random(width, bits, "linear", run.generator)]
    )
    positions = torch.tensor(material.graph.positions, device=run.device)

    def loss(chosen: Keys) -> Tensor:
        codes = torch.tanh(network(run.batch(fragments(rows[chosen], 0.5, run.rng))))
        return neighbour_loss(codes, positions[chosen])

    train(network, loss, len(material), material.schedule(400, 30, 256, learning_rate=0.01), run, "Hash")
    return network.export()
