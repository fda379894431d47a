"""The tasks that encode a collection with its pretrained model."""

from typing import Any

from indexer.cluster.local import on_all_cores
from retrieval.base.progress import Progress
from retrieval.collection import Collection
from retrieval.documents import Json
from retrieval.writes import pretrained


def add_pretrained(collection: Collection, model: str | None, progress: Progress, **choices: Any) -> Json:
    with on_all_cores():
        return collection.encode_pretrained(model, progress, **choices)


def encode_new(collection: Collection, progress: Progress) -> Json:
    """Follow a server's writes. Nobody asked for it, so it downloads nothing and leaves the cores to searches."""
    pretrained.encode_missing(collection.database, collection.name, progress, download=False)
    return {}
