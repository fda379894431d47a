"""How much of a label has been found, estimated from the documents that were judged in random order.

A drawn document is a random one of those that were unjudged when its run of sampling began. The events
say which those were, so sampling can alternate with any other way of finding documents.
"""

from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Array, Mask
from retrieval.documents import Json
from retrieval.review.judged import Judged, in_random_order

FEWEST_DRAWS = 30
CONFIDENCE = 0.95
_GRID = 2000


class Run(NamedTuple):
    """Draws without replacement from one pool."""

    pool: int
    accepted: int
    """Of the pool, by now, whether drawn or found otherwise."""
    drawn: int
    found: int


def recall(state: Judged) -> Json:
    order, times = in_random_order(state.among), _judged_at(state)
    times[state.unreviewed & ~state.conflict] = np.inf
    return {"label": state.label, **estimate(times[order], state.accepted[order]), "warnings": state.warnings}


def _judged_at(state: Judged) -> Array:
    """By doc id, the number of the labelling that first judged it. It is zero for a label that was imported."""
    numbers = {
        id: next((one for one in own if not one.is_outdated), own[0]).labelling
        for (id, _), own in state.standing.items()
    }
    return state.by_key(list(numbers), np.array(list(numbers.values()), dtype=np.float64))


def estimate(times: Array, accepted: Mask) -> Json:
    """Both are in the random order. `times` says when each document was judged, and is infinite if never."""
    runs, unreviewed, total = _runs(times, accepted), int(np.isinf(times).sum()), int(accepted.sum())
    sampled = sum(run.drawn for run in runs)
    needed = min(max(FEWEST_DRAWS - sampled, 0), unreviewed)
    reply = {"sampled": sampled, "found": sum(run.found for run in runs), "accepted": total, "needed": needed}
    if needed:
        return reply | {"recall": None, "interval": None, "missed": None}
    low, middle, high = _missed(runs, unreviewed)
    if not total:
        return reply | {"recall": None, "interval": None, "missed": [low, high]}
    best, least, most = (round(total / (total + missed), 4) for missed in (middle, high, low))
    return reply | {"recall": best, "interval": [least, most], "missed": [low, high]}


def _runs(times: Array, accepted: Mask) -> list[Run]:
    """A labelling that reaches past the judged start of the order was not sampling, and begins a new run."""
    end = int(np.isinf(np.append(times, np.inf)).argmax())
    others = np.unique(np.append(times[end:], 0))
    reached = np.maximum.accumulate(np.append(0, times[:end]))[:end]
    began = others[others.searchsorted(reached, side="right") - 1]
    runs = []
    for start, first, length in zip(*np.unique(began, return_index=True, return_counts=True), strict=True):
        pool = times[first:] > start
        hits = pool & accepted[first:]
        runs.append(Run(*(int(mask.sum()) for mask in (pool, hits, pool[:length], hits[:length]))))
    return runs


def _missed(runs: list[Run], unreviewed: int) -> tuple[int, int, int]:
    """The median number of documents still to find, between the ends of its Bayesian interval.

    The prior is flat and the likelihood hypergeometric, so neither depends on when the sampling stopped.
    """
    from scipy.special import gammaln  # Slow to import, and no search needs it.

    grid = np.unique(np.geomspace(1, unreviewed + 1, _GRID).round()) - 1
    logs = np.zeros(len(grid))
    for run in runs:
        good = run.accepted + grid
        for size, taken in ((good, run.found), (run.pool - good, run.drawn - run.found)):
            logs += gammaln(size + 1) - gammaln(size - taken + 1)
    mass = np.cumsum(np.exp(logs - logs.max()) * np.diff(grid, prepend=-1))
    low, middle, high = grid[mass.searchsorted(mass[-1] * np.array([1 - CONFIDENCE, 1, 1 + CONFIDENCE]) / 2)]
    # A sample without a find never rules out that nothing is missed.
    return int(min(low, grid[logs.argmax()])), int(middle), int(high)
