"""Earlier versions: keeping what an import replaces or prunes, showing it, and bringing it back."""

import base64
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace

from retrieval.documents import RENAMED, Entry, Json, Stored, digest
from retrieval.documents.checks import storable_ids
from retrieval.documents.records import Imported, Place
from retrieval.errors import Conflict
from retrieval.settings import version_days
from retrieval.store import (
    collections,
    documents,
    events,
    imports,
    labellings,
    reviews,
    vectors,
    versions,
)
from retrieval.store.changes import Change, changing, in_turns
from retrieval.store.collections import timestamp
from retrieval.store.events import Event
from retrieval.store.sql.database import Database
from retrieval.store.versions import Step, Version
from retrieval.text.likeness import is_edit
from retrieval.writes import judgements
from retrieval.writes.account import fingerprint
from retrieval.writes.consensus import derive, put, standing
from retrieval.writes.upsert import Plan, reviewed

_STATE = [field.name for field in fields(Entry) if field.name not in ("doc_id", "id", "original", "produced")]
_DAY = 86_400
_UNDONE_A_TURN = 2000


def keep(change: Change, number: int, plan: Plan, prints: Mapping[str, int]) -> None:
    """Record what a plan is about to do, in the same transaction. `prints` has fingerprints that are known."""
    before, after = plan.before, plan.documents
    changed = {one.id for one in [*plan.inserts, *plan.updates]} | plan.vectors.keys()
    prints = {id: prints.get(id) or fingerprint(after[id]) for id in after if id in changed}
    causes = {
        id: "replaced"
        if before[id].digest != after[id].digest
        else "updated"
        if outcome == "updated"
        else "moved"
        for id, outcome in plan.outcomes.items()
        if id in changed and id in before
    }
    _keep(
        change,
        number,
        [(before[id], cause, prints[id]) for id, cause in causes.items() if number or cause != "moved"],
    )
    known = versions.of_documents(change.connection, change.state.key, [one.id for one in plan.shadowed])
    kept = {(one.document, one.state["digest"]) for one in known}
    _keep(change, 0, [(one, "repeated", None) for one in plan.shadowed if (one.id, one.digest) not in kept])
    traced = defaultdict(list)
    for old in (before[one.id] for one in plan.traced if one.id not in changed):
        if old.original and old.original != after[old.id].original:
            traced[old.original, digest(old.source, old.file)].append(old.id)
    steps = [Step(number, {"traced": ids}, *original) for original, ids in traced.items()]
    if added := {id: own for id, own in prints.items() if id not in before}:
        steps.append(Step(number, {"added": added}))
    versions.add(change.connection, change.state.key, steps if number else [])


def keep_files(change: Change, number: int, written: Sequence[tuple[Place, Imported | None]]) -> None:
    if number and written:
        body = {
            "sequence": change.sequence,
            "files": [[*place, before and list(before)] for place, before in written],
        }
        versions.add(change.connection, change.state.key, [Step(number, body)])


def prune(change: Change, number: int, entries: Sequence[Entry], key_name: str | None = None) -> None:
    for some in documents.chunks([entry.doc_id for entry in entries]):
        gone = documents.stored(change.connection, change.state.key, "key", some)
        _keep(change, number, [(one, "pruned", None) for one in gone])
    judgements.remove(change, entries, key_name, "The document was pruned.")


def _keep(change: Change, number: int, old: Sequence[tuple[Stored, str, int | None]]) -> None:
    if not old:
        return
    connection, collection, now = change.connection, change.state.key, time.time()
    supplied = vectors.of_docs(
        connection, collection, change.state.supplied_spaces, [one.doc_id for one, *_ in old]
    )
    last_event, rows = events.last_number(connection, collection), []
    for one, cause, after in old:
        state = {name: getattr(one, name) for name in _STATE}
        state["vectors"] = {
            name: base64.b64encode(data).decode() for name, data in supplied.get(one.doc_id, {}).items()
        }
        title, text = (None, None) if cause in ("updated", "moved") else (one.title, one.text)
        original = one.original if number else None
        rows.append(Version(number, now, cause, one.id, state, title, text, original, after, last_event))
    versions.add(connection, collection, rows)


def expiry() -> float:
    """Return the time before which versions are no longer kept."""
    return time.time() - version_days() * _DAY


def expire(change: Change, before: float | None = None) -> None:
    """Remove the versions that are older than they are kept for, or than a time."""
    connection, collection = change.connection, change.state.key
    before = expiry() if before is None else before
    for number in imports.undoable_before(connection, collection, before):
        imports.set_undo(connection, collection, number, "expired")
        change.released.update(filter(None, versions.remove_steps(connection, collection, number)))
    has_any = versions.any_before(connection, collection, before)
    removed = versions.remove_before(connection, collection, before) if has_any else []
    change.released.update(filter(None, removed))


