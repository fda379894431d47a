"""The HTTP API. Importing a module declares its routes, which only translate."""

from server.api import (
    classifiers,
    collections,
    documents,
    keeping,
    models,
    reviews,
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
    "keeping",
    "models",
    "reviews",
    "searches",
    "service",
    "spaces",
]
