"""Calling the API from Python: of a running server, or of a library in this process."""

import json
import urllib.request
from collections.abc import Callable
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit

from retrieval.documents import Json
from retrieval.errors import InvalidInput, NearfoldError, Unavailable
from retrieval.library import Library
from retrieval.store.access_keys import Grant

Caller = Callable[[str, Json | None], Json]
"""It takes a path, and a body to post or None. It raises the API's error."""
_PATIENCE_SECONDS = 120


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would take the key to another host."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def _headers(key: str | None) -> dict[str, str]:
    if key and not (key.isascii() and key.isprintable()):
        raise InvalidInput("That is not a key. A key starts with nf_.")
    return {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})


def _reply(status: int, body: bytes) -> Json:
    try:
        reply: Json = json.loads(body)
        if status < 300:
            return reply
        raise NearfoldError(reply["message"], reply["code"])
    except (ValueError, KeyError, TypeError):
        raise Unavailable(f"The reply, of status {status}, is not nearfold's. Check the address.") from None


def remote(url: str, key: str | None) -> Caller:
    if urlsplit(url).scheme not in ("http", "https"):
        raise InvalidInput(f"{url!r} is not a server's address. Give one such as http://127.0.0.1:8000.")
    opener, headers = urllib.request.build_opener(_NoRedirects), _headers(key)

    def call(path: str, body: Json | None) -> Json:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(url.rstrip("/") + path, data, headers)
        try:
            with opener.open(request, timeout=_PATIENCE_SECONDS) as response:
                return _reply(response.status, response.read())
        except HTTPError as refusal:
            return _reply(refusal.code, refusal.read())
        except (OSError, HTTPException) as error:
            raise Unavailable(f"The server at {url} did not answer: {error}") from None

    return call


def local(library: Library, key: str | None, role: str) -> Caller:
    """Whoever can open the library needs no key, and gets the `role`. A key that is given is held to its limits."""
    from server.app import create_app
    from server.guard import TRUSTED

    app, headers = create_app(library, public=bool(key)), _headers(key)
    # No other server can answer meanwhile, so a search waits for the first build of an index.
    library.serving.clear()

    def call(path: str, body: Json | None) -> Json:
        response = app.test_client().open(
            path,
            method="GET" if body is None else "POST",
            data=None if body is None else json.dumps(body),
            headers=headers,
            environ_base={} if key else {TRUSTED: Grant(role, None)},
        )
        return _reply(response.status_code, response.data)

    return call
