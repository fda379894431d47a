"""What a batch of checked documents does to the stored ones."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, NamedTuple

import sqlalchemy as sa

from retrieval.documents import Entry, Stored, digest
from retrieval.documents.checks import Draft
from retrieval.documents.records import Origin, Original, TableRow, numbered
from retrieval.errors import InvalidInput
from retrieval.store import documents, events, originals, reviews, vectors
from retrieval.store.changes import Change
from retrieval.store.labellings import Author
from retrieval.store.vectors import Vectors
from retrieval.text.likeness import is_edit
from retrieval.writes import judgements, languages, overrides, relations, spaces
from retrieval.writes.account import Tally
from retrieval.writes.consensus import put, standing


@dataclass(slots=True)
class Incoming:
    id: str
    draft: Draft
    origin: Origin
    text_guess: str = ""
    row: TableRow | None = None
    original: Original | None = None
    file: Tally | None = None
    is_plain: bool = True
    """Whether a program sent it, so that it replaces whatever has its id."""
    is_edit: bool = False
    """Whether a user made it by changing the one stored document."""

    @property
    def full_text(self) -> str:
        return self.draft.full_text


class Caller(NamedTuple):
    """Who makes a write. Where it changes a label that is under review, that is only their opinion."""

    key_name: str | None = None
    person: str | None = None

    def judging(self, verdicts: dict[str, str]) -> judgements.Judging:
        return judgements.Judging(verdicts, Author(None, self.key_name), person=self.person)


NOBODY = Caller()


@dataclass(frozen=True)
class Rules:
    overwrite_labels: bool = False
    prune: bool = False
    force: bool = False
    dry_run: bool = False
    replace: bool = False
    keep_both: bool = False
    no_originals: bool = False
    part_of: int | None = None
    """The number of the announced import that the files belong to."""
    unattended: bool = False
    """Nobody can be asked, so a prune spares what is in doubt, and an import that does nothing is not listed."""
    caller: Caller = NOBODY

    def __post_init__(self) -> None:
        if self.replace and self.keep_both:
            raise InvalidInput("Give --replace or --keep-both, not both.")


@dataclass
class Plan:
    inserts: list[Stored] = field(default_factory=list)
    updates: list[Stored] = field(default_factory=list)
    traced: list[Entry] = field(default_factory=list)
    """Documents of which nothing changed but what no index holds, such as their original."""
    originals: list[Original] = field(default_factory=list)
    released: set[str] = field(default_factory=set)
    """Originals that may no longer be used."""
    outdated_tables: set[str] = field(default_factory=set)
    """The originals of rows that are now read from elsewhere, with other content."""
    documents: dict[str, Stored] = field(default_factory=dict)
    """Each document as it will stand."""
    replaced: list[int] = field(default_factory=list)
    outcomes: dict[str, str] = field(default_factory=dict)
    """For each id: `added`, `updated`, `unchanged`, or `skipped` for a clash."""
    before: dict[str, Stored] = field(default_factory=dict)
    """Each document as it stood."""
    shadowed: list[Stored] = field(default_factory=list)
    """Texts that a later record of the same batch replaced."""
    spared: list[str] = field(default_factory=list)
    discarded: list[str] = field(default_factory=list)
    """These two list the documents whose edits differ from their records, by what becomes of the edits."""
    clashes: list[tuple[Incoming, str | None]] = field(default_factory=list)
    """Records that change what a user has edited too, each with the id that it takes instead, if any."""
    outdated: list[str] = field(default_factory=list)
    """Judged documents whose text changes much."""
    remarks: set[str] = field(default_factory=set)
    """Columns that were stored as metadata, where a reader had taken them for text."""
    vectors: dict[str, Vectors] = field(default_factory=dict)
    """By id, the user's vectors that are to be written."""
    overwritten: list[str] = field(default_factory=list)
    """Judged documents whose labels are the import's from now on."""
    caller: Caller = NOBODY
    guarded: set[tuple[str, str]] = field(default_factory=set)
    """The ids and labels that are under review, which no record can clear."""
    opinions: dict[tuple[str, str], list[str]] = field(default_factory=lambda: defaultdict(list))
    """The ids that get the caller's opinion instead, by its label and verdict."""

    def apply(self, change: Change) -> None:
        if self.overwritten:
            cause = "An import overwrote the document's labels."
            judgements.clear(change, self.overwritten, cause, None, self.guarded)
        if self.outdated:
            judgements.outdate(change, self.outdated)
        change.remove(self.replaced)
        languages.assign(change, self.inserts)
        change.insert(self.inserts)
        change.update(self.updates)
        change.trace(self.traced)
        if self.vectors:
            spaces.supply(change, {self.documents[id].doc_id: own for id, own in self.vectors.items()})
        originals.keep(change.connection, change.state.key, self.originals)
        originals.mark_edited(change.connection, change.state.key, self.outdated_tables)
        change.released |= self.released
        if members := [one for one in (*self.inserts, *self.updates) if one.family]:
            relations.rethread(change, members)
        for (label, verdict), ids in self.opinions.items():
            entries = documents.entries(change.connection, change.state.key, "id", ids)
            judgements.Labelling(self.caller.judging({label: verdict}), "filter").write(change, entries)


