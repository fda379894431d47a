"""Judging documents, and undoing that. Each judgement is an event, and labels are derived from those that stand."""

import time
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from retrieval.documents import CONFLICT, Entry
from retrieval.documents.checks import checked_labels, checked_string, new_labels
from retrieval.errors import Conflict, Forbidden, InvalidInput, NotFound
from retrieval.store import documents, events, labellings, leases, reviews
from retrieval.store.changes import Change
from retrieval.store.events import Event
from retrieval.store.labellings import Author
from retrieval.store.reviews import Settings
from retrieval.writes.consensus import Standing, baseline, derive, put, standing, voices

_LONGEST = {"reviewer": 200, "token": 200, "reason": 500, "note": 20_000}


@dataclass(frozen=True)
class Judging:
    """What one call says of every document that it names."""

    verdicts: dict[str, str]
    author: Author = Author()  # noqa: RUF009
    note: str | None = None
    reason: str | None = None
    resolve: bool = False
    token: str | None = None
    person: str | None = None
    """Who is behind a call that names no reviewer and has no key, if the web app was told."""

    @property
    def actor(self) -> str | None:
        """Whose opinion this is wherever a label is under review, though the call may name no reviewer."""
        return self.author.reviewer or self.author.key_name or self.person


def verdicts(add: Iterable[str], remove: Iterable[str], reject: Iterable[str]) -> dict[str, str]:
    chosen: dict[str, str] = {}
    for verdict, labels in (("added", add), ("removed", remove), ("rejected", reject)):
        for label in (checked_labels if verdict == "removed" else new_labels)(labels):
            if chosen.setdefault(label, verdict) != verdict:
                raise InvalidInput(f"The label {label!r} cannot be both {chosen[label]} and {verdict}.")
    if not chosen:
        raise InvalidInput("Name a label to add, remove or reject.")
    return chosen


def checked_text(value: str | None, what: str) -> str | None:
    """Return a reviewer, token, reason or note without the space around it, or None if it is blank."""
    text = "" if value is None else checked_string(value, what).strip()
    if len(text) > _LONGEST[what]:
        raise InvalidInput(f"A {what} may have {_LONGEST[what]:,} characters; this has {len(text):,}.")
    return text or None


def author(reviewer: str | None, key_name: str | None) -> Author:
    if key_name is not None and reviewer == key_name:
        return Author(reviewer, key_name)
    name = checked_text(reviewer, "reviewer")
    if reviewer is not None and name is None:
        raise InvalidInput("The reviewer's name is blank. Give one, or leave `reviewer` out.")
    if name is not None and key_name not in (None, name):
        raise Forbidden(f"This key can only judge as {key_name!r}, not as {name!r}.", "wrong_reviewer")
    return Author(name, key_name)


def standing_of(change: Change, ids: Sequence[str], labels: Sequence[str] | None = None) -> Standing:
    return standing(events.of_documents(change.connection, change.state.key, ids, labels))


class Labelling:
    """One call's judgements. They share a number, though a large call writes them in several transactions."""

    def __init__(self, judging: Judging, how: str = "id", copies: Container[str] = ()) -> None:
        """The documents that only came along are the `copies`."""
        self._judging, self._how, self._copies = judging, how, copies
        self.number: int | None = None
        self.changed = 0
        self.conflicts: list[str] = []
        self.is_opinion = judging.author.reviewer is not None
        self.warnings: list[str] = []
        self._is_over = False

    def resume(self, change: Change) -> None:
        """Take the number of the call that had the same token. It goes on only if that call was cut off."""
        names = self._follow_renames(change)
        token, author = self._judging.token, self._judging.author
        if earlier := token and labellings.with_token(change.connection, change.state.key, token, author):
            if _under(names, earlier.summary["verdicts"]) != self._judging.verdicts:
                raise Conflict("This token was used for another judgement. Give each its own.", "token_used")
            self.number, self.changed = earlier.number, earlier.summary["changed"]
            self._is_over = earlier.undone or not earlier.summary.get("unfinished")

    def _follow_renames(self, change: Change) -> dict[str, str]:
        names, verdicts = reviews.renamed(change.connection, change.state.key), self._judging.verdicts
        self.warnings += [
            f"The label {old!r} is now named {names[old]!r}." for old in verdicts if old in names
        ]
        self._judging = replace(self._judging, verdicts=_under(names, verdicts))
        return names

    def write(self, change: Change, entries: Sequence[Entry], is_last: bool = True) -> None:
        self._follow_renames(change)
        settings = reviews.every(change.connection, change.state.key)
        if not self._is_over:
            new, changed = _judged(change, entries, self._judging, self._how, self._copies, settings)
            self.is_opinion |= any(event.is_opinion for event in new)
            self._record(change, new, changed, is_last)
        for name in self._judging.verdicts:
            # To learn of a conflict is to learn the other's opinion.
            if not settings.get(name, Settings()).blind:
                self.conflicts += [one.id for one in entries if one.review.get(name) == CONFLICT]

    def _record(self, change: Change, new: list[Event], changed: list[Entry], is_last: bool) -> None:
        connection, collection, judging = change.connection, change.state.key, self._judging
        self.changed += len(changed)
        summary = {"verdicts": judging.verdicts, "changed": self.changed} | (
            {} if is_last else {"unfinished": True}
        )
        if self.number is not None:
            if labellings.get(connection, collection, self.number).undone:
                raise Conflict(f"Labelling {self.number} was undone while it was being written.", "undone")
            labellings.update(connection, collection, self.number, summary)
        elif new:
            named = judging.author._replace(
                reviewer=next((one.reviewer for one in new if one.reviewer), None)
            )
            self.number = labellings.add(connection, collection, summary, named, judging.token)
        change.update(changed)
        events.append(connection, collection, [event._replace(labelling=self.number or 0) for event in new])


