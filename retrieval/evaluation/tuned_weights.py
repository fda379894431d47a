"""Fitting the ranker to a user's own judged queries, and keeping the result only if it wins on unseen ones."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from retrieval.base.progress import Progress, Step
from retrieval.documents import Json
from retrieval.errors import Conflict, InvalidInput
from retrieval.evaluation.judged_report import score_run
from retrieval.evaluation.ranker_fit import Pool, Pools, Table, fit, pool_of
from retrieval.search.answer import Answer
from retrieval.search.ranker.features import Weights, shipped_weights
from retrieval.search.requests import Search
from retrieval.search.view import Index, View
from retrieval.store import fits
from retrieval.store.changes import changing

FOLDS, FEWEST_QUERIES = 5, 10
_PULL = 0.3
"""Toward the weights that ship, divided by the number of queries."""
Grades = Mapping[str, Mapping[str, int]]


def tune(index: Index, queries: Mapping[str, str], qrels: Grades, progress: Progress) -> Json:
    view = index.view(progress)
    if not (view.model or view.stored):
        raise Conflict(
            f"Tuning needs a model. Train one with `nearfold train {view.state.name}`.", "no_model"
        )
    grades = {str(query): {str(id): grade for id, grade in own.items()} for query, own in qrels.items()}
    requests = {
        str(query): Search.checked({"q": text, "syntax": False})
        for query, text in queries.items()
        if str(query) in grades
    }
    kind, pools = _pools(view, requests, grades, progress)
    # Queries with the same text stay in one fold.
    texts = sorted({request.q for request in requests.values()})
    fold_of = dict(zip(texts, np.random.default_rng(0).permutation(len(texts)) % FOLDS, strict=True))
    before, after = [], []
    for fold in range(FOLDS):
        progress(Step("Testing the weights", fold, FOLDS))
        held = {query: request for query, request in requests.items() if fold_of[request.q] == fold}
        weights = _fitted(kind, [pool for query, pool in pools.items() if query not in held])
        before += _ndcgs(view, held, grades, None)
        after += _ndcgs(view, held, grades, {kind: weights})
    gains = np.subtract(after, before)
    error = float(gains.std(ddof=1) / np.sqrt(len(gains)))
    weights = _fitted(kind, list(pools.values()))
    result = {
        "queries": len(gains),
        "before": round(float(np.mean(before)), 4),
        "after": round(float(np.mean(after)), 4),
        "standard_error": round(error, 4),
        "kept": bool(gains.mean() > error),
        "weights": weights,
    }
    if result["kept"]:
        _store(view, result | {"kind": kind})
    return result


def untune(index: Index) -> Json:
    view = index.view()
    _store(view, None)
    return {"had_weights": bool(view.tuned_weights)}


def _store(view: View, tuned: Json | None) -> None:
    """The sequence moves on, so that every process takes the new weights."""
    with changing(view.database, view.state.name) as change:
        version = fits.save(change.connection, change.state.key, "ranker", None, tuned or {}, b"")
        fits.drop_before(change.connection, change.state.key, "ranker", version + (tuned is None))
        change.advance()


def _pools(
    view: View, requests: Mapping[str, Search], grades: Grades, progress: Progress
) -> tuple[str, dict[str, Pool]]:
    pools = {}
    for number, (query, request) in enumerate(requests.items()):
        progress(Step("Ranking the queries", number, len(requests)))
        if pool := pool_of(view, request, grades[query], shipped_weights()):
            pools[query] = pool
    if (count := len({requests[query].q for query in pools})) < FEWEST_QUERIES:
        raise InvalidInput(
            f"Tuning needs {FEWEST_QUERIES} different queries that find a document judged relevant, and {count} of "
            f"these {len(requests):,} do. Check that the judgements use the ids of the queries and the documents."
        )
    return Counter(pool.kind for pool in pools.values()).most_common(1)[0][0], pools


def _fitted(kind: str, pools: list[Pool]) -> Table:
    start = dict(shipped_weights()[kind])
    return fit([Pools(pools, start)], start, _PULL / len(pools)) if pools else start


def _ndcgs(
    view: View, requests: Mapping[str, Search], grades: Grades, weights: Weights | None
) -> list[float]:
    found = []
    for query, request in requests.items():
        if any(grade > 0 for grade in grades[query].values()):
            hits = Answer(view, request, weights=weights).results(30).hits
            run = {query: list(zip(view.ids(hits.docs), hits.scores.tolist(), strict=True))}
            found.append(score_run(run, {query: grades[query]}).mean("nDCG@10"))
    return found
