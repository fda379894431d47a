"""Routes that find documents and describe a collection."""

from typing import Literal

from flask import Response
from pydantic import Field

from indexer.export.formats import MEDIA_TYPES, export_lines
from indexer.export.term_report import term_report_csv
from retrieval.base.requests import Request
from retrieval.collection import Collection
from retrieval.documents import Json
from retrieval.search.completions import CompletionsRequest
from retrieval.search.export import ExportRequest
from retrieval.search.map import MapRequest
from retrieval.search.passages import PassagesRequest
from retrieval.search.requests import Search, Similar
from retrieval.search.term_report import TermReportRequest
from retrieval.search.topics import Renaming
from server.api.routes import COLLECTION, JSON, route
from server.schemas.common import File, Text
from server.schemas.searches import Completions, Hits, Passages, Points, RelatedWords, TermReport, Topics

_EXPORTS = {media: File if format == "zip" else Text for format, media in MEDIA_TYPES.items()}


class Exporting(ExportRequest):
    format: Literal["jsonl", "csv", "ris", "zip"] = "jsonl"


class TermReporting(TermReportRequest):
    format: Literal["json", "csv"] = "json"


class Related(Request):
    word: str
    limit: int = Field(10, ge=1, le=1000)


@route("GET", f"{COLLECTION}/search", "search", Hits, query=Search, filtered=True)
@route("POST", f"{COLLECTION}/search", "search", Hits, body=Search, filtered=True)
def search(collection: Collection, asked: Search) -> Json:
    """Search by a query."""
    return collection.answer(asked)


@route("POST", f"{COLLECTION}/similar", "search", Hits, body=Similar, filtered=True)
def similar(collection: Collection, asked: Similar) -> Json:
    """Search by examples, which are left out of the hits."""
    return collection.answer(asked)


@route("POST", f"{COLLECTION}/passages", "search", Passages, body=PassagesRequest, filtered=True)
def passages(collection: Collection, asked: PassagesRequest) -> Json:
    """The passages of the whole collection that best answer a question."""
    return collection.passages(**dict(asked))


@route("POST", f"{COLLECTION}/export", "read", _EXPORTS, body=Exporting)
def export(collection: Collection, asked: Exporting) -> Response:
    """Stream every document or every match."""
    found = collection.export(**{name: value for name, value in asked if name != "format"})
    headers = {
        "Content-Disposition": f"attachment; filename=export.{asked.format}",
        "X-Total-Count": str(len(found)),
    }
    return Response(export_lines(found, asked.format), mimetype=MEDIA_TYPES[asked.format], headers=headers)


@route(
    "POST",
    f"{COLLECTION}/term-report",
    "read",
    {JSON: TermReport, "text/csv": Text},
    body=TermReporting,
    filtered=True,
)
def term_report(collection: Collection, asked: TermReporting) -> Json | Response:
    """Count what each of some Boolean queries finds, and list what its wildcards stood for."""
    report = collection.term_report(asked.queries, asked.filter)
    return (
        report
        if asked.format == "json"
        else Response(term_report_csv(report, asked.filter), mimetype="text/csv")
    )


@route("GET", f"{COLLECTION}/completions", "search", Completions, query=CompletionsRequest, filtered=True)
def completions(collection: Collection, asked: CompletionsRequest) -> Json:
    """The words and phrases that begin so."""
    return {"completions": collection.completions(asked.q, asked.limit)}


@route("GET", f"{COLLECTION}/related", "read", RelatedWords, query=Related)
def related_words(collection: Collection, asked: Related) -> Json:
    """The words that the model relates to a word."""
    return {"words": collection.related(asked.word, asked.limit)}


@route("GET", f"{COLLECTION}/topics", "read", Topics)
def list_topics(collection: Collection) -> Json:
    """The topics that training found, with their words and sizes."""
    return {"topics": collection.topics()}


@route("PUT", f"{COLLECTION}/topics/<int:number>", "write", Topics, body=Renaming)
def rename_topic(collection: Collection, number: int, asked: Renaming) -> Json:
    """Give a topic or a subtopic of the active model a name."""
    return {"topics": collection.rename_topic(number, asked.name, asked.subtopic)}


@route("GET", f"{COLLECTION}/map", "read", Points, query=MapRequest)
def get_map(collection: Collection, asked: MapRequest) -> Json:
    """Each document's place in two dimensions, as parallel lists."""
    return collection.map(**dict(asked))
