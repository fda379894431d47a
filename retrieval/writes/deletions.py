"""Deleting documents so that nothing gives their content, and purging every trace of them from the database."""

import math
from collections.abc import Sequence

from retrieval.documents import Entry, Json, digest
from retrieval.documents.checks import storable_ids
from retrieval.documents.records import Place
from retrieval.errors import InvalidInput
from retrieval.store import collections, documents, events, imports, originals, traces, versions
from retrieval.store.changes import Change, changing
from retrieval.store.sql.database import Database
from retrieval.writes import history, judgements
from retrieval.writes.edits import Choice


def delete(
    database: Database, name: str, choose: Choice, with_attachments: bool, key_name: str | None
) -> Json:
    with changing(database, name) as change:
        chosen = choose()
        if chosen.warnings and chosen.wanted:
            # With $ne or $nin a mistyped key matches every document, and missing brackets can match too many.
            raise InvalidInput(
                f"{chosen.warnings[0]} Nothing was deleted, in case that is a slip.", "invalid_filter"
            )
        entries, missing = chosen.entries(change)
        families = list({entry.family for entry in entries if entry.family})
        relatives = {
            one.id: one for one in documents.entries(change.connection, change.state.key, "family", families)
        }
        ids = {entry.id for entry in entries}
        attachments = [
            one for one in relatives.values() if one.id not in ids and ids & _holders(one, relatives)
        ]
        entries += attachments if with_attachments else []
        unserved = _erase(change, entries, relatives, key_name)
        # A document that was pruned is only a version, and deleting it means that too.
        pruned = {
            one.document
            for one in versions.of_documents(change.connection, change.state.key, storable_ids(missing))
        }
        _erase_history(change, list(pruned))
        if entries or pruned:
            collections.note_erasure(change.connection, change.state.key)
    if attachments and not with_attachments:
        chosen.warnings.append(
            f"Their attachments stay: {len(attachments):,}, such as {attachments[0].id!r}. Delete those by id."
        )
    if unserved:
        chosen.warnings.append(
            f"Documents whose original held what was deleted no longer have one: {unserved:,}."
        )
    return {
        "deleted": len(entries) + len(pruned),
        "missing": [id for id in missing if id not in pruned],
        "attachments": sorted(one.id for one in attachments),
        "warnings": chosen.warnings,
    }


def _holders(entry: Entry, relatives: dict[str, Entry]) -> set[str]:
    """Return the ids of the message or file that a document is attached to, and of those around that."""
    found: set[str] = set()
    parent = entry.metadata.get("parent") if entry.family else None
    while isinstance(parent, str) and parent not in found:
        found.add(parent)
        parent = relatives[parent].metadata.get("parent") if parent in relatives else None
    return found | set(filter(None, [entry.family])) - {entry.id}


def _erase(
    change: Change, entries: Sequence[Entry], relatives: dict[str, Entry], key_name: str | None
) -> int:
    """Remove documents with all that holds their content. Return how many others have lost their original."""
    connection, collection = change.connection, change.state.key
    judgements.remove(change, entries, key_name)
    ids = {entry.id for entry in entries}
    holders = [
        relatives[id]
        for id in {id for one in entries for id in _holders(one, relatives)} - ids
        if id in relatives
    ]
    holders = [one for one in holders if one.original]
    earlier = versions.of_documents(connection, collection, [one.id for one in holders])
    held = {own for own in [*(one.original for one in holders), *(one.original for one in earlier)] if own}
    versions.lose_originals(connection, collection, held)
    change.released |= held
    for one in holders:
        one.original = None
    change.trace(holders)
    return len(holders) + _erase_history(change, list(ids), entries)


