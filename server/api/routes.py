"""Declaring a route once: for Flask, for the check of keys and for the OpenAPI file."""

import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from flask import Response, request
from pydantic import BaseModel
from werkzeug.exceptions import RequestEntityTooLarge
from werkzeug.routing import BaseConverter

from retrieval.base.requests import Request
from retrieval.errors import InvalidInput
from retrieval.settings import limits
from retrieval.store.sql import json_text

F = TypeVar("F", bound=Callable[..., Any])
COLLECTION = "/v1/collections/<name>"
JSON = "application/json"
Bodies = Mapping[str, type[BaseModel]]
"""The model of a body, by its media type."""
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

    def asked(self) -> Request:
        """The checked parameters."""
        given = _query_parameters()
        if self.body is None:
            return self.query.checked(given)
        if given:
            raise InvalidInput(
                f"Put {next(iter(given))!r} in the JSON body, not in the URL.", "invalid_parameter"
            )
        return self.body.checked(json_body())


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


def _query_parameters() -> dict[str, Any]:
    given: dict[str, Any] = {}
    for name, values in request.args.lists():
        if len(values) > 1 and name not in _LIST_PARAMETERS:
            raise InvalidInput(f"The parameter {name!r} was given more than once.", "invalid_parameter")
        value = values if len(values) > 1 else values[0]
        given[name] = _parsed(values[0] or "null", name) if name in JSON_PARAMETERS else value
    return given


def json_body() -> Any:
    """Whatever the Content-Type says, since `curl -d` says the wrong thing."""
    body = request.get_data(cache=False)
    check_received(len(body))
    return _parsed(body or b"{}", "The body")


def check_received(size: int) -> None:
    """To the application, a connection that broke looks like the end of the body."""
    if size > limits().request_bytes:
        raise RequestEntityTooLarge
    if size < (promised := request.content_length or 0):
        message = (
            f"Only {size:,} of the body's {promised:,} bytes arrived, so nothing was done. Send it again."
        )
        raise InvalidInput(message, "incomplete_body")


def _parsed(text: str | bytes, what: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise InvalidInput(f"{what} is nested too deeply.", "invalid_json") from None
    except ValueError as error:
        raise InvalidInput(f"{what} is not valid JSON: {error}.", "invalid_json") from None


def json_reply(body: Any, status: int = 200) -> Response:
    return Response(json_text.encoded(body), status, mimetype=JSON)
