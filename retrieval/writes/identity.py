"""Which stored document a record from a file is.

A text is replaced only if the record comes from certainly the same source, if it is plainly an edit, or if the caller
said to replace. Otherwise both are kept, and the newcomer takes another id. The records of one table, mailbox or
archive are judged together, and move together: each id is a *base* and the record's own part.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count, groupby
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sa

from retrieval.documents import Json, Stored, digest
from retrieval.documents.records import FileStart, Notice, Origin, Place, Scope, Skip, numbered
from retrieval.settings import limits
from retrieval.store import documents, imports
from retrieval.text.likeness import edition_share, only_adds
from retrieval.writes.overrides import had_text
from retrieval.writes.upsert import Incoming, Rules

_SAMPLE = 200
_OWN = 2.0
"""Ranks the same source above any likeness."""


class _Holder(NamedTuple):
    """The document that has an id, or the record that is about to give it one."""

    place: Place
    is_new: bool
    content: str
    """What is compared. It is empty for a document that has only labels or metadata."""
    checksum: str
    message_id: object
    overrides: str | None = None


class _Option(NamedTuple):
    """What some records meet under one base."""

    base: str
    matches: dict[int, float]
    """By each record's number, how surely it is the document that has its id."""
    places: set[Place]
    rivals: list[tuple[str, Place]]
    """The ids that unrelated documents have."""


@dataclass
class _File:
    start: FileStart | None = None
    given: Place = Place("", "")  # noqa: RUF009
    id: str = ""
    """These two are as its reader has them."""
    is_placed: bool = False
    bases: dict[str | None, str] = field(default_factory=dict)
    verdicts: dict[tuple[str | None, str, Place | None], float] = field(default_factory=dict)


