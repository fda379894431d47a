"""Stored evaluations."""

import time
from typing import Any

import sqlalchemy as sa

from retrieval.errors import NotFound
from retrieval.store.collections import as_json, numbered
from retrieval.store.schema import reports

_HEAD = (reports.c.id, reports.c.created_at, reports.c.kind, reports.c.verdict)


def save(connection: sa.Connection, collection: int, report: dict[str, Any]) -> int:
    row = {"created_at": time.time(), "kind": report["kind"], "verdict": report["verdict"], "body": report}
    query = reports.insert().returning(reports.c.id)
    return int(connection.execute(query, {"collection": collection, **row}).scalar_one())


def get(connection: sa.Connection, collection: int, id: int) -> dict[str, Any]:
    query = sa.select(*_HEAD, reports.c.body).where(
        reports.c.collection == collection, numbered(reports.c.id, id)
    )
    if row := connection.execute(query).first():
        found = as_json(row)
        return {**found.pop("body"), **found}
    raise NotFound(f"There is no report {id}. List the collection's evaluations.", "report_not_found")


def described(connection: sa.Connection, collection: int) -> list[dict[str, Any]]:
    query = sa.select(*_HEAD).where(reports.c.collection == collection).order_by(reports.c.id.desc())
    return [as_json(row) for row in connection.execute(query)]
