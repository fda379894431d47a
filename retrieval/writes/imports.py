"""One call of `add`: check each record, write in batches, and account for everything."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import sqlalchemy as sa

from retrieval.base.progress import Progress, Step
from retrieval.documents import Entry, Json, checks
from retrieval.documents.records import FileStart, Notice, Origin, Record, Scope, Skip
from retrieval.errors import Conflict, Dropped, InvalidInput
from retrieval.store import collections
from retrieval.store.changes import changing
from retrieval.store.sql.database import Database
from retrieval.writes import judgements, languages, prunes
from retrieval.writes.account import Account, entry_digest, storable
from retrieval.writes.clashes import Clashes
from retrieval.writes.identity import Twins, made_id
from retrieval.writes.spaces import Lengths
from retrieval.writes.upsert import Incoming, Plan, plan

STAGE = "Importing"
_BATCH_DOCUMENTS = 2000
_BATCH_CHARACTERS = 8_000_000
# An original takes less memory and time than as much text, which is also analysed.
_ORIGINAL_BYTES_A_CHARACTER = 8
_NO_ORIGIN = Origin()


@dataclass(frozen=True)
class Rules:
    overwrite_labels: bool = False
    prune: bool = False
    force: bool = False
    dry_run: bool = False
    replace: bool = False


class Import:
    def __init__(self, database: Database, name: str, rules: Rules, sources: Sequence[str]) -> None:
        """`sources` adds to those that the records name: an emptied folder has no record to name it."""
        self._database, self._name, self._rules = database, name, rules
        with database.reading() as connection:
            state = collections.find(connection, name)
            self._lengths = Lengths(connection, state)
        # A dry run on a collection that does not exist reads rows that no collection owns.
        self._collection = state.key if state else -1
        self._twins, self._clashes = Twins(state.next_key if state else 0), Clashes()
        self._account = Account(sources)
        self._outcomes: dict[str, str] = {}
        self._renamed: set[Origin] = set()

    def run(self, items: Iterable[object], progress: Progress) -> Json:
        for batch in _batches(self._resolved(self._checked(items))):
            with self._database.reading() as connection:
                ready = self._twins.sift(connection, self._collection, batch)
            self._write(ready)
            progress(Step(STAGE, len(self._outcomes), 0))
        with self._database.reading() as connection:
            held_back = self._twins.settle(connection, self._collection, self._outcomes)
        for batch in _batches(held_back):
            self._write(batch)
        self._write([])
        pruned = self._prune() if self._rules.prune else []
        counts = Counter(self._outcomes.values())
        return {
            "collection": self._name,
            **{outcome: counts[outcome] for outcome in ("added", "updated", "unchanged")},
            "pruned": pruned,
            **self._account.to_json(),
            "dry_run": self._rules.dry_run,
        }

    def _checked(self, items: Iterable[object]) -> Iterator[Incoming]:
        account, position = self._account, 0
        for item in items:
            if isinstance(item, FileStart | Scope):
                self._begin(item)
                continue
            origin = getattr(item, "origin", _NO_ORIGIN)
            if not account.file:
                account.cover(Scope(origin.source))
            position += not isinstance(item, Notice)
            if isinstance(item, Skip | Notice):
                account.remark(item, account.file, position)
                continue
            try:
                draft = checks.draft(item)
                if draft.vectors:
                    self._lengths.check(draft.vectors)
            except InvalidInput as error:
                account.remark(Skip(origin, error.message), account.file, position)
                continue
            incoming = Incoming(draft.id or made_id(draft), draft, storable(origin), file=account.file)
            if isinstance(item, Record):
                incoming.text_guess, incoming.row, incoming.original = (
                    item.text_guess,
                    item.row,
                    item.original,
                )
            if account.file:
                account.file.unwritten += 1
            yield incoming
        account.begin(None)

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

    def _resolved(self, incoming: Iterator[Incoming]) -> Iterator[Incoming]:
        """Keep the rows of a table from replacing unrelated rows of another."""
        for table, own in groupby(incoming, _table_of):
            if table is None or self._rules.replace:
                yield from own
                continue
            for rows in _batches(own):
                with self._database.reading() as connection:
                    notice = self._clashes.resolve(connection, self._collection, rows)
                if notice and (origin := Origin(*table)) not in self._renamed:
                    self._renamed.add(origin)
                    self._account.remark(Notice(origin, notice), rows[0].file)
                yield from rows

    def _write(self, batch: list[Incoming]) -> None:
        if self._rules.dry_run:
            with self._database.reading() as connection:
                self._count(batch, plan(connection, self._collection, batch, self._rules.overwrite_labels))
        elif batch or self._account.has_news():
            with changing(self._database, self._name) as change:
                if change.state.key != self._collection:  # Another has taken its name since.
                    raise Dropped.of(self._name)
                planned = plan(change.connection, change.state.key, batch, self._rules.overwrite_labels)
                for message in languages.settle(change, planned.inserts):
                    self._notify(message)
                planned.apply(change)
                self._count(batch, planned)
                self._account.store(change)
            self._clashes.forget_written(batch)

    def _count(self, batch: list[Incoming], planned: Plan) -> None:
        for incoming in batch:
            self._account.arrivals[incoming.id] += 1
            if file := incoming.file:
                document = planned.documents[incoming.id]
                file.ids.append(incoming.id)
                file.digests[incoming.id] = entry_digest(document)
                file.used_ocr |= "ocr" in document.metadata
                file.unwritten -= 1
        for column in planned.remarks:
            self._notify(
                f"{column!r} became metadata of the documents that had a text already. "
                "To replace their text with it, name it with --text-column."
            )
        for old in planned.displaced:
            self._notify(
                f"The id {old.id!r} belonged to a file of {old.source}, whose text this one replaces. "
                "If they are different files, import both again, one with --id-prefix."
            )
        for id, outcome in planned.outcomes.items():
            if self._outcomes.get(id, "unchanged") == "unchanged":
                self._outcomes[id] = outcome

    def _notify(self, message: str) -> None:
        self._account.remark(Notice(_NO_ORIGIN, message), None)

    def _prune(self) -> list[str]:
        if self._rules.dry_run:
            with self._database.reading() as connection:
                return [entry.id for entry in self._gone(connection)]
        with changing(self._database, self._name) as change:
            gone = self._gone(change.connection)
            judgements.remove(change, gone)
        return [entry.id for entry in gone]

    def _gone(self, connection: sa.Connection) -> list[Entry]:
        gone = []
        for source, places in sorted(self._account.scopes.items()):
            unread = {skip["file"].rstrip("/") for skip in self._account.skipped if skip["source"] == source}
            missing, doubt = prunes.gone(connection, self._collection, source, places, self._outcomes, unread)
            if doubt and not self._rules.force:
                self._refuse(f"Pruning would remove {len(missing)} documents of {source}, and {doubt}.")
            gone += missing
        return sorted(gone, key=lambda entry: entry.id)

    def _refuse(self, doubt: str) -> None:
        if not self._rules.dry_run:
            message = f"{doubt} The import is stored, and nothing was removed. Add --force to remove them."
            raise Conflict(message, "prune_needs_force")
        self._notify(f"{doubt} That takes --force.")


def _table_of(incoming: Incoming) -> tuple[str, str] | None:
    row = incoming.row
    return (incoming.origin.source, incoming.origin.file) if row and row.text_column is not None else None


def _batches(incoming: Iterable[Incoming]) -> Iterator[list[Incoming]]:
    batch: list[Incoming] = []
    characters = 0
    for one in incoming:
        if one.original and not (batch and batch[-1].original is one.original):
            characters += min(one.original.size // _ORIGINAL_BYTES_A_CHARACTER, _BATCH_CHARACTERS // 2)
        batch.append(one)
        characters += len(one.draft.text or "")
        if len(batch) >= _BATCH_DOCUMENTS or characters >= _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch
