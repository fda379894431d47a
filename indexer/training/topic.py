"""The `topic` space in both presets, and the `map` that grows from it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from indexer.training.material import Material
from retrieval.arrays import Floats, Keys
from retrieval.codes.encoder import Encoder, weigh
from retrieval.codes.network import Network
from retrieval.networks.autoencoder import DeepAutoencoder
from retrieval.networks.boltzmann import reconstruction_loss
from retrieval.networks.layers import Dense, Stack
from retrieval.networks.neighbours import closeness, cosines, keep_words, neighbour_loss
from retrieval.networks.rbm import RBM, pretrain
from retrieval.networks.training import Run, train

HIDDEN = (500, 250, 125)
SHARED_LAYERS = 2
"""The lower layers of `topic` that `map` reads too."""
TEMPERATURE = 0.2
KEPT_WORDS = 0.6
RECONSTRUCTION_WEIGHT = 0.1
RECONSTRUCTED_ROWS = 64
"""Of each batch. The softmax over all words is the dearest part of a step."""


@dataclass(frozen=True)
class TopicSpace:
    encoder: Encoder
    decoder: Network


def layer_sizes(passages: int, words: int, dimensions: int) -> list[int]:
    """The published sizes, shrunk where there is too little text to fill them."""
    scale = min(1.0, passages / 100, words / HIDDEN[0])
    return [*(max(round(size * scale), dimensions, 16) for size in HIDDEN), dimensions]


def train_paper(material: Material, words: int, dimensions: int, run: Run) -> TopicSpace:
    columns = np.arange(words)
    rows = weigh(material.own[:, columns], "log", material.idf[columns])
    autoencoder = DeepAutoencoder(
        layer_sizes(len(material), words, dimensions),
        visible="counts",
        rbm_settings={"sample_visible": False},
        patience=5,
        random_state=run.new_seed(),
        device=str(run.device),
        progress=run.progress,
    ).fit(rows)
    return TopicSpace(
        Encoder(columns, material.idf[columns], "log", autoencoder.encoder_), autoencoder.decoder_
    )


def train_default(material: Material, words: int, dimensions: int, run: Run) -> TopicSpace:
    columns = material.topical_columns(words)
    idf = material.idf[columns]
    inputs, targets = (weigh(counts[:, columns], "log", idf) for counts in (material.whole, material.own))
    first, *middle, top = layer_sizes(len(material), words, dimensions)
    rbms = [
        RBM(first, visible="counts", steps=material.steps(500, 8, 100)),
        *(RBM(size, steps=material.steps(300, 8, 100)) for size in middle),
        RBM(top, hidden="linear", steps=material.steps(200, 8, 100)),
    ]
    encoder, decoder = pretrain(rbms, targets, run)
    positions = torch.tensor(material.graph.positions, device=run.device)

    def loss(chosen: Keys) -> Tensor:
        codes = encoder(run.batch(keep_words(inputs[chosen], KEPT_WORDS, run.rng) / KEPT_WORDS))
        together = neighbour_loss(cosines(codes) / TEMPERATURE, cosines(positions[chosen]) / TEMPERATURE)
        logits = decoder.logits(codes[:RECONSTRUCTED_ROWS])
        rebuilt = reconstruction_loss(logits, run.batch(targets[chosen[:RECONSTRUCTED_ROWS]]), "counts")
        return together + RECONSTRUCTION_WEIGHT * rebuilt

    schedule = material.schedule(600, 30, 256, learning_rate=0.01)
    train(nn.ModuleList([encoder, decoder]), loss, len(material), schedule, run, "Fine-tuning")
    return TopicSpace(Encoder(columns, idf, "log", encoder.export()), decoder.export())


def train_map(material: Material, topic: Encoder, codes: Floats, run: Run) -> Network:
    """The layers above the shared ones: they lay out in a plane what is close in the topic `codes`."""
    layers = topic.network.layers
    features = torch.tensor(Network(layers[:SHARED_LAYERS])(topic.inputs(material.whole)), device=run.device)
    wanted = torch.tensor(codes, device=run.device)
    hidden = Dense.load(layers[SHARED_LAYERS], run.device)
    head = Stack([hidden, Dense.random(len(hidden.bias), 2, "linear", run.generator)])

    def loss(chosen: Keys) -> Tensor:
        return neighbour_loss(closeness(head(features[chosen])), cosines(wanted[chosen]) / 0.1)

    train(head, loss, len(material), material.schedule(300, 60, 256, learning_rate=0.03), run, "Map")
    return head.export()
