"""Imports a request's body, by the same way as files on disk."""

import shutil
import tempfile
from collections.abc import Mapping
from typing import IO, Any

from flask import request

from indexer.ingest import ingest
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


def ingest_body(collection: Collection, source: str, part_of: int | None, given: Mapping[str, Any]) -> Json:
    """The whole body arrives before anything is stored, so a request that is cut off or too large changes nothing."""
    if request.mimetype == "multipart/form-data":
        files = form_files()
        names = [name for name, _ in files]
        return ingest(
            collection, lambda options: of_uploads(files, options), given, part_of=part_of, uploaded=names
        )
    if given["prune"] and request.content_length is None:
        raise InvalidInput(
            "A chunked body that broke off cannot be told from a whole one, and pruning would then remove the rest. "
            "Send a Content-Length, or upload the file in a form.",
            "length_required",
        )
    # curl calls any body a form, so that type says nothing.
    stated = {"format": FORMATS.get(request.mimetype), "encoding": request.mimetype_params.get("charset")}
    given = {**given, **{name: given[name] or value for name, value in stated.items()}}
    with tempfile.SpooledTemporaryFile(4_000_000) as body:
        _receive(body)
        return ingest(
            collection,
            lambda options: [of_stream(body, source, options)],
            given,
            needs_document=True,
            part_of=part_of,
            uploaded=[source] if source else [],
        )


def form_files() -> list[tuple[str, IO[bytes]]]:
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
