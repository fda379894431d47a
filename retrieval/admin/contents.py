"""Adding, reading and updating documents, with the vectors and suggestions that follow each write."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from retrieval.admin import lifecycle, spaces
from retrieval.base.progress import Progress, silent
from retrieval.base.requests import Request
from retrieval.classify.stored import ClassifierCache
from retrieval.classify.suggestions import suggest_for_new
from retrieval.documents import Json
from retrieval.documents.checks import items_of
from retrieval.documents.records import Reading, Target
from retrieval.errors import Conflict, Unavailable
from retrieval.search.view import Index
from retrieval.store import collections, imports, vectors
from retrieval.store.changes import changing
from retrieval.store.collections import State, noticing_drop
from retrieval.store.sql.database import Database
from retrieval.writes import account, edits, history
from retrieval.writes.imports import Import
from retrieval.writes.upsert import Caller, Rules

Cache = Callable[[], ClassifierCache]
"""Gives the collection's own, which is made when it is first needed."""


class UndoRequest(Request):
    force: bool = False
    """Also take back the documents that were changed or judged since."""
    dry_run: bool = False


def add(
    database: Database,
    name: str,
    index: Index,
    cache: Cache,
    documents: Any,
    rules: Rules,
    language: str | None,
    sources: Sequence[str],
    progress: Progress,
) -> Json:
    reading = documents if isinstance(documents, Reading) else None
    names = reading.names() if reading else []
    items = reading.items_for(_target(database, name, rules, progress)) if reading else items_of(documents)
    if rules.dry_run:
        return Import(database, name, rules, sources).run(items, progress) | {"number": None}
    if language:
        lifecycle.create(database, name, index, language)
    elif not index.exists():
        with database.writing() as connection:
            collections.create(connection, name)
    with noticing_drop(database, name):
        # Only before the sequence moves on can a cache that is ahead of its database be noticed.
        before = index.view(progress).state
        # Records with no source, as programs send all day, get no account.
        number = rules.part_of or (_open_account(database, name, names) if names else 0)
        with account.noting_failure(database, name, number):
            summary = Import(database, name, rules, sources, number).run(items, progress)
            summary["notices"] += _follow_up(database, index, cache, before, progress)
        if rules.unattended and number and index.state().sequence == before.sequence:
            account.discard(database, name, number)
            number = 0
        if reading and (number or reading.choices):
            account.record(database, name, number, summary, reading.uploaded, reading.choices)
        return summary | {"number": number or None}


def _target(database: Database, name: str, rules: Rules, progress: Progress) -> Target:
    with database.reading() as connection:
        state = collections.find(connection, name)
    announced = [] if rules.part_of is None else account.announced(database, name, rules.part_of)
    rereads = rules.replace or rules.overwrite_labels
    return Target(database, state.key if state else -1, rereads, not rules.no_originals, announced, progress)


def _open_account(database: Database, name: str, sources: Sequence[str]) -> int:
    with changing(database, name) as change:
        history.expire(change)
        return imports.add(change.connection, change.state.key, account.blank(sources))


def undo_import(
    database: Database,
    name: str,
    index: Index,
    cache: Cache,
    number: int,
    request: UndoRequest,
    key_name: str | None,
) -> Json:
    before = index.state()
    reply = history.undo(database, name, number, request.force, request.dry_run, key_name)
    return reply | {"notices": _follow_up(database, index, cache, before, silent)}


def _follow_up(
    database: Database, index: Index, cache: Cache, before: State, progress: Progress
) -> list[str]:
    """Encode, classify and index what was stored since a state. Return notices."""
    notices = []
    try:
        state = index.state()
        if state.stored_spaces:
            notices += spaces.encode_new(database, index, before, progress)
        if state.suggesting:
            suggest_for_new(index, cache(), progress)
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
    return document.with_origin(index.state().language) | _supplied(database, index, document.doc_id)


def update(
    database: Database,
    name: str,
    index: Index,
    cache: Cache,
    id: str | int,
    changes: Mapping[str, Any],
    caller: Caller,
) -> Json:
    before = index.state()
    updated = edits.update(database, name, id, changes, caller)
    spaces.encode_new(database, index, before)
    if updated.suggested is None and index.state().suggesting:
        suggest_for_new(index, cache())
        return get(database, name, index, id)
    return updated.to_json() | _supplied(database, index, updated.doc_id)


def _supplied(database: Database, index: Index, key: int) -> Json:
    with database.reading() as connection:
        return vectors.supplied(connection, index.state(), [key]).get(key, {})