def listed(database: Database, name: str, id: str | int) -> list[Json]:
    """Return a document's earlier versions, newest first. The document itself may be gone."""
    with database.reading() as connection:
        collection, ids = collections.get(connection, name).key, storable_ids([id])
        found = versions.of_documents(connection, collection, ids)
        now = documents.stored(connection, collection, "id", ids)
    shown, kept = [], version_days() * _DAY
    texts = (now[0].title, now[0].text) if now else ("", "")
    for one in reversed(found):
        own = texts if one.text is None else (one.title or "", one.text)
        texts = texts if one.cause == "repeated" else own
        if one.cause != "moved" and one.created_at + kept > time.time():
            content = {"id": one.document, "title": own[0], "text": own[1]}
            content |= {name: one.state[name] for name in ("labels", "metadata", "source", "file")}
            times = {"replaced_at": timestamp(one.created_at), "kept_until": timestamp(one.created_at + kept)}
            shown.append(content | {"cause": one.cause, "import": one.import_number or None} | times)
    return shown


def undo(
    database: Database, name: str, number: int, force: bool, dry_run: bool, key_name: str | None
) -> Json:
    """Take an import back. A document that was changed or judged since stays as it is, unless `force` is given."""
    with changing(database, name) as change:
        connection, collection = change.connection, change.state.key
        expire(change)
        state = imports.get(connection, collection, number)["undo"]
        steps = versions.steps_of(connection, collection, number)
        changed = versions.documents_of(connection, collection, number)
    if state in ("done", "expired"):
        why = (
            "is undone already"
            if state == "done"
            else "can no longer be undone: its earlier versions are not kept"
        )
        raise Conflict(f"Import {number} {why}.", "not_undoable")
    undoing = _Undo(
        number, {id: own for step in steps for id, own in step.body.get("added", {}).items()}, force
    )
    for ids in in_turns(list(dict.fromkeys([*undoing.added, *changed])), _UNDONE_A_TURN):
        with changing(database, name) as change:
            undoing.take_back(change, ids, dry_run, key_name)
    if not dry_run:
        with changing(database, name) as change:
            _take_back_steps(change, steps)
            imports.set_undo(change.connection, collection, number, "partial" if undoing.kept else "done")
            if not undoing.kept:
                change.released.update(
                    filter(None, versions.remove_steps(change.connection, collection, number))
                )
    counts = {"removed": undoing.removed, "restored": undoing.restored}
    return {
        "number": number,
        **counts,
        "kept": undoing.kept,
        "overwritten": undoing.overwritten,
        "dry_run": dry_run,
    }


class _Undo:
    def __init__(self, number: int, added: dict[str, int], force: bool) -> None:
        self.added, self._number, self._force = added, number, force
        self.removed = self.restored = 0
        self.kept: list[Json] = []
        self.overwritten: list[Json] = []

    def take_back(self, change: Change, ids: Sequence[str], dry_run: bool, key_name: str | None) -> None:
        connection, collection = change.connection, change.state.key
        current = {one.id: one for one in documents.stored(connection, collection, "id", ids)}
        earlier, record = defaultdict(list), defaultdict(list)
        for version in versions.of_documents(connection, collection, ids):
            if version.import_number == self._number:
                earlier[version.document].append(version)
        for event in events.of_documents(connection, collection, ids):
            record[event.document].append(event)
        chosen = [id for id in ids if self._may_take_back(id, current.get(id), earlier[id], record[id])]
        removals = [current[id] for id in chosen if id in self.added]
        returns = [id for id in chosen if id not in self.added]
        self.removed, self.restored = self.removed + len(removals), self.restored + len(returns)
        if dry_run:
            return
        lost = [current[id] for id in returns if id in current and _first_text(earlier[id])]
        _keep(change, 0, [(one, "undone", None) for one in [*removals, *lost]])
        judgements.remove(change, removals, key_name, f"Import {self._number} was undone.")
        plan, used = Plan(), []
        for id in returns:
            _restore(change, plan, current.get(id), earlier[id], record[id])
            first_text = _first_text(earlier[id])
            used += [one for one in earlier[id] if one.text is None or one is first_text]
        plan.apply(change)
        change.released.update(
            filter(None, versions.remove(connection, collection, "number", [one.number for one in used]))
        )
        versions.set_apart(connection, collection, self._number, chosen)

    def _may_take_back(
        self, id: str, now: Stored | None, earlier: list[Version], record: list[Event]
    ) -> bool:
        left = earlier[-1].after if earlier else self.added.get(id)
        if (now is None and id in self.added) or not (earlier or id in self.added):
            return False
        since = 0 if id in self.added else earlier[0].last_event
        judged = any(one.number > since for own in standing(record).values() for one in own)
        if now is None:
            reason = None if left is None else "It was removed after this import."
        elif left != fingerprint(now) and not _is_only_relabelled(now, left, record):
            reason = "It was changed after this import."
        else:
            reason = (
                "It was judged after this import."
                if judged and (id in self.added or _first_text(earlier))
                else None
            )
        is_possible = self._force and (now is not None or _first_text(earlier) is not None)
        if reason:
            (self.overwritten if is_possible else self.kept).append({"id": id, "reason": reason})
        return not reason or is_possible


