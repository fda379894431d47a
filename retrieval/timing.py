"""How long to wait for a lock or a cluster, and how long a task's lease lasts."""

import os
from contextlib import suppress

from retrieval.errors import InvalidInput


def lock_seconds() -> float:
    return _seconds("NEARFOLD_LOCK_SECONDS", 30)


def lease_seconds() -> float:
    return _seconds("NEARFOLD_LEASE_SECONDS", 20)


def cluster_seconds() -> float:
    return _seconds("NEARFOLD_CLUSTER_SECONDS", 60)


def _seconds(name: str, default: float) -> float:
    value = os.environ.get(name) or default
    with suppress(ValueError):
        if 0 < float(value) <= 86_400:
            return float(value)
    raise InvalidInput(f"{name} must be a number of seconds above 0 and up to 86400, not {value!r}.")
