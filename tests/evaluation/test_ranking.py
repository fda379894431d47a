from itertools import permutations

import ir_measures
import numpy as np
import pytest
from ir_measures import AP, RR, P, nDCG

from retrieval.evaluation.rank_measures import Ranking

MEASURES = [AP, RR, P @ 1, P @ 3, P @ 10, nDCG @ 3]


def ours(scores, grades, missed=()):
    ranking = Ranking.of(np.array(scores, dtype=float), np.array(grades))
    judged = np.array([*grades, *missed])
    depths = np.array([1, 3, 10])
    return [
        ranking.average_precision(np.count_nonzero(judged > 0)),
        ranking.reciprocal_rank(),
        *(ranking.hits(depths) / depths),
        ranking.ndcg(3, judged),
    ]


def reference(orders, grades):
    """ir_measures' mean over strict orders of the documents."""
    qrels = {str(n): {str(row): int(grade) for row, grade in enumerate(grades)} for n in range(len(orders))}
    run = {str(n): {str(row): -float(rank) for rank, row in enumerate(o)} for n, o in enumerate(orders)}
    means = ir_measures.calc_aggregate(MEASURES, qrels, run)
    return [means[measure] for measure in MEASURES]


@pytest.mark.parametrize("seed", range(5))
def test_untied_measures_equal_ir_measures(seed):
    random = np.random.default_rng(seed)
    scores, grades = random.normal(size=40), random.choice([0, 0, 0, 1, 2], size=40)
    assert ours(scores, grades, missed=[3, 1]) == pytest.approx(
        reference([np.argsort(-scores)], [*grades, 3, 1])
    )


@pytest.mark.parametrize("seed", range(12))
def test_ties_give_the_mean_over_every_order(seed):
    random = np.random.default_rng(seed)
    scores, grades = random.integers(3, size=6), random.choice([0, 0, 1, 2], size=6)
    orders = [order for order in permutations(range(6)) if (np.diff(scores[list(order)]) <= 0).all()]
    assert ours(scores, grades, missed=[1]) == pytest.approx(reference(orders, [*grades, 1]))


@pytest.mark.parametrize(("scores", "grades"), [([], []), ([2, 1], [0, -1])])
def test_finding_nothing_relevant_scores_zero(scores, grades):
    assert ours(scores, grades, missed=[1]) == [0] * 6
