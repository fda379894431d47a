"""The review queue: which documents come next, and for a named reviewer their leases."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field

from retrieval.base.arrays import DocIds, Mask
from retrieval.copies.comparison import differences
from retrieval.copies.groups import Groups
from retrieval.documents import PENDING, Entry, Json, Stored
from retrieval.review.bags import Bags
from retrieval.review.judged import Judged, Ledger, Scope, in_random_order
from retrieval.review.learner import Learner
from retrieval.review.record import shown_judgement
from retrieval.search.view import View
from retrieval.store import collections, documents, leases
from retrieval.store.events import Event
from retrieval.store.leases import Lease
from retrieval.writes import judgements
from retrieval.writes.consensus import Standing, readers, voices

SHOWN_CHARACTERS = 5000
_SPARE = 40
"""Documents ranked beyond those asked for, in case others lease some meanwhile."""


class ReviewRequest(Scope):
    order: Literal["likely", "uncertain", "random"] = "likely"
    limit: int = Field(10, ge=0, le=1000)
    reviewer: str | None = None
    """Lease the documents to this reviewer, and leave out those that others have."""
    resume: bool = True
    """Begin with the documents that the reviewer already has. If false, they are ranked with the rest."""


class Openings:
    """Tells whether a document that is not decided has room for one reviewer's opinion."""

    def __init__(self, state: Judged, reviewer: str, standing: Standing, current: Sequence[Lease]) -> None:
        self._state, self._reviewer, self._standing = state, reviewer, standing
        self.taken: dict[str, set[str | None]] = {}
        """By id, the other reviewers who have it."""
        for lease in current:
            if lease.reviewer != reviewer:
                self.taken.setdefault(lease.document, set()).add(lease.reviewer)

    def has_room(self, id: str) -> bool:
        heard = readers(self._standing.get((id, self._state.label), ()))
        others = heard.union(self.taken.get(id, ()))
        return self._reviewer not in heard and len(others) < self._state.settings.needed(id)

    def admits(self, entry: Entry) -> bool:
        label = self._state.label
        is_decided = label in entry.labels or label in entry.verdicts
        is_open = entry.review.get(label) == PENDING or (entry.id, label) not in self._standing
        is_outdated = entry.doc_id < len(self._state.outdated) and self._state.outdated[entry.doc_id]
        return bool(is_outdated or (is_open and not is_decided)) and self.has_room(entry.id)