class Identity:
    def __init__(self, collection: int, first_new_key: int, rules: Rules) -> None:
        self._collection, self._first_new_key = collection, first_new_key
        self._replaces, self._keeps_both, self._is_dry = rules.replace, rules.keep_both, rules.dry_run
        self._file = _File()
        self._places: set[Place] = set()
        self._unwritten: dict[str, Incoming] = {}
        self._stored: dict[str, Stored | None] = {}
        self.clashes: list[Json] = []

    def resolve(self, connection: sa.Connection, items: list[Any]) -> list[Any]:
        """Give a batch's records their ids, and its files their places. All earlier batches are written."""
        self._connection, self._stored = connection, {}
        self._unwritten = self._unwritten if self._is_dry else {}
        if not self._replaces:
            self._look_up(
                [one.id for one in items if isinstance(one, Incoming) and one.draft.id and not one.is_plain]
            )
        starts = [at for at, item in enumerate(items) if isinstance(item, (FileStart, Scope))]
        parts = (items[start:end] for start, end in zip([0, *starts], [*starts, len(items)], strict=True))
        return [item for part in parts if part for item in self._resolve_file(part)]

    def _resolve_file(self, items: list[Any]) -> list[Any]:
        if isinstance(first := items[0], FileStart | Scope):
            self._file = _File(first, first.given, first.id) if isinstance(first, FileStart) else _File()
        records = [item for item in items if isinstance(item, Incoming) and not item.is_plain]
        notices: list[Notice] = []
        if isinstance(first, FileStart) and (self._replaces or first.is_certain):
            self._place([self._file.given], notices)
        for table, own in groupby(records, self._table_of):
            if self._file.start is None:
                self._file = _File()
            rows = list(own)
            related = self._assign(table, [row for row in rows if row.draft.id])
            if not self._file.is_placed:
                self._place(
                    related or self._holding_texts([row for row in rows if not row.draft.id]), notices
                )
            for row in rows:
                row.origin = self._placed(row.origin)
                if row.draft.id and (row.draft.text or row.draft.title):
                    self._unwritten[row.id] = replace(row, original=None) if self._is_dry else row
        start = self._file.start
        if start and start.unchanged is None and (start.source, start.file) != start.given:
            items = [
                replace(one, origin=self._placed(one.origin)) if isinstance(one, Skip | Notice) else one
                for one in items
            ]
        return items + notices

    def _table_of(self, row: Incoming) -> str | None:
        """Name the table of a record that brings its own id. Others' ids start with their file's, and give None."""
        if self._file.start is None:
            return f"{row.origin.source}/{row.origin.file}/{row.id if row.origin.checksum else ''}"
        is_derived = self._file.id and (row.origin.checksum or row.id.startswith(f"{self._file.id}/"))
        return None if is_derived else row.origin.file

    # Ids

    def _assign(self, table: str | None, rows: list[Incoming]) -> list[Place]:
        """Give the records of one table their ids. Return the places of the documents that they renew."""
        if not rows:
            return []
        first = self._first_base(table)
        options = [_Option(first, {}, set(), [])] if self._replaces else self._options(table, first, rows)
        matched = sorted((one for one in options if one.matches), key=lambda one: -max(one.matches.values()))
        free = next((one for one in [*matched, options[0]] if not one.rivals), options[-1])
        if free.base != first and options[0].rivals and not free.matches and table not in self._file.bases:
            self._report(table, rows, options[0], free.base)
        self._file.bases[table] = free.base
        if table is None and self._file.start:
            self._file.start.id = free.base
        for number, row in enumerate(rows):
            base = next((one.base for one in matched if number in one.matches), free.base)
            row.id = self._id(table, base, str(row.draft.id))
            if table is None and row.draft.metadata and (parent := row.draft.metadata.get("parent")):
                row.draft.metadata["parent"] = self._id(table, base, parent)
        return [place for one in matched for place in one.places]

    def _first_base(self, table: str | None) -> str:
        start = self._file.start
        return "" if start is None else start.id if table is None else start.choices.get("id_prefix", "")

    def _options(self, table: str | None, first: str, rows: list[Incoming]) -> list[_Option]:
        """Try the likely bases, and then new ones. If no other will do, the last has no rivals."""
        decided = self._file.bases.get(table, first)
        options = [self._option(table, decided, rows)]
        if list(options[0].matches.values()).count(_OWN) == len(rows):
            return options
        others = [first] if table in self._file.bases else self._likely_bases(table, first, rows)
        tried = [self._option(table, base, rows) for base in dict.fromkeys(others) if base != decided]
        options += [one for one in tried if one.matches]
        if options[0].rivals:
            for base in self._new_bases(table, rows[0]):
                options.append(self._option(table, base, rows))
                if not options[-1].rivals:
                    break
        return options

    def _likely_bases(self, table: str | None, first: str, rows: list[Incoming]) -> list[str]:
        """Return those under which these records may have been stored before."""
        start = self._file.start
        if not self._first_new_key:
            return []
        if table is None:
            return [one.id for one in start.namesakes] if start else []
        if first:
            # The rows of a file that had a prefix were once stored without it.
            return [""] if start and start.earlier and not start.earlier.choices.get("id_prefix") else []
        sample = {_digest(row): row.id for row in rows[:: len(rows) // 20 + 1]}
        alike = documents.some_ids(self._connection, self._collection, list(sample), _SAMPLE)
        found = [id.removesuffix(f"/{sample[own]}") for id, own in alike if id.endswith(f"/{sample[own]}")]
        prefixes = [one.choices.get("id_prefix", "") for one in start.namesakes] if start else []
        return [next(self._new_bases(table, rows[0])), *prefixes, *found]

    def _new_bases(self, table: str | None, row: Incoming) -> Iterator[str]:
        if table is None:
            return (numbered(self._file.id, number) for number in count(2))
        name = "/".join(filter(None, (self._first_base(table), row.origin.file[-60:] or "table")))
        return (name if number == 1 else f"{name} ({number})" for number in count(1))

    def _id(self, table: str | None, base: str, given: str) -> str:
        own = self._file.id if table is None else ""
        if base == own:
            return given
        id = base + given[len(own) :] if own and given.startswith(own) else f"{base}/{given}"
        fits = 4 * len(id) <= limits().id_bytes or len(id.encode()) <= limits().id_bytes
        return id if fits else f"{base[-60:]}/{digest('', id) % 2**64:016x}"

    def _option(self, table: str | None, base: str, rows: list[Incoming]) -> _Option:
        ids = [self._id(table, base, str(row.draft.id)) for row in rows]
        option, start = _Option(base, {}, set(), []), self._file.start
        if table is None and start and base in start.reserved:
            return option._replace(rivals=[(base, Place("", ""))])
        self._look_up(ids)
        met: dict[Place | None, dict[int, _Holder]] = defaultdict(dict)
        for number, id in enumerate(ids):
            if holder := self._holder(id):
                # An export brings documents of many files, and is an edition of them all or of none.
                is_table = table is not None and holder.place.file and not holder.checksum
                met[holder.place if is_table else None][number] = holder
        for place, holders in met.items():
            own = {number for number, one in holders.items() if self._is_own(table, rows[number], one)}
            others = [(rows[number], one) for number, one in holders.items() if number not in own]
            if others and (table, base, place) not in self._file.verdicts:
                self._file.verdicts[table, base, place] = self._likeness(table, others)
            for number, holder in holders.items():
                if sureness := _OWN if number in own else self._file.verdicts[table, base, place]:
                    option.matches[number] = sureness
                    option.places.add(holder.place)
                else:
                    option.rivals.append((ids[number], holder.place))
        return option

    def _is_own(self, table: str | None, row: Incoming, holder: _Holder) -> bool:
        """Whether a document came from certainly the same file and sheet as a record."""
        start, here = self._file.start, self._placed(row.origin)
        if start and (earlier := start.earlier):
            member = row.origin.file[len(self._file.given.file) :]
            if holder.place == (earlier.source, earlier.file + member) or (
                table is None and earlier.place.holds(holder.place)
            ):
                return True
        if holder.place != (here.source, here.file):
            return False
        if holder.is_new:
            return start is None or self._file.is_placed
        if start is None:
            return Path(here.source).is_absolute()
        return not start.is_taken and bool(start.path or start.is_certain)

    def _likeness(self, table: str | None, met: list[tuple[Incoming, _Holder]]) -> float:
        """Return how far records are an edition of the documents that have their ids, or zero if they are not."""
        start, pairs = self._file.start, []
        are_on_disk = table is None and start and start.path and _is_on_disk(met[0][1].place)
        for row, holder in met[:: len(met) // _SAMPLE + 1]:
            draft = row.draft
            was_this = had_text(holder.overrides, draft.text) if holder.overrides else None
            if was_this or (holder.checksum and holder.checksum == row.origin.checksum):
                pairs.append((row.id, holder.content, holder.content))
            elif was_this is False and not (are_on_disk or self._keeps_both):
                # A redacted text cannot tell whether a record is its edition, so the user is asked.
                continue
            elif holder.content and (
                draft.text is not None or (draft.title is not None and holder.content[0] == "\0")
            ):
                is_other_message = (
                    row.origin.checksum and (draft.metadata or {}).get("message_id") != holder.message_id
                )
                new = _content(draft.title or "", draft.text or "", row.origin.checksum)
                pairs.append((row.id, holder.content, "" if is_other_message else new))
        if are_on_disk:
            # Two files that both exist are not one file, however alike, as last year's report and this year's are.
            return float(all(only_adds(old, new) for _, old, new in pairs))
        return edition_share(pairs)

    def _look_up(self, ids: Sequence[str]) -> None:
        if wanted := [id for id in ids if id not in self._stored]:
            self._stored |= dict.fromkeys(wanted)
            self._stored |= {
                one.id: one for one in documents.stored(self._connection, self._collection, "id", wanted)
            }

    def _holder(self, id: str) -> _Holder | None:
        if row := self._unwritten.get(id):
            origin, draft = row.origin, row.draft
            content = _content(draft.title or "", draft.text or "", origin.checksum)
            message_id = (draft.metadata or {}).get("message_id")
            return _Holder(Place(origin.source, origin.file), True, content, origin.checksum, message_id)
        if (one := self._stored[id]) is None:
            return None
        content, is_new = _content(one.title, one.text, one.checksum), one.doc_id >= self._first_new_key
        place, message_id = Place(one.source, one.file), one.metadata.get("message_id")
        return _Holder(place, is_new, content, one.checksum, message_id, one.overrides)

    def _report(self, table: str | None, rows: list[Incoming], option: _Option, base: str) -> None:
        (id, place), origin = option.rivals[0], rows[0].origin
        given = next((row.id for row in rows if self._id(table, option.base, row.id) == id), rows[0].id)
        clash = {"source": origin.source, "file": origin.file, "documents": len(option.rivals), "id": id}
        self.clashes.append(
            clash
            | {
                "held_by": place.file if place.source == origin.source else str(place),
                "kept_as": self._id(table, base, given),
            }
        )

    # Places

    def _holding_texts(self, rows: list[Incoming]) -> list[Place]:
        """Return the namesakes that hold half of these texts, for rows that have no id to be compared by."""
        start = self._file.start
        if not (rows and start and start.namesakes):
            return []
        texts = {_digest(row) for row in rows}
        held = documents.places_with(self._connection, self._collection, list(texts), self._first_new_key)
        shared = [({own for own, place in held if one.place.holds(place)}, one) for one in start.namesakes]
        shared.sort(key=lambda pair: -len(pair[0]))
        return [
            one.place for texts, one in shared if texts and 2 * len(texts) >= min(len(rows), len(one.ids))
        ]

    def _place(self, related: list[Place], notices: list[Notice]) -> None:
        """An upload's name does not tell which file it is. Let it join its namesake, or keep the two apart."""
        self._file.is_placed = True
        if (start := self._file.start) is None:
            return
        own = self._file.given
        if start.file and not (start.path or start.earlier):
            match = next(
                (one for place in related for one in start.namesakes if one.place.holds(place)), None
            )
            if match:
                start.follow(match)
            is_rival = (start.is_taken and not (match and match.place == own)) or own in self._places
            if (start.source, start.file) == own and is_rival and not (self._replaces or start.is_certain):
                start.source, start.file = next(filter(self._is_free, map(own.numbered, count(2))))
                message = f"A different file has this name, so this one is listed as {start.file!r}."
                notices.append(Notice(Origin(*own), message))
        start.is_taken = False
        self._places.add(Place(start.source, start.file))

    def _is_free(self, place: Place) -> bool:
        return place not in self._places and not imports.files_at(self._connection, self._collection, [place])

    def _placed(self, origin: Origin) -> Origin:
        start, given = self._file.start, self._file.given
        if start is None or (start.source, start.file) == given:
            return origin
        return replace(origin, source=start.source, file=start.file + origin.file[len(given.file) :])


def _digest(row: Incoming) -> int:
    return digest(row.draft.title or "", row.draft.text or "")


def _content(title: str, text: str, checksum: str) -> str:
    """Titles recur among unrelated texts, so one counts only where there is no text. It is then marked."""
    return text if text.strip() else checksum or (title and f"\0{title}")


def _is_on_disk(place: Place) -> bool:
    path = Path(place.source)
    with suppress(OSError):
        for part in place.file.split("/"):
            path = path / part if path.is_dir() else path
        return path.is_absolute() and path.is_file()
    return False
