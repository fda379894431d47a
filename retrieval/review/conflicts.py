"""Where reviewers disagree, and how often."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

from pydantic import Field

from retrieval.documents import Json
from retrieval.review.judged import Judged, Scope
from retrieval.review.queue import excerpt
from retrieval.review.record import shown_judgement
from retrieval.store.events import Event
from retrieval.writes.consensus import voices

Table = Counter[tuple[bool, bool]]
"""How often two reviewers gave each pair of answers."""


class ConflictsRequest(Scope):
    limit: int = Field(1000, ge=0, le=10_000)
    offset: int = Field(0, ge=0)


def conflicts(state: Judged, request: ConflictsRequest) -> Json:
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


def agreement(state: Judged) -> Json:
    """Return the agreement and Cohen's kappa of each pair of reviewers, and of all pairs pooled."""
    tables: defaultdict[tuple[str, str], Table] = defaultdict(Counter)
    shared = [id for (id, _), judgements in state.standing.items() if len(judgements) > 1]
    compared = 0
    for id, key in zip(shared, state.view.doc_ids(shared).tolist(), strict=True):
        pairs = list(_pairs(state.judgements(id))) if key >= 0 and state.passing[key] else []
        compared += bool(pairs)
        for one, other in pairs:
            tables[str(one.reviewer), str(other.reviewer)][one.accepts, other.accepts] += 1
    each = [
        {"reviewers": list(names), "documents": table.total(), **_measures([table]), **_cells(table)}
        for names, table in sorted(tables.items())
    ]
    pooled = {"documents": compared, **_measures(list(tables.values()))}
    return {"label": state.label, **pooled, "pairs": each, "warnings": state.warnings}


def _pairs(judgements: Sequence[Event]) -> Iterator[list[Event]]:
    """Yield two reviewers' opinions as they stood when both had first judged, and so before any discussion.

    A judgement that only came along as a copy's is no second reading.
    """
    opinions = [one for one in judgements if one.is_opinion and one.how != "copy"]
    for names in combinations(sorted({str(one.reviewer) for one in opinions}), 2):
        latest: dict[str, Event] = {}
        for one in opinions:
            if one.reviewer in names and len(latest) < 2:
                latest[one.reviewer] = one
        yield [latest[name] for name in names]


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
