"""The fields and labels that a query or a filter names, in any letter case, and what to say when there is none."""

import difflib
import re
from collections.abc import Iterable
from typing import Any

from retrieval.engine.fields import METADATA, OWN_FIELDS, TOPIC_FIELDS
from retrieval.engine.tree import TEXT_FIELDS, Like, OneOf
from retrieval.errors import InvalidInput
from retrieval.search.view import View

LABEL_FIELDS = ("labels", "_reviewed", "_rejected", "_suggested", "_undecided", "_conflict", "_pending")
_OWN = (*TEXT_FIELDS, *OWN_FIELDS, *TOPIC_FIELDS)
# These hold unless the user's metadata has a key of that name.
_ALIASES = {
    "subject": "title",
    "body": "text",
    "label": "labels",
    **{own[1:]: own for own in _OWN if own[0] == "_"},
}


class Slip(str):
    """A warning that a name is probably mistyped. Under a NOT it would let through just what it was meant to stop."""

    name = ""


def slip(name: str, message: str) -> Slip:
    warning = Slip(message)
    warning.name = name
    return warning


def refuse_slips(view: View, warnings: Iterable[str], new_labels: Iterable[str] = ()) -> None:
    """Call this wherever the result leaves the library or changes it. A labelling may name the labels that it makes."""
    allowed = set(new_labels)
    for warning in warnings if view.size else ():
        if isinstance(warning, Slip) and warning.name not in allowed:
            raise InvalidInput(f"{warning} Nothing was done, in case that is a slip.", "invalid_filter")


def field_names(view: View, name: str) -> list[str]:
    """Return the fields that a name stands for, which is none if no document has one."""
    wanted = name.casefold()
    if wanted in _OWN:
        return [wanted]
    return metadata_names(view, name) or ([_ALIASES[wanted]] if wanted in _ALIASES else [])


def metadata_names(view: View, name: str) -> list[str]:
    found = _metadata_fields(view).get(name.casefold().removeprefix(METADATA), [])
    return [field for field in found if view.searcher.types(field)]


def _metadata_fields(view: View) -> dict[str, list[str]]:
    def by_folded_name() -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for field in view.searcher.field_names():
            found.setdefault(field.removeprefix(METADATA).casefold(), []).append(field)
        return found

    return view.remembered("metadata fields", by_folded_name)


def likely_fields(view: View, name: str, more: Iterable[str] = ()) -> list[str]:
    known = [*more, "id", "labels", *(one for one in _metadata_fields(view) if one != name.casefold())]
    return difflib.get_close_matches(name.casefold(), known, 3) or known[:12]


def unknown_field(view: View, name: str) -> Slip:
    return slip("", f"No document has the key {name!r}. Try {', '.join(likely_fields(view, name))}.")


def labels_named(view: View, name: str, field: str, warnings: list[str]) -> tuple[str, ...]:
    """Return each spelling of a label in a field, and warn if no document has ever been given or refused it."""
    wanted = name.casefold()
    if not any(wanted in _labels(view, own) for own in (field, *LABEL_FIELDS)):
        known = list(dict.fromkeys(own[0] for field in LABEL_FIELDS for own in _labels(view, field).values()))
        nearest = difflib.get_close_matches(name, known, 1, cutoff=0)
        hint = f" The nearest is {nearest[0]!r}." if nearest else ""
        warnings.append(slip(name, f"No document has the label {name!r}.{hint}"))
    return tuple(_labels(view, field).get(wanted, [name]))


def _labels(view: View, field: str) -> dict[str, list[str]]:
    def by_folded_name() -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for label in view.value_counts(field):
            found.setdefault(label.casefold(), []).append(label)
        return found

    return view.remembered(("labels", field), by_folded_name)


def check_case(view: View, field: str, value: Any, warnings: list[str]) -> None:
    """Metadata is compared exactly, so warn of a value that some document has only in another letter case."""

    def other_spellings() -> list[str]:
        if view.searcher.count(OneOf(field, (value,))):
            return []
        counts = view.value_counts(field, Like(field, rf"\A{re.escape(value)}\Z"))
        return [own for own in counts if isinstance(own, str) and own.casefold() == value.casefold()]

    if isinstance(value, str) and value.lower() != value.upper():
        for other in view.remembered(("spellings", field, value), other_spellings)[:1]:
            warnings.append(slip("", f"No document has {value!r} in {field}, but some have {other!r}."))
