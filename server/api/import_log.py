"""Routes for the accounts of imports, and for sources."""

from pydantic import Field

from retrieval.admin.contents import UndoRequest
from retrieval.base.requests import Request
from retrieval.collection import Collection
from retrieval.documents import Json
from retrieval.store.access_keys import Grant
from retrieval.writes.account import Announcement, ImportsPage
from server.api.routes import COLLECTION, route
from server.schemas.import_log import (
    Announced,
    DoubtfulFiles,
    ImportAccount,
    Imports,
    Pruned,
    Sources,
    UndoneImport,
)


class Pruning(Request):
    source: str
    keep: list[str] = Field(default_factory=list)
    """The paths, within the source, of the files that it still has."""
    force: bool = False
    dry_run: bool = False


@route("POST", f"{COLLECTION}/imports", "write", Announced, body=Announcement, statuses=(201,))
def announce_import(collection: Collection, asked: Announcement) -> Json:
    """Name the files of an upload in several requests, so that its account shows any that never arrive."""
    return collection.announce(map(dict, asked.files))


@route("GET", f"{COLLECTION}/imports", "read", Imports, query=ImportsPage)
def list_imports(collection: Collection, asked: ImportsPage) -> Json:
    """The accounts of the latest imports of files, newest first."""
    return {"imports": collection.imports(asked.limit, asked.offset)}


@route("GET", f"{COLLECTION}/imports/<int:number>", "read", ImportAccount)
def get_import(collection: Collection, number: int) -> Json:
    """One import's account, with all that it skipped and all that was not sent."""
    return collection.import_account(number)


@route("POST", f"{COLLECTION}/imports/<int:number>/undo", "write", UndoneImport, body=UndoRequest)
def undo_import(collection: Collection, grant: Grant, number: int, asked: UndoRequest) -> Json:
    """Take an import back: remove what it added, and restore what it changed or pruned."""
    return collection.undo_import(number, **dict(asked), key_name=grant.name)


@route("POST", f"{COLLECTION}/imports/doubtful", "write", DoubtfulFiles, body=Announcement)
def doubtful_files(collection: Collection, asked: Announcement) -> Json:
    """Of the files of a planned upload, those that could clash with stored documents. A dry run of them tells."""
    return collection.doubtful_files(map(dict, asked.files))


@route("GET", f"{COLLECTION}/sources", "read", Sources)
def list_sources(collection: Collection) -> Json:
    """The folders and files that the documents came from."""
    return {"sources": collection.sources()}


@route("POST", f"{COLLECTION}/prunings", "write", Pruned, body=Pruning)
def prune_source(collection: Collection, grant: Grant, asked: Pruning) -> Json:
    """Remove the documents of a source, but for those of the files to keep."""
    return collection.prune(**dict(asked), key_name=grant.name)
