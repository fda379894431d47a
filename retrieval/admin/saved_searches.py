"""Searches that are stored under a name."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from retrieval.documents import Json
from retrieval.documents.checks import checked_metadata, checked_string
from retrieval.errors import InvalidInput, NotFound
from retrieval.search.answer import Answer
from retrieval.search.export import ExportRequest
from retrieval.search.parser.filters import passing
from retrieval.search.view import Index
from retrieval.store import collections, searches
from retrieval.store.revisions import check_revision
from retrieval.store.sql.database import Database

_NAME_CHARACTERS = 200


class SavedParameters(ExportRequest):
    group_by: str | None = None
    limit: int | None = Field(None, ge=1, le=1_000_000)
    """For a search by examples or by codes alone, how many of the nearest count as its hits."""
    revision: str | None = None
    """That of the search which you read, or empty if there was none. If it has changed since, nothing is saved."""


def every(database: Database, collection: str) -> list[Json]:
    with database.reading() as connection:
        return searches.every(connection, collections.get(connection, collection).key)


def save(database: Database, collection: str, index: Index, name: str, parameters: Mapping[str, Any]) -> Json:
    name, request = _search_name(name), SavedParameters.checked({"mode": "hybrid", **_given(parameters)})
    stored = checked_metadata(request.model_dump(exclude={"revision"}, exclude_unset=True, exclude_none=True))
    view = index.view()
    if ranking := request.ranking():
        Answer(view, ranking)
    else:
        passing(view, request.filter, [])
    with database.writing() as connection:
        key = collections.get(connection, collection, lock=True).key
        now = next(
            (one["parameters"] for one in searches.every(connection, key) if one["name"] == name), None
        )
        check_revision(request.revision, now, f"the saved search {name!r}")
        searches.save(connection, key, name, stored)
        return next(one for one in searches.every(connection, key) if one["name"] == name)


def delete(database: Database, collection: str, name: str) -> Json:
    name = _search_name(name)
    with database.writing() as connection:
        if not searches.remove(connection, collections.get(connection, collection, lock=True).key, name):
            raise NotFound(f"There is no saved search named {name!r}.", "search_not_found")
    return {"deleted_search": name}


def _given(parameters: Mapping[str, Any]) -> Json:
    return {name: value for name, value in parameters.items() if value is not None}


def _search_name(name: str) -> str:
    name = checked_string(name, "name").strip()
    if name in ("", ".", "..") or len(name) > _NAME_CHARACTERS:
        raise InvalidInput(
            f"Give the search a name of 1 to {_NAME_CHARACTERS} characters, and not just dots."
        )
    return name
