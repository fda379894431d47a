"""Imports a request's body, by the same way as files on disk."""

import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from typing import IO, Any

from flask import request

from indexer.ingest import Reading, split_options
from indexer.readers.sources import of_stream, of_uploads
from retrieval.collection import Collection
from retrieval.documents import Json
from retrieval.errors import InvalidInput
from server.api.routes import check_received

FORMATS = {
    "application/json": "json",
    "application/jsonl": "jsonl",
    "application/x-ndjson": "jsonl",
    "text/csv": "csv",
    "text/tab-separated-values": "tsv",
}
_JSON_FILE = re.compile(r"\.(json|jsonl|ndjson)\Z", re.IGNORECASE)


def ingest_body(
    collection: Collection, source: str, part_of: int | None, given: Mapping[str, Any], **caller: str | None
) -> Json:
    """The whole body arrives before anything is stored, so a request that is cut off or too large changes nothing."""
    options, rules = split_options(given)
    rules |= caller
    if request.mimetype == "multipart/form-data":
        return collection.add(form_reading(options), **rules, part_of=part_of)
    # curl calls any body a form, so that type says nothing.
    stated = {"format": FORMATS.get(request.mimetype), "encoding": request.mimetype_params.get("charset")}
    options |= {name: options[name] or value for name, value in stated.items()}
    with tempfile.SpooledTemporaryFile(4_000_000) as body:
        _receive(body)
        is_json = _is_json(body, options["format"])
        if request.content_length is None:
            _check_chunked(body, is_json, options["format"], rules["prune"])
        reading = Reading(
            lambda reading: [of_stream(body, source, reading)],
            options,
            [source] if source else [],
            needs_document=True,
            is_certain=is_json,
            is_plain=is_json and not _JSON_FILE.search(source),
        )
        return collection.add(reading, **rules, part_of=part_of)


def _is_json(body: IO[bytes], format: str | None) -> bool:
    start = body.read(1000).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    body.seek(0)
    return format in ("json", "jsonl") if format else bool(re.match(rb'\{\s*["}]|\[\s*[{\]]', start))


def _check_chunked(body: IO[bytes], is_json: bool, format: str | None, prunes: bool) -> None:
    """A chunked body that broke off looks like a whole one. Only JSON and a line show where they end."""
    body.seek(-1, os.SEEK_END)
    ends_a_line = body.read() == b"\n"
    body.seek(0)
    if prunes or not (is_json or (format in ("csv", "tsv") and ends_a_line)):
        harm = "pruning would then remove the rest" if prunes else "a part would then be stored for the whole"
        raise InvalidInput(
            f"A chunked body that broke off cannot be told from a whole one, and {harm}. Nothing was stored. "
            f"Send a Content-Length{'' if prunes else ', end a text/csv body with a line break'}, "
            "or upload the file in a form.",
            "length_required",
        )


def form_reading(options: Mapping[str, Any]) -> Reading:
    files = _form_files()
    return Reading(lambda reading: of_uploads(files, reading), options, [name for name, _ in files])


def _form_files() -> list[tuple[str, IO[bytes]]]:
    files = [(file.filename or "upload", file.stream) for _, file in request.files.items(multi=True)]
    if request.form or not files:
        raise InvalidInput("Send one or more files in the form, and any options in the URL.")
    return files


def _receive(body: IO[bytes]) -> None:
    shutil.copyfileobj(request.stream, body)
    check_received(body.tell())
    if not body.tell():
        raise InvalidInput('The body is empty. Send documents, such as [{"text": "..."}].')
    body.seek(0)
