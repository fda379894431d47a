"""Refusing a write that was prepared from a value which someone else has changed since."""

import hashlib
import json

from retrieval.errors import Conflict


def revision_of(value: object) -> str:
    """Name a value. That of None is empty, so that a caller can say "only if there is none yet"."""
    return (
        "" if value is None else hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
    )


def check_revision(given: str | None, current: object, what: str) -> None:
    """A caller that gives no revision writes whatever is there."""
    if given is not None and given != revision_of(current):
        raise Conflict(
            f"Someone else has changed {what} since you read it. Nothing was saved.", "stale_write"
        )
