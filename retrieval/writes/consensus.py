"""From events to labels: which judgements stand, and what they come to."""

from collections.abc import Iterable, Sequence

from retrieval.documents import CONFLICT, PENDING, Entry
from retrieval.store.events import Event

Standing = dict[tuple[str, str], list[Event]]
"""By a document's id and a label, the judgements that are neither undone nor cleared, oldest first."""


def standing(events: Iterable[Event], known: Standing | None = None) -> Standing:
    """Replay events, after those that gave `known`. Its lists are replaced, never changed."""
    found = {} if known is None else known
    for event in events:
        place = event.document, event.label
        earlier = found.get(place, [])
        if event.kind in ("judgement", "resolution"):
            found[place] = [*earlier, event]
        elif event.kind in ("outdated", "reinstated"):
            if earlier:
                found[place] = [one._replace(is_outdated=event.kind == "outdated") for one in earlier]
        elif event.kind == "undo" and (left := [one for one in earlier if one.labelling != event.labelling]):
            found[place] = left
        else:
            found.pop(place, None)
    return found


def voices(judgements: Sequence[Event]) -> list[Event]:
    """Return the last resolution, and each named reviewer's latest opinion since. They must agree."""
    heard: dict[str | None, Event] = {}
    for one in judgements:
        if one.kind == "resolution":
            heard = {None: one}
        elif one.is_opinion:
            heard[one.reviewer] = one
    return list(heard.values())


def readers(judgements: Sequence[Event]) -> set[str | None]:
    """Return those whose voices are of this very text, and who so need not read it again."""
    return {one.reviewer for one in voices(judgements) if not one.is_outdated and one.how != "copy"}


def needs_reading(judgements: Sequence[Event], needed: int) -> bool:
    """Whether the judgements that decided a document are of a text that has changed much since."""
    current = [one for one in judgements if not one.is_outdated]
    return len(current) < len(judgements) and (not current or outcome(current, needed) == PENDING)


def outcome(judgements: Sequence[Event], needed: int) -> str:
    """Return a verdict, `CONFLICT`, or `PENDING` while fewer reviewers than `needed` have judged."""
    last = judgements[-1]
    if last.is_opinion:
        heard = voices(judgements)
        if any(one.accepts != last.accepts for one in heard):
            return CONFLICT
        decided = [one for one in judgements if not one.is_opinion][-1:]
        if len(heard) < needed and not any(one.accepts == last.accepts for one in decided):
            return PENDING
    return str(last.decision)


def baseline(entry: Entry, label: str, judgements: Sequence[Event]) -> list[object]:
    """Return what a document goes back to when no judgement is left."""
    return (
        list(judgements[0].before or ()) if judgements else [label in entry.labels, entry.review.get(label)]
    )


def derive(entry: Entry, label: str, judgements: Sequence[Event], needed: int) -> None:
    verdict = outcome(judgements, needed)
    put(entry, label, verdict == "added", verdict)


def put(entry: Entry, label: str, is_held: bool, verdict: str | None) -> None:
    others = {other: said for other, said in entry.review.items() if other != label}
    entry.review = entry.review | {label: verdict} if verdict else others
    if is_held != (label in entry.labels):
        entry.labels = [*entry.labels, label] if is_held else [one for one in entry.labels if one != label]
