"""Ids for records that come without one.

An id is made from the whole record, so rows that share a text stay apart and order plays no part. When a row is edited
its made id changes, so it takes over its *twin*: the stored row of the same table that it most resembles, and that
nothing else in the import accounts for. That is how a user's label stays on its row.
"""

import hashlib
import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from retrieval.documents import Entry, Json, Stored, digest
from retrieval.documents.checks import Draft
from retrieval.documents.records import Place
from retrieval.store import documents
from retrieval.text.likeness import EDIT, Scale, features
from retrieval.writes.upsert import Incoming

_MADE_ID = re.compile(r"[0-9a-f]{16}-[0-9a-f]{8}")
_SAMPLE = 200
_MOST_WAITING = 100_000
_FEW_PAIRS = 400
_MOST_COLUMNS = 12


def _digest(draft: Draft) -> int:
    return digest(draft.title or "", draft.text or "")


def _metadata(draft: Draft) -> Json:
    return (draft.metadata or {}) | draft.loose


def made_id(draft: Draft) -> str:
    rest = json.dumps([sorted(draft.labels or []), _metadata(draft)], sort_keys=True)
    return f"{_digest(draft) % 2**64:016x}-{hashlib.sha256(rest.encode()).hexdigest()[:8]}"


@dataclass
class _Table:
    """What the rows without ids of one incoming table have met."""

    own: Place | None
    """The stored table that it certainly is."""
    waiting: dict[str, list[Incoming]] = field(default_factory=lambda: defaultdict(list))
    """By their made id."""
    same_rows: Counter[Place] = field(default_factory=Counter)
    same_texts: dict[Place, set[int]] = field(default_factory=lambda: defaultdict(set))
    sample: list[str] = field(default_factory=list)


class Twins:
    """Holds back the records that may be edits of stored documents, until the import has shown all it has."""

    def __init__(self, collection: int, first_new_key: int) -> None:
        self._collection, self._first_new_key = collection, first_new_key
        self._tables: dict[Place, _Table] = {}
        self._places: dict[int, list[Place]] = {}
        self._sources: dict[str, dict[str, list[Entry]]] = {}

    def sift(self, connection: sa.Connection, batch: list[Incoming]) -> list[Incoming]:
        """Return the records that can be written now."""
        made = [one for one in batch if one.draft.id is None]
        if not made:
            return batch
        texts = [_digest(one.draft) for one in made]
        self._look_up(connection, set(texts) - self._places.keys())
        by_id = {one.id: one for one in self._entries(connection, "id", [one.id for one in made])}
        cells = [one.row.digest for one in made if one.row]
        by_cells = {one.row_digest: one for one in self._entries(connection, "row_digest", cells)}
        unknown = []
        for row, text in zip(made, texts, strict=True):
            table, same = self._table(row), by_id.get(row.id)
            for place in self._places[text]:
                table.same_texts[place].add(text)
            if not (same and (row.is_plain or _is_unedited(same, row, text))):
                # The very same cells are the same row, even with another column chosen for the text.
                same = by_cells.get(row.row.digest) if row.row else None
            if same:
                row.id = same.id
                table.same_rows[Place(same.source, same.file)] += 1
                table.sample += [row.full_text] * (len(table.sample) < _SAMPLE)
            else:
                unknown.append((row, table, bool(self._places[text]) or row.id in by_id))
        # A table's first rows may be edited ones, and only those after them show which table it is.
        held = set()
        for row, table, has_twin in unknown:
            if has_twin or _may_hold_edits(table, row):
                table.waiting[row.id].append(row)
                held.add(id(row))
        return [one for one in batch if id(one) not in held]

    def _entries(self, connection: sa.Connection, by: str, wanted: list[Any]) -> list[Entry]:
        return documents.entries(connection, self._collection, by, wanted)

    def _look_up(self, connection: sa.Connection, texts: set[int]) -> None:
        self._places |= {text: [] for text in texts}
        for text, place in documents.places_with(
            connection, self._collection, list(texts), self._first_new_key
        ):
            self._places[text].append(place)

    def _table(self, row: Incoming) -> _Table:
        place = Place(row.origin.source, row.origin.file)
        if place not in self._tables:
            start = row.file.start if row.file else None
            own = place if start is None and os.path.isabs(place.source) else None  # noqa: PTH117
            if start and start.earlier:
                own = Place(start.earlier.source, start.earlier.file + place.file[len(start.file) :])
            self._tables[place] = _Table(own)
        return self._tables[place]

    def settle(self, connection: sa.Connection, taken: Collection[str]) -> list[Incoming]:
        """Return the records held back, each under the id of the twin that it resembles most, if one is free."""
        claimed: set[str] = set()
        for table in (table for table in self._tables.values() if table.waiting):
            free: dict[str, Entry] = {}
            renewed = set[Place]()
            for place in {*table.same_texts, *table.same_rows, *filter(None, [table.own])}:
                stored = self._stored(connection, place)
                free |= {one.id: one for one in stored if one.id not in taken and one.id not in claimed}
                renewed |= {place} if _is_edition(table, place, stored) else set()
            rows = {id: copies[0] for id, copies in table.waiting.items()}
            pairs = dict(_same_texts(rows, free, renewed))
            left = [one.id for one in free.values() if (one.source, one.file) in renewed]
            if left and (edited := {id: row for id, row in rows.items() if not row.is_plain}):
                pairs |= _edits(
                    edited, documents.stored(connection, self._collection, "id", left), table.sample
                )
            claimed.update(pairs.values())
            # A made id can belong to a row that has been edited since, and that still stands in its table.
            occupied = {
                one.id
                for one in self._entries(connection, "id", list(rows))
                if one.doc_id < self._first_new_key
            }
            for id, copies in table.waiting.items():
                for copy in copies:
                    copy.id = pairs.get(id) or (_spare_id(id, self._first_new_key) if id in occupied else id)
        return [one for table in self._tables.values() for copies in table.waiting.values() for one in copies]

    def _stored(self, connection: sa.Connection, place: Place) -> list[Entry]:
        if place.source not in self._sources:
            by_file = self._sources[place.source] = defaultdict(list)
            for one in documents.from_source(connection, self._collection, place.source):
                if one.doc_id < self._first_new_key and _MADE_ID.fullmatch(one.id):
                    by_file[one.file].append(one)
        return self._sources[place.source][place.file]


