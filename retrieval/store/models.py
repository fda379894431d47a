"""Trained models."""

import time
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from retrieval.base.arrays import Ints
from retrieval.errors import NotFound
from retrieval.store.collections import as_json, next_number, numbered
from retrieval.store.schema import models

_BLOBS = ("data", "seen", "held_out")
_KEPT = sa.func.length(models.c.data) > 0


class Sample(NamedTuple):
    """What a model learned from. Texts are named by digest, which outlasts an export and a new id."""

    next_key: int
    seen: Ints
    held_out: Ints


def save(
    connection: sa.Connection, collection: int, info: dict[str, Any], sample: Sample, data: bytes
) -> int:
    version = next_number(connection, models.c.version, models.c.collection == collection)
    digests = {name: getattr(sample, name).astype("<i8").tobytes() for name in ("seen", "held_out")}
    row = {
        "collection": collection,
        "version": version,
        "created_at": time.time(),
        "info": info,
        "data": data,
    }
    connection.execute(models.insert(), {**row, **digests, "next_key": sample.next_key})
    return version


def _get(connection: sa.Connection, collection: int, version: int, *columns: sa.Column[Any]) -> sa.Row[Any]:
    query = sa.select(*columns).where(
        _KEPT, models.c.collection == collection, numbered(models.c.version, version)
    )
    if row := connection.execute(query).first():
        return row
    raise NotFound(
        f"There is no model {version}. List the collection's models to see which are kept.", "model_not_found"
    )


def data(connection: sa.Connection, collection: int, version: int) -> bytes:
    return bytes(_get(connection, collection, version, models.c.data).data)


def stamp(connection: sa.Connection, collection: int, version: int) -> str:
    """Return what tells a model from another of its number in a copy of the database, without reading it."""
    return f"{round(_get(connection, collection, version, models.c.created_at).created_at * 1e6):x}"


def drop(connection: sa.Connection, collection: int, version: int) -> None:
    """The newest row stays, emptied, so that its number is never given to another model."""
    _get(connection, collection, version, models.c.version)
    own = models.c.collection == collection
    connection.execute(models.update().where(own, models.c.version == version), dict.fromkeys(_BLOBS, b""))
    newest = next_number(connection, models.c.version, own) - 1
    connection.execute(models.delete().where(own, ~_KEPT, models.c.version < newest))


def topic_names(connection: sa.Connection, collection: int, version: int) -> dict[str, str]:
    return dict(_get(connection, collection, version, models.c.info).info.get("topic_names", {}))


def name_topic(connection: sa.Connection, collection: int, version: int, topic: str, name: str) -> None:
    """An empty name removes the user's. The caller holds the collection's lock."""
    info = _get(connection, collection, version, models.c.info).info
    names = {one: own for one, own in (info.get("topic_names", {}) | {topic: name}).items() if own}
    own = models.update().where(models.c.collection == collection, models.c.version == version)
    connection.execute(own, {"info": info | {"topic_names": names}})


def sample(connection: sa.Connection, collection: int, version: int) -> Sample:
    row = _get(connection, collection, version, models.c.next_key, models.c.seen, models.c.held_out)
    return Sample(row.next_key, np.frombuffer(row.seen, "<i8"), np.frombuffer(row.held_out, "<i8"))


def described(connection: sa.Connection, collection: int) -> list[dict[str, Any]]:
    query = sa.select(models.c.version, models.c.created_at, models.c.info)
    rows = connection.execute(
        query.where(_KEPT, models.c.collection == collection).order_by(models.c.version)
    )
    return [{**row.pop("info"), **row} for row in map(as_json, rows)]
