"""Routes for whole collections."""

from flask import Response

from retrieval.base.requests import Request
from retrieval.collection import Collection
from retrieval.confined import within
from retrieval.documents import Json
from retrieval.errors import Forbidden
from retrieval.library import Library
from retrieval.store.access_keys import Grant
from server.api.routes import COLLECTION, json_reply, route
from server.guard import reaches
from server.schemas.collections import Collections, Dropped, Fields, Status
from server.schemas.documents import Skips


class Settings(Request):
    language: str | None = None
    """Such as `de`, for all documents. With `auto`, as in a new collection, each has its own."""
    synonyms: list[list[str]] | None = None
    """Groups of words or phrases that ranked search takes for one another. They replace the stored ones."""
    synonyms_revision: str | None = None
    """That of the synonyms which you read. If they have changed since, nothing is saved."""
    time_zone: str | None = None
    """Such as `America/Chicago`. It is the zone of dates that have no offset, and UTC unless set."""


@route("GET", "/v1/collections", "search", Collections, filtered=True)
def list_collections(library: Library, grant: Grant) -> Json:
    """The collections that the key may see."""
    found = [one for one in library.collections() if reaches(grant, one["name"])]
    return {"collections": [_own_part(library, one, grant) for one in found] if grant.filters else found}


def _own_part(library: Library, summary: Json, grant: Grant) -> Json:
    try:
        size = within(library.collection(summary["name"]), grant.filters).index.recent()[0].size
    except Forbidden:
        size = 0
    return summary | {"documents": size}


@route("PUT", COLLECTION, "write", Status, body=Settings, statuses=(200, 201))
def create_collection(collection: Collection, asked: Settings) -> Response:
    """Create a collection (201), or set an existing one's language, synonyms and time zone (200)."""
    created = collection.create(**dict(asked))
    return json_reply(collection.status(), 201 if created else 200)


@route("GET", COLLECTION, "search", Status, filtered=True)
def collection_status(collection: Collection) -> Json:
    """Size, labels, model, drift and advice."""
    return collection.status()


@route("GET", f"{COLLECTION}/fields", "search", Fields, filtered=True)
def list_fields(collection: Collection) -> Json:
    """The keys of the metadata, for filters, facets and sorting."""
    return {"fields": collection.fields()}


@route("DELETE", COLLECTION, "admin", Dropped)
def drop_collection(collection: Collection) -> Json:
    """Remove the collection with its documents, models and reports."""
    collection.drop()
    return {"dropped": collection.name}


@route("GET", f"{COLLECTION}/skipped", "read", Skips)
def list_skipped(collection: Collection) -> Json:
    """The files, rows and pages that gave no document."""
    return {"skipped": collection.skipped()}
