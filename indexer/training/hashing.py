"""The `hash` space: codes whose signs keep neighbours together."""

import torch
from torch import Tensor

from indexer.training.material import Material
from retrieval.arrays import Keys
from retrieval.codes.encoder import weigh
from retrieval.codes.network import Network
from retrieval.networks.layers import Dense, Stack
from retrieval.networks.neighbours import cosines, keep_words, neighbour_loss
from retrieval.networks.training import Run, train

TEMPERATURE = 0.2
KEPT_WORDS = 0.6


def train_hash(material: Material, bits: int, run: Run) -> Network:
    rows = weigh(material.whole, "tfidf", material.idf)
    start = torch.tensor(material.directions, device=run.device) * 10
    width = start.shape[1]
    network = Stack(
        [Dense(start, start.new_zeros(width), "gelu"), Dense.random(width, bits, "linear", run.generator)]
    )
    positions = torch.tensor(material.graph.positions, device=run.device)

    def loss(chosen: Keys) -> Tensor:
        codes = torch.tanh(network(run.batch(keep_words(rows[chosen], KEPT_WORDS, run.rng))))
        return neighbour_loss(cosines(codes) / TEMPERATURE, cosines(positions[chosen]) / TEMPERATURE)

    train(network, loss, len(material), material.schedule(400, 30, 256, learning_rate=0.01), run, "Hash")
    return network.export()
