"""Layers that subtract their mean input while they train."""

import torch
from torch import Tensor

from retrieval.codes.network import Layer
from retrieval.networks.layers import Batch, Dense, Stack, to_array, to_dense


class CentredDense(Dense):
    """The same function as the layer it is made from.

    Sigmoid units are all positive, so Adam moves a unit's weights together and soon saturates it.
    Centred inputs let it take steps several times larger.
    """

    def __init__(self, layer: Dense, centre: Tensor) -> None:
        super().__init__(layer.weight, layer.bias + centre @ layer.weight, layer.activation)
        self.centre = centre

    def logits(self, batch: Batch) -> Tensor:
        return super().logits(to_dense(batch) - self.centre)

    def export(self) -> Layer:
        return Layer(to_array(self.weight), to_array(self.bias - self.centre @ self.weight), self.activation)


@torch.no_grad()
def centre_autoencoder(encoder: Stack, decoder: Stack, sample: Batch) -> tuple[Stack, Stack]:
    """The same reconstructions, from codes whose mean is zero, so that their cosines mean something."""
    layers = encoder.layers[:1]
    values = layers[0](sample)
    for layer in encoder.layers[1:] + decoder.layers:
        layers.append(CentredDense(layer, values.mean(dim=0)))
        values = layer(values)
    depth = len(encoder.layers)
    mean_code = encoder(sample).mean(dim=0)
    layers[depth - 1].bias.sub_(mean_code)
    layers[depth] = Dense(layers[depth].weight, layers[depth].bias, layers[depth].activation)
    return Stack(layers[:depth]), Stack(layers[depth:])
