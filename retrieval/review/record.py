"""The record of a review: its events, and the decision on each document."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from pydantic import Field

from retrieval.base.requests import Request
from retrieval.documents import Json
from retrieval.review.judged import Judged, Ledger, Scope, checked_label
from retrieval.search.view import View
from retrieval.store import documents, events, reviews
from retrieval.store.collections import timestamp
from retrieval.store.events import Event
from retrieval.writes.consensus import voices

_HIDDEN = {"decision": None, "note": None, "reason": None, "hidden": True}


class EventsRequest(Request):
    label: str | None = None
    """By default, every label."""
    id: str | None = None
    """Only the events of this document."""
    after: int = Field(0, ge=0, lt=2**63)
    """Only those with a higher `event` number."""
    limit: int | None = Field(None, ge=1, le=10**9)
    """By default, all."""


def shown_judgement(event: Event) -> Json:
    return {
        "kind": event.kind,
        "reviewer": event.key_name if event.reviewer is None else event.reviewer,
        "decision": event.decision,
        "reason": event.reason,
        "note": event.note,
        "created_at": timestamp(event.created_at) if event.created_at else None,
        "number": event.labelling or None,
    }


def _shown_event(event: Event) -> Json:
    place = {"event": event.number, "id": event.document, "label": event.label}
    origin = {"key": event.key_name, "named": event.reviewer is not None, "how": event.how}
    return place | shown_judgement(event) | origin


def _is_others(event: Event, viewer: str | None) -> bool:
    return viewer is not None and event.is_opinion and event.reviewer != viewer


def listed_events(view: View, ledger: Ledger, request: EventsRequest, viewer: str | None) -> Json:
    """In a blind review, the `viewer` does not see what others said of documents that are still open."""
    label = None if request.label is None else checked_label(request.label)
    with view.database.reading() as connection:
        every = events.every(connection, view.state.key, label, request.after)
        wanted = (event for event in every if request.id in (None, event.document))
        found = list(islice(wanted, request.limit))
        has_more = next(wanted, None) is not None
        blind = [name for name, own in reviews.every(connection, view.state.key).items() if own.blind]
        names = reviews.renamed(connection, view.state.key)
    shown = list(map(_shown_event, found))
    for name in blind if viewer is not None else ():
        state = Judged(view, ledger, Scope(label=name))
        still_open = set(view.ids(np.flatnonzero(state.unreviewed)))
        for event, one in zip(found, shown, strict=True):
            is_open = names.get(event.label, event.label) == name and event.document in still_open
            if is_open and event.reviewer not in (None, viewer):
                one |= _HIDDEN
    return {"events": shown, "more": has_more}


def reason_of(judgements: Sequence[Event]) -> str | None:
    """Return the reason of a judgement that decided alone, or else the first that a reviewer gave."""
    deciding = voices(judgements) if judgements and judgements[-1].is_opinion else judgements[-1:]
    return next((one.reason for one in deciding if one.reason), None)


class Decisions:
    """Every document of a review, with its `decision`. Those that were read come first, in that order."""

    def __init__(self, state: Judged, viewer: str | None) -> None:
        view, self.label, self.warnings = state.view, state.label, state.warnings
        # It does not keep the view, which a slow reader would hold open.
        self._database, self._collection = view.database, view.state.key
        self._standing, self._viewer = state.standing, viewer if state.settings.blind else None
        keys = np.concatenate(
            [state.in_order(state.passing & read) for read in (state.was_read, ~state.was_read)]
        )
        masks = [~state.among, state.accepted, state.rejected, state.conflict, state.pending]
        names = np.select(masks, ["copy", "included", "excluded", "conflict", "pending"], "unread")
        self._decisions = dict(zip(view.ids(keys), names[keys].tolist(), strict=True))
        self._kept = _kept_copies(state) if state.is_distinct else {}

    def __len__(self) -> int:
        return len(self._decisions)

    def __iter__(self) -> Iterator[Json]:
        for ids in documents.chunks(list(self._decisions), 200):
            with self._database.reading() as connection:
                found = documents.stored(connection, self._collection, "id", ids)
            for one in found:
                content = {"id": one.id, "title": one.title, "text": one.text, "metadata": one.metadata}
                yield content | self._decision(one.id)

    def _decision(self, id: str) -> Json:
        decision, judgements = self._decisions[id], self._standing.get((id, self.label), [])
        is_open = bool(judgements) and judgements[-1].is_opinion and decision not in ("included", "excluded")
        return {
            "decision": decision,
            "reason": reason_of(judgements) if decision == "excluded" else None,
            "copy_of": self._kept.get(id),
            "judgements": [
                shown_judgement(one) | (_HIDDEN if is_open and _is_others(one, self._viewer) else {})
                for one in judgements
            ],
        }


def _kept_copies(state: Judged) -> dict[str, str]:
    """Return the id of the document that stands for each copy that is left out."""
    groups, ids = state.view.searcher.copies().certain, state.view.ids
    is_kept, is_left_out = state.among[groups.docs], (state.passing & ~state.among)[groups.docs]
    kept = groups.docs[is_kept][groups.firsts[is_kept].searchsorted(groups.firsts[is_left_out])]
    return dict(zip(ids(groups.docs[is_left_out]), ids(kept), strict=True))
