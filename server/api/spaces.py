"""Routes for a collection's spaces."""

from flask import Response
from pydantic import Field

from indexer.tasks.kinds import enqueue
from retrieval.collection import Collection
from retrieval.documents import Json
from retrieval.spaces.pretrained.recipe import Choices
from server.api.models import accepted
from server.api.routes import COLLECTION, route
from server.schemas.collections import DeletedSpace, Spaces
from server.schemas.common import Task


class Encoding(Choices):
    model: str | None = Field(None, min_length=1, max_length=4096)
    """A name on Hugging Face, or a folder on the server. By default the model that the collection has."""


@route("GET", f"{COLLECTION}/spaces", "read", Spaces)
def list_spaces(collection: Collection) -> Json:
    """Every space, with how many documents have a vector in it."""
    return {"spaces": collection.spaces()}


@route("POST", f"{COLLECTION}/pretrained", "admin", Task, body=Encoding, statuses=(202,))
def encode_pretrained(collection: Collection, asked: Encoding) -> Response:
    """Give each document that lacks one a vector from a pretrained model."""
    return accepted(enqueue(collection, "pretrained", dict(asked)))


@route("DELETE", f"{COLLECTION}/spaces/<space>", "admin", DeletedSpace)
def delete_space(collection: Collection, space: str) -> Json:
    """Remove the pretrained space or a supplied one, with its vectors."""
    return collection.delete_space(space)
