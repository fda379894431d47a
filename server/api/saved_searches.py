"""Routes for saved searches."""

from retrieval.admin.saved_searches import SavedParameters
from retrieval.collection import Collection
from retrieval.documents import Json
from server.api.routes import COLLECTION, route
from server.schemas.searches import DeletedSearch, SavedSearch, SavedSearches

_SEARCH = f"{COLLECTION}/searches/<anything:id>"


@route("GET", f"{COLLECTION}/searches", "read", SavedSearches)
def list_searches(collection: Collection) -> Json:
    """The saved searches, by name."""
    return {"searches": collection.saved_searches()}


@route("PUT", _SEARCH, "write", SavedSearch, body=SavedParameters)
def save_search(collection: Collection, id: str, asked: SavedParameters) -> Json:
    """Save a search under a name, in place of any that had it."""
    return collection.save_search(id, **asked.model_dump(exclude_unset=True))


@route("DELETE", _SEARCH, "write", DeletedSearch)
def delete_search(collection: Collection, id: str) -> Json:
    """Remove a saved search."""
    return collection.delete_search(id)
