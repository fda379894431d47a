"""Layers that subtract their mean input while they train."""

import torch
from torch import Tensor

from retrieval.base.network import Layer
from retrieval.networks.layers import Batch, Dense, SparseBatch, Stack, to_array, to_dense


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
def centre_layers(stack: Stack, sample: Batch) -> Stack:
    """The same function. A layer that reads sparse rows stays as it is, so that they stay sparse."""
    layers = []
    for layer in stack.layers:
        layers.append(layer if isinstance(sample, SparseBatch) else CentredDense(layer, sample.mean(dim=0)))
        sample = layer(sample)
    return Stack(layers)


@torch.no_grad()
def centre_autoencoder(encoder: Stack, decoder: Stack, sample: Batch) -> tuple[Stack, Stack]:
    """The same reconstructions, from codes whose mean is zero, so that their cosines mean something."""
    first, *others = encoder.layers + decoder.layers
    layers = [first, *centre_layers(Stack(others), first(sample)).layers]
    depth = len(encoder.layers)
    mean_code = encoder(sample).mean(dim=0)
    layers[depth - 1].bias.sub_(mean_code)
    layers[depth] = Dense(layers[depth].weight, layers[depth].bias, layers[depth].activation)
    return Stack(layers[:depth]), Stack(layers[depth:])