def _under(names: Mapping[str, str], verdicts: Mapping[str, str]) -> dict[str, str]:
    """Give verdicts the present names of their labels."""
    return {names.get(label, label): said for label, said in verdicts.items()}


def is_under_review(label: str, judgements: Sequence[Event], settings: Container[str]) -> bool:
    return label in settings or any(
        one.reviewer is not None or one.kind == "resolution" for one in judgements
    )


def _judged(
    change: Change,
    entries: Sequence[Entry],
    judging: Judging,
    how: str,
    copies: Container[str],
    settings: Mapping[str, Settings],
) -> tuple[list[Event], list[Entry]]:
    """Return the judgements that say something new, and the entries that they have changed."""
    ids, actor = [entry.id for entry in entries], judging.actor
    known, new, changed = standing_of(change, ids, list(judging.verdicts)), [], {}
    for name in judging.verdicts:
        own = settings.get(name, Settings())
        said = _event(judging, name, own)
        for entry in entries:
            judgements = known.get((entry.id, name), [])
            event = said._replace(document=entry.id, how="copy" if entry.id in copies else how)
            if event.reviewer is None and actor and is_under_review(name, judgements, settings):
                event = event._replace(reviewer=actor)
            if _is_new(event, entry, judgements):
                new.append(event._replace(before=baseline(entry, name, judgements)))
                derive(entry, name, [*judgements, new[-1]], own.needed(entry.id))
                changed[entry.id] = entry
        if judging.author.reviewer or (actor and name in settings):
            leases.release(change.connection, change.state.key, name, str(actor), ids)
    return new, list(changed.values())


def _event(judging: Judging, label: str, settings: Settings) -> Event:
    reason = judging.reason
    if reason and settings.reasons and judging.verdicts[label] != "added":
        # A second spelling would split the report's counts.
        reason = next((one for one in settings.reasons if one.casefold() == reason.casefold()), None)
        if reason is None:
            listed = ", ".join(map(repr, settings.reasons))
            message = f"{judging.reason!r} is not among the reasons of the review {label!r}: {listed}."
            raise InvalidInput(f"{message} Use one of them, or add it to the review.", "unknown_reason")
    kind = "resolution" if judging.resolve else "judgement"
    return Event(
        kind, "", label, 0, time.time(), judging.verdicts[label], *judging.author, judging.note, reason
    )


def _is_new(event: Event, entry: Entry, judgements: Sequence[Event]) -> bool:
    """Saying the same again records nothing, so a call whose reply was lost can be repeated."""
    if event.kind == "resolution":
        return _may_resolve(event, entry, judgements)
    if not judgements:
        is_bare = event.reviewer is None and event.note is None and event.reason is None
        return not is_bare or entry.review.get(event.label) != event.decision
    for earlier in reversed(judgements):
        if earlier.reviewer == event.reviewer and (event.reviewer or earlier.key_name == event.key_name):
            return not _repeats(event, earlier)
        if event.reviewer is None or (earlier.reviewer is None and earlier.kind == "judgement"):
            break
    return True


def _repeats(event: Event, earlier: Event) -> bool:
    is_same_remark = event.note in (None, earlier.note) and event.reason in (None, earlier.reason)
    is_first_reading = earlier.is_outdated or (earlier.how == "copy" and event.how == "id")
    return event.decision == earlier.decision and is_same_remark and not is_first_reading


