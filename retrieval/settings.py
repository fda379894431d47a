"""What the environment can set: sizes past which input is refused, and how long to wait."""

import os
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, NamedTuple

from retrieval.errors import InvalidInput


@dataclass(frozen=True)
class Limits:
    """Each can be set as NEARFOLD_MAX_<NAME>."""

    request_bytes: int = 100_000_000
    document_bytes: int = 20_000_000
    metadata_bytes: int = 5_000_000
    """All of one document's, as JSON."""
    label_characters: int = 1000
    query_characters: int = 100_000
    window: int = 10_000
    """`offset + limit`."""
    id_bytes: int = 512
    depth: int = 32
    """Nesting of metadata and filters."""
    query_terms: int = 10_000
    """The words, fields and ranges of a Boolean query."""
    query_seconds: float = 10
    """For one search, once the index has caught up."""
    query_bytes: int = 250_000_000
    """The memory that one step of a query may take."""
    open_collections: int = 32
    """Past this many, a process closes the one that has been idle longest."""
    file_bytes: int = 250_000_000
    """A file that is read whole, such as a PDF or a message. Tables, mailboxes and archives are streamed."""
    extract_seconds: int = 120
    """For a parser to give one document's text, or the next message or rows of a file that holds many."""
    extract_bytes: int = 4_000_000_000
    """The memory of a parser's process."""
    ocr_seconds: int = 120
    """For one page."""
    archive_bytes: int = 20_000_000_000
    """All that one file expands to."""
    archive_ratio: int = 200
    """Expanded size over packed size, once past 10 MB."""
    archive_members: int = 1_000_000
    archive_depth: int = 8
    """Layers of archives, compression and attachments."""


@cache
def limits() -> Limits:
    """Read once a process."""
    chosen: dict[str, Any] = {}
    for field in fields(Limits):
        name = f"NEARFOLD_MAX_{field.name.upper()}"
        if field.type is float:
            chosen[field.name] = _seconds(name, getattr(Limits, field.name))
        elif value := os.environ.get(name):
            if not value.isdecimal() or int(value) < 1:
                raise InvalidInput(f"{name} must be a positive whole number, not {value!r}.")
            chosen[field.name] = int(value)
    return Limits(**chosen)


def lock_seconds() -> float:
    return _seconds("NEARFOLD_LOCK_SECONDS", 30)


def search_wait_seconds() -> float:
    return _seconds("NEARFOLD_SEARCH_WAIT_SECONDS", 5)


def lease_seconds() -> float:
    return _seconds("NEARFOLD_LEASE_SECONDS", 20)


def cluster_seconds() -> float:
    return _seconds("NEARFOLD_CLUSTER_SECONDS", 60)


def version_days() -> float:
    """How long earlier versions are kept, and an import can be undone."""
    value = os.environ.get("NEARFOLD_VERSION_DAYS") or 30
    with suppress(ValueError):
        if 0 <= float(value) <= 36_500:
            return float(value)
    raise InvalidInput(f"NEARFOLD_VERSION_DAYS must be a number of days from 0 to 36500, not {value!r}.")


class EngineSettings(NamedTuple):
    urls: tuple[str, ...]
    shards: int
    certificates: str | None
    """A file with the authority of the cluster's certificates, if the system does not know it."""


def engine_settings() -> EngineSettings | None:
    """Return how to reach OpenSearch, or None for the local engine."""
    if not (urls := os.environ.get("NEARFOLD_ENGINE_URL", "").replace(",", " ").split()):
        return None
    shards = os.environ.get("NEARFOLD_ENGINE_SHARDS") or "2"
    if not shards.isdecimal() or not 1 <= int(shards) <= 1024:
        raise InvalidInput(f"NEARFOLD_ENGINE_SHARDS must be a whole number from 1 to 1,024, not {shards!r}.")
    return EngineSettings(tuple(urls), int(shards), os.environ.get("NEARFOLD_ENGINE_CA") or None)


def reranker_name() -> str:
    """A cross-encoder's name on Hugging Face, or its folder."""
    return os.environ.get("NEARFOLD_RERANKER") or "cross-encoder/ms-marco-MiniLM-L6-v2"


def _seconds(name: str, default: float) -> float:
    value = os.environ.get(name) or default
    with suppress(ValueError):
        if 0 < float(value) <= 86_400:
            return float(value)
    raise InvalidInput(f"{name} must be a number of seconds above 0 and up to 86400, not {value!r}.")