def plan(connection: sa.Connection, collection: int, batch: list[Incoming], rules: Rules) -> Plan:
    ids = list(dict.fromkeys(incoming.id for incoming in batch))
    before = {old.id: old for old in documents.stored(connection, collection, "id", ids)}
    after = dict(before)
    result = Plan(documents=after, before=before, caller=rules.caller)
    is_labelled = any(one.draft.labels or one.draft.review for one in batch)
    if is_labelled and (names := reviews.renamed(connection, collection)):
        for incoming in batch:
            _follow_renames(incoming.draft, names)
    taken = []
    for incoming in batch:
        old = after.get(incoming.id)
        if old and old.id in before and incoming.is_plain and _annotates(incoming, old):
            result.remarks.add(incoming.text_guess)
            incoming = _as_remark(incoming)
        new = merged(old, incoming, rules.overwrite_labels)
        if old and incoming.is_plain and (incoming.is_edit or old.source):
            new.overrides = overrides.after_edit(old, new)
        elif old and old.overrides and not incoming.is_plain:
            new, clashes = _beside_edits(old, new, incoming, rules, result)
            if clashes and not rules.keep_both:
                result.clashes.append((incoming, None))
                continue
            if clashes:
                # The edited document stays the file's, so this one has no source from which it could be pruned.
                copy = Incoming(
                    _free_id(connection, collection, old.id, {*ids, *after}), incoming.draft, Origin()
                )
                after[copy.id] = merged(None, copy, False)
                taken.append(copy)
                result.clashes.append((incoming, copy.id))
        after[incoming.id] = new
        taken.append(incoming)
        if old and old is not before.get(old.id) and old.digest != new.digest:
            result.shadowed.append(old)
    batch, ids = taken, list(dict.fromkeys(incoming.id for incoming in taken))
    result.outcomes = {incoming.id: "skipped" for incoming, _ in result.clashes}
    relabelled = {one.id for one in batch if rules.overwrite_labels and one.draft.labels is not None}
    result.overwritten = [id for id in ids if id in relabelled and id in before and before[id].review]
    if any(rules.caller):
        _guard_reviews(connection, collection, result)
    if any("file_type" in one.metadata for one in after.values()):
        relations.set_families(connection, collection, after)
    offered = {one.original.checksum: one.original for one in batch if one.original}
    result.originals = [offered[used] for used in {new.original for new in after.values()} if used in offered]
    for id in ids:
        old, new = before.get(id), after[id]
        result.released |= {old.original} if old and old.original and old.original != new.original else set()
        if old and old.original and old.original != new.original and not old.checksum and _loses(old, new):
            result.outdated_tables.add(old.original)
        if old is None or old.digest != new.digest:
            result.inserts.append(new)
            result.replaced += [old.doc_id] if old else []
            if old and old.review and not is_edit(old.text or old.title, new.text or new.title):
                result.outdated.append(id)
        elif not _equal(old, new):
            (result.traced if _equal(_with_traces(old, new), new) else result.updates).append(new)
        result.outcomes[id] = "added" if old is None else "unchanged" if _same(old, new) else "updated"
    _plan_vectors(connection, collection, batch, before, result)
    return result


