"""What every space learns from. This and the modules that import it run in the child process."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from retrieval.base.arrays import Floats, Ints, Sparse, unit
from retrieval.networks.graph import Graph, neighbour_graph
from retrieval.networks.layers import Dense
from retrieval.networks.trainer import Run, Schedule
from retrieval.spaces.encoder import weigh
from retrieval.spaces.lsa import fit_lsa

WIDTH = 128
"""Numbers in a `detail` code, and in the LSA that it and the graph start from."""
FEWEST_STEPS = 40
THEMES = 10
HELD_SHARE, MOST_HELD = 0.05, 200
"""Passages that the LSA does not see. The networks that start from it then learn from all."""


@dataclass(frozen=True)
class Material:
    whole: Sparse
    """Term counts, a row a passage. Networks read these, and so learn to ignore boilerplate."""
    own: Sparse
    """The counts without repeated lines. These decide what is similar, and are what is reconstructed."""
    idf: Floats
    directions: Floats
    """LSA on TF-IDF: terms × WIDTH."""
    graph: Graph
    skill: float
    """From 0 for chance to 1, how well those directions find the rest of a held-out passage from a part of it."""

    @classmethod
    def study(cls, whole: Sparse, own: Sparse, idf: Floats, run: Run) -> Self:
        rows = weigh(own, "tfidf", idf)
        kept, held = run.split(rows.shape[0], min(HELD_SHARE, MOST_HELD / rows.shape[0]))
        lsa = fit_lsa(rows[kept], WIDTH, whiten=False, seed=run.new_seed(), iterations=3)
        directions = lsa.layers[0].weight
        return cls(
            whole,
            own,
            idf,
            directions,
            neighbour_graph(rows, lsa(rows), run),
            _skill(rows[held], directions, run),
        )

    def __len__(self) -> int:
        return int(self.own.shape[0])

    def lsa_layer(self, run: Run) -> Dense:
        """A layer to train that starts as LSA, scaled so that Adam's steps are small beside its weights."""
        weight = torch.tensor(self.directions, device=run.device) * 10
        layer = Dense(weight, weight.new_zeros(WIDTH), "linear")
        layer.bias.requires_grad_(False)
        return layer

    def themes(self) -> tuple[Floats, float]:
        """Return each passage's first LSA numbers, and their fit: how much closer than chance they put neighbours."""
        codes = unit(weigh(self.own, "tfidf", self.idf) @ self.directions[:, :THEMES])
        near = float((codes[:, None] * codes[self.graph.neighbours]).sum(axis=2).mean())
        chance = float(np.square(codes.mean(axis=0)).sum())
        return codes, (near - chance) / max(1 - chance, 1e-6)

    def topical_columns(self) -> Ints:
        """Every term, by how closely its passages lie together in the graph and how many they are."""
        present = self.own.sign().T.tocsr()
        pull = present @ (self.graph.positions - self.graph.positions.mean(axis=0))
        passages = np.maximum(present.getnnz(axis=1), 1)
        # The mean cosine between two of a term's passages, times the root of their number.
        topicality = ((pull**2).sum(axis=1) - passages) / passages**1.5
        return np.argsort(-topicality, kind="stable")

    def steps(self, most: int, epochs: int, batch_size: int, fewest: int = FEWEST_STEPS) -> int:
        """A budget that small collections do not use up."""
        return min(most, max(epochs * math.ceil(len(self) / batch_size), fewest))

    def schedule(
        self,
        most: int,
        epochs: int,
        batch_size: int,
        learning_rate: float,
        weight_decay: float = 0.0,
        fewest: int = FEWEST_STEPS,
    ) -> Schedule:
        steps = self.steps(most, epochs, batch_size, fewest)
        return Schedule(
            steps=steps, batch_size=batch_size, learning_rate=learning_rate, weight_decay=weight_decay
        )


def _skill(rows: Sparse, directions: Floats, run: Run) -> float:
    """Return how much more often than not a part of a passage is nearer to the rest of it than to another's rest."""
    if rows.shape[0] < 2:
        return 0.0
    wins = []
    for _ in range(4):
        part = rows.copy()
        part.data *= run.rng.random(part.nnz) < 0.3
        cosines = unit(part @ directions) @ unit((rows - part) @ directions).T
        wins.append(np.sign(np.diag(cosines)[:, None] - cosines).sum() / (cosines.size - len(cosines)))
    return max(float(np.mean(wins)), 0.0)
