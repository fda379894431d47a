"""Routes that add, read, change and remove documents."""

import re
from typing import Annotated, Any, Literal
from urllib.parse import quote

from flask import Response
from pydantic import BeforeValidator, Field

from indexer.previews import page_picture, tables_in
from retrieval.base.requests import Request
from retrieval.collection import Collection
from retrieval.documents import Json
from retrieval.search.requests import Id, Listing
from retrieval.store.access_keys import Grant
from retrieval.writes.edits import not_found
from server.api import uploads
from server.api.routes import COLLECTION, JSON, Bodies, json_body, route
from server.schemas.common import File, Text
from server.schemas.documents import (
    Deleted,
    Document,
    Imported,
    NewDocument,
    NewDocuments,
    Purged,
    Upload,
    Versions,
)
from server.schemas.import_log import Previews
from server.schemas.searches import Documents

_DOCUMENT = f"{COLLECTION}/documents/<anything:id>"
_BYTES = "application/octet-stream"
_FORM = "multipart/form-data"
_BODIES: Bodies = {
    JSON: NewDocuments,
    "application/x-ndjson": Text,
    "text/csv": Text,
    _FORM: Upload,
}
Strings = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class ReadingOptions(Request):
    id_column: str | None = None
    title_column: str | None = None
    text_column: Strings = Field(default_factory=list)
    label_column: str | None = None
    tables: str | None = None
    """Columns for each table of a workbook or archive, as JSON: `{"HEADER": {"text_column": ["body"]}}`."""
    sheet: str | None = None
    folder_labels: bool = False
    custodian: str | None = Field(None, max_length=500)
    custodian_folders: bool = False
    format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header_row: int | None = Field(None, ge=0, le=1_000_000)
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal["point", "comma"] | None = None
    id_prefix: str | None = None
    ocr: Literal["auto", "always", "never"] | None = None
    ocr_language: str | None = None

    def given(self, *left_out: str) -> Json:
        return self.model_dump(exclude={"text_column", *left_out}) | {"text_columns": self.text_column}


class Adding(ReadingOptions):
    source: str = ""
    """A file name for a body that is not a form: it tells the format, and is what `prune` works on."""
    language: str | None = None
    overwrite_labels: bool = False
    prune: bool = False
    force: bool = False
    dry_run: bool = False
    replace: bool = False
    """Where an id belongs to a different text, replace that text."""
    keep_both: bool = False
    """Keep both, as is the default, without a notice."""
    include: Strings = Field(default_factory=list)
    """Patterns for the files of a folder that are read."""
    exclude: Strings = Field(default_factory=list)
    no_originals: bool = False
    part_of: int | None = None
    """The number of the announced import that these files belong to."""


class Named(Request):
    id: str
    page: int | None = Field(None, ge=1)
    """Draw this page of a PDF or a picture. The header `X-Page-Count` says how many there are."""


class Chosen(Request):
    ids: list[Id] | None = None
    filter: dict[str, Any] | None = None


class Deletion(Chosen):
    attachments: bool = False
    """Delete the documents' attachments too."""


class Versioned(Request):
    id: str


@route("POST", f"{COLLECTION}/documents", "write", Imported, query=Adding, raw_body=_BODIES)
def add_documents(collection: Collection, grant: Grant, person: str | None, asked: Adding) -> Json:
    """Upsert a JSON array or JSON Lines, or import CSV or uploaded files. The reply comes once they are durable."""
    return uploads.ingest_body(
        collection,
        asked.source,
        asked.part_of,
        asked.given("source", "part_of"),
        key_name=grant.name,
        person=person,
    )


@route("POST", f"{COLLECTION}/previews", "write", Previews, query=ReadingOptions, raw_body={_FORM: Upload})
def preview_tables(collection: Collection, asked: ReadingOptions) -> Json:
    """The first rows of the uploaded tables, and the columns that an import would choose. Nothing is stored."""
    return tables_in(collection, uploads.form_reading(asked.given()))


@route("GET", f"{COLLECTION}/documents", "read", Documents, query=Listing, filtered=True)
def list_documents(collection: Collection, asked: Listing) -> Json:
    """A page of documents, unranked."""
    return collection.documents(**dict(asked))


@route("GET", _DOCUMENT, "search", Document, filtered=True)
def get_document(collection: Collection, id: str) -> Json:
    """One document. Percent-encode the id, slashes too."""
    return collection.get(id)


@route("GET", f"{COLLECTION}/original", "read", {_BYTES: File, "image/jpeg": File}, query=Named)
def get_original(collection: Collection, asked: Named) -> Response:
    """The file that a document was read from, as a download that no browser shows or runs."""
    if asked.page:
        picture = page_picture(collection, asked.id, asked.page)
        return Response(picture.data, headers={"X-Page-Count": str(picture.pages)}, mimetype="image/jpeg")
    download = collection.original(asked.id)
    plain = re.sub(r"[^\w. -]", "_", download.name, flags=re.ASCII)
    headers = {
        "Content-Disposition": f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(download.name, safe='')}",
        "Content-Length": str(download.size),
        "Content-Security-Policy": "sandbox; default-src 'none'",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(iter(download), headers=headers, mimetype=_BYTES)


@route("GET", f"{COLLECTION}/versions", "read", Versions, query=Versioned)
def list_versions(collection: Collection, asked: Versioned) -> Json:
    """What a document was before imports changed or pruned it, newest first."""
    return {"versions": collection.versions(asked.id)}


@route("PATCH", _DOCUMENT, "write", Document, raw_body={JSON: NewDocument})
def update_document(collection: Collection, grant: Grant, person: str | None, id: str) -> Json:
    """Change some fields. Metadata is merged, and null removes a key."""
    return collection.update(id, json_body(), key_name=grant.name, person=person)


@route("DELETE", _DOCUMENT, "write", Deleted)
def delete_document(collection: Collection, grant: Grant, id: str) -> Json:
    """Delete one document."""
    result = collection.delete([id], key_name=grant.name)
    if result["missing"]:
        raise not_found(id)
    return result


@route("POST", f"{COLLECTION}/deletions", "write", Deleted, body=Deletion)
def delete_documents(collection: Collection, grant: Grant, asked: Deletion) -> Json:
    """Delete any number of documents, by ids or by filter."""
    return collection.delete(
        asked.ids, filter=asked.filter, attachments=asked.attachments, key_name=grant.name
    )


@route("POST", f"{COLLECTION}/purge", "admin", Purged)
def purge_collection(collection: Collection) -> Json:
    """Remove every trace of deleted documents, and all earlier versions. No import can be undone after that."""
    return collection.purge()
