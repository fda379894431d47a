"""The HTTP API. Importing a module declares its routes, which only translate."""

from server.api import (
    classifiers,
    collections,
    documents,
    import_log,
    models,
    productions,
    reviews,
    saved_searches,
    searches,
    service,
    spaces,
)
from server.api.routes import ROUTES

__all__ = [
    "ROUTES",
    "classifiers",
    "collections",
    "documents",
    "import_log",
    "models",
    "productions",
    "reviews",
    "saved_searches",
    "searches",
    "service",
    "spaces",
]
