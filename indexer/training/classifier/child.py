"""The child process's part: CAE+H, the MTC and tangent neighbours, all over codes."""

from typing import Any

import torch

from indexer.training.child import Packet
from retrieval.arrays import Array, Floats
from retrieval.codes.network import Network
from retrieval.networks import ContractiveAutoencoder
from retrieval.progress import Progress


def _autoencoder(codes: Floats, seed: int, progress: Progress) -> Network:
    torch.set_num_threads(1)  # The layers are too small to gain from more.
    steps = min(max(len(codes) // 4, 200), 1000)
    stack = ContractiveAutoencoder((256,), loss="squared", steps=steps, random_state=seed, device="cpu")
    return stack.fit(codes, progress=progress).network_


def train_autoencoder(header: dict[str, Any], arrays: dict[str, Array], progress: Progress) -> Packet:
    network = _autoencoder(arrays["codes"], 0, progress)
    return {"activations": network.activations}, network.to_arrays("encoder")
