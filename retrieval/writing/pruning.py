"""Which documents have gone from their source, and whether removing them is safe."""

from collections.abc import Collection, Container
from pathlib import PurePosixPath

import sqlalchemy as sa

from retrieval.documents import Entry
from retrieval.store import documents

LARGEST_SHARE = 0.2


def gone(
    connection: sa.Connection, collection: int, source: str, seen: Container[str], unread: Collection[str]
) -> tuple[list[Entry], str | None]:
    """The source's documents that were not seen, outside the `unread` files, and why to think twice, if so."""
    size, missing = 0, []
    for entry in documents.from_source(connection, collection, source):
        size += 1
        if entry.id not in seen and not _is_under(entry.file, unread):
            missing.append(entry)
    if labelled := [entry.id for entry in missing if entry.review]:
        return missing, f"{len(labelled)} of them were labelled by a user, such as {labelled[0]!r}"
    if len(missing) > LARGEST_SHARE * size:
        return missing, f"that is more than a fifth of its {size}"
    return missing, None


def _is_under(file: str, unread: Collection[str]) -> bool:
    path = PurePosixPath(file)
    return "" in unread or file in unread or any(str(parent) in unread for parent in path.parents)
