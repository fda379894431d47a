"""The best keyword matches without scoring every document that has a common word.

tantivy's Python binding never skips, so this is MaxScore in passes: each term in turn, the rarest first, finds the
documents that have it and no rarer one, until the terms left could not lift a document among the best.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from tantivy import Occur, Query

from retrieval.index.ranked import NOTHING, Ranked


class Clause(NamedTuple):
    query: Query
    ceiling: float
    """The most that it is taken to add to a score."""


def skim(clauses: Sequence[Clause], search: Callable[[Query], Ranked], depth: int) -> tuple[Ranked, float]:
    """The best `depth`, and the score of the last. That is minus infinity if there are fewer matches."""
    clauses = sorted(clauses, key=lambda clause: -clause.ceiling)
    best, floor = NOTHING, -np.inf
    for at, leading in enumerate(clauses):
        spare = sum(clause.ceiling for clause in clauses[at:]) - floor
        if spare <= 0:
            break
        both = best.then(search(_led_by(leading, clauses[at + 1 :], spare)))
        # A document with a rarer term comes again with a part of its score, and keeps the whole.
        best = Ranked.of(both.keys, both.scores).distinct()[:depth]
        floor = best.scores[-1] if len(best) == depth else -np.inf
    return best, floor


def _led_by(leading: Clause, others: Sequence[Clause], spare: float) -> Query:
    """A term is required if a document would lose more than `spare` without it."""
    required = [leading, *(clause for clause in others if clause.ceiling >= spare)]
    query = Query.boolean_query([(Occur.Must, clause.query) for clause in required])
    for clause in others:
        if clause.ceiling < spare:
            # One at a time: as a union, the optional terms would be read from end to end.
            query = Query.boolean_query([(Occur.Must, query), (Occur.Should, clause.query)])
    return query
