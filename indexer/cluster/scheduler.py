"""Handing batch work to an existing Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from retrieval.base.executor import spread_by
from retrieval.errors import InvalidInput


@contextmanager
def spread_over(scheduler: str | None) -> Iterator[None]:
    """Within the block, this thread's extraction, analysis and encoding run on that scheduler's workers."""
    if scheduler is None:
        yield
        return
    try:
        from indexer.cluster.ordered_map import connected
    except ImportError as error:
        message = 'A scheduler needs an extra. In a clone of nearfold, run: pip install ".[dask]"'
        raise InvalidInput(message, "missing_extra") from error
    with connected(scheduler) as cluster, spread_by(cluster.map):
        yield
