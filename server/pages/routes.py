"""The web app's pages. They hold no data and so need no key: their scripts call the public API."""

import mimetypes

from flask import Blueprint, Response, render_template

# Trusted Types makes the browser refuse any string that a script tries to use as markup.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "
    "frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"

# Windows may call scripts text/plain, and browsers then refuse them.
mimetypes.add_type("text/javascript", ".js")

pages = Blueprint(
    "pages", __name__, template_folder="templates", static_folder="../static", static_url_path="/static"
)


@pages.get("/")
@pages.get("/<any(overview, search, terms, produce, document, map, review, reports, manage):page>")
def show(page: str = "start") -> Response:
    headers = {"Content-Security-Policy": _POLICY, "Referrer-Policy": "same-origin"}
    return Response(render_template(f"{page}.html", page=page), headers=headers)


@pages.get("/report-frame")
def report_frame() -> Response:
    """An empty page for a fetched report. A frame cannot send a key, and a report brings its own styles."""
    return Response(
        "<!doctype html><title>Report</title>", headers={"Content-Security-Policy": REPORT_POLICY}
    )
