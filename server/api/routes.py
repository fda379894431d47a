"""Declaring a route once: for Flask, for the check of keys and for the OpenAPI file."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import unquote
from wsgiref.types import WSGIEnvironment

from flask import Response, request
from pydantic import BaseModel
from werkzeug.exceptions import RequestEntityTooLarge
from werkzeug.routing import BaseConverter

from retrieval.base.budget import Budget
from retrieval.base.requests import Request
from retrieval.confined import within
from retrieval.errors import Forbidden, InvalidInput
from retrieval.library import Library
from retrieval.settings import limits
from retrieval.store.sql import json_text
from retrieval.writes.judgements import checked_text
from server import guard
from server.clients import Client

F = TypeVar("F", bound=Callable[..., Any])
COLLECTION = "/v1/collections/<name>"
JSON = "application/json"
Bodies = Mapping[str, type[BaseModel]]
"""The model of a body, by its media type."""
Pairs = Iterable[tuple[str, str]]
"""The names and values in a URL."""
JSON_PARAMETERS = ("filter", "vectors")
_LIST_PARAMETERS = ("facets", "fields", "sort", "text_column", "include", "exclude")


class Anything(BaseConverter):
    """For ids. Flask's `path` redirects one that starts with a slash, and fails on a line break."""

    regex = r"[\s\S]+"
    part_isolating = False


class Nothing(Request):
    pass


@dataclass(frozen=True)
class Route:
    """A handler gets, by name, those it asks for of: `library`, `collection`, `grant`, `asked`, the path's parts.

    `person` is the name that the web app was given, which counts where there are no keys.
    """

    method: str
    path: str
    role: str | None
    handler: Callable[..., Any]
    gives: Bodies
    query: type[Request] = Nothing
    body: type[Request] | None = None
    raw_body: Bodies = field(default_factory=dict)
    """For a body that the handler reads itself."""
    statuses: tuple[int, ...] = (200,)
    """Those of success. The first is used unless the handler makes the response itself."""
    may_queue: bool = False
    """Whether the reply can be 202 and a task instead."""
    filtered: bool = False
    """Whether a key with a filter may use it. Its `collection` is then a `ConfinedCollection`."""

    @cached_property
    def wants(self) -> frozenset[str]:
        return frozenset(inspect.signature(self.handler).parameters)

    def run(
        self,
        library: Library,
        public: bool,
        environ: WSGIEnvironment,
        parts: Mapping[str, Any],
        query: Pairs,
        body: Callable[[], Any],
    ) -> Any:
        """Admit a request, check its parameters and call the handler. Flask and the shortcut both come through here."""
        name = parts.get("name")
        grant = guard.admit(environ, library.keys, public, self.role, name) if self.role else None
        filters = grant.filters if grant else ()
        if filters and not self.filtered:
            raise Forbidden(
                "This route draws on the whole collection, and this key has a filter.", "filtered_key"
            )
        offered = {"library": library, "grant": grant, "asked": self._asked(query, body), **parts}
        if "person" in self.wants:
            offered["person"] = checked_text(unquote(environ.get("HTTP_NEARFOLD_REVIEWER", "")), "reviewer")
        if name is not None:
            collection = library.collection(name)
            offered["collection"] = within(collection, filters)
            if environ.get("HTTP_IF_MATCH") == "*":
                # A page that was opened before its collection was dropped must not create it again.
                collection.index.state()
        # A write goes on without its client, which may not learn whether it was made.
        with Budget(is_wanted=Client(environ).is_waiting if self.role in ("search", "read") else None):
            return self.handler(**{wanted: offered[wanted] for wanted in self.wants})

    def _asked(self, query: Pairs, body: Callable[[], Any]) -> Request:
        given = _parameters(query)
        if self.body is None:
            return self.query.checked(given)
        if given:
            raise InvalidInput(
                f"Put {next(iter(given))!r} in the JSON body, not in the URL.", "invalid_parameter"
            )
        return self.body.checked(body())


ROUTES: list[Route] = []


def route(
    method: str, path: str, role: str | None, gives: type[BaseModel] | Bodies, **details: Any
) -> Callable[[F], F]:
    """`role` is the least that a key needs. The handler's docstring goes into the OpenAPI file."""

    def register(handler: F) -> F:
        ROUTES.append(
            Route(
                method, path, role, handler, gives if isinstance(gives, Mapping) else {JSON: gives}, **details
            )
        )
        return handler

    return register


def _parameters(query: Pairs) -> dict[str, Any]:
    lists: dict[str, list[str]] = {}
    for name, text in query:
        lists.setdefault(name, []).append(text)
    given: dict[str, Any] = {}
    for name, values in lists.items():
        if len(values) > 1 and name not in _LIST_PARAMETERS:
            raise InvalidInput(f"The parameter {name!r} was given more than once.", "invalid_parameter")
        value = values if len(values) > 1 else values[0]
        given[name] = parsed(values[0] or "null", name) if name in JSON_PARAMETERS else value
    return given


def json_body() -> Any:
    """Whatever the Content-Type says, since `curl -d` says the wrong thing."""
    body = request.get_data(cache=False)
    check_received(len(body))
    return parsed(body or b"{}", "The body")


def check_received(size: int) -> None:
    """To the application, a connection that broke looks like the end of the body."""
    if size > limits().request_bytes:
        raise RequestEntityTooLarge
    if size < (promised := request.content_length or 0):
        message = (
            f"Only {size:,} of the body's {promised:,} bytes arrived, so nothing was done. Send it again."
        )
        raise InvalidInput(message, "incomplete_body")


def parsed(text: str | bytes, what: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise InvalidInput(f"{what} is nested too deeply.", "invalid_json") from None
    except ValueError as error:
        raise InvalidInput(f"{what} is not valid JSON: {error}.", "invalid_json") from None


def json_reply(body: Any, status: int = 200) -> Response:
    return Response(json_text.encoded(body), status, mimetype=JSON)
