"""The methods of a collection that keep it in order: saved searches, the accounts of imports, and sources."""

import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import Field

from retrieval.base.requests import Request
from retrieval.documents import Json
from retrieval.documents.checks import checked_metadata, checked_string
from retrieval.errors import InvalidInput, NotFound
from retrieval.index.index import Index
from retrieval.search.answer import Answer
from retrieval.search.export import ExportRequest
from retrieval.search.parser.matching import passing
from retrieval.store import collections, documents, imports, searches
from retrieval.store.rows import LARGEST_NUMBER
from retrieval.store.sql.database import Database
from retrieval.writes import import_log, prunes

_NAME_CHARACTERS = 200


class SavedParameters(ExportRequest):
    group_by: str | None = None
    limit: int | None = Field(None, ge=1, le=1_000_000)
    """For a search by examples or by codes alone, how many of the nearest count as its hits."""


class ImportsPage(Request):
    limit: int = Field(20, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=LARGEST_NUMBER)


class Keeping:
    name: str
    database: Database
    index: Index

    def saved_searches(self) -> list[Json]:
        with self.database.reading() as connection:
            return searches.every(connection, collections.get(connection, self.name).key)

    def save_search(self, name: str, /, **parameters: Any) -> Json:
        """Store a search's parameters under a name, in place of any that had it. One that cannot run is refused."""
        name, request = _search_name(name), SavedParameters.checked({"mode": "hybrid", **_given(parameters)})
        stored = checked_metadata(request.model_dump(exclude_unset=True, exclude_none=True))
        snapshot = self.index.snapshot()
        if ranking := request.ranking():
            Answer(snapshot, ranking)
        else:
            passing(snapshot, request.filter, [])
        with self.database.writing() as connection:
            key = collections.get(connection, self.name, lock=True).key
            searches.save(connection, key, name, stored)
            return next(one for one in searches.every(connection, key) if one["name"] == name)

    def delete_search(self, name: str) -> Json:
        name = _search_name(name)
        with self.database.writing() as connection:
            if not searches.remove(connection, collections.get(connection, self.name, lock=True).key, name):
                raise NotFound(f"There is no saved search named {name!r}.", "search_not_found")
        return {"deleted_search": name}

    def imports(self, limit: int = 20, offset: int = 0) -> list[Json]:
        """The accounts of the latest imports of files, newest first, with `counts` in place of their lists."""
        page = ImportsPage.checked({"limit": limit, "offset": offset})
        with self.database.reading() as connection:
            return imports.recent(connection, collections.get(connection, self.name).key, **dict(page))

    def import_account(self, number: int) -> Json:
        with self.database.reading() as connection:
            return imports.get(connection, collections.get(connection, self.name).key, number)

    def announce(self, files: Iterable[Mapping[str, Any]]) -> Json:
        """Open the account of an upload in several requests. Each file has its `path` and `size`."""
        request = import_log.Announcement.checked({"files": list(files)})
        with self.database.writing() as connection:
            collections.create(connection, self.name)
        return import_log.announce(self.database, self.name, request)

    def sources(self) -> list[Json]:
        """The folders and files that the documents came from."""
        with self.database.reading() as connection:
            found = documents.sources(connection, collections.get(connection, self.name).key)
        return [
            {"source": source, "documents": count, "folder": not all(_is_own(source, file) for file in files)}
            for source, count, *files in sorted(found)
        ]

    def prune(
        self,
        source: str,
        keep: Iterable[str] = (),
        force: bool = False,
        dry_run: bool = False,
        *,
        key_name: str | None = None,
    ) -> Json:
        """Remove the documents of a source, but for those of the files to `keep`, given as paths within it."""
        kept = {unicodedata.normalize("NFC", path) for path in ([keep] if isinstance(keep, str) else keep)}
        return prunes.prune(
            self.database, self.name, checked_string(source, "source"), kept, force, dry_run, key_name
        )


def _given(parameters: Mapping[str, Any]) -> Json:
    return {name: value for name, value in parameters.items() if value is not None}


def _search_name(name: str) -> str:
    name = checked_string(name, "name").strip()
    if name in ("", ".", "..") or len(name) > _NAME_CHARACTERS:
        raise InvalidInput(
            f"Give the search a name of 1 to {_NAME_CHARACTERS} characters, and not just dots."
        )
    return name


def _is_own(source: str, file: str) -> bool:
    """A source that is one file gives its own name to the `file` of all its documents."""
    return file.partition("/")[0] in ("", source.rpartition("/")[2])
