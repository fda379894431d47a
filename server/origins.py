"""Letting the pages of other sites call the API, as `--allow-origin` asks."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from retrieval.errors import InvalidInput

_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://(?:[a-z0-9_.-]+|\[[0-9a-f:.]+\])(?::\d+)?")
_USUAL_PORT = re.compile(r"^(http://.*):80$|^(https://.*):443$")
_PREFLIGHT = [
    ("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE"),
    ("Access-Control-Allow-Headers", "Authorization, Content-Type, If-Match"),
    ("Access-Control-Max-Age", "7200"),
]
_EXPOSED = "Content-Disposition, Retry-After, X-Page-Count, X-Total-Count"


def checked_origin(given: str) -> str:
    """Return it as a browser writes it."""
    origin = _USUAL_PORT.sub(r"\1\2", given.strip().lower().removesuffix("/"))
    if origin != "*" and not _ORIGIN.fullmatch(origin):
        example = (
            "Give a scheme, a host and perhaps a port, such as https://example.com or http://localhost:5173."
        )
        raise InvalidInput(f"{given!r} is not an origin. {example}")
    return origin


class CrossOrigin:
    """Adds the headers of CORS to every reply, errors too, for as long as the library asks for a key."""

    def __init__(self, app: WSGIApplication, origins: Sequence[str], needs_key: Callable[[], bool]) -> None:
        self._app, self._origins, self._needs_key = app, frozenset(map(checked_origin, origins)), needs_key

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        origin, added = environ.get("HTTP_ORIGIN"), [("Vary", "Origin")]
        if origin and not self._origins.isdisjoint((origin, "*")) and self._needs_key():
            added.append(("Access-Control-Allow-Origin", origin if origin in self._origins else "*"))
            if environ["REQUEST_METHOD"] == "OPTIONS":
                start_response("204 No Content", added + _PREFLIGHT)
                return []
            added.append(("Access-Control-Expose-Headers", _EXPOSED))

        def start(status: str, headers: list[tuple[str, str]], *error: Any) -> Any:
            return start_response(status, headers + added, *error)

        return self._app(environ, start)