def _beside_edits(
    old: Stored, read: Stored, incoming: Incoming, rules: Rules, result: Plan
) -> tuple[Stored, bool]:
    """Return what a record from a file makes of an edited document, and whether it clashes with the edits.

    It cannot clash if its file has the bytes that the document was read from, however differently those are now read.
    """
    checksums = {incoming.origin.checksum, incoming.original.checksum if incoming.original else ""} - {""}
    kept = overrides.spared(old, read, incoming.draft)
    clashes = kept.is_news and checksums.isdisjoint((old.checksum, old.original))
    if rules.replace and (clashes or rules.force):
        result.discarded += [old.id] * kept.differs
        return replace(read, overrides=None if incoming.draft.text is not None else old.overrides), False
    if kept.differs and not clashes:
        result.spared.append(old.id)
    new = merged(old, replace(incoming, draft=kept.draft), rules.overwrite_labels)
    new.overrides, new.edited = kept.overrides, new.edited or bool(new.original and _loses(read, new))
    return new, clashes


def _free_id(connection: sa.Connection, collection: int, id: str, taken: set[str]) -> str:
    ids = (numbered(id, number) for number in count(2))
    return next(
        one for one in ids if one not in taken and not documents.entries(connection, collection, "id", [one])
    )


def _follow_renames(draft: Draft, names: dict[str, str]) -> None:
    draft.labels = draft.labels and list(dict.fromkeys(names.get(label, label) for label in draft.labels))
    draft.review = draft.review and {names.get(label, label): said for label, said in draft.review.items()}


def _guard_reviews(connection: sa.Connection, collection: int, result: Plan) -> None:
    """Leave each label that is under review as it was, and note what the records say of it as an opinion."""
    settings = reviews.every(connection, collection)
    known = standing(events.of_documents(connection, collection, result.overwritten))
    for id, new in result.documents.items():
        old = result.before.get(id) or Stored.blank(id)
        for label in dict.fromkeys([*old.labels, *old.review, *new.labels, *new.review]):
            if judgements.is_under_review(label, known.get((id, label), ()), settings):
                result.guarded.add((id, label))
                was, now = ((label in one.labels, one.review.get(label)) for one in (old, new))
                if was != now:
                    put(new, label, *was)
                if now[0] != was[0] or now[1] not in (None, was[1]):
                    result.opinions[label, now[1] or ("added" if now[0] else "removed")].append(id)


def _plan_vectors(
    connection: sa.Connection, collection: int, batch: list[Incoming], before: dict[str, Stored], result: Plan
) -> None:
    """A document keeps the user's vectors that a record does not name, also when its text takes a new key."""
    given: dict[str, Vectors] = {}
    for incoming in batch:
        if incoming.draft.vectors:
            given.setdefault(incoming.id, {}).update(incoming.draft.vectors)
    rewritten = {new.id for new in result.inserts if new.id in before}
    if not (ids := [*given, *(rewritten - given.keys())]):
        return
    held = vectors.of_docs(connection, collection, None, [before[id].doc_id for id in ids if id in before])
    for id in ids:
        old = held.get(before[id].doc_id, {}) if id in before else {}
        changed = {name: data for name, data in given.get(id, {}).items() if data != old.get(name, b"")}
        if changed and result.outcomes[id] == "unchanged":
            result.outcomes[id] = "updated"
        if written := old | changed if id in rewritten else changed:
            result.vectors[id] = written


