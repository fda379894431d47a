"""One call of `add`: check each record, write in batches, and account for everything."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from retrieval.base.progress import Progress, Step
from retrieval.documents import Entry, Json, checks
from retrieval.documents.records import FileStart, Notice, Origin, Place, Record, Scope, Skip
from retrieval.errors import Conflict, Dropped, InvalidInput
from retrieval.store import collections
from retrieval.store.changes import changing
from retrieval.store.sql.database import Database
from retrieval.writes import history, languages, prunes
from retrieval.writes.account import Account, fingerprint, storable
from retrieval.writes.identity import Identity
from retrieval.writes.spaces import Lengths
from retrieval.writes.twins import Twins, made_id
from retrieval.writes.upsert import Incoming, Plan, Rules, plan

STAGE = "Importing"
_BATCH_DOCUMENTS = 5000
_BATCH_CHARACTERS = 8_000_000
# An original takes less memory and time than as much text, which is also analysed.
_ORIGINAL_BYTES_A_CHARACTER = 8
_NO_ORIGIN = Origin()
_MARKS = (FileStart, Scope, Notice)


class Import:
    def __init__(
        self, database: Database, name: str, rules: Rules, sources: Sequence[str], number: int = 0
    ) -> None:
        """`sources` adds to those that the records name. The `number` is that of its account, if it has one."""
        self._database, self._name, self._rules, self._number = database, name, rules, number
        with database.reading() as connection:
            state = collections.find(connection, name)
        # A dry run on a collection that does not exist reads rows that no collection owns.
        self.collection, first_new_key = (state.key, state.next_key) if state else (-1, 0)
        self._identity = Identity(self.collection, first_new_key, rules)
        self._twins = Twins(self.collection, first_new_key) if first_new_key else None
        self._account = Account(sources)
        self._outcomes: dict[str, str] = {}
        self._spared: list[str] = []
        self._discarded: list[str] = []
        self._edit_clashes: dict[Place, Json] = {}

    @cached_property
    def _lengths(self) -> Lengths:
        with self._database.reading() as connection:
            return Lengths(connection, collections.find(connection, self._name))

    def run(self, items: Iterable[object], progress: Progress) -> Json:
        for batch in _batches(self._checked(items)):
            with self._database.reading() as connection:
                records = self._accounted(self._identity.resolve(connection, batch))
                ready = self._twins.sift(connection, records) if self._twins else records
            self._write(ready)
            progress(Step(STAGE, len(self._outcomes), 0))
        self._account.begin(None)
        with self._database.reading() as connection:
            held_back = self._twins.settle(connection, self._outcomes) if self._twins else []
        for batch in _batches(held_back):
            self._write(batch)
        self._write([])
        pruned = self._prune() if self._rules.prune else []
        for ids, fate in (
            (self._spared, "keep their edits"),
            (self._discarded, "were replaced from their files"),
        ):
            if ids:
                self._notify(f"Edited documents {fate}: {len(ids):,}, such as {ids[0]!r}.")
        counts, account = Counter(self._outcomes.values()), self._account.to_json()
        if not self._rules.keep_both:
            account["notices"] += map(_advice, self._identity.clashes[:20])
        return {
            "collection": self._name,
            **{outcome: counts[outcome] for outcome in ("added", "updated", "unchanged")},
            "pruned": pruned,
            "clashes": [*self._identity.clashes, *self._edit_clashes.values()],
            **account,
            "dry_run": self._rules.dry_run,
        }

    def _checked(self, items: Iterable[object]) -> Iterator[Any]:
        """Turn each record into an `Incoming` or a skip. Input with no name is told apart by its position."""
        position, start = 0, None
        for item in items:
            if isinstance(item, _MARKS):
                start = start if isinstance(item, Notice) else item if isinstance(item, FileStart) else None
                yield item
                continue
            position += 1
            try:
                checked = item if isinstance(item, Skip) else self._incoming(item, start)
            except InvalidInput as error:
                checked = Skip(getattr(item, "origin", _NO_ORIGIN), error.message)
            if isinstance(checked, Skip) and not str(checked.origin):
                checked = replace(checked, origin=Origin(line=position))
            yield checked

    def _incoming(self, item: object, start: FileStart | None) -> Incoming:
        draft = checks.draft(item)
        if draft.vectors:
            self._lengths.check(draft.vectors)
        id = draft.id or made_id(draft)
        if not isinstance(item, Record):
            return Incoming(id, draft, _NO_ORIGIN)
        is_plain = start.is_plain if start else not item.origin.source
        return Incoming(
            id, draft, storable(item.origin), item.text_guess, item.row, item.original, None, is_plain
        )

    def _accounted(self, items: list[Any]) -> list[Incoming]:
        account, records = self._account, []
        for item in items:
            if isinstance(item, (FileStart, Scope)):
                self._begin(item)
                continue
            if not account.file:
                account.cover(Scope(item.origin.source))
            if isinstance(item, Incoming):
                records.append(item)
                if account.file:
                    item.file = account.file
                    account.file.unwritten += 1
            else:
                account.remark(item, account.file)
        return records

    def _begin(self, item: FileStart | Scope) -> None:
        if isinstance(item, Scope):
            self._account.begin(None)
            self._account.cover(item)
            return
        self._account.begin(item)
        arrivals = self._account.arrivals
        for id in item.unchanged or ():
            arrivals[id] = arrivals.get(id, 0) + 1
            self._outcomes.setdefault(id, "unchanged")

    def _write(self, batch: list[Incoming]) -> None:
        if self._rules.dry_run:
            with self._database.reading() as connection:
                self._count(batch, plan(connection, self.collection, batch, self._rules))
        elif batch or self._account.has_news():
            with changing(self._database, self._name) as change:
                if change.state.key != self.collection:  # Another has taken its name since.
                    raise Dropped.of(self._name)
                planned = plan(change.connection, change.state.key, batch, self._rules)
                for message in languages.settle(change, planned.inserts):
                    self._notify(message)
                prints = self._count(batch, planned)
                if self._number or not all(one.is_plain for one in batch):
                    history.keep(change, self._number, planned, prints)
                planned.apply(change)
                history.keep_files(change, self._number, self._account.store(change))

    def _count(self, batch: list[Incoming], planned: Plan) -> dict[str, int]:
        """Return the fingerprint of each document that came from a file."""
        prints = {}
        for incoming in batch:
            self._account.arrivals[incoming.id] += 1
            if file := incoming.file:
                document = planned.documents[incoming.id]
                file.ids.append(incoming.id)
                prints[incoming.id] = file.digests[incoming.id] = fingerprint(document)
                file.used_ocr |= "ocr" in document.metadata
                file.unwritten -= 1
        self._spared += planned.spared
        self._discarded += planned.discarded
        for incoming, kept_as in planned.clashes:
            self._report_clash(incoming, kept_as)
        for column in planned.remarks:
            self._notify(
                f"{column!r} became metadata of the documents that had a text already. "
                "To replace their text with it, name it with --text-column."
            )
        for label in dict.fromkeys(label for label, _ in planned.opinions):
            self._notify(
                f"The label {label!r} is under review, so what the input says of it counts as your opinion."
            )
        if count := len(planned.outdated):
            self._notify(
                f"Judged documents whose text has changed much keep their labels, and return to review: {count:,}, "
                f"such as {planned.outdated[0]!r}."
            )
        for id, outcome in planned.outcomes.items():
            if self._outcomes.get(id, "unchanged") == "unchanged":
                self._outcomes[id] = outcome
        return prints

    def _report_clash(self, incoming: Incoming, kept_as: str | None) -> None:
        place = Place(incoming.origin.source, incoming.origin.file)
        first = {"documents": 0, "id": incoming.id, "held_by": "", "kept_as": kept_as}
        self._edit_clashes.setdefault(place, place._asdict() | first)["documents"] += 1
        if kept_as is None:
            reason = (
                f"The document {incoming.id!r} was edited, and its file has changed too, so the edit stays. "
                "Add the file with --replace to discard the edit, or with --keep-both."
            )
            self._account.remark(Skip(incoming.origin, reason, retry=True), incoming.file)

    def _notify(self, message: str) -> None:
        self._account.remark(Notice(_NO_ORIGIN, message), None)

    def _prune(self) -> list[str]:
        if self._rules.dry_run:
            with self._database.reading() as connection:
                return [entry.id for entry in self._gone(connection)]
        with changing(self._database, self._name) as change:
            gone = self._gone(change.connection)
            history.prune(change, self._number, gone)
        return [entry.id for entry in gone]

    def _gone(self, connection: sa.Connection) -> list[Entry]:
        gone = []
        for source, places in sorted(self._account.scopes.items()):
            unread = {skip["file"].rstrip("/") for skip in self._account.skipped if skip["source"] == source}
            unread |= self._account.spared[source]
            missing, size = prunes.gone(connection, self.collection, source, places, self._outcomes, unread)
            doubt = None if self._rules.force else prunes.doubt(missing, size)
            if doubt and self._rules.unattended:
                missing = self._undoubted(source, missing, size)
            elif doubt:
                self._refuse(f"Pruning would remove {len(missing)} documents of {source}, and {doubt}.")
            gone += missing
        return sorted(gone, key=lambda entry: entry.id)

    def _undoubted(self, source: str, missing: list[Entry], size: int) -> list[Entry]:
        """A folder that is suddenly empty is more likely a disk that is not mounted."""
        sure = (
            [] if len(missing) == size > 1 else [entry for entry in missing if not prunes.is_worked_on(entry)]
        )
        if spared := len(missing) - len(sure):
            why = (
                "were labelled or edited by a user" if sure or len(missing) < size else "are all that it had"
            )
            self._notify(
                f"Documents that have gone from {source} stay, since they {why}: {spared:,}. "
                "Add --force to remove them."
            )
        return sure

    def _refuse(self, doubt: str) -> None:
        if not self._rules.dry_run:
            message = f"{doubt} The import is stored, and nothing was removed. Add --force to remove them."
            raise Conflict(message, "prune_needs_force")
        self._notify(f"{doubt} That takes --force.")


def _advice(clash: Json) -> str:
    other = clash["held_by"] and f" from {clash['held_by']}"
    return (
        f"{clash['file'] or 'The input'}: The id {clash['id']!r} belongs to a different text{other}, so both are kept, "
        f"and this one is {clash['kept_as']!r}. To replace it instead, undo this import and add it with --replace."
    )


def _batches(items: Iterable[Any]) -> Iterator[list[Any]]:
    """A full batch leaves its last table to the next, so that no table is judged by its first few rows alone."""
    batch: list[Any] = []
    records = characters = cut = 0
    before_cut, table, original = (0, 0), None, None
    for item in items:
        if isinstance(item, FileStart):
            cut, before_cut, table = len(batch), (records, characters), None
        elif isinstance(item, Incoming):
            if item.row and item.origin.file != table is not None:
                cut, before_cut = len(batch), (records, characters)
            if item.original and item.original is not original:
                characters += min(item.original.size // _ORIGINAL_BYTES_A_CHARACTER, _BATCH_CHARACTERS // 2)
            records, table, original = records + 1, item.origin.file, item.original
            characters += len(item.draft.text or "")
        batch.append(item)
        if (
            records >= _BATCH_DOCUMENTS
            or characters >= _BATCH_CHARACTERS
            or len(batch) >= 5 * _BATCH_DOCUMENTS
        ):
            end, done = (cut, before_cut) if cut else (len(batch), (records, characters))
            yield batch[:end]
            batch, records, characters, cut = batch[end:], records - done[0], characters - done[1], 0
    if batch:
        yield batch
