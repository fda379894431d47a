"""Which documents have gone from their source, and whether removing them is safe."""

import unicodedata
from collections.abc import Container, Iterable

import sqlalchemy as sa

from retrieval.documents import Entry, Json
from retrieval.documents.checks import checked_string
from retrieval.documents.records import Place, is_within
from retrieval.errors import Conflict, NotFound
from retrieval.store import collections, documents, imports
from retrieval.store.changes import changing
from retrieval.store.sql.database import Database
from retrieval.writes import account, history

LARGEST_SHARE = 0.2


def gone(
    connection: sa.Connection,
    collection: int,
    source: str,
    places: Container[str],
    seen: Container[str],
    unread: Container[str],
    dropped: Container[str] = (),
) -> tuple[list[Entry], int]:
    """Return the unseen documents of the places, and how many the places hold.

    Those of the `unread` files are spared, unless their ids were `dropped`.
    """
    size, missing = 0, []
    for entry in documents.from_source(connection, collection, source):
        if is_within(entry.file, places):
            size += 1
            if entry.id in dropped or (entry.id not in seen and not is_within(entry.file, unread)):
                missing.append(entry)
    return missing, size


def is_worked_on(entry: Entry) -> bool:
    return bool(entry.review or entry.overrides)


def doubt(missing: list[Entry], size: int) -> str | None:
    """Return any reason to think twice."""
    if worked_on := [entry for entry in missing if is_worked_on(entry)]:
        how = "labelled" if all(entry.review for entry in worked_on) else "labelled or edited"
        return f"{len(worked_on)} of them were {how} by a user, such as {worked_on[0].id!r}"
    return f"that is more than a fifth of its {size}" if len(missing) > LARGEST_SHARE * size else None


def prune(
    database: Database,
    name: str,
    source: str,
    keep: Iterable[str],
    force: bool,
    dry_run: bool,
    key_name: str | None,
) -> Json:
    """Remove a source's documents and skips, but for those that the files to `keep` gave when they were last read."""
    source = checked_string(source, "source")
    kept = {unicodedata.normalize("NFC", path) for path in ([keep] if isinstance(keep, str) else keep)} - {""}
    with changing(database, name) as change:
        connection, key, number = change.connection, change.state.key, None
        if not source or not any(one[0] == source for one in documents.sources(connection, key)):
            raise NotFound(f"No document came from {source!r}. List the sources.", "source_not_found")
        known, old = (
            imports.files_of_source(connection, key, source),
            imports.skips_of_source(connection, key, source),
        )
        kept |= {one.file for one in known if one.given_path.partition("/")[2] in kept}
        has_skips = {
            one.file for one in known if any(is_within(file, (one.file,)) for _, file in old) if one.dropped
        }
        dropped = {id for one in known if one.file not in has_skips for id in one.dropped}
        dropped -= {id for one in known for id in one.ids}
        missing, size = gone(connection, key, source, {""}, (), kept, dropped)
        pruned, why = sorted(entry.id for entry in missing), doubt(missing, size)
        if why and not (force or dry_run):
            message = f"Pruning would remove {len(missing)} documents of {source}, and {why}."
            raise Conflict(f"{message} Nothing was removed. Add --force to remove them.", "prune_needs_force")
        if not dry_run:
            if missing:
                number = imports.add(
                    connection, key, account.blank([source]) | {"finished": True, "pruned": pruned}
                )
                history.prune(change, number, missing, key_name)
            imports.forget_skips(connection, [own for own, file in old if not is_within(file, kept)])
    return {"pruned": pruned, "doubt": why, "dry_run": dry_run, "number": number}


def sources(database: Database, name: str) -> list[Json]:
    with database.reading() as connection:
        found = documents.sources(connection, collections.get(connection, name).key)
    return [
        {
            "source": source,
            "documents": count,
            "folder": not all(Place(source, file).is_lone for file in ends),
        }
        for source, count, *ends in sorted(found)
    ]
