"""The Flask application."""

import logging
import time
import traceback
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from flask import Flask, Response, g, request
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from retrieval.base.budget import Abandoned
from retrieval.errors import NearfoldError, Unavailable, is_disk_full
from retrieval.library import Library
from retrieval.settings import limits
from server import guard, telemetry
from server.api import ROUTES
from server.api.routes import Anything, Route, json_body, json_reply
from server.origins import CrossOrigin
from server.pages.routes import pages
from server.shortcut import FAILURE, Shortcut

logger = logging.getLogger("nearfold")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


def create_app(library: Library, public: bool = False, origins: Sequence[str] = ()) -> Flask:
    """`public` says that it is bound beyond loopback, and so must always ask for a key.

    The pages of `origins` may call it, if it asks for one.
    """
    library.serving.set()
    app = Flask("server", static_folder=None)
    # Flask stops reading a chunked body at its limit without a word. One byte more shows that there was more.
    app.config.update(MAX_CONTENT_LENGTH=limits().request_bytes + 1, MAX_FORM_PARTS=10_000)
    app.url_map.merge_slashes = False
    app.url_map.converters["anything"] = Anything
    for route in ROUTES:
        app.add_url_rule(
            route.path, f"{route.method} {route.path}", _view(route, library, public), methods=[route.method]
        )
    app.register_blueprint(pages)
    app.register_error_handler(NearfoldError, _known_error)
    app.register_error_handler(Abandoned, _abandoned)
    app.register_error_handler(HTTPException, _http_error)
    app.register_error_handler(Exception, _bug)
    app.before_request(partial(_start, library, public))
    app.after_request(_finish)
    app.wsgi_app = Shortcut(app.wsgi_app, library, public, _HEADERS)  # type: ignore[method-assign]
    if origins:
        app.wsgi_app = CrossOrigin(app.wsgi_app, origins, partial(guard.needs_key, library.keys, public))  # type: ignore[method-assign]
    return app


def _view(route: Route, library: Library, public: bool) -> Callable[..., Response]:
    def view(**parts: Any) -> Response:
        result = route.run(library, public, request.environ, parts, request.args.items(multi=True), json_body)
        return result if isinstance(result, Response) else json_reply(result, route.statuses[0])

    return view


def _start(library: Library, public: bool) -> None:
    g.started = time.perf_counter()
    guard.turn_away_foreign(request.environ, library.keys, public)
    if FAILURE in request.environ:
        raise request.environ.pop(FAILURE)


def _finish(response: Response) -> Response:
    for header, value in _HEADERS.items():
        response.headers.setdefault(header, value)
    pattern = request.url_rule.rule if request.url_rule else "unmatched"
    name = (request.view_args or {}).get("name")
    telemetry.record(request.method, pattern, name, response.status_code, time.perf_counter() - g.started)
    return response


def _known_error(error: NearfoldError) -> Response:
    response = json_reply(error.to_json(), error.status)
    if error.status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    if error.status == 503:
        response.headers["Retry-After"] = "2"
    return response


def _abandoned(_: Abandoned) -> Response:
    return json_reply(
        {"code": "client_gone", "message": "The work was stopped, since its client had gone."}, 499
    )


def _http_error(error: HTTPException) -> Response:
    allowed = ", ".join(sorted(error.valid_methods or ())) if isinstance(error, MethodNotAllowed) else ""
    code, message = {
        404: ("route_not_found", "There is no such route. /openapi.json lists them all."),
        405: ("method_not_allowed", f"This route does not take {request.method}. Use one of: {allowed}."),
        413: (
            "too_large",
            f"A request may have {limits().request_bytes:,} bytes and 10,000 files. Send it in parts.",
        ),
    }.get(error.code or 0, (error.name.lower().replace(" ", "_"), error.description or error.name))
    response = json_reply({"code": code, "message": message}, error.code or 500)
    if allowed:
        response.headers["Allow"] = allowed
    return response


def _bug(error: Exception) -> Response:
    if is_disk_full(error):  # A large upload waits in a temporary file.
        return _known_error(
            Unavailable("The server's disk is full. Free some space and try again.", "disk_full")
        )
    # Without the exception's message, which may quote a document.
    logger.error(
        "%s in a request:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
    )
    return json_reply(
        {"code": "internal_error", "message": "This is a bug. The server's log says where."}, 500
    )
