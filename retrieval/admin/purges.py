"""Removing what deleted documents leave in the indexes and the models."""

import time
from contextlib import suppress

import numpy as np

from retrieval.admin import models as kept_models
from retrieval.base.progress import Progress, silent
from retrieval.documents import Json
from retrieval.errors import Conflict
from retrieval.search.view import Index
from retrieval.store import collections, documents, fits, models, versions
from retrieval.store.changes import changing
from retrieval.store.sql.database import Database
from retrieval.writes import deletions, history

_MARK = "expunged"
"""The file in a cache folder that says up to which deletion its indexes are clean."""
_REST_FACTOR = 10


def purge(database: Database, name: str, index: Index, progress: Progress) -> Json:
    removed = deletions.purge(database, name)
    _expunge(database, index, progress, at_once=True)
    state, stale, deleted = index.state(), _stale_models(database, index), []
    for version in stale:
        # The active model stays, and so does the one that the classifier stands on.
        with suppress(Conflict):
            deleted.append(kept_models.delete(database, name, index, version)["deleted_model"])
    with database.reading() as connection:
        classifier = fits.created_at(connection, state.key, "classifier", state.classifier)
        is_classifier_stale = classifier is not None and classifier < collections.erased_at(
            connection, state.key
        )
    left = [version for version in stale if version not in deleted]
    retrain = [
        *(
            f"Model {version} learned from texts that are gone, and holds some of their words."
            for version in left
        ),
        *["The classifier is older than a deletion, and may hold deleted words."] * is_classifier_stale,
    ]
    commands = [f"`nearfold train {name}`"] * (state.model in left)
    commands += [f"`nearfold classifier train {name}`"] * (
        is_classifier_stale or bool(set(left) - {state.model})
    )
    advice = f"Run {' and '.join(commands)}, and then purge again." if commands else None
    return {"versions": removed, "deleted_models": deleted, "retrain": retrain, "advice": advice}


def _stale_models(database: Database, index: Index) -> list[int]:
    key = index.state().key
    with database.reading() as connection:
        living = np.array([digest for _, digest in documents.digests(connection, key)], dtype=np.int64)
        # An imported model learned from texts that were never here, so only the shared ones can have gone.
        return [
            one["version"]
            for one in models.described(connection, key)
            for seen in [models.sample(connection, key, one["version"]).seen]
            if np.isin(seen, living).sum() < one.get("imported", {"shared": len(seen)})["shared"]
        ]


def tidy(database: Database, name: str, index: Index) -> None:
    """What a server does by itself: drop expired versions, and rewrite the indexes after a deletion."""
    state = index.state()
    with database.reading() as connection:
        erased_at = collections.erased_at(connection, state.key)
        has_expired = versions.any_before(connection, state.key, history.expiry())
    if has_expired:
        with changing(database, name) as change:
            history.expire(change)
    clean_until = rest_until = 0.0
    with suppress(OSError, ValueError):
        clean_until, rest_until = map(float, (index.folder(state) / _MARK).read_text().split())
    if erased_at > clean_until and time.time() >= rest_until:
        _expunge(database, index, silent, at_once=False)
        database.forget_deleted()


def _expunge(database: Database, index: Index, progress: Progress, at_once: bool) -> None:
    """A steady stream of deletions may keep this busy for a tenth of the time."""
    started = time.monotonic()
    with database.reading() as connection:
        erased_at = collections.erased_at(connection, index.state().key)
    index.engine.expunge(progress, at_once)
    index.close()
    state = index.state()
    rest_until = time.time() + _REST_FACTOR * (time.monotonic() - started)
    index.folder(state).mkdir(parents=True, exist_ok=True)
    (index.folder(state) / _MARK).write_text(f"{erased_at!r} {rest_until!r}")