def _is_unedited(entry: Entry, row: Incoming, text: int) -> bool:
    is_same_row = entry.row_digest is None or row.row is None or entry.row_digest == row.row.digest
    return entry.digest == text and (is_same_row or entry.metadata == _metadata(row.draft))


def _may_hold_edits(table: _Table, row: Incoming) -> bool:
    return not row.is_plain and bool(table.own or table.same_rows) and len(table.waiting) < _MOST_WAITING


def _spare_id(id: str, salt: int) -> str:
    return f"{id[:16]}-{digest(id, str(salt)) % 2**32:08x}"


def _is_edition(table: _Table, place: Place, stored: list[Entry]) -> bool:
    """Whether a table is a stored one again, and not other rows that happen to use its stock phrases."""
    again = len(table.same_texts.get(place, ()))
    if 2 * table.same_rows[place] >= len(stored) or (place == table.own and len(stored) == 1):
        return True
    return again >= max(
        2, 0.5 * len({one.digest for one in stored}) if place == table.own else 0.9 * len(stored)
    )


def _same_texts(
    rows: dict[str, Incoming], free: dict[str, Entry], renewed: set[Place]
) -> Iterator[tuple[str, str]]:
    """Pair rows with twins of the same text, and take both out of their dicts."""
    by_text: dict[int, tuple[dict[str, Incoming], dict[str, Entry]]] = defaultdict(lambda: ({}, {}))
    for id, one in rows.items():
        by_text[_digest(one.draft)][0][id] = one
    for entry in free.values():
        # A user may have edited the text past recognition, but the id still starts with the digest that it had.
        made_from = int.from_bytes(bytes.fromhex(entry.id[:16]), signed=True) if entry.overrides else None
        if texts := [text for text in (entry.digest, made_from) if text is not None and text in by_text]:
            by_text[texts[0]][1][entry.id] = entry
    for own, twins in by_text.values():
        for id, twin_id in _candidates(own, twins):
            row, twin = own.get(id), twins.get(twin_id)
            if (
                row
                and twin
                and (twin.metadata == _metadata(row.draft) or (twin.source, twin.file) in renewed)
            ):
                del own[id], twins[twin_id], rows[id], free[twin_id]
                yield id, twin_id


def _edits(rows: dict[str, Incoming], twins: list[Stored], sample: list[str]) -> dict[str, str]:
    """Pair rows with the twins whose texts they edit. Where all other cells are equal, less of the text need be."""
    new = {id: features(row.full_text[:5000]) for id, row in rows.items()}
    old = [features(twin.full_text[:5000]) for twin in twins]
    scale = Scale([*new.values(), *old, *(features(text[:5000]) for text in sample)])
    holders = defaultdict(list)
    for number, counts in enumerate(old):
        for feature in counts:
            holders[feature].append(number)
    scored = []
    for id, counts in new.items():
        rare = Counter(
            number for feature in counts if len(own := holders.get(feature, ())) <= 20 for number in own
        )
        for number, _ in rare.most_common(5):
            likeness, twin = scale.likeness(old[number], counts), twins[number]
            if likeness >= (
                EDIT / 2 if twin.metadata and twin.metadata == _metadata(rows[id].draft) else EDIT
            ):
                scored.append((-likeness, id, twin.id))
    pairs: dict[str, str] = {}
    used = set()
    for _, id, twin_id in sorted(scored):
        if id not in pairs and twin_id not in used:
            pairs[id] = twin_id
            used.add(twin_id)
    return pairs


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
