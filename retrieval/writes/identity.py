"""Ids for documents that come without one.

An id is made from the whole record, so rows that share a text stay apart and order plays no part. When a row's
labels or metadata are edited its made id changes, so it takes over the stored document with the same text that
nothing else in the import accounts for. That is how a user's label stays on its row.
"""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import cache

import sqlalchemy as sa

from retrieval.documents import Entry, Json, digest
from retrieval.documents.checks import Draft
from retrieval.store import documents
from retrieval.writes.upsert import Incoming

_MADE_ID = re.compile(r"[0-9a-f]{16}-[0-9a-f]{8}")
_FEW_PAIRS = 400
_MOST_COLUMNS = 12


def _digest(draft: Draft) -> int:
    return digest(draft.title or "", draft.text or "")


def _metadata(draft: Draft) -> Json:
    return (draft.metadata or {}) | draft.loose


def made_id(draft: Draft) -> str:
    rest = json.dumps([sorted(draft.labels or []), _metadata(draft)], sort_keys=True)
    return f"{_digest(draft) % 2**64:016x}-{hashlib.sha256(rest.encode()).hexdigest()[:8]}"


class Twins:
    """Holds back the records that may be edits of stored documents, until the import has shown all it has."""

    def __init__(self, first_new_key: int) -> None:
        self._first_new_key = first_new_key
        self._waiting: dict[int, dict[str, list[Incoming]]] = defaultdict(lambda: defaultdict(list))
        """By the digest of their text, and by their made id."""
        self._twins: dict[int, dict[str, Entry]] = {}
        self._arrived: set[int] = set()

    def sift(self, connection: sa.Connection, collection: int, batch: list[Incoming]) -> list[Incoming]:
        """Return the records that can be written now."""
        if not self._first_new_key:
            return batch
        made = {at: _digest(incoming.draft) for at, incoming in enumerate(batch) if incoming.draft.id is None}
        twins = self._load(connection, collection, set(made.values()))
        cells = [
            row.digest
            for at in made
            if (row := batch[at].row) and batch[at].id not in twins.get(made[at], ())
        ]
        rows = {
            entry.row_digest: entry
            for entry in documents.entries(connection, collection, "row_digest", cells)
        }
        held = set()
        for at, text in made.items():
            incoming, same = batch[at], rows.get(row.digest) if (row := batch[at].row) else None
            if incoming.id in twins.get(text, ()):
                continue
            if same and same.digest != text:
                # These are the very same cells, with another column chosen for the text.
                incoming.id = same.id
            elif text in twins:
                self._twins[text] = twins[text]
                self._waiting[text][incoming.id].append(incoming)
                held.add(at)
        return [incoming for at, incoming in enumerate(batch) if at not in held]

    def _load(
        self, connection: sa.Connection, collection: int, texts: set[int]
    ) -> dict[int, dict[str, Entry]]:
        """Return the stored documents with each text. A text that recurs is looked up no more than twice."""
        found = {text: self._twins[text] for text in texts if self._twins.get(text)}
        for entry in documents.entries(
            connection, collection, "digest", [t for t in texts if t not in self._twins]
        ):
            if entry.key < self._first_new_key and _MADE_ID.fullmatch(entry.id):
                found.setdefault(entry.digest, {})[entry.id] = entry
        self._twins |= {text: found.get(text, {}) for text in texts & self._arrived}
        self._arrived |= texts
        return found

    def settle(self, connection: sa.Connection, collection: int, taken: Collection[str]) -> list[Incoming]:
        """Return the records held back, each under the id of the twin that it resembles most, if one is free."""

        @cache
        def renews(source: str, same_source: bool) -> bool:
            entries = [
                one
                for one in documents.from_source(connection, collection, source)
                if one.key < self._first_new_key
            ]
            arriving = self._arrived | {
                entry.digest for entry in entries if entry.id in taken and _MADE_ID.fullmatch(entry.id)
            }
            return _is_new_edition([entry.digest for entry in entries], arriving, same_source)

        for text, waiting in self._waiting.items():
            free = {id: twin for id, twin in self._twins[text].items() if id not in taken}
            rows = {id: copies[0] for id, copies in waiting.items()}
            for id, twin_id in _candidates(rows, free):
                row, twin = rows.get(id), free.get(twin_id)
                if (
                    row
                    and twin
                    and (twin.metadata == _metadata(row.draft) or renews(twin.source, _same_file(row, twin)))
                ):
                    del rows[id], free[twin_id]
                    for copy in waiting[id]:
                        copy.id = twin_id
        return [one for waiting in self._waiting.values() for copies in waiting.values() for one in copies]


def _same_file(incoming: Incoming, twin: Entry) -> bool:
    return bool(twin.file) and twin.source == incoming.origin.source


def _is_new_edition(stored: list[int], arriving: set[int], same_source: bool) -> bool:
    """Whether the import is a source's table again, and not other rows that happen to use its stock phrases."""
    distinct = set(stored)
    again = len(distinct & arriving)
    return again >= 2 and again >= (0.5 * len(distinct) if same_source else 0.9 * len(stored))


def _candidates(rows: dict[str, Incoming], twins: dict[str, Entry]) -> Iterator[tuple[str, str]]:
    """Yield pairs of ids, the most alike first. The caller takes out of both dicts the pairs that it accepts.

    Scoring every pair is quadratic, so many rows are instead paired where ever fewer of their columns agree.
    """
    if len(rows) * len(twins) <= _FEW_PAIRS:
        scored = [(-_likeness(row, twin), id, twin.id) for id, row in rows.items() for twin in twins.values()]
        yield from ((id, twin_id) for _, id, twin_id in sorted(scored))
        return
    new = {id: _cells(_metadata(row.draft)) for id, row in rows.items()}
    old = {id: _cells(twin.metadata) for id, twin in twins.items()}
    for columns in _column_sets(new, old):
        alike = defaultdict(list)
        for id in sorted(twins, reverse=True):
            alike[tuple(map(old[id].get, columns))].append(id)
        for id in sorted(rows):
            if same := alike.get(tuple(map(new[id].get, columns))):
                yield id, same.pop()


def _cells(metadata: Json) -> dict[str, str]:
    return {name: repr(value) for name, value in metadata.items()}


def _column_sets(*sides: dict[str, dict[str, str]]) -> Iterator[list[str]]:
    """Yield all columns, then all but one, then ever fewer. Those that tell the fewest rows apart go first."""
    new, old = ({cell for cells in side.values() for cell in cells.items()} for side in sides)
    shared = Counter(name for name, _ in new & old)
    yield sorted({name for name, _ in new | old})
    columns = sorted(shared, key=lambda name: (shared[name], name))[-_MOST_COLUMNS:]
    yield columns
    yield from ([name for name in columns if name != left_out] for left_out in columns)
    yield from (columns[start:] for start in range(2, len(columns) + 1))


def _likeness(incoming: Incoming, twin: Entry) -> int:
    shared = sum(twin.metadata.get(name) == value for name, value in _metadata(incoming.draft).items())
    return 2 * shared + (set(incoming.draft.labels or []) <= set(twin.labels))
