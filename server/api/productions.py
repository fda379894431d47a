"""Routes for productions."""

from flask import Response

from indexer.export.production import log_lines, volume_bytes
from retrieval.collection import Collection
from retrieval.documents import Json
from retrieval.productions.register import ProductionRequest
from retrieval.store.access_keys import Grant
from server.api.routes import COLLECTION, route
from server.schemas.common import File, Text
from server.schemas.productions import NewProduction, Production, Productions

_ONE = f"{COLLECTION}/productions/<int:number>"


@route("POST", f"{COLLECTION}/productions", "write", NewProduction, body=ProductionRequest)
def produce(collection: Collection, grant: Grant, asked: ProductionRequest) -> Json:
    """Check a production, and unless this is a dry run, number and record it."""
    return collection.produce(**dict(asked), key_name=grant.name)


@route("GET", f"{COLLECTION}/productions", "read", Productions)
def list_productions(collection: Collection) -> Json:
    """The recorded productions, oldest first."""
    return {"productions": collection.productions()}


@route("GET", _ONE, "read", Production)
def get_production(collection: Collection, number: int) -> Json:
    """One production, with what became of each document."""
    return collection.production(number)


@route("GET", f"{_ONE}/volume", "read", {"application/zip": File})
def download_volume(collection: Collection, number: int) -> Response:
    """The volume as a zip, exactly as it was checked. If that is no longer possible, the error says why."""
    volume = collection.volume(number)
    headers = {"Content-Disposition": f"attachment; filename={volume.summary['first']}.zip"}
    return Response(volume_bytes(volume), mimetype="application/zip", headers=headers)


@route("GET", f"{_ONE}/log", "read", {"text/csv": Text})
def download_privilege_log(collection: Collection, number: int) -> Response:
    """The number, date, people, type and reason of each withheld document."""
    return Response(log_lines(collection.volume(number)), mimetype="text/csv")
