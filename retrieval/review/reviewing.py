"""The methods of a collection that judge documents, alone or as a team, and give the record of that."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field

from retrieval.base.requests import Request
from retrieval.documents import Json
from retrieval.documents.checks import checked_labels, checked_string, new_labels
from retrieval.errors import InvalidInput
from retrieval.index.index import Index
from retrieval.index.snapshot import Snapshot
from retrieval.review.bags import Bags
from retrieval.review.conflicts import ConflictsRequest, agreement, conflicts
from retrieval.review.judged import Judged, Ledger, Scope, checked_label
from retrieval.review.queue import Queue, ReviewRequest
from retrieval.review.recall import recall
from retrieval.review.record import Decisions, EventsRequest, listed_events
from retrieval.review.report import report
from retrieval.review.stopping_rule import StoppingRequest, stopping
from retrieval.search.copies import DuplicatesRequest, duplicates
from retrieval.search.requests import Id
from retrieval.search.selection import Ids, choice, listed, with_copies
from retrieval.store import collections, documents, labellings, reviews
from retrieval.store.changes import changing
from retrieval.store.sql.database import Database
from retrieval.writes import edits, judgements, label_renames, review_setup

_LABEL_FIELDS = ("labels", "_reviewed", "_conflict", "_pending", "_suggested")


class ReviewSettings(Request):
    """Those that are left out stay as they are."""

    opinions: int | None = Field(None, ge=1, le=10)
    """How many named reviewers must agree on a document. One unless set."""
    share: float | None = Field(None, ge=0, le=1)
    """The share of documents that need so many. The others need one."""
    blind: bool | None = None
    """Keep a reviewer's opinion from the others until the document has all that it needs."""
    criteria: (
        Annotated[
            str, Field(max_length=50_000), AfterValidator(lambda text: checked_string(text, "criteria"))
        ]
        | None
    ) = None
    reasons: Annotated[list[Annotated[str, Field(max_length=500)]], Field(max_length=100)] | None = None
    """The reasons for exclusion. Once there are any, no other is taken."""
    distinct: bool | None = None
    """Offer and count one document of each group of copies, and let a reviewer's judgement cover the others."""
    lease_seconds: float | None = Field(None, gt=0, le=7 * 86_400)


class Remarks(Request):
    reviewer: str | None = None
    """Who judges. With keys it must be the key's name. Without it, the call decides alone: the last one wins."""
    note: str | None = None
    reason: str | None = None
    """Why the document is excluded."""
    resolve: bool = False
    """Decide a conflict."""
    copies: bool | None = None
    """Judge the documents' copies too. By default, where a named reviewer judges a `distinct` review."""
    token: str | None = None
    """Any unique text. A call that is repeated with it changes nothing, and gets the first one's `number`."""


class Holding(Request):
    label: str
    reviewer: str
    hold: list[Id] = Field(default_factory=list, max_length=1000)
    """Documents whose leases begin or are renewed."""
    release: list[Id] | None = None
    """Documents to give back. By default, all of the reviewer's others."""


