"""A search's way past Flask, whose contexts, routing and objects would be a quarter of its cost.

It only reads the request and writes the reply. Every rule is in `Route.run`, and Flask words every error.
"""

import io
import re
import time
from collections.abc import Iterable, Mapping
from functools import partial
from urllib.parse import parse_qsl
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from retrieval.library import Library
from retrieval.search.answer import Turn
from retrieval.settings import limits
from retrieval.store.sql import json_text
from server import telemetry
from server.api import ROUTES
from server.api.routes import COLLECTION, JSON, Pairs, Route, parsed

FAILURE = "nearfold.failure"
"""The key under which Flask finds the exception that a search raised here, so that it is not run twice."""
_PATH = re.compile(r"/v1/collections/([\w.-]+)/search", re.ASCII)
_MOST_BODY_BYTES = 4096


class Shortcut:
    def __init__(
        self, flask: WSGIApplication, library: Library, public: bool, headers: Mapping[str, str]
    ) -> None:
        self._flask, self._library, self._public = flask, library, public
        self._headers = [("Content-Type", JSON), *headers.items()]
        self._routes = {route.method: route for route in ROUTES if route.path == f"{COLLECTION}/search"}

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        started, path = time.perf_counter(), _PATH.fullmatch(environ.get("PATH_INFO", ""))
        route = self._routes.get(environ["REQUEST_METHOD"])
        if not (path and route and (plain := _read(environ))):
            return self._flask(environ, start_response)
        try:
            with Turn():
                reply = self._reply(route, environ, path[1], *plain)
                telemetry.record(route.method, route.path, path[1], 200, time.perf_counter() - started)
        except Exception as error:
            environ[FAILURE] = error
            return self._flask(environ, start_response)
        start_response("200 OK", [*self._headers, ("Content-Length", str(len(reply)))])
        return [reply]

    def _reply(self, route: Route, environ: WSGIEnvironment, name: str, query: Pairs, body: bytes) -> bytes:
        read = partial(parsed, body or b"{}", "The body")
        return json_text.encoded(route.run(self._library, self._public, environ, {"name": name}, query, read))


def _read(environ: WSGIEnvironment) -> tuple[Pairs, bytes] | None:
    """Return the URL's parameters and the body, unless they are large, cut short or oddly encoded."""
    query, length = environ.get("QUERY_STRING", ""), environ.get("CONTENT_LENGTH") or "0"
    if not (query.isascii() and length.isdecimal()) or "HTTP_TRANSFER_ENCODING" in environ:
        return None
    if (size := int(length)) > min(_MOST_BODY_BYTES, limits().request_bytes):
        return None
    try:
        pairs = parse_qsl(query, keep_blank_values=True, errors="strict")
    except ValueError:
        return None
    if not size:
        return pairs, b""
    environ["wsgi.input"] = io.BytesIO(body := environ["wsgi.input"].read(size))
    return (pairs, body) if len(body) == size else None
