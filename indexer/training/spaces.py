"""The child process's part of training a model: count matrices in, networks out."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch

from indexer.training.child import Packet
from indexer.training.clusters import find_topics
from indexer.training.detail import train_detail
from indexer.training.hash import train_hash
from indexer.training.map import train_map
from indexer.training.material import Material
from indexer.training.options import TrainOptions
from indexer.training.topic import train_default, train_paper
from retrieval.base.arrays import Array
from retrieval.base.progress import Progress, Step
from retrieval.base.tensor_file import sparse_from_arrays
from retrieval.networks.trainer import Run
from retrieval.spaces.encoder import weigh
from retrieval.spaces.lsa import fit_lsa

CURVE_POINTS = 100
MOST_THREADS = 8
THREADED_FROM = 1000
"""Passages. Below this, threads gain nothing, and on a busy machine they lose much."""


def train_spaces(header: dict[str, Any], arrays: dict[str, Array], progress: Progress) -> Packet:
    options, words, dimensions = TrainOptions(**header["options"]), header["words"], header["dimensions"]
    whole, own = sparse_from_arrays(arrays, "whole"), sparse_from_arrays(arrays, "own")
    torch.set_flush_denormal(True)  # Saturated sigmoids make denormals, which some processors crawl through.
    torch.set_num_threads(1 if own.shape[0] < THREADED_FROM else min(torch.get_num_threads(), MOST_THREADS))
    losses: defaultdict[str, list[float]] = defaultdict(list)

    def record(step: Step) -> None:
        if step.loss is not None:
            losses[step.stage].append(step.loss)
        progress(step)

    run = Run(options.seed, options.device, record)
    material = Material.study(whole, own, arrays["idf"], run)
    if options.preset == "paper":
        topic = train_paper(material, np.sort(arrays["stems"][:words]), dimensions, options.seed, run)
    else:
        topic = train_default(material, words, dimensions, run)
    codes = topic.encoder(whole)
    commonest = weigh(own[:, arrays["lsa.columns"]], "log", arrays["idf"])
    networks = {
        "topic": topic.encoder.network,
        "decoder": topic.decoder,
        "map": train_map(material, topic.encoder, codes, run),
        "detail": train_detail(material, run),
        "lsa": fit_lsa(commonest, dimensions, whiten=True, seed=run.new_seed()),
    }
    centres, naming = find_topics(codes, own, arrays["nameable"], run.new_seed())
    if options.bits is not None:
        networks["hash"] = train_hash(material, options.bits, run)
    trained = {
        "topic.columns": topic.encoder.columns,
        "lsa.columns": arrays["lsa.columns"],
        "centres": centres,
    }
    for name, network in networks.items():
        trained |= network.to_arrays(name)
    return {
        "activations": {name: network.activations for name, network in networks.items()},
        "weighting": topic.encoder.weighting,
        "naming": naming,
        "losses": {stage: _curve(values) for stage, values in losses.items()},
        "skill": round(material.skill, 3),
        "device": str(run.device),
    }, trained


def _curve(losses: list[float]) -> list[tuple[int, float]]:
    """Steps and mean losses, few enough to store."""
    parts = np.array_split(np.arange(len(losses)), min(len(losses), CURVE_POINTS))
    return [(int(part[-1]) + 1, round(float(np.take(losses, part).mean()), 5)) for part in parts]