class Queue:
    def __init__(self, state: Judged, bags: Bags, request: ReviewRequest) -> None:
        self._state, self._view, self._bags, self._request = state, state.view, bags, request
        self._open = state.unreviewed & ~state.conflict & state.among
        self._leased = 0

    def reply(self) -> Json:
        state, request = self._state, self._request
        if request.reviewer is None:
            docs = self._in_order(self._open & ~state.pending, request.limit)
        else:
            docs = self._lease(request.reviewer)
        if request.order != "random" and not self._examples[0].any():
            state.warnings.append(f"No document has the label {state.label!r} yet, so the order is random.")
        return {
            "label": state.label,
            "order": request.order,
            "classifier": self._view.state.classifier,
            "documents": self._shown(self._view.fetch_latest(docs)),
            "counts": {
                name: state.count(getattr(state, name)) for name in ("accepted", "rejected", "unreviewed")
            },
            "conflicts": state.count(state.conflict),
            "pending": state.count(state.pending),
            "leased": self._leased,
            "learning": bool(self._examples[0].any()),
            "settings": state.settings.to_json(),
            "warnings": state.warnings,
        }

    @cached_property
    def _pending(self) -> list[str]:
        return self._view.ids(np.flatnonzero(self._state.pending)) if self._state.pending.any() else []

    @cached_property
    def _examples(self) -> tuple[Mask, Mask]:
        """First opinions teach too, or a reviewer who is ahead of the others would get no help."""
        state = self._state
        if not self._pending:
            return state.accepted, state.rejected
        liked = state.mask(
            [id for id in self._pending if any(one.accepts for one in voices(state.judgements(id)))]
        )
        return state.accepted | liked, state.rejected | (state.pending & ~liked)

    @cached_property
    def _learner(self) -> Learner | None:
        state = self._state
        unread = state.unreviewed & ~state.pending & ~state.conflict
        return Learner(self._view, self._bags, self._examples, unread) if self._examples[0].any() else None

    def _ranked(self, waiting: Mask, count: int) -> DocIds:
        if not count or not waiting.any() or self._request.order == "random" or self._learner is None:
            return in_random_order(waiting, count)
        return self._learner.best(waiting, count, self._request.order)

    def _in_order(self, waiting: Mask, count: int) -> DocIds:
        """Documents that were judged in another form come first. Each near copy follows the one that it is like."""
        if self._request.order == "random":
            return self._ranked(waiting, count)
        state = self._state
        is_due = state.outdated | self._near.spread(self._seen) if state.is_distinct else state.outdated
        due = np.flatnonzero(waiting & is_due)[:count]
        found = [*due.tolist(), *self._ranked(waiting & ~is_due, count - len(due)).tolist()]
        if state.is_distinct:
            found = [one for doc in found for one in [doc, *self._near.others(doc).tolist()] if waiting[one]]
        return np.array(list(dict.fromkeys(found))[:count], dtype=np.int64)

    @cached_property
    def _near(self) -> Groups:
        return self._view.searcher.copies()

    @cached_property
    def _seen(self) -> Mask:
        """What is decided, and what this reviewer has answered."""
        state, reviewer = self._state, self._request.reviewer
        own = [id for id in self._pending if reviewer in readers(state.judgements(id))]
        return state.accepted | state.rejected | state.conflict | state.mask(own)

    def _differences(self, document: Stored, earlier: Sequence[int]) -> Json | None:
        """Compare a document with the near copy that was read last, or that comes just before it."""
        near = np.setdiff1d(self._near.others(document.doc_id), self._near.certain.others(document.doc_id))
        seen = near[self._seen[near]]
        before = [
            *seen[self._state.places[seen].argsort()].tolist(),
            *(doc for doc in earlier if doc in near),
        ]
        return next((differences(other, document) for other in self._view.fetch(before[-1:])), None)

    def _lease(self, reviewer: str) -> DocIds:
        """Ranking holds no lock, so it is done again if others took too many of its documents meanwhile."""
        limit, gone = self._request.limit, np.zeros_like(self._open)
        while True:
            docs = self._offer(reviewer, gone)
            if not len(docs):
                return docs
            is_free = self._claim(reviewer, docs)
            if is_free.all() or is_free.sum() >= limit:
                return docs[is_free][:limit]
            gone[docs[~is_free]] = True

    def _offer(self, reviewer: str, gone: Mask) -> DocIds:
        """First come the documents that the reviewer already has, then those that wait for another opinion."""
        state, request = self._state, self._request
        with self._view.database.reading() as connection:
            current = leases.current(connection, self._view.state.key, state.label)
        openings = Openings(state, reviewer, state.standing, current)
        full = state.mask(
            [
                id
                for id in {*self._pending, *openings.taken, *self._view.ids(np.flatnonzero(state.outdated))}
                if not openings.has_room(id)
            ]
        )
        taken = self._with_copies(full & state.mask(list(openings.taken)))
        self._leased = int(np.count_nonzero(taken & self._open))
        waiting = self._open & ~full & ~taken & ~gone
        own = state.mask(
            [one.document for one in current if request.resume and one[1:] == (reviewer, request.order)]
        )
        found: list[int] = []
        count = request.limit and request.limit + _SPARE
        for tier in (waiting & own, waiting & ~own):
            # A first opinion moves a document's score, so those that have one go by when they got it.
            seconds = tier & state.pending & (request.order != "random")
            found += state.in_order(seconds)[: count - len(found)].tolist()
            found += self._in_order(tier & ~seconds, count - len(found)).tolist()
            if len(found) >= request.limit:
                break
        return np.array(found, dtype=np.int64)

    def _with_copies(self, mask: Mask) -> Mask:
        return self._near.certain.spread(mask) if self._state.is_distinct else mask

    def _claim(self, reviewer: str, docs: DocIds) -> Mask:
        """Lease the first that are still free, under the lock that judgements take. Return which were free."""
        state, ids = self._state, self._view.ids(docs)
        with self._view.database.writing() as connection:
            now = collections.get(connection, self._view.state.name, lock=True)
            current = leases.current(connection, now.key, state.label)
            openings = Openings(state, reviewer, state.ledger.read(connection, now, state.label), current)
            free = {
                one.id for one in documents.entries(connection, now.key, "id", ids) if openings.admits(one)
            }
            granted = [Lease(id, reviewer, self._request.order) for id in ids if id in free]
            leases.grant(
                connection, now.key, state.label, granted[: self._request.limit], state.settings.lease_seconds
            )
        return np.array([id in free for id in ids], dtype=bool)

    def _shown(self, found: dict[int, Stored]) -> list[Json]:
        state, learner = self._state, self._learner if found else None
        hints: Sequence[tuple[float | None, list[str]]]
        hints = learner.explained(list(found.values())) if learner else [(None, [])] * len(found)
        shown: list[Json] = []
        for (doc, document), (score, words) in zip(found.items(), hints, strict=True):
            # The model has learned from the first opinion, and would give it away.
            is_blind = state.settings.blind and document.review.get(state.label) == PENDING
            more: Json = {"score": None, "words": []} if is_blind else {"score": score, "words": words}
            if state.pending[doc] and not is_blind:
                more["judgements"] = _opinions(state.judgements(document.id))
            if state.is_distinct:
                more["copies"] = self._view.ids(self._near.certain.others(doc))
                if changes := self._differences(document, list(found)[: len(shown)]):
                    more["differences"] = changes
            if state.outdated[doc]:
                more["outdated"] = True
            shown.append(excerpt(document) | more)
        return shown


def _opinions(judgements: Sequence[Event]) -> list[Json]:
    return list(map(shown_judgement, voices(judgements)))


def excerpt(document: Stored) -> Json:
    return {
        "id": document.id,
        "title": document.title,
        "text": document.text[:SHOWN_CHARACTERS],
        "cut": len(document.text) > SHOWN_CHARACTERS,
        "labels": document.labels,
        "metadata": document.metadata,
    }


class ReviewCache:
    """What a process keeps of a collection's reviews between calls."""

    def __init__(self) -> None:
        self.ledger = Ledger()
        self.bags: Bags | None = None


def next_documents(view: View, cache: ReviewCache, request: ReviewRequest, key_name: str | None) -> Json:
    request.reviewer = judgements.author(request.reviewer, key_name).reviewer
    state, bags = Judged(view, cache.ledger, request), cache.bags
    cache.bags = bags = bags if bags and bags.suits(view) else Bags(view)
    return Queue(state, bags, request).reply()
