"""The `map` space: the `topic` stack with its own top, ending in two units."""

import torch
from torch import Tensor

from indexer.training.material import Material
from retrieval.base.arrays import Floats, Ints, unit
from retrieval.base.network import Network
from retrieval.networks.centres import CentredDense
from retrieval.networks.layers import Dense, Stack
from retrieval.networks.neighbours import plane_loss
from retrieval.networks.trainer import Run, train
from retrieval.spaces.encoder import Encoder

SHARED_LAYERS = 2


def train_map(material: Material, topic: Encoder, codes: Floats, run: Run) -> Network:
    """The layers above the shared ones. They lay out in a plane what is close in the topic `codes`."""
    layers = topic.network.layers
    features = torch.tensor(Network(layers[:SHARED_LAYERS])(topic.inputs(material.whole)), device=run.device)
    wanted = torch.tensor(unit(codes), device=run.device)
    hidden = CentredDense(Dense.load(layers[SHARED_LAYERS], run.device), features.mean(dim=0))
    head = Stack([hidden, Dense.random(len(hidden.bias), 2, "linear", run.generator)])

    def loss(chosen: Ints) -> Tensor:
        return plane_loss(head(features[chosen]), wanted[chosen])

    train(head, loss, len(material), material.schedule(400, 60, 256, learning_rate=0.05), run, "Map")
    return head.export()
