"""Adding, reading and updating documents, with the vectors and suggestions that follow each write."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from retrieval.admin import lifecycle, spaces
from retrieval.base.progress import Progress
from retrieval.classify.stored import ClassifierCache
from retrieval.classify.suggestions import suggest_for_new
from retrieval.documents import Json
from retrieval.errors import Conflict, Unavailable
from retrieval.search.view import Index
from retrieval.store import vectors
from retrieval.store.collections import State
from retrieval.store.drop_guard import noticing_drop
from retrieval.store.sql.database import Database
from retrieval.writes import edits
from retrieval.writes.imports import Import, Rules


def add(
    database: Database,
    name: str,
    index: Index,
    cache: ClassifierCache,
    items: Iterable[object],
    rules: Rules,
    language: str | None,
    sources: Sequence[str],
    progress: Progress,
) -> Json:
    if rules.dry_run:
        return Import(database, name, rules, sources).run(items, progress)
    if language or not index.exists():
        lifecycle.create(database, name, index, language)
    with noticing_drop(database, name):
        # Only before the sequence moves on can a cache that is ahead of its database be noticed.
        before = index.view(progress).state
        summary = Import(database, name, rules, sources).run(items, progress)
        summary["notices"] += _follow_up(database, index, cache, before, progress)
        return summary


def _follow_up(
    database: Database, index: Index, cache: ClassifierCache, before: State, progress: Progress
) -> list[str]:
    """Encode, classify and index what was stored since a state. Return notices."""
    notices = []
    try:
        notices += spaces.encode_new(database, index, before, progress)
        suggest_for_new(index, cache, progress)
        index.view(progress)
    except Unavailable as error:
        raise Unavailable(f"The documents are stored, but not yet indexed. {error}", error.code) from error
    except Conflict as error:
        if error.code not in ("pretrained_missing", "extra_missing"):
            raise
        notices.append(f"The documents are stored, but have no suggestions yet. {error}")
    return notices


def get(database: Database, name: str, index: Index, id: str | int) -> Json:
    document = edits.find(database, name, id)
    return document.with_origin(index.state().language) | _supplied(database, index, document.key)


def update(
    database: Database,
    name: str,
    index: Index,
    cache: ClassifierCache,
    id: str | int,
    changes: Mapping[str, Any],
    key_name: str | None,
) -> Json:
    before = index.state()
    updated = edits.update(database, name, id, changes, key_name)
    spaces.encode_new(database, index, before)
    if updated.suggested is None and index.state().suggesting:
        suggest_for_new(index, cache)
        return get(database, name, index, id)
    return updated.to_json() | _supplied(database, index, updated.key)


def _supplied(database: Database, index: Index, key: int) -> Json:
    with database.reading() as connection:
        return vectors.supplied(connection, index.state(), [key]).get(key, {})