def _is_only_relabelled(now: Stored, left: int | None, record: list[Event]) -> bool:
    """A judgement of an imported label hides that label from the fingerprint."""
    imported = [label for (_, label), own in standing(record).items() if own[0].before == [True, None]]
    labels = list(dict.fromkeys([*now.labels, *imported]))
    review = {label: said for label, said in now.review.items() if label not in imported}
    return bool(imported) and fingerprint(replace(now, labels=labels, review=review)) == left


def _first_text(earlier: list[Version]) -> Version | None:
    return next((one for one in earlier if one.text is not None), None)


def _restore(
    change: Change, plan: Plan, now: Stored | None, earlier: list[Version], record: list[Event]
) -> None:
    """Add to a plan the document as it was, with the judgements that stood then and any made since."""
    first, with_text = earlier[0], _first_text(earlier)
    state: Json = {name: first.state.get(name) for name in _STATE}
    title, text = (
        (with_text.title, with_text.text) if with_text else (now.title, now.text) if now else ("", "")
    )
    old = Stored(
        doc_id=-1,
        produced=now.produced if now else None,
        id=first.document,
        original=first.original,
        title=title or "",
        text=text or "",
        **state,
    )
    old.digest = digest(old.title, old.text)
    if names := reviews.renamed(change.connection, change.state.key):
        old.labels = list(dict.fromkeys(names.get(label, label) for label in old.labels))
        old.review = {names.get(label, label): said for label, said in old.review.items() if said != RENAMED}
        if now is None:
            record = [event._replace(label=names.get(event.label, event.label)) for event in record]
    _restore_judgements(change, old, now, first.last_event, record)
    if now and now.digest == old.digest:
        plan.updates.append(replace(old, doc_id=now.doc_id, suggested=now.suggested, language=now.language))
        plan.documents[old.id] = plan.updates[-1]
        plan.released.update(filter(None, [now.original]))
    else:
        plan.inserts.append(old)
        plan.documents[old.id] = old
        plan.replaced += [now.doc_id] if now else []
    spaces = change.state.supplied_spaces
    held = vectors.of_docs(change.connection, change.state.key, spaces, [now.doc_id] if now else [])
    restored = {
        name: base64.b64decode(data) for name, data in first.state["vectors"].items() if name in spaces
    }
    if own := {name: b"" for row in held.values() for name in row} | restored:
        plan.vectors[old.id] = own


def _restore_judgements(
    change: Change, old: Stored, now: Stored | None, since: int, record: list[Event]
) -> None:
    connection, collection = change.connection, change.state.key
    current, written = standing(record), []
    if now:
        later = {event.label for event in record if event.number > since and event.kind != "cleared"}
        review = {label: said for label, said in old.review.items() if label not in later}
        review |= {label: said for label, said in now.review.items() if label in later or label in review}
        if review != old.review:
            old.review, old.labels = (
                review,
                reviewed([one for one in old.labels if one not in old.review], review),
            )
    for (id, label), then in standing(event for event in record if event.number <= since).items():
        if now and (id, label) in current:
            if all(one.number <= since for one in current[id, label]) and not then[-1].is_outdated:
                written += [Event("reinstated", id, label, created_at=time.time())] * current[id, label][
                    -1
                ].is_outdated
            continue
        # The import cleared these. Those whose labelling has been undone meanwhile stay withdrawn.
        kept = [
            one
            for one in then
            if not (one.labelling and labellings.get(connection, collection, one.labelling).undone)
        ]
        written += kept
        if kept and kept != then:
            derive(old, label, kept, reviews.get(connection, collection, label).needed(id))
        elif not kept:
            put(old, label, *then[0].before or (False, None))
    if now and not is_edit(now.text or now.title, old.text or old.title):
        judged = [place for place, own in current.items() if own[-1].number > since]
        written += [Event("outdated", *place, created_at=time.time()) for place in judged]
    events.append(connection, collection, written)


def _take_back_steps(change: Change, steps: list[Step]) -> None:
    """Give unchanged rows their table's earlier original, and files what was remembered of them."""
    connection, collection = change.connection, change.state.key
    for step in reversed(steps):
        entries = documents.entries(connection, collection, "id", step.body.get("traced", []))
        entries = [one for one in entries if digest(one.source, one.file) == step.place]
        change.released.update(filter(None, (one.original for one in entries)))
        change.trace([replace(one, original=step.original) for one in entries])
        written = {Place(source, file): before for source, file, before in step.body.get("files", ())}
        newer = {
            one.place
            for one in imports.files_at(connection, collection, list(written))
            if one.sequence > step.body["sequence"]
        }
        imports.forget_files(connection, collection, [place for place in written if place not in newer])
        imports.save_files(
            connection,
            collection,
            [Imported(*one) for place, one in written.items() if one and place not in newer],
        )
