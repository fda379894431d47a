"""Creating a collection, and dropping it."""

import json
from collections.abc import Sequence
from difflib import get_close_matches
from zoneinfo import available_timezones

from retrieval.documents.checks import checked_synonyms
from retrieval.errors import Dropped, InvalidInput
from retrieval.search.view import Index
from retrieval.store import collections, tasks
from retrieval.store.changes import changing
from retrieval.store.revisions import check_revision
from retrieval.store.sql.database import Database
from retrieval.text.languages import AUTO, language_code
from retrieval.writes import languages


def create(
    database: Database,
    name: str,
    index: Index,
    language: str | None,
    synonyms: Sequence[Sequence[str]] | None = None,
    time_zone: str | None = None,
    revision: str | None = None,
) -> bool:
    code = language and (AUTO if language.strip().lower() == AUTO else language_code(language))
    settings = {} if synonyms is None else {"synonyms": json.dumps(checked_synonyms(synonyms))}
    settings |= {} if time_zone is None else {"time_zone": _zone_named(time_zone)}
    with database.writing() as connection:
        created = collections.create(connection, name)
        if settings:
            state = collections.get(connection, name, lock=True)
            check_revision(revision, json.loads(state.synonyms), "the list of synonyms")
            collections.update(connection, state.key, **settings)
    if code:
        with changing(database, name) as change:
            is_renewed = languages.choose(change, code)
        if is_renewed:
            index.engine.remove(change.state)
    return created


def _zone_named(name: str) -> str:
    known = {zone.casefold(): zone for zone in available_timezones() - {"localtime", "Factory"}}
    if (wanted := name.strip().replace(" ", "_").casefold()) in known:
        return known[wanted]
    near = [key for key in known if key.endswith(f"/{wanted}")] or get_close_matches(wanted, known, 1)
    example = known[near[0]] if near else "America/Chicago"
    raise InvalidInput(f"There is no time zone {name!r}. Use a name such as {example}.", "invalid_parameter")


def drop(database: Database, name: str, index: Index) -> None:
    with database.writing() as connection:
        state = collections.get(connection, name, lock=True)
        tasks.outlive(connection, state.key, Dropped.of(name).to_json())
        collections.drop(connection, state.key)
    index.engine.remove(state)
    database.forget_deleted()
