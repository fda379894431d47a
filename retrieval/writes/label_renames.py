"""Renaming a label, or merging it into another. Judgements move with their reviewers, times and order."""

import json
import re
import time
from collections.abc import Sequence

from retrieval.documents import CONFLICT, RENAMED, Entry, Json
from retrieval.errors import Conflict, Forbidden, NotFound
from retrieval.store import events, reviews, searches
from retrieval.store.changes import Change
from retrieval.store.events import Event
from retrieval.store.reviews import Settings
from retrieval.writes.consensus import baseline, derive, put
from retrieval.writes.judgements import standing_of

_LABEL_FIELDS = re.compile("label|suggested|_rejected|_reviewed|_conflict|_pending", re.IGNORECASE)


def rename(
    change: Change,
    entries: Sequence[Entry],
    old: str,
    new: str,
    is_merge: bool,
    key_name: str | None,
    is_admin: bool,
) -> Json:
    """`entries` are all the documents that have, or are judged or suggested for, the old label."""
    connection, collection = change.connection, change.state.key
    settings = reviews.every(connection, collection)
    if not entries and old not in settings:
        raise NotFound(f"No document has the label {old!r}. Labels are exact strings.", "label_not_found")
    taken = reviews.present_name(connection, collection, new)
    if not is_admin and ((taken in settings and taken != old) or (is_merge and old in settings)):
        # Labels that were given freely would enter a review as decided.
        raise Forbidden(
            "Only an admin can merge a label that is under review, or take its name.", "needs_admin"
        )
    reviews.rename(connection, collection, old, new)
    if is_merge or new in settings:
        _check_alike(settings, old, new)
    if old in settings:
        reviews.save(connection, collection, new, settings[old], key_name)
        reviews.save(connection, collection, old, None, key_name)
    own = settings.get(new) or settings.get(old, Settings())
    known, written = standing_of(change, [entry.id for entry in entries]), []
    note = f"The label {old!r} was {'merged into' if is_merge else 'renamed to'} {new!r}."
    for entry in entries:
        stamp = Event("judgement", entry.id, old, 0, time.time(), key_name=key_name, note=note, how="filter")
        written += _move(
            entry, known.get((entry.id, old), []), known.get((entry.id, new), []), stamp, new, own
        )
        entry.suggested = entry.suggested and _renamed(entry.suggested, old, new)
    change.update(entries)
    events.append(connection, collection, written)
    conflicts = [entry.id for entry in entries if entry.review.get(new) == CONFLICT]
    return {"label": new, "merged": is_merge, "changed": len(entries), "conflicts": conflicts}


def left_behind(change: Change, old: str) -> list[str]:
    """Return a warning for each thing that still uses the old name. To rewrite a search could widen it unasked."""
    name = re.compile(rf"(?<!\w){re.escape(json.dumps(old, ensure_ascii=False)[1:-1])}(?!\w)", re.IGNORECASE)
    warnings = []
    for saved in searches.every(change.connection, change.state.key):
        asked = json.dumps([saved["parameters"].get(part) for part in ("q", "filter")], ensure_ascii=False)
        if _LABEL_FIELDS.search(asked) and name.search(asked):
            warnings.append(f"The saved search {saved['name']!r} still asks for {old!r}. Save it again.")
    if change.state.classifier is not None:
        warnings.append(f"A classifier that learned {old!r} suggests that name until it is trained again.")
    return warnings


def _check_alike(settings: dict[str, Settings], old: str, new: str) -> None:
    """A merge must not reopen documents for another opinion, or drop one review's criteria, unasked."""
    one, other = (settings.get(label, Settings()) for label in (old, new))
    if one.opinions != other.opinions or (one != other and settings.keys() >= {old, new}):
        message = f"The reviews {old!r} and {new!r} have different settings. Make them the same first."
        raise Conflict(message, "settings_differ")


def _move(
    entry: Entry, moving: list[Event], staying: list[Event], stamp: Event, new: str, settings: Settings
) -> list[Event]:
    """Move one document's judgements, and return the events that say so."""
    old, before = stamp.label, baseline(entry, new, staying)
    was_imported, imported_verdict = baseline(entry, old, moving)
    carried = list(moving)
    if moving and not staying and not before[0] and (was_imported or imported_verdict):
        before = [was_imported, imported_verdict]
    if not moving and (old in entry.labels or old in entry.verdicts):
        # A judgement keeps the new name when the file with the old one is imported again.
        carried = [stamp._replace(decision=entry.verdicts.get(old, "added"))]
    if new in entry.labels:
        carried = [one for one in carried if one.accepts or _is_another_opinion(one, staying)]
    written = [stamp._replace(kind="cleared")] if moving else []
    carried = [one._replace(label=new, before=before) for one in carried]
    if carried:
        derive(entry, new, [*staying, *carried], settings.needed(entry.id))
    outdated = [one for one in carried if one.is_outdated and not staying]
    marks = [stamp._replace(kind="outdated", label=new, how=None)] if outdated else []
    written += [*outdated, *marks, *carried[len(outdated) :]]
    put(entry, old, False, RENAMED if was_imported else None)
    return written


def _is_another_opinion(event: Event, others: Sequence[Event]) -> bool:
    """Only this can take a label from a document that had it before a merge, and then as a conflict."""
    reviewers = {one.reviewer for one in others if one.is_opinion}
    return event.is_opinion and bool(reviewers) and event.reviewer not in reviewers


def _renamed(suggested: list[Json], old: str, new: str) -> list[Json]:
    """Suggestions come best first, so the better of two that merge is kept."""
    kept: dict[str, Json] = {}
    for one in suggested:
        label = new if one["label"] == old else one["label"]
        kept.setdefault(label, one | {"label": label})
    return list(kept.values())
