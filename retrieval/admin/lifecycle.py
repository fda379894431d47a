"""Creating a collection, and dropping it."""

import json
from collections.abc import Sequence

from retrieval.documents.checks import checked_synonyms
from retrieval.errors import Dropped
from retrieval.search.view import Index
from retrieval.store import collections, tasks
from retrieval.store.changes import changing
from retrieval.store.sql.database import Database
from retrieval.text.languages import AUTO, language_code
from retrieval.writes import languages


def create(
    database: Database,
    name: str,
    index: Index,
    language: str | None,
    synonyms: Sequence[Sequence[str]] | None = None,
) -> bool:
    code = language and (AUTO if language.strip().lower() == AUTO else language_code(language))
    groups = None if synonyms is None else json.dumps(checked_synonyms(synonyms))
    with database.writing() as connection:
        created = collections.create(connection, name)
        if groups is not None:
            collections.update(connection, collections.get(connection, name).key, synonyms=groups)
    if code:
        with changing(database, name) as change:
            is_renewed = languages.choose(change, code)
        if is_renewed:
            index.engine.remove(change.state)
    return created


def drop(database: Database, name: str, index: Index) -> None:
    with database.writing() as connection:
        state = collections.get(connection, name, lock=True)
        tasks.outlive(connection, state.key, Dropped.of(name).to_json())
        collections.drop(connection, state.key)
    index.engine.remove(state)
    database.forget_deleted()