def _annotates(incoming: Incoming, old: Stored) -> bool:
    """`{"id": "a", "comment": "checked"}` from a program annotates a document, and must not replace its text."""
    draft, guess = incoming.draft, incoming.text_guess
    is_remark = guess and not draft.title and guess != old.text_column
    from_elsewhere = not old.source or old.source != incoming.origin.source
    return bool(draft.id and old.text not in ("", draft.text) and from_elsewhere and is_remark)


def _as_remark(incoming: Incoming) -> Incoming:
    draft = incoming.draft
    loose = (draft.metadata or {}) | draft.loose | {incoming.text_guess: draft.text}
    return replace(incoming, draft=replace(draft, text=None, metadata=None, loose=loose))


def _same(old: Stored, new: Stored) -> bool:
    """Coming from another file is recorded, but is no change to the document."""
    moved = {name: getattr(new, name) for name in ("source", "file", "checksum", "family", "overrides")}
    return _equal(replace(_with_traces(old, new), **moved), new)


def _with_traces(old: Stored, new: Stored) -> Stored:
    return replace(
        old, original=new.original, row_digest=new.row_digest, text_column=new.text_column, edited=new.edited
    )


def _equal(old: Stored, new: Stored) -> bool:
    return old == new and _same_booleans(old.metadata, new.metadata)


def _same_booleans(old: Any, new: Any) -> bool:
    """Of values that Python calls equal, as it does `true` and `1`. A filter tells those apart."""
    if isinstance(old, dict):
        return all(_same_booleans(value, new[name]) for name, value in old.items())
    if isinstance(old, list):
        return all(map(_same_booleans, old, new))
    return isinstance(old, bool) == isinstance(new, bool)


def merged(old: Stored | None, incoming: Incoming, overwrite_labels: bool) -> Stored:
    """The fields that `incoming` carries, and the old document's others."""
    draft, origin = incoming.draft, incoming.origin
    new = replace(old) if old else Stored.blank(incoming.id)
    new.title = new.title if draft.title is None else draft.title
    new.text = new.text if draft.text is None else draft.text
    if old is None or (old.title, old.text) != (new.title, new.text):
        new.digest, new.suggested, new.language = digest(new.title, new.text), None, None
    # A sheet of labels or metadata does not take documents over from the source that holds their text.
    is_read = old is None or bool(draft.text is not None and origin.source)
    if is_read:
        is_same = old and (old.digest, old.checksum) == (new.digest, origin.checksum)
        new.original = incoming.original.checksum if incoming.original else new.original if is_same else None
        new.source, new.file, new.checksum = origin.source, origin.file, origin.checksum
        new.row_digest, new.text_column = incoming.row[:2] if incoming.row else (None, None)
    # A file that is as it was says nothing against the keys that were added to its document since.
    same_file = old is not None and old.checksum == origin.checksum != ""
    others = new.metadata if draft.metadata is None or same_file else {}
    new.metadata = others | (draft.metadata or {}) | draft.loose
    new.edited = bool(old and not is_read and new.original and (old.edited or _loses(old, new)))
    new.suggested = new.suggested if draft.suggested is None else draft.suggested
    kept = {} if overwrite_labels and draft.labels is not None else new.review
    new.review = (draft.review or {}) | kept
    new.labels = reviewed(new.labels if draft.labels is None else draft.labels, new.review)
    if old and set(old.labels) == set(new.labels) and new.review:
        new.labels = old.labels
    return new


def _loses(old: Stored, new: Stored) -> bool:
    """Whether some of a document's text or metadata is gone or different, and not merely added to."""
    kept = (new.metadata.get(key) == value for key, value in old.metadata.items() if key != "custodian")
    return old.digest != new.digest or not all(kept)


def reviewed(labels: list[str], review: dict[str, str]) -> list[str]:
    """A user's word on a label stands above any import's."""
    if not review:
        return labels
    return [label for label in dict.fromkeys([*labels, *review]) if review.get(label, "added") == "added"]
