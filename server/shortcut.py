"""A search's way past Flask, whose contexts, routing and objects would be a quarter of its cost.

It takes only what it can answer as the route would. Anything unusual, and every error, goes on to Flask.
"""

import io
import json
import re
import time
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import parse_qsl
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from retrieval.confined import within
from retrieval.errors import NearfoldError
from retrieval.library import Library
from retrieval.search.requests import Search
from retrieval.settings import limits
from retrieval.store.sql import json_text
from server import guard, telemetry
from server.api.routes import COLLECTION, JSON, JSON_PARAMETERS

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

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        started, path = time.perf_counter(), _PATH.fullmatch(environ.get("PATH_INFO", ""))
        if not path or not (admitted := self._admitted(environ, path[1])):
            return self._flask(environ, start_response)
        try:
            filters, asked = admitted
            body = json_text.encoded(within(self._library.collection(path[1]), filters).answer(asked))
        except Exception as error:
            environ[FAILURE] = error
            return self._flask(environ, start_response)
        start_response("200 OK", [*self._headers, ("Content-Length", str(len(body)))])
        telemetry.record(
            environ["REQUEST_METHOD"], f"{COLLECTION}/search", path[1], 200, time.perf_counter() - started
        )
        return [body]

    def _admitted(self, environ: WSGIEnvironment, name: str) -> tuple[tuple[str, ...], Search] | None:
        try:
            grant = guard.admit(environ, self._library.keys, self._public, "search", name)
            return grant.filters, Search.checked(_parameters(environ))
        except (NearfoldError, ValueError, RecursionError):
            return None


def _parameters(environ: WSGIEnvironment) -> Any:
    """Raise ValueError for a request that is not plain."""
    method, query = environ["REQUEST_METHOD"], environ.get("QUERY_STRING", "")
    if method == "GET" and query.isascii():
        pairs = parse_qsl(query, keep_blank_values=True, errors="strict")
        given = {name: json.loads(value) if name in JSON_PARAMETERS else value for name, value in pairs}
        if len(given) == len(pairs):
            return given
    elif method == "POST" and not query and "HTTP_TRANSFER_ENCODING" not in environ:
        size = int(environ.get("CONTENT_LENGTH") or 0)
        if 0 < size <= min(_MOST_BODY_BYTES, limits().request_bytes):
            body = environ["wsgi.input"].read(size)
            environ["wsgi.input"] = io.BytesIO(body)
            if len(body) == size:
                return json.loads(body)
    raise ValueError
