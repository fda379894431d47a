"""Telling long work that its collection is gone."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from retrieval.errors import Dropped, NearfoldError, Unavailable
from retrieval.store import collections
from retrieval.store.sql.database import Database


@contextmanager
def noticing_drop(database: Database, name: str) -> Iterator[None]:
    """A drop takes rows, files and leases away, so work fails in many ways. Each is given its true cause."""
    with database.reading() as connection:
        collections.get(connection, name)
    try:
        yield
    except (NearfoldError, OSError) as error:
        with suppress(Unavailable), database.reading() as connection:
            if collections.find(connection, name) is None:
                raise Dropped.of(name) from error
        raise