class Reviewing:
    """A `key_name` is that of the access key behind a call, and a `viewer` is kept blind. The server gives both."""

    def __init__(self, name: str, database: Database, index: Index) -> None:
        self.name, self.database, self.index = name, database, index
        self._bags: Bags | None = None
        self._ledger = Ledger()

    def close(self) -> None:
        self.index.close()
        self._bags, self._ledger = None, Ledger()

    def label(
        self,
        ids: Ids | None = None,
        add: Iterable[str] = (),
        remove: Iterable[str] = (),
        reject: Iterable[str] = (),
        *,
        filter: Mapping[str, Any] | None = None,
        key_name: str | None = None,
        **remarks: Any,
    ) -> Json:
        """Judge documents. These labels survive any import, and the reply's `number` is for `undo`.

        It takes `reviewer`, `note`, `reason`, `resolve`, `copies` and `token`.
        """
        given, verdicts = Remarks.checked(remarks), judgements.verdicts(add, remove, reject)
        texts = {
            name: judgements.checked_text(getattr(given, name), name) for name in ("note", "reason", "token")
        }
        judging = judgements.Judging(
            verdicts, judgements.author(given.reviewer, key_name), resolve=given.resolve, **texts
        )
        choose, covers = choice(self.index, ids, filter), given.copies
        if covers is None and (given.reviewer is not None or given.resolve):
            settings = self._settings()
            covers = all(label in settings and settings[label].distinct for label in verdicts)
        return edits.label(
            self.database, self.name, with_copies(self.index, choose) if covers else choose, judging
        )

    def undo(
        self, number: int | None = None, *, reviewer: str | None = None, key_name: str | None = None
    ) -> Json:
        """Withdraw a labelling: by default the reviewer's last, or the last that named none."""
        return edits.undo(self.database, self.name, number, judgements.author(reviewer, key_name))

    def labellings(self, limit: int = 50, *, viewer: str | None = None) -> list[Json]:
        with self.database.reading() as connection:
            found = labellings.recent(connection, collections.get(connection, self.name).key, limit)
        blind = {label for label, own in self._settings().items() if own.blind and viewer is not None}
        for one in found:
            if one["reviewer"] not in (None, viewer):
                one["verdicts"] = {
                    label: said for label, said in one["verdicts"].items() if label not in blind
                }
        return found

    def rename_label(self, label: str, to: str, *, key_name: str | None = None) -> Json:
        """Rename a label, or merge it into `to` if that exists. Its judgements and its review go with it."""
        old, new = checked_label(label), new_labels(checked_label(to))[0]
        if old == new:
            raise InvalidInput(f"The label is named {old!r} already.")
        # This does the long part of catching up and loading columns, before other writers are shut out.
        _marked(self.index.snapshot(), old)
        with changing(self.database, self.name) as change:
            snapshot = self.index.snapshot()
            entries = documents.entries(change.connection, change.state.key, "key", _marked(snapshot, old))
            reply = label_renames.rename(change, entries, old, new, bool(_marked(snapshot, new)), key_name)
            return reply | {"warnings": label_renames.left_behind(change, old)}

    def _settings(self) -> dict[str, reviews.Settings]:
        with self.database.reading() as connection:
            return reviews.every(connection, collections.get(connection, self.name).key)

    def reviews(self) -> list[Json]:
        """The settings of each review that has any."""
        return [{"label": label, **own.to_json()} for label, own in sorted(self._settings().items())]

    def review_settings(self, label: str, *, key_name: str | None = None, **settings: Any) -> Json:
        """Change any of `opinions`, `share`, `blind`, `criteria`, `reasons`, `distinct` and `lease_seconds`.

        It returns them all, and with none given changes nothing.
        """
        label, given = checked_label(label), ReviewSettings.checked(settings).model_dump(exclude_none=True)
        if not given:
            return {
                "label": label,
                **self._settings().get(label, reviews.Settings()).to_json(),
                "warnings": [],
            }
        if "reasons" in given:
            given["reasons"] = tuple(checked_labels(given["reasons"]))
        with changing(self.database, self.name) as change:
            return review_setup.configure(change, label, given, key_name)

    def _judged(self, scope: Scope) -> Judged:
        return Judged(self.index.snapshot(), self._ledger, scope)

    def review(self, label: str, *, key_name: str | None = None, **parameters: Any) -> Json:
        """The documents most worth judging next for a label.

        It takes `order`, `limit`, `filter`, `distinct`, `reviewer` and `resume`.
        """
        request = ReviewRequest.checked({"label": label, **parameters})
        request.reviewer = judgements.author(request.reviewer, key_name).reviewer
        state, bags = self._judged(request), self._bags
        self._bags = bags = bags if bags and bags.suits(state.snapshot) else Bags(state.snapshot)
        return Queue(state, bags, request).reply()

    def lease(self, label: str, reviewer: str, *, key_name: str | None = None, **parameters: Any) -> Json:
        """Renew a reviewer's leases on the documents in `hold`, and give back those in `release` or all others."""
        request = Holding.checked({"label": label, "reviewer": reviewer, **parameters})
        name = str(judgements.author(request.reviewer, key_name).reviewer)
        with changing(self.database, self.name) as change:
            return review_setup.hold(change, checked_label(label), name, request.hold, request.release)

    def conflicts(self, label: str, **parameters: Any) -> Json:
        """The documents on which reviewers disagree. Takes `limit`, `offset`, `filter` and `distinct`."""
        request = ConflictsRequest.checked({"label": label, **parameters})
        return conflicts(self._judged(request), request)

    def agreement(self, label: str, **parameters: Any) -> Json:
        """How often reviewers agreed, and Cohen's kappa. Takes `filter`."""
        return agreement(self._judged(Scope.checked({"label": label, **parameters})))

    def recall(self, label: str, **parameters: Any) -> Json:
        """The share of a label's documents found so far, from those judged in `random` order. Takes `filter`."""
        return recall(self._judged(Scope.checked({"label": label, **parameters})))

    def stopping(self, label: str, **parameters: Any) -> Json:
        """Whether a `recall` is shown at a `confidence`, by the order of judgements. Takes `filter` and `distinct`."""
        request = StoppingRequest.checked({"label": label, **parameters})
        return stopping(self._judged(request), request)

    def events(self, label: str | None = None, *, viewer: str | None = None, **parameters: Any) -> Json:
        """Every judgement and undo, in order. Takes `id`, `after` and `limit`."""
        request = EventsRequest.checked({"label": label, **parameters})
        return listed_events(self.index.snapshot(), self._ledger, request, viewer)

    def decisions(self, label: str, *, viewer: str | None = None, **parameters: Any) -> Decisions:
        """Every document of a review with its decision. Iterate over it. Takes `filter` and `distinct`."""
        return Decisions(self._judged(Scope.checked({"label": label, **parameters})), viewer)

    def review_report(self, label: str, **parameters: Any) -> Json:
        """The PRISMA counts, the test for stopping, agreement and the settings. Takes what `stopping` does."""
        request = StoppingRequest.checked({"label": label, **parameters})
        return report(self._judged(request), request)

    def duplicates(self, **parameters: Any) -> Json:
        """A page of the groups of copies. Takes `limit`, `offset`, `filter` and `id`."""
        return duplicates(self.index.snapshot(), DuplicatesRequest.checked(parameters))

    def split(self, ids: Ids, *, together: bool = False, undo: bool = False) -> Json:
        """Take documents out of their groups of copies: each alone, or `together`. `undo` puts them back."""
        if not (named := listed(ids)):
            raise InvalidInput("Name the documents to take out of their group.")
        with changing(self.database, self.name) as change:
            return review_setup.split(change, named, together, undo)


def _marked(snapshot: Snapshot, label: str) -> list[int]:
    """Return the keys of the documents that have a label, or are judged or suggested for it."""
    masks = [column.where(column.among([label])) for column in map(snapshot.column, _LABEL_FIELDS)]
    return list(np.flatnonzero(np.logical_or.reduce(masks)).tolist())
