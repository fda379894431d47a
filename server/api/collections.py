"""Routes for whole collections."""

from flask import Response

from retrieval.base.requests import Request
from retrieval.collection import Collection
from retrieval.documents import Json
from retrieval.library import Library
from retrieval.store.access_keys import Grant
from server.api.routes import COLLECTION, json_reply, route
from server.guard import reaches
from server.schemas.collections import Collections, Dropped, Status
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


@route("GET", "/v1/collections", "read", Collections)
def list_collections(library: Library, grant: Grant) -> Json:
    """The collections that the key may see."""
    return {"collections": [found for found in library.collections() if reaches(grant, found["name"])]}


@route("PUT", COLLECTION, "write", Status, body=Settings)
def create_collection(collection: Collection, asked: Settings) -> Response:
    """Create a collection (201), or set an existing one's language, synonyms and time zone (200)."""
    created = collection.create(**dict(asked))
    return json_reply(collection.status(), 201 if created else 200)


@route("GET", COLLECTION, "read", Status)
def collection_status(collection: Collection) -> Json:
    """Size, labels, model, drift and advice."""
    return collection.status()


@route("DELETE", COLLECTION, "admin", Dropped)
def drop_collection(collection: Collection) -> Json:
    """Remove the collection with its documents, models and reports."""
    collection.drop()
    return {"dropped": collection.name}


@route("GET", f"{COLLECTION}/skipped", "read", Skips)
def list_skipped(collection: Collection) -> Json:
    """The files, rows and pages that gave no document."""
    return {"skipped": collection.skipped()}
