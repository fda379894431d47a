"""Measures of one query's ranking, each the exact expectation over all orders of its tied documents.

A ranking is reduced to the groups of ties that hold a relevant document. Nothing else bears on a measure.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from retrieval.base.arrays import Array


@dataclass(frozen=True, eq=False)
class Ranking:
    above: Array
    """For each group, best first: how many documents outrank it."""
    size: Array
    relevant: Array
    """How many of the group's documents are relevant."""
    gain: Array
    """The sum of their grades."""

    @classmethod
    def of(cls, scores: Array, grades: Array, tolerance: float = 0.0) -> Self:
        """`grades` is positive or true where relevant. Scores within `tolerance` of the next are tied."""
        costs = -scores
        wanted = np.flatnonzero(grades > 0)
        own = costs[wanted]
        if grades.dtype == bool:
            own.sort()
            gains = np.ones(len(own))
        else:
            order = np.argsort(own)
            own, gains = own[order], grades[wanted[order]]
        costs.sort()
        edges = np.flatnonzero(np.concatenate([[True], costs[1:] - costs[:-1] > tolerance, [True]]))
        groups = np.searchsorted(costs[edges[1:] - 1], own) if len(own) else wanted
        firsts = np.flatnonzero(np.concatenate([[True], groups[1:] != groups[:-1]])[: len(own)])
        above = edges[groups[firsts]]
        relevant = np.append(firsts[1:], len(own)) - firsts
        return cls(above, edges[groups[firsts] + 1] - above, relevant, np.add.reduceat(gains, firsts))

    @cached_property
    def _found(self) -> Array:
        """Relevant documents in the groups before each."""
        return np.asarray(np.cumsum(self.relevant) - self.relevant)

    def hits(self, depths: Array) -> Array:
        """How many relevant documents lie within each depth."""
        if not len(self.above):
            return np.zeros(len(depths))
        group = np.maximum(np.searchsorted(self.above, depths) - 1, 0)
        share = np.minimum(np.maximum(depths - self.above[group], 0) / self.size[group], 1)
        return np.asarray(self._found[group] + share * self.relevant[group])

    def average_precision(self, all_relevant: int) -> float:
        """McSherry and Najork's sum over a group's places, in closed form."""
        if not len(self.above):
            return 0.0
        ends = self.above + self.size
        harmonic = _harmonic_numbers(1 << int(ends[-1]).bit_length())
        # Given a relevant document at one place of the group, the chance of another at any other place.
        other = (self.relevant - 1) / np.maximum(self.size - 1, 1)
        inverse_ranks = harmonic[ends] - harmonic[self.above]
        precisions = (self._found + 1 - other * (self.above + 1)) * inverse_ranks + other * self.size
        return float((precisions * self.relevant / self.size).sum()) / all_relevant

    def reciprocal_rank(self) -> float:
        if not len(self.above):
            return 0.0
        size, relevant = self.size[0], self.relevant[0]
        places = np.arange(size - relevant + 1)
        hit = relevant / (size - places)
        missed_so_far = np.concatenate([[1.0], np.cumprod(1 - hit)[:-1]])
        return float((missed_so_far * hit / (self.above[0] + places + 1)).sum())

    def ndcg(self, depth: int, all_grades: Array) -> float:
        """With the grade itself as the gain, as in trec_eval."""
        discounts = 1 / np.log2(np.arange(depth) + 2)
        totals = np.concatenate([[0.0], np.cumsum(discounts)])
        starts, ends = np.minimum(self.above, depth), np.minimum(self.above + self.size, depth)
        gained = (self.gain / self.size * (totals[ends] - totals[starts])).sum()
        best = np.sort(all_grades[all_grades > 0])[::-1][:depth]
        return float(gained / (best @ discounts[: len(best)])) if len(best) else 0.0


@cache
def _harmonic_numbers(count: int) -> Array:
    return np.concatenate([[0.0], np.cumsum(1 / np.arange(1, count))])
