"""Keeps both rows where two tables use one id for unrelated texts, as monthly exports numbered from 1 do.

The later table's ids then start with its name. A row always returns to the id that its table holds already.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import sqlalchemy as sa

from retrieval.documents import Entry, digest, full_text
from retrieval.settings import limits
from retrieval.store import documents
from retrieval.writes.upsert import Incoming, is_remark

Table = tuple[str, str]
"""A source and a file."""

_SAMPLE = 200
_TABLE_FILE = re.compile(r"\.(csv|tsv|tab|psv|txt|xls[xm]|parquet)(\.gz|\.bz2|\.xz|/[^/]*)?\Z", re.IGNORECASE)
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{1,2}|\w+")


class Holder(NamedTuple):
    """The document that has an id."""

    table: Table | None
    """None if it is no row of a table."""
    text_column: str | None
    unwritten: Incoming | None = None


class Clashes:
    def __init__(self) -> None:
        self._unwritten: dict[str, Incoming] = {}
        self._related: dict[tuple[Table, str, Table], bool] = {}

    def forget_written(self, batch: list[Incoming]) -> None:
        for incoming in batch if self._unwritten else ():
            self._unwritten.pop(incoming.id, None)

    def resolve(self, connection: sa.Connection, collection: int, rows: list[Incoming]) -> str | None:
        """Give rows of one table their ids. Return a notice if any took the table's name."""
        movable = [row for row in rows if row.row and row.row.may_rename and row.full_text]
        notice = self._rename(connection, collection, movable) if movable else None
        self._unwritten |= {row.id: row for row in rows if row.row and row.draft.id and row.full_text}
        return notice

    def _rename(self, connection: sa.Connection, collection: int, rows: list[Incoming]) -> str | None:
        table, prefixes = _table_of(rows[0]), {}
        rivals: list[Table] = []
        for prefix in _prefixes(table[1]):
            holders = self._holders(connection, collection, [_prefixed(prefix, row) for row in rows])
            unrelated = self._unrelated(connection, collection, prefix, rows, holders)
            for number, row in enumerate(rows):
                if (holder := holders.get(_prefixed(prefix, row))) and holder.table not in unrelated:
                    # The bare id may belong to a document that took it after this table had stepped aside.
                    prefixes[number] = prefix
            rivals += unrelated
            if prefix and not unrelated:
                break
        free = prefix if rivals or any(prefixes.values()) else ""
        for number, row in enumerate(rows):
            row.id = _prefixed(prefixes.get(number, free), row)
        if not (renamed := next((row for row in rows if row.id != row.draft.id), None)):
            return None
        rival = (rivals[0][1] if rivals else "") or "another table"
        return (
            f"Its ids are also those of unrelated rows of {rival}, so both are kept, and its own start with its name, "
            f"as in {renamed.id!r}. To replace those rows instead, pass --replace."
        )

    def _holders(self, connection: sa.Connection, collection: int, ids: list[str]) -> dict[str, Holder]:
        stored = documents.entries(connection, collection, "id", ids)
        holders = {entry.id: Holder(_holding_table(entry), entry.text_column) for entry in stored}
        for id in ids:
            if (row := self._unwritten.get(id)) and row.row:
                holders[id] = Holder(_table_of(row), row.row.text_column, row)
        return holders

    def _unrelated(
        self,
        connection: sa.Connection,
        collection: int,
        prefix: str,
        rows: list[Incoming],
        holders: dict[str, Holder],
    ) -> list[Table]:
        """Return the other tables whose rows these would replace without being a new edition of them."""
        table = _table_of(rows[0])
        met: dict[Table, list[Incoming]] = defaultdict(list)
        for row in rows:
            holder = holders.get(_prefixed(prefix, row))
            if holder and holder.table and holder.table != table and not is_remark(row, holder.text_column):
                met[holder.table].append(row)
        for other, own in met.items():
            if (table, prefix, other) not in self._related:
                sample = {_prefixed(prefix, row): row for row in own[:: len(own) // _SAMPLE + 1]}
                old = {
                    one.id: (one.title, one.text)
                    for one in documents.stored(connection, collection, "id", list(sample))
                }
                old |= {id: _texts(held) for id in sample if (held := holders[id].unwritten)}
                pairs = [(str(row.draft.id), old[id], _texts(row)) for id, row in sample.items() if id in old]
                self._related[table, prefix, other] = _is_update(pairs)
        return [other for other in met if not self._related[table, prefix, other]]


def _table_of(row: Incoming) -> Table:
    return row.origin.source, row.origin.file


def _texts(row: Incoming) -> tuple[str, str]:
    return row.draft.title or "", row.draft.text or ""


def _holding_table(entry: Entry) -> Table | None:
    """Rows that were stored before their column was recorded are known by their file's name."""
    is_row = entry.text_column is not None or (not entry.checksum and _TABLE_FILE.search(entry.file))
    return (entry.source, entry.file) if is_row else None


def _prefixes(file: str) -> Iterator[str]:
    name = file[-60:] or "table"
    yield from ("", f"{name}/")
    yield from (f"{name} ({number})/" for number in count(2))


def _prefixed(prefix: str, row: Incoming) -> str:
    id = f"{prefix}{row.draft.id}"
    fits = 4 * len(id) <= limits().id_bytes or len(id.encode()) <= limits().id_bytes
    return id if fits else f"{prefix}{digest('', id) % 2**64:016x}"


def _is_update(pairs: list[tuple[str, tuple[str, str], tuple[str, str]]]) -> bool:
    """Whether half of the rows resemble those with their ids, beyond the resemblance of any row to any other."""
    olds = _telling_words([(id, old) for id, old, _ in pairs])
    news = _telling_words([(id, new) for id, _, new in pairs])
    matched = sum(map(_resemble, olds, news))
    by_chance = sum(map(_resemble, olds, news[1:] + news[:1])) if len(pairs) > 1 else 0
    is_same = all(old.whole == new.whole for old, new in zip(olds, news, strict=True))
    return is_same or (matched > by_chance and 2 * (matched - by_chance) >= len(pairs) - by_chance)


class _Words(NamedTuple):
    whole: str
    every: set[str]
    telling: set[str]
    """Those that most of the table's rows lack."""
    title: str
    """Empty unless it has a telling word."""


def _telling_words(rows: list[tuple[str, tuple[str, str]]]) -> list[_Words]:
    def words(id: str, text: str) -> set[str]:
        return set(_WORD.findall(text[:5000].casefold())) - set(_WORD.findall(id.casefold()))

    every = [words(id, full_text(*texts)) for id, texts in rows]
    counts = Counter(word for own in every for word in own)
    common = {word for word, rows_with in counts.items() if rows_with > max(1, len(rows) / 2)}
    return [
        _Words(full_text(*texts), own, own - common, texts[0] if words(id, texts[0]) - common else "")
        for (id, texts), own in zip(rows, every, strict=True)
    ]


def _resemble(old: _Words, new: _Words) -> bool:
    if old.whole == new.whole or not old.whole or (old.title and old.title == new.title):
        return True
    shared = len(old.telling & new.telling)
    return bool(old.every and old.every < new.every) or 2 * shared >= len(old.telling | new.telling) > 0
