"""A collection's evaluation reports: making, storing and reading them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from retrieval.base.progress import Progress
from retrieval.documents import Json
from retrieval.errors import InvalidInput
from retrieval.search.view import Index
from retrieval.store import collections, reports
from retrieval.store.sql.database import Database


def check_evaluation(test: object, queries: object, qrels: object) -> None:
    if (queries is None) != (qrels is None) or (test is not None and queries is not None):
        raise InvalidInput("Give test documents, or both queries and qrels, or neither.")


def evaluate(
    index: Index,
    test: Iterable[Mapping[str, Any]] | None,
    queries: Mapping[str, str] | None,
    qrels: Mapping[str, Mapping[str, int]] | None,
    models: Sequence[int],
    exclude_self: bool,
    progress: Progress,
) -> Json:
    # This brings in scikit-learn, which a search never needs.
    from retrieval.evaluation.collection import on_judged_queries, on_labels

    check_evaluation(test, queries, qrels)
    view = index.view(progress)
    if queries is not None and qrels is not None:
        report = on_judged_queries(index, queries, qrels, models, progress, exclude_self)
    else:
        report = on_labels(view, test, models, progress)
    with view.database.writing() as connection:
        id = reports.save(connection, view.state.key, report)
    return get(view.database, view.state.name, id)


def get(database: Database, name: str, id: int) -> Json:
    with database.reading() as connection:
        return reports.get(connection, collections.get(connection, name).key, id)


def described(database: Database, name: str) -> list[Json]:
    with database.reading() as connection:
        return reports.described(connection, collections.get(connection, name).key)


def tune(
    index: Index, queries: Mapping[str, str], qrels: Mapping[str, Mapping[str, int]], progress: Progress
) -> Json:
    from retrieval.evaluation import tuned_weights

    return tuned_weights.tune(index, queries, qrels, progress)


def untune(index: Index) -> Json:
    from retrieval.evaluation import tuned_weights

    return tuned_weights.untune(index)