def _may_resolve(event: Event, entry: Entry, judgements: Sequence[Event]) -> bool:
    """A resolution needs a conflict, or else it would overrule another's without anyone being told."""
    if entry.review.get(event.label) == CONFLICT:
        return True
    ruling = next((one for one in voices(judgements) if one.kind == "resolution"), None)
    if ruling and (ruling.reviewer, ruling.key_name) == (event.reviewer, event.key_name):
        return not _repeats(event, ruling)
    if event.how != "id" or (ruling and ruling.accepts == event.accepts):
        return False
    decided = (
        f": {ruling.reviewer or ruling.key_name or 'someone'} has {ruling.decision} it" if ruling else ""
    )
    message = f"{entry.id!r} is not in conflict under {event.label!r}{decided}. Nothing was changed."
    raise Conflict(f"{message} To give an opinion, leave `resolve` out.", "no_conflict")


def begin_undo(change: Change, number: int | None, author: Author) -> tuple[int, list[str], list[str]]:
    """Return the number of the labelling that an author may undo, its documents, and its labels."""
    found = _own_labelling(change, number, author)
    ids = events.documents_of(change.connection, change.state.key, found.number)
    return found.number, ids, list(found.summary["verdicts"])


def undo(change: Change, number: int, ids: Sequence[str], author: Author) -> list[str]:
    """Withdraw a labelling's judgements of some documents. Every other stands, whether it came before or after."""
    return withdraw(change, ids, lambda one: one.labelling == number, author)


def withdraw(
    change: Change,
    ids: Sequence[str],
    is_meant: Callable[[Event], bool],
    author: Author,
    cause: str | None = None,
) -> list[str]:
    """Withdraw some judgements of some documents. Return the ids of those that had any."""
    connection, collection = change.connection, change.state.key
    entries = {entry.id: entry for entry in documents.entries(connection, collection, "id", ids)}
    settings, now, undos = reviews.every(connection, collection), time.time(), []
    for (id, name), judgements in standing_of(change, list(entries)).items():
        if not (withdrawn := {one.labelling: one for one in judgements if is_meant(one)}):
            continue
        undos += [
            Event("undo", id, name, number, now, one.decision, *author, cause)
            for number, one in withdrawn.items()
        ]
        if left := [one for one in judgements if one.labelling not in withdrawn]:
            derive(entries[id], name, left, settings.get(name, Settings()).needed(id))
        else:
            put(entries[id], name, *judgements[0].before or (False, None))
    touched = list(dict.fromkeys(event.document for event in undos))
    change.update([entries[id] for id in touched])
    events.append(connection, collection, undos)
    return touched


def _own_labelling(change: Change, number: int | None, author: Author) -> Any:
    found, name = labellings.standing(change.connection, change.state.key, number, author), author.reviewer
    if found is None:
        which = (
            f"no labelling {number}" if number is not None else f"no labelling by {name!r}" if name else ""
        )
        advice = "" if which else " A named reviewer's are undone with that name."
        raise NotFound(f"There is {which or 'no labelling'} left to undo.{advice}", "labelling_not_found")
    owner, asker = found.reviewer or found.key_name, name or author.key_name
    if asker not in (None, owner) and (owner is not None or name is not None):
        whose = repr(owner) if owner else "a call that named no reviewer"
        message = f"Labelling {found.number} was made by {whose}, so {asker!r} cannot undo it."
        raise Forbidden(message, "wrong_reviewer")
    return found


def clear(
    change: Change,
    ids: Sequence[str],
    cause: str,
    key_name: str | None = None,
    spared: Container[tuple[str, str]] = (),
) -> None:
    """Record that the judgements of some documents no longer count, so that a later undo cannot revive them."""
    now, places = time.time(), (place for place in standing_of(change, ids) if place not in spared)
    cleared = [Event("cleared", *place, created_at=now, key_name=key_name, note=cause) for place in places]
    events.append(change.connection, change.state.key, cleared)


def outdate(change: Change, ids: Sequence[str]) -> None:
    """Return documents to review, since their texts are no longer those that were judged. They keep their labels."""
    now, note = time.time(), "The text has changed much since it was judged."
    marks = [Event("outdated", id, name, created_at=now, note=note) for id, name in standing_of(change, ids)]
    events.append(change.connection, change.state.key, marks)


def remove(
    change: Change,
    entries: Sequence[Entry],
    key_name: str | None = None,
    cause: str = "The document was deleted.",
) -> None:
    """Delete documents. Their events stay in the record."""
    clear(change, [entry.id for entry in entries if entry.review], cause, key_name)
    change.remove([entry.doc_id for entry in entries])
