"""Metrics and the request log. Both name the route's pattern, never a query, an id or a text."""

import logging
import os
from collections.abc import Iterator
from functools import lru_cache

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Histogram, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from retrieval.documents import Json

logger = logging.getLogger("nearfold.requests")
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
_REQUESTS = Counter("nearfold_requests", "HTTP requests answered.", ["method", "route", "status"])
_SECONDS = Histogram(
    "nearfold_request_seconds",
    "Time taken to answer, up to the first byte.",
    ["method", "route"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30),
)


def record(method: str, route: str, collection: str | None, status: int, seconds: float) -> None:
    method = method if method in _METHODS else "other"
    requests, durations = _series(method, route, status)
    requests.inc()
    durations.observe(seconds)
    named = "" if collection is None else f" {collection!r:.110}"
    logger.info("%s %s%s %d %.1f ms", method, route, named, status, 1000 * seconds)


@lru_cache(maxsize=256)
def _series(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(method, route, status), _SECONDS.labels(method, route)


class _LibraryGauges(Collector):
    def __init__(self, collections: list[Json], tasks: list[Json]) -> None:
        self._collections, self._tasks = collections, tasks

    def collect(self) -> Iterator[GaugeMetricFamily]:
        documents = GaugeMetricFamily("nearfold_documents", "Documents stored.", labels=["collection"])
        models = GaugeMetricFamily("nearfold_model_version", "The active model, or 0.", labels=["collection"])
        for collection in self._collections:
            documents.add_metric([collection["name"]], collection["documents"])
            models.add_metric([collection["name"]], collection["model"] or 0)
        tasks = GaugeMetricFamily("nearfold_tasks", "The latest tasks by status.", labels=["status"])
        for status in ("enqueued", "processing", "succeeded", "failed", "canceled"):
            tasks.add_metric([status], sum(task["status"] == status for task in self._tasks))
        yield from (documents, models, tasks)


def metrics(collections: list[Json], tasks: list[Json]) -> bytes:
    """Under `serve`, each worker counts in a file of its own, and any of them can add all up."""
    registry = CollectorRegistry()
    registry.register(_LibraryGauges(collections, tasks))
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return generate_latest(registry) + generate_latest(REGISTRY)
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)
