"""JSON objects pass through as they are, but for keys that stand in for a missing standard one."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from indexer.readers.entry import Read, ReadOptions
from indexer.readers.tables.cells import row_digest
from indexer.readers.tables.header import FLAGS, OPTIONS, find_name, fold, listed, text_guess, usual_matches
from retrieval.documents.checks import FIELDS
from retrieval.documents.records import Notice, Origin, Record, Skip, TableRow

_KINDS = {list: "an array", str: "a string", bool: "true or false", type(None): "null"}


@dataclass
class _Plan:
    """What to do with the objects that have one set of keys."""

    moves: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    refusal: str = ""
    text_guess: str = ""


class KeyMapper:
    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._plans: dict[tuple[str, ...], _Plan] = {}
        self._told: set[str] = set()

    def items(self, value: Any, origin: Origin) -> Iterator[Read]:
        if not isinstance(value, dict):
            kind = _KINDS.get(type(value), "a number")
            yield Skip(origin, f'A document is a JSON object such as {{"text": "..."}}, not {kind}.')
            return
        keys = tuple(value)
        plan = self._plans.get(keys)
        if plan is None:
            if len(self._plans) > 10_000:
                self._plans.clear()
            plan = self._plans[keys] = _plan(list(keys), self._options)
            yield from (Notice(origin, note) for note in plan.notes if note not in self._told)
            self._told.update(plan.notes)
        if plan.refusal:
            yield Skip(origin, plan.refusal)
        else:
            fields = _moved(value, plan.moves) if plan.moves else value
            yield Record(
                fields, origin, plan.text_guess, None if "id" in fields else TableRow(row_digest(value))
            )


def _plan(keys: list[str], options: ReadOptions) -> _Plan:
    plan = _Plan()
    named = options.columns()
    if "text" in keys and not all(find_name(name, keys) for names in named.values() for name in names):
        # A plain document, and not a row of the table for which the columns were once chosen.
        named = {role: names for role, names in named.items() if OPTIONS[role] not in options.remembered}
    taken = {find_name(name, keys) for names in named.values() for name in names}
    for role in FLAGS:
        free = [key for key in keys if key not in taken]
        found = [key for name in named.get(role, ()) if (key := find_name(name, keys))]
        if found or named.get(role) == ():
            plan.moves[role] = found
            continue
        if role in named and OPTIONS[role] not in options.remembered:
            missing = f"There is no key {listed(list(named[role]))} for {FLAGS[role]}."
            if role == "id" and "id" not in keys:
                return _Plan(refusal=f"{missing} The keys are {listed(keys)}.")
            plan.notes.append(missing)
        if role not in free and (found := _stand_ins(role, [key for key in free if key not in FIELDS])):
            if len(found) > 1 and role in ("id", "text"):
                return _Plan(
                    refusal=f"The {role} could be any of {listed(found)}. Choose with {FLAGS[role]}."
                )
            plan.moves[role] = found[:1]
            plan.notes.append(f"Took the {role} from {listed(found[:1])}. {FLAGS[role]} chooses another key.")
    plan.text_guess = text_guess(plan.moves.get("text", []), options.text_columns)
    return _checked(plan, keys)


def _stand_ins(role: str, keys: list[str]) -> list[str]:
    # "category", "tags" and "notes" are promised to become metadata, and may be all that an update carries.
    if role == "labels":
        return [key for key in keys if fold(key) in ("label", "labels")]
    matches = usual_matches(role, keys)
    if role == "text" and "id" in keys:
        return [key for key in matches if fold(key) not in ("note", "notes", "comments", "details")]
    return [key for key in matches if fold(key) != "summary"]


def _checked(plan: _Plan, keys: list[str]) -> _Plan:
    present = {role for role in FLAGS if plan.moves.get(role, role in keys)}
    moved = {key for sources in plan.moves.values() for key in sources}
    others = [key for key in keys if key not in FIELDS and key not in moved]
    if others and not present & {"id", "title", "text"}:
        # They would all be given the id of the empty document, and overwrite each other.
        return _Plan(refusal=f"It has no id and no text. Name one of {listed(others)} with --text-column.")
    if others and "text" not in present:
        plan.notes.append(f"No key holds text, so {listed(others)} became metadata. --text-column names one.")
    return plan


def _moved(value: dict[str, Any], moves: dict[str, list[str]]) -> dict[str, Any]:
    moved = {key for sources in moves.values() for key in sources}
    fields = {key: item for key, item in value.items() if key not in moved and key not in moves}
    displaced = {role: value[role] for role in moves if role in value and role not in moved}
    for role, sources in moves.items():
        parts = [value[key] for key in sources]
        if role == "labels" and parts:
            fields[role] = _labels(parts[0])
        elif len(parts) == 1:
            fields[role] = parts[0]
        elif parts:
            fields[role] = "\n\n".join(str(part) for part in parts if part not in (None, ""))
        # A "subject" can still be filtered on by that name.
        if role == "title" and sources and fold(sources[0]) not in FLAGS:
            fields[sources[0]] = parts[0]
    if displaced and isinstance(metadata := fields.get("metadata") or {}, dict):
        fields["metadata"] = displaced | metadata
    return fields


def _labels(value: Any) -> list[Any]:
    """Class numbers become strings. Anything odder is left for `add` to refuse."""
    values = value if isinstance(value, list) else [value]
    return [str(v).lower() if isinstance(v, int) else v for v in values if v is not None and v != ""]
