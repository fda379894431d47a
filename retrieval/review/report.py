"""The report of a review: what a journal or a court asks about how documents were chosen."""

import time
from collections import Counter
from importlib.metadata import version

import numpy as np

from retrieval.documents import Json
from retrieval.engine.tree import Among
from retrieval.review import learner
from retrieval.review.conflicts import agreement
from retrieval.review.judged import Judged
from retrieval.review.recall import recall
from retrieval.review.record import reason_of
from retrieval.review.stopping_rule import StoppingRequest, stopping
from retrieval.store import events, reviews
from retrieval.store.collections import timestamp


def report(state: Judged, request: StoppingRequest) -> Json:
    test = stopping(state, request)
    return {
        "collection": state.view.state.name,
        "label": state.label,
        "created_at": timestamp(time.time()),
        "prisma": _prisma(state),
        "stopping": test,
        "sample": recall(state),
        "agreement": agreement(state),
        **_history(state),
        "settings": _settings(state),
        "warnings": test["warnings"] + _ungrouped(state),
    }


def _prisma(state: Judged) -> Json:
    """Found is copies, screened and unread together. Screened is excluded, included, conflicts and pending."""
    view = state.view
    found, distinct = int(state.passing.sum()), int(state.among.sum())
    outcomes = {
        "excluded": state.rejected,
        "included": state.accepted,
        "conflicts": state.conflict,
        "pending": state.pending,
    }
    counts = {name: state.count(mask) for name, mask in outcomes.items()}
    excluded = view.ids(np.flatnonzero(state.rejected & state.among))
    reasons = Counter(reason_of(state.judgements(id)) for id in excluded)
    sources = view.value_counts("_file", Among(np.flatnonzero(state.passing)))
    return {
        "found": found,
        "sources": sources if len(sources) <= 50 else {},
        "copies": found - distinct,
        "screened": sum(counts.values()),
        "unread": distinct - sum(counts.values()),
        **counts,
        "reasons": [{"reason": reason, "documents": count} for reason, count in reasons.most_common()],
    }


def _history(state: Judged) -> Json:
    view, judged = (
        state.view,
        [one for own in state.standing.values() for one in own if one.how != "copy"],
    )
    keys = view.doc_ids([one.document for one in judged]).tolist()
    judged = [one for one, key in zip(judged, keys, strict=True) if key >= 0 and state.passing[key]]
    counts = Counter((one.reviewer or one.key_name, one.kind) for one in judged)
    names = sorted({name for name, _ in counts}, key=lambda name: name or "")
    with view.database.reading() as connection:
        every = list(events.every(connection, view.state.key, state.label))
    times, cleared = (
        [one.created_at for one in judged if one.created_at],
        [one.document for one in every if one.kind == "cleared"],
    )
    return {
        "reviewers": [
            {
                "reviewer": name,
                "judgements": counts[name, "judgement"],
                "resolutions": counts[name, "resolution"],
            }
            for name in names
        ],
        "record": {
            "events": len(every),
            "last_event": every[-1].number if every else None,
            "undone": sum(one.kind == "undo" for one in every),
            "deleted": int((view.doc_ids(list(set(cleared))) < 0).sum()),
            "began_at": timestamp(min(times)) if times else None,
            "ended_at": timestamp(max(times)) if times else None,
        },
    }


def _settings(state: Judged) -> Json:
    view = state.view
    with view.database.reading() as connection:
        changes = reviews.history(connection, view.state.key, state.label)
    return {
        **state.settings.to_json(),
        "distinct": state.is_distinct,
        "filter": state.filter,
        "changes": changes,
        "version": version("nearfold"),
        "language": view.state.language,
        "analyzer": view.state.analyzer_version,
        "model": view.version,
        "learner": learner.SETTINGS,
    }


def _ungrouped(state: Judged) -> list[str]:
    copies = (
        0
        if state.is_distinct
        else int(state.passing.sum() - state.view.searcher.copies().certain.one_of_each(state.passing).sum())
    )
    return [
        f"Copies that are counted as documents of their own: {copies:,}. `distinct` takes one of each."
    ] * bool(copies)
