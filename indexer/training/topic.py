"""The `topic` space in both presets."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from indexer.training.material import Material
from retrieval.base.arrays import Floats, Ints, Sparse
from retrieval.base.network import Network
from retrieval.networks.autoencoder import DeepAutoencoder
from retrieval.networks.boltzmann import reconstruction_loss
from retrieval.networks.centres import CentredDense, centre_autoencoder
from retrieval.networks.layers import Dense, Stack
from retrieval.networks.neighbours import fragments, layout_loss, neighbour_loss
from retrieval.networks.rbm import RBM, pretrain
from retrieval.networks.trainer import Run, train
from retrieval.spaces.encoder import Encoder, weigh

HIDDEN = (500, 250, 125)
PAPER_SAMPLE = 12_000
"""Passages. The recipe was published for about this many, and its cost grows with each one."""
PAPER_FIRST_RATE = 0.01
"""A tenth of the published rate, since the first RBM's gradient grows with a document's length."""
CORE_WORDS = 2000
"""A softmax over a wider vocabulary is too dear for every step, so further words join after pretraining."""
LENGTH = 20.0
"""Of an input row, in the Euclidean sense. The first RBM then sees every text as about 130 words long."""
KEPT_WORDS = (0.2, 0.6, 0.6, 0.8)
"""A row shows one of these shares of its words. The smallest teaches the network short queries."""
RECONSTRUCTION_WEIGHT = 0.1
LAYOUT_WEIGHT = 2.5
THEMES_FIT = (0.75, 0.85)
"""LSA's broad themes teach from the first fit on, and in full from the second. Below, they blur fine topics."""
FEWEST_FOR_THEMES = 2000
"""Passages. Ten numbers fit any small collection, so the fit says nothing there."""
RECONSTRUCTED_ROWS = 64
"""Of each batch. The softmax over words is the dearest part of a step."""
FEWEST_TUNING_STEPS = 120
"""Codes sort a small collection sooner, but the decoder then often gives one topic another's words."""


@dataclass(frozen=True)
class TopicSpace:
    encoder: Encoder
    decoder: Network


def layer_sizes(passages: int, words: int, dimensions: int) -> list[int]:
    """The published sizes, shrunk where there is too little text to fill them."""
    scale = min(1.0, passages / 100, words / HIDDEN[0])
    return [*(max(round(size * scale), dimensions, 16) for size in HIDDEN), dimensions]


def train_paper(material: Material, columns: Ints, dimensions: int, seed: int, run: Run) -> TopicSpace:
    idf = material.idf[columns]
    autoencoder = DeepAutoencoder(
        layer_sizes(len(material), len(columns), dimensions),
        visible="counts",
        rbm_settings=[{"sample_visible": False, "learning_rate": PAPER_FIRST_RATE}, {}, {}, {}],
        patience=3,
        random_state=seed,
        device=str(run.device),
        progress=run.progress,
    ).fit(material.own[:PAPER_SAMPLE, columns])
    return TopicSpace(Encoder(columns, idf, "counts", autoencoder.encoder_), autoencoder.decoder_)


def train_default(material: Material, words: int, dimensions: int, run: Run) -> TopicSpace:
    ranked = material.topical_columns()
    columns, core = np.sort(ranked[:words]), np.sort(ranked[: min(words, CORE_WORDS)])
    places, idf = np.searchsorted(columns, core), material.idf[columns]
    encoder, decoder = _pretrain(material, core, dimensions, run)
    bottom = encoder.layers[0]
    widened = bottom.weight.new_zeros(len(columns), len(bottom.bias))
    widened[places] = bottom.weight.detach()
    bottom.weight = nn.Parameter(widened)
    inputs = weigh(material.whole[:, columns], "tfidf", idf)
    targets = weigh(material.own[:, columns], "log", idf)
    encoder, decoder = centre_autoencoder(encoder, decoder, run.batch(inputs[:1000] * LENGTH))
    _fine_tune(encoder, decoder, inputs, targets[:, places], material, run)
    bottom.weight.detach().mul_(LENGTH)  # The exported network reads rows of unit length.
    topic = Encoder(columns, idf, "tfidf", encoder.export())
    if len(core) < len(columns):
        return TopicSpace(topic, _widen(decoder.export(), topic(material.own), targets, material, run))
    return TopicSpace(topic, decoder.export())


def _pretrain(material: Material, columns: Ints, dimensions: int, run: Run) -> tuple[Stack, Stack]:
    first, *middle, top = layer_sizes(len(material), len(columns), dimensions)
    rbms = [
        RBM(first, visible="counts", steps=material.steps(400, 8, 100), initial_scale=0.03),
        *(RBM(size, steps=material.steps(200, 8, 100)) for size in middle),
        RBM(top, hidden="linear", steps=material.steps(100, 8, 100)),
    ]
    return pretrain(rbms, weigh(material.own[:, columns], "tfidf", material.idf[columns]) * LENGTH, run)


def _fine_tune(
    encoder: Stack, decoder: Stack, inputs: Sparse, targets: Sparse, material: Material, run: Run
) -> None:
    positions = torch.tensor(material.graph.positions, device=run.device)
    themes, fit = material.themes()
    layout = torch.tensor(themes, device=run.device)
    layout_weight = float(np.interp(fit, THEMES_FIT, (0, LAYOUT_WEIGHT))) * (
        len(material) >= FEWEST_FOR_THEMES
    )

    def loss(chosen: Ints) -> Tensor:
        shares = run.rng.choice(KEPT_WORDS, size=len(chosen))
        codes = encoder(run.batch(fragments(inputs[chosen], shares, run.rng) * LENGTH))
        logits = decoder.logits(codes[:RECONSTRUCTED_ROWS])
        rebuilt = reconstruction_loss(logits, run.batch(targets[chosen[:RECONSTRUCTED_ROWS]]), "counts")
        total = neighbour_loss(codes, positions[chosen]) + RECONSTRUCTION_WEIGHT * rebuilt
        return total + layout_weight * layout_loss(codes, layout[chosen]) if layout_weight else total

    schedule = material.schedule(
        700, 30, 256, learning_rate=0.01, weight_decay=0.3, fewest=FEWEST_TUNING_STEPS
    )
    train(nn.ModuleList([encoder, decoder]), loss, len(material), schedule, run, "Fine-tuning")


def _widen(decoder: Network, codes: Floats, targets: Sparse, material: Material, run: Run) -> Network:
    """Replace the decoder's last layer with one over all of the encoder's words."""
    below = decoder.layers[:-1]
    features = torch.tensor(Network(below)(codes), device=run.device)
    frequencies = torch.tensor(np.log(np.asarray(targets.sum(axis=0)).ravel() + 1), device=run.device)
    blank = features.new_zeros(features.shape[1], len(frequencies))
    layer = CentredDense(Dense(blank, frequencies, "softmax"), features.mean(dim=0))

    def loss(chosen: Ints) -> Tensor:
        return reconstruction_loss(layer.logits(features[chosen]), run.batch(targets[chosen]), "counts")

    train(layer, loss, len(material), material.schedule(80, 2, 128, learning_rate=0.01), run, "Decoder")
    return Network([*below, layer.export()])
