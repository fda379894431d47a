"""Where the review of one label stands, and the random order in which its documents are sampled."""

import threading
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sqlalchemy as sa

from retrieval.base.arrays import Array, DocIds, Mask, mask_of, splitmix
from retrieval.base.requests import Request
from retrieval.documents.checks import checked_labels
from retrieval.engine.tree import OneOf
from retrieval.errors import InvalidInput
from retrieval.search.parser.filters import passing
from retrieval.search.view import View
from retrieval.store import events, reviews
from retrieval.store.collections import State
from retrieval.store.events import Event
from retrieval.writes.consensus import Standing, needs_reading, standing

_KEPT_LABELS = 8


class Scope(Request):
    label: str
    filter: dict[str, Any] | None = None
    distinct: bool | None = None
    """Take one document of each group of certain copies. By default, as the review's settings say."""


def checked_label(label: str) -> str:
    if not (checked := checked_labels([label])):
        raise InvalidInput("Name the label.")
    return checked[0]


class Ledger:
    """The judgements that stand under the labels in use. Events are only added, so each is read once."""

    def __init__(self) -> None:
        self._labels: dict[tuple[str, str], tuple[int, Standing]] = {}
        self._lock = threading.Lock()

    def read(self, connection: sa.Connection, state: State, label: str) -> Standing:
        with self._lock:
            last, known = self._labels.pop((state.epoch, label), (0, {}))
            new = list(events.every(connection, state.key, label, last))
            # A copy, since other threads may be reading the one that they were given.
            known = standing(new, dict(known)) if new else known
            self._labels[state.epoch, label] = new[-1].number if new else last, known
            if len(self._labels) > _KEPT_LABELS:
                del self._labels[next(iter(self._labels))]
            return known


class Judged:
    """Masks by doc id, of the whole collection. `among` has the documents that were asked about."""

    def __init__(self, view: View, ledger: Ledger, scope: Scope) -> None:
        self.view, self.ledger = view, ledger
        self.warnings: list[str] = []
        with view.database.reading() as connection:
            self.label = reviews.present_name(connection, view.state.key, checked_label(scope.label))
            self.settings = reviews.get(connection, view.state.key, self.label)
        self.filter: Mapping[str, Any] | None = scope.filter
        self.passing = passing(view, scope.filter, self.warnings)
        self.is_distinct = self.settings.distinct if scope.distinct is None else scope.distinct
        self.accepted = self._holding("labels")
        self.rejected = self._holding("_reviewed") & ~self.accepted
        """A label that a user removed counts too."""
        self.conflict, self.pending = self._holding("_conflict"), self._holding("_pending")
        self.outdated = self._outdated() & (self.accepted | self.rejected)
        """They keep their labels, but nobody has judged what they say now. So they count as unreviewed."""
        self.accepted, self.rejected = self.accepted & ~self.outdated, self.rejected & ~self.outdated
        self.unreviewed = view.alive & ~self.accepted & ~self.rejected
        """Those in conflict or waiting for another opinion are among them."""

    def _holding(self, field: str) -> Mask:
        return self.view.mask(OneOf(field, (self.label,)))

    def _outdated(self) -> Mask:
        """Find those whose text has changed much, and those judged as copies of what they are not certain copies of."""
        changed, copied = [], []
        for (id, _), own in self.standing.items():
            if own[0].is_outdated and needs_reading(own, self.settings.needed(id)):
                changed.append(id)
            elif own[-1].how == "copy" and all(one.how == "copy" for one in own):
                copied.append(id)
        found = self.mask(changed)
        if copied:
            copies = self.mask(copied)
            judged = (self.accepted | self.rejected | self.conflict | self.pending) & ~copies & ~found
            found |= copies & ~self.view.searcher.copies().certain.spread(judged)
        return found

    @cached_property
    def among(self) -> Mask:
        """Of a group of copies, the one that says most about the decision stands for all."""
        if not self.is_distinct:
            return self.passing
        states = (self.accepted, self.conflict, self.rejected, self.pending)
        preferred = [mask for state in states for mask in (state & self.was_read, state)]
        return self.view.searcher.copies().certain.one_of_each(self.passing, *preferred)

    @cached_property
    def standing(self) -> Standing:
        with self.view.database.reading() as connection:
            return self.ledger.read(connection, self.view.state, self.label)

    def judgements(self, id: str) -> Sequence[Event]:
        return self.standing.get((id, self.label), ())

    @cached_property
    def places(self) -> Array:
        """By doc id, a number that rises with the order of reading. It is zero unless someone judged it by its id."""
        firsts = {}
        for (id, _), judgements in self.standing.items():
            for one in judgements:
                if one.how == "id" and not one.is_outdated:
                    firsts[id] = one.labelling, one.number
                    break
        return self.by_key(sorted(firsts, key=firsts.__getitem__), np.arange(1, len(firsts) + 1))

    @property
    def was_read(self) -> Mask:
        return np.asarray(self.places > 0)

    def by_key(self, ids: Sequence[str], values: Array) -> Array:
        found, docs = np.zeros(len(self.accepted), dtype=values.dtype), self.view.doc_ids(ids)
        found[docs[docs >= 0]] = values[docs >= 0]
        return found

    def mask(self, ids: Sequence[str]) -> Mask:
        docs = self.view.doc_ids(ids)
        return mask_of(docs[docs >= 0], len(self.accepted))

    def in_order(self, mask: Mask) -> DocIds:
        """Return documents in the order in which they were read, after any that nobody read."""
        docs = np.flatnonzero(mask)
        return docs[self.places[docs].argsort(kind="stable")] if len(docs) else docs

    def count(self, mask: Mask) -> int:
        return int(np.count_nonzero(mask & self.among))


def in_random_order(mask: Mask, count: int | None = None, seed: int = 0) -> DocIds:
    """A doc id's place comes from a hash of it, so the order stands as documents come, go and are judged."""
    docs = np.flatnonzero(mask)
    places = splitmix(docs.astype(np.uint64) + np.uint64(seed << 48))
    first = (
        np.arange(len(docs)) if count is None or count >= len(docs) else places.argpartition(count)[:count]
    )
    return docs[first[places[first].argsort()]]
