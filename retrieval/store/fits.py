"""What is learned on top of a model: classifiers, the autoencoders that give tangents, and the ranker's weights."""

import time
from typing import Any, Literal

import sqlalchemy as sa

from retrieval.store.collections import as_json, next_number
from retrieval.store.schema import fits

Kind = Literal["classifier", "tangents", "ranker"]


def _own(collection: int, kind: Kind) -> sa.ColumnElement[bool]:
    return (fits.c.collection == collection) & (fits.c.kind == kind)


def save(
    connection: sa.Connection,
    collection: int,
    kind: Kind,
    model: int | None,
    info: dict[str, Any],
    data: bytes,
) -> int:
    version = next_number(connection, fits.c.version, _own(collection, kind))
    row = {"kind": kind, "version": version, "model": model, "created_at": time.time(), "info": info}
    connection.execute(fits.insert(), {"collection": collection, "data": data, **row})
    return version


def data(connection: sa.Connection, collection: int, kind: Kind, version: int) -> bytes:
    query = sa.select(fits.c.data).where(_own(collection, kind), fits.c.version == version)
    return bytes(connection.execute(query).scalar_one())


def created_at(connection: sa.Connection, collection: int, kind: Kind, version: int | None) -> float | None:
    query = sa.select(fits.c.created_at).where(_own(collection, kind), fits.c.version == version)
    found: float | None = connection.scalar(query)
    return found


def described(connection: sa.Connection, collection: int, kind: Kind) -> dict[int, dict[str, Any]]:
    """By version, oldest first."""
    query = sa.select(fits.c.version, fits.c.model, fits.c.created_at, fits.c.info)
    rows = connection.execute(query.where(_own(collection, kind)).order_by(fits.c.version))
    return {row["version"]: {**row.pop("info"), **row} for row in map(as_json, rows)}


def drop_before(connection: sa.Connection, collection: int, kind: Kind, version: int) -> None:
    connection.execute(fits.delete().where(_own(collection, kind), fits.c.version < version))


def drop_for_model(connection: sa.Connection, collection: int, model: int) -> None:
    connection.execute(fits.delete().where(fits.c.collection == collection, fits.c.model == model))
