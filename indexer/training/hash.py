"""The `hash` space: one linear layer, whose signs keep neighbours together."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from indexer.training.material import Material
from retrieval.base.arrays import Ints
from retrieval.base.network import Layer, Network
from retrieval.networks.layers import Dense, to_array
from retrieval.networks.neighbours import fragments, neighbour_loss
from retrieval.networks.trainer import Run, train
from retrieval.spaces.encoder import weigh

SHARPNESS = 2.0
"""Training sees tanh(SHARPNESS × code / its root mean square) in place of the signs."""


def train_hash(material: Material, bits: int, run: Run) -> Network:
    rows = weigh(material.whole, "tfidf", material.idf)
    # Two factors, so that training can start from LSA. They are multiplied out at the end.
    words = material.lsa_layer(run)
    mixing = Dense.random(len(words.bias), bits, "linear", run.generator)
    positions = torch.tensor(material.graph.positions, device=run.device)

    def loss(chosen: Ints) -> Tensor:
        codes = mixing(words(run.batch(fragments(rows[chosen], 0.5, run.rng))))
        return neighbour_loss(
            torch.tanh(SHARPNESS * bits**0.5 * functional.normalize(codes)), positions[chosen]
        )

    schedule = material.schedule(500, 30, 256, learning_rate=0.01, weight_decay=0.3)
    train(nn.ModuleList([words, mixing]), loss, len(material), schedule, run, "Hash")
    return Network([Layer(to_array(words.weight @ mixing.weight), to_array(mixing.bias), "linear")])
