"""What reviewers have answered: one reviewer's own answers, where several disagree, and how often."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations

from pydantic import Field

from retrieval.documents import Json
from retrieval.errors import Forbidden
from retrieval.review.judged import Judged, Scope
from retrieval.review.queue import excerpt
from retrieval.review.record import shown_judgement
from retrieval.store import events, reviews
from retrieval.store.events import Event
from retrieval.writes.consensus import voices

Table = Counter[tuple[bool, bool]]
"""How often two reviewers gave each pair of answers."""


class ConflictsRequest(Scope):
    limit: int = Field(1000, ge=0, le=10_000)
    offset: int = Field(0, ge=0)


def conflicts(state: Judged, request: ConflictsRequest, viewer: str | None) -> Json:
    if viewer is not None and state.settings.blind:
        raise Forbidden(
            "This review is blind, and its conflicts show what each reviewer said. "
            "An admin can decide them, or turn the blinding off."
        )
    keys = state.in_order(state.conflict & state.among)
    start = min(request.offset, len(keys))
    listed = [
        excerpt(document) | {"judgements": list(map(shown_judgement, voices(state.judgements(document.id))))}
        for document in state.view.fetch_latest(keys[start : start + request.limit]).values()
    ]
    pooled = {name: value for name, value in agreement(state).items() if name in ("agreement", "kappa")}
    return {
        "label": state.label,
        "documents": listed,
        "total": len(keys),
        **pooled,
        "warnings": state.warnings,
    }


class AnswersRequest(Scope):
    reviewer: str
    limit: int = Field(50, ge=0, le=1000)
    offset: int = Field(0, ge=0)


def answers(state: Judged, request: AnswersRequest) -> Json:
    """Return what one reviewer has said, the latest first, and nothing of what others said."""
    said = [
        one
        for own in state.standing.values()
        for one in own
        if one.reviewer == request.reviewer and one.how != "copy"
    ]
    sizes, latest = Counter(one.labelling for one in said), {one.document: one for one in said}
    ordered = sorted(latest.values(), key=lambda one: (-one.labelling, -one.number))
    keys = state.view.doc_ids([one.document for one in ordered])
    keys = keys[(keys >= 0) & state.passing[keys]] if len(keys) else keys
    start = min(request.offset, len(keys))
    listed = [
        excerpt(one)
        | {"answer": shown_judgement(latest[one.id]), "alone": sizes[latest[one.id].labelling] == 1}
        for one in state.view.fetch_latest(keys[start : start + request.limit]).values()
    ]
    return {"label": state.label, "documents": listed, "total": len(keys), "warnings": state.warnings}


def agreement(state: Judged) -> Json:
    """Return the agreement and Cohen's kappa of each pair of reviewers, and of all pairs pooled."""
    tables: defaultdict[tuple[str, str], Table] = defaultdict(Counter)
    with state.view.database.reading() as connection:
        key = state.view.state.key
        record = [
            one
            for name in reviews.names_of(connection, key, state.label)
            for one in events.every(connection, key, name)
        ]
    firsts = _first_opinions(sorted(record, key=lambda one: one.number))
    keys = state.view.doc_ids(list(firsts)).tolist()
    counted = [
        pairs for pairs, key in zip(firsts.values(), keys, strict=True) if key >= 0 and state.passing[key]
    ]
    for pairs in counted:
        for names, answers in pairs.items():
            tables[names][answers] += 1
    each = [
        {"reviewers": list(names), "documents": table.total(), **_measures([table]), **_cells(table)}
        for names, table in sorted(tables.items())
    ]
    pooled = {"documents": len(counted), **_measures(list(tables.values()))}
    return {"label": state.label, **pooled, "pairs": each, "warnings": state.warnings}


def _first_opinions(record: Sequence[Event]) -> dict[str, dict[tuple[str, str], tuple[bool, bool]]]:
    """By id, what each two reviewers said when both had first judged. No later undo or change of mind alters that.

    A judgement that only came along as a copy's is no second reading.
    """
    opinions: defaultdict[str, list[Event]] = defaultdict(list)
    firsts: dict[str, dict[tuple[str, str], tuple[bool, bool]]] = {}
    for event in record:
        own = opinions[event.document]
        if event.kind == "undo":
            own[:] = [one for one in own if one.labelling != event.labelling]
        elif event.kind == "cleared" and event.how is None:
            # A rename clears with a `how`, and its judgements go on under the new name.
            own.clear()
            firsts.pop(event.document, None)
        elif event.is_opinion and event.how != "copy":
            own.append(event)
            latest = {str(one.reviewer): one.accepts for one in own}
            for one, other in combinations(sorted(latest), 2):
                firsts.setdefault(event.document, {}).setdefault((one, other), (latest[one], latest[other]))
    return firsts


def _measures(tables: Sequence[Table]) -> Json:
    """Kappa is undefined where both reviewers always gave the same answer."""
    total = sum(table.total() for table in tables)
    if not total:
        return {"agreement": None, "kappa": None}
    observed = sum(table[True, True] + table[False, False] for table in tables) / total
    expected = sum(map(_agreeing_by_chance, tables)) / total
    kappa = round((observed - expected) / (1 - expected), 4) if expected < 1 else None
    return {"agreement": round(observed, 4), "kappa": kappa}


def _agreeing_by_chance(table: Table) -> float:
    size, first, second = (
        table.total(),
        table[True, True] + table[True, False],
        table[True, True] + table[False, True],
    )
    return (first * second + (size - first) * (size - second)) / size


def _cells(table: Table) -> Json:
    cells = {
        "both": (True, True),
        "only_first": (True, False),
        "only_second": (False, True),
        "neither": (False, False),
    }
    return {name: table[cell] for name, cell in cells.items()}