def _erase_history(change: Change, ids: list[str], entries: Sequence[Entry] = ()) -> int:
    """Remove the versions and notes of documents, and every edition of a table that had them as rows."""
    connection, collection = change.connection, change.state.key
    earlier = versions.of_documents(connection, collection, ids)
    traced = [(one.original, one.checksum, one.source, one.file) for one in entries]
    traced += [
        (one.original, one.state["checksum"], one.state["source"], one.state["file"]) for one in earlier
    ]
    tables = {original for original, checksum, *_ in traced if original and not checksum}
    places = {digest(source, file) for _, checksum, source, file in traced if not checksum}
    tables |= versions.originals_at(connection, collection, list(places))
    change.released.update(filter(None, versions.remove(connection, collection, "document", ids)))
    versions.lose_originals(connection, collection, tables)
    events.lose_notes(connection, collection, ids)
    change.released |= tables
    # A workbook's headers and notes are a document of their own, which shares its original with the rows.
    shared = {original for original, *_ in traced if original} - tables
    return originals.disown(connection, collection, tables) + originals.disown(
        connection, collection, shared, only_rows=True
    )


def purge(database: Database, name: str) -> int:
    """Remove every earlier version, and the ids and file names of deleted documents. Return how many versions."""
    with changing(database, name) as change:
        connection, collection = change.connection, change.state.key
        gone = traces.deleted_ids(connection, collection)
        if removed := versions.count(connection, collection):
            collections.note_erasure(connection, collection)
        _erase_history(change, list(gone))
        history.expire(change, before=math.inf)
        events.lose_documents(connection, collection, list(gone))
        traces.forget(connection, collection, list(gone))
        traces.lose_produced(connection, collection, list(gone))
        names = _forget_files(change, gone)
        _blank_accounts(change, gone, names)
    database.forget_deleted()
    return removed


def _forget_files(change: Change, gone: set[str]) -> list[Place]:
    """Return the files that have no document left. The others forget the ids that they have lost."""
    connection, collection = change.connection, change.state.key
    known = [one for one in imports.every_file(connection, collection) if one.ids or one.dropped]
    living = documents.sequences(
        connection, collection, [id for one in known for id in (*one.ids, *one.dropped)]
    )
    emptied, thinned = [], []
    for one in known:
        ids, dropped = ([id for id in own if id in living] for own in (one.ids, one.dropped))
        gone.update(id for id in (*one.ids, *one.dropped) if id not in living)
        if not ids and not dropped:
            emptied.append(one.place)
        elif len(ids) + len(dropped) < len(one.ids) + len(one.dropped):
            thinned.append(one._replace(ids=ids, dropped=dropped, options="", remarks=[]))
    imports.forget_files(connection, collection, emptied)
    imports.save_files(connection, collection, thinned)
    traces.forget_skips(connection, collection, emptied)
    return emptied


def _blank_accounts(change: Change, gone: set[str], emptied: list[Place]) -> None:
    """An account keeps its counts. A notice can quote a row, so those of imports that had a deleted file go."""
    connection, collection = change.connection, change.state.key
    living = {source for source, *_ in documents.sources(connection, collection)}
    names = {place.file for place in emptied}
    for summary in imports.recent(connection, collection, 2**31 - 1, 0):
        account = imports.get(connection, collection, summary["number"])
        kept = {
            "sources": [source for source in account["sources"] if source in living],
            "skipped": [skip for skip in account["skipped"] if skip["file"] not in names],
            "notices": [text for text in account["notices"] if not _names_any(text, names, gone)],
            "clashes": [one for one in account["clashes"] if not {one["id"], one["kept_as"]} & gone],
            "repeated": [id for id in account["repeated"] if id not in gone],
            "pruned": [],
            "announced": account.get("announced", []) if account["unsent"] else [],
        }
        imports.update(connection, collection, account | kept)


def _names_any(notice: str, files: set[str], ids: set[str]) -> bool:
    """A notice starts with its file, and quotes ids."""
    return notice.partition(": ")[0].partition(", line ")[0] in files or not ids.isdisjoint(
        notice.split("'")[1::2]
    )
