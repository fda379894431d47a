"""Routes about the server itself, and its tasks."""

from flask import Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import Field

from retrieval.admin.tokens import TokenRequest, mint
from retrieval.base.requests import Request
from retrieval.documents import Json
from retrieval.errors import Forbidden
from retrieval.library import Library
from retrieval.store.access_keys import Grant
from retrieval.store.collections import timestamp
from server import readiness, telemetry
from server.api.openapi import describe_api
from server.api.routes import route
from server.guard import reaches
from server.schemas.common import Access, ApiDescription, Health, Task, Tasks, Text, Token


class TaskList(Request):
    collection: str | None = None
    limit: int = Field(50, ge=1, le=1000)


@route("GET", "/health", None, Health)
def health(library: Library) -> Json:
    """200 when the server is ready; 503 while it builds its indexes or cannot reach the database."""
    library.collections()
    readiness.check_ready()
    return {"status": "ok"}


@route("GET", "/health/live", None, Health)
def live() -> Json:
    """200 whenever the process answers. A server that is only not ready needs no restart."""
    return {"status": "ok"}


@route("GET", "/openapi.json", None, ApiDescription)
def openapi() -> Json:
    """This description of the API."""
    return describe_api()


@route("GET", "/metrics", "read", {"text/plain": Text})
def metrics(library: Library, grant: Grant) -> Response:
    """Counts and timings, for Prometheus."""
    if grant.collection is not None:
        raise Forbidden("Metrics cover every collection, and this key is held to one.")
    return Response(
        telemetry.metrics(library.collections(), library.tasks(limit=100)), content_type=CONTENT_TYPE_LATEST
    )


@route("GET", "/v1/access", "search", Access, filtered=True)
def access(grant: Grant) -> Json:
    """What the caller's key may do."""
    known = {
        "name": grant.name,
        "filtered": bool(grant.filters),
        "expires_at": grant.expires_at and timestamp(grant.expires_at),
    }
    return {"role": grant.role, "collection": grant.collection} | {k: v for k, v in known.items() if v}


@route("POST", "/v1/tokens", "search", Token, body=TokenRequest, statuses=(201,), filtered=True)
def create_token(library: Library, grant: Grant, asked: TokenRequest) -> Json:
    """Make a token with the search role for one user. It ends when it expires, or when this key does."""
    return mint(library.keys, grant, asked)


@route("GET", "/v1/tasks", "read", Tasks, query=TaskList)
def list_tasks(library: Library, grant: Grant, asked: TaskList) -> Json:
    """The latest tasks, newest first."""
    name = grant.collection if asked.collection is None else library.collection(asked.collection).name
    return {"tasks": library.tasks(name, asked.limit) if name is None or reaches(grant, name) else []}


@route("GET", "/v1/tasks/<int:id>", "read", Task)
def get_task(library: Library, grant: Grant, id: int) -> Json:
    """A task's status, progress, and result or error."""
    task = library.task(id)
    if not reaches(grant, task["collection"]):
        raise Forbidden(f"This key is only for the collection {grant.collection!r}.")
    return task


@route("POST", "/v1/tasks/<int:id>/cancel", "write", Task)
def cancel_task(library: Library, grant: Grant, id: int) -> Json:
    """Stop a task. One that has ended stays as it is."""
    if get_task(library, grant, id)["kind"] == "train" and grant.role != "admin":
        raise Forbidden("Canceling a training takes a key with the admin role.")
    return library.cancel(id)
