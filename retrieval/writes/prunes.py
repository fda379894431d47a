"""Which documents have gone from their source, and whether removing them is safe."""

import unicodedata
from collections.abc import Container, Iterable

import sqlalchemy as sa

from retrieval.documents import Entry, Json
from retrieval.documents.checks import checked_string
from retrieval.documents.records import is_within
from retrieval.errors import Conflict, NotFound
from retrieval.store import collections, documents, skips
from retrieval.store.changes import changing
from retrieval.store.sql.database import Database
from retrieval.writes import judgements

LARGEST_SHARE = 0.2


def gone(
    connection: sa.Connection,
    collection: int,
    source: str,
    places: Container[str],
    seen: Container[str],
    unread: Container[str],
) -> tuple[list[Entry], str | None]:
    """Return the unseen documents of the places, outside the `unread` files, and any reason to think twice."""
    size, missing = 0, []
    for entry in documents.from_source(connection, collection, source):
        if is_within(entry.file, places):
            size += 1
            missing += [entry] if entry.id not in seen and not is_within(entry.file, unread) else []
    if labelled := [entry.id for entry in missing if entry.review]:
        return missing, f"{len(labelled)} of them were labelled by a user, such as {labelled[0]!r}"
    if len(missing) > LARGEST_SHARE * size:
        return missing, f"that is more than a fifth of its {size}"
    return missing, None


def prune(
    database: Database,
    name: str,
    source: str,
    keep: Iterable[str],
    force: bool,
    dry_run: bool,
    key_name: str | None,
) -> Json:
    """Remove a source's documents and skips, but for those of the files to `keep`."""
    source = checked_string(source, "source")
    kept = {unicodedata.normalize("NFC", path) for path in ([keep] if isinstance(keep, str) else keep)} - {""}
    with changing(database, name) as change:
        connection, key = change.connection, change.state.key
        if not source or not any(one[0] == source for one in documents.sources(connection, key)):
            raise NotFound(f"No document came from {source!r}. List the sources.", "source_not_found")
        missing, doubt = gone(connection, key, source, {""}, (), kept)
        if doubt and not (force or dry_run):
            message = f"Pruning would remove {len(missing)} documents of {source}, and {doubt}."
            raise Conflict(f"{message} Nothing was removed. Add --force to remove them.", "prune_needs_force")
        if not dry_run:
            judgements.remove(change, missing, key_name)
            old = skips.of_source(connection, key, source)
            skips.forget(connection, [number for number, file in old if not is_within(file, kept)])
    return {"pruned": sorted(entry.id for entry in missing), "doubt": doubt, "dry_run": dry_run}


def sources(database: Database, name: str) -> list[Json]:
    with database.reading() as connection:
        found = documents.sources(connection, collections.get(connection, name).key)
    return [
        {"source": source, "documents": count, "folder": not all(_is_own(source, file) for file in files)}
        for source, count, *files in sorted(found)
    ]


def _is_own(source: str, file: str) -> bool:
    """A source that is one file gives its own name to the `file` of all its documents."""
    return file.partition("/")[0] in ("", source.rpartition("/")[2])
