"""From whatever a caller passed to a document that is safe to store."""

import datetime
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from retrieval.documents import Json, full_text
from retrieval.documents.records import Notice, Reading, Skip
from retrieval.documents.vectors import checked_vectors
from retrieval.errors import InvalidInput, TooLarge
from retrieval.settings import limits

VERDICTS = ("added", "removed", "rejected")
FIELDS = frozenset({
    "id", "title", "text", "labels", "metadata", "_review", "_suggested", "_vectors", "_score", "_origin",
    "_original", "_thread", "_family", "_language",
})  # fmt: skip
"""A document's own keys. The last six are derived, and ignored when a document is added."""
# Every record passes these checks, and a union of types would be built anew for each.
_NAMES, _LISTS, _NUMBERS = (str, int, np.integer), (list, tuple, set, np.ndarray), (int, float)
_MOST_SYNONYMS = 20_000
_CONTROL = re.compile(r"[\x00-\x1f\x7f/\ud800-\udfff]")


@dataclass(slots=True)
class Draft:
    """None stands for a field that the input did not carry."""

    id: str | None
    title: str | None
    text: str | None
    labels: list[str] | None
    metadata: Json | None
    loose: Json
    """Top-level keys that are no field. Each sets one metadata key and leaves the others."""
    review: dict[str, str] | None
    suggested: list[Json] | None
    vectors: dict[str, bytes]

    @property
    def full_text(self) -> str:
        return full_text(self.title or "", self.text or "")


def draft(record: object) -> Draft:
    if not isinstance(record, (dict, Mapping)):
        raise InvalidInput(f'A document must be an object such as {{"text": "..."}}, not {_kind(record)}.')
    given = {name: value for name, value in record.items() if value is not None}
    loose = {name: value for name, value in record.items() if name not in FIELDS}
    checked = Draft(
        id=checked_id(given["id"]) if "id" in given else None,
        title=_prose(given["title"], "title") if "title" in given else None,
        text=_prose(given["text"], "text") if "text" in given else None,
        labels=new_labels(given["labels"]) if "labels" in given else None,
        metadata=checked_metadata(given["metadata"]) if "metadata" in given else None,
        loose=checked_metadata(loose) if loose else {},
        review=_review(given["_review"]) if "_review" in given else None,
        suggested=_suggested(given["_suggested"]) if "_suggested" in given else None,
        vectors=checked_vectors(given["_vectors"]) if "_vectors" in given else {},
    )
    _check_size(checked.title or "", checked.text or "")
    return checked


def items_of(given: Any) -> Iterable[object]:
    """One document counts as a list of one, and a reading gives its skips too."""
    if isinstance(given, Mapping):
        return [given]
    if isinstance(given, str | bytes | PathLike) or not isinstance(given, Iterable):
        raise InvalidInput(f"Expected documents, not {_kind(given)}. To read files, pass indexer.read(path).")
    return given.items() if isinstance(given, Reading) else given


def drafts_of(given: Any) -> Iterator[Draft]:
    """Texts or documents, for work that gives a result for each input and so cannot pass over a bad one."""
    for position, item in enumerate(items_of([given] if isinstance(given, str) else given), 1):
        if isinstance(item, Skip):
            raise InvalidInput(f"{item.origin}: {item.reason}")
        try:
            if not isinstance(item, Notice):
                yield draft({"text": item} if isinstance(item, str) else item)
        except InvalidInput as error:
            raise InvalidInput(
                f"{getattr(item, 'origin', f'Item {position}')}: {error}", error.code
            ) from None


def checked_name(name: object) -> str:
    if isinstance(name, str) and 0 < len(name) <= 100 and name.strip(". ") and not _CONTROL.search(name):
        return name
    raise InvalidInput(
        f"{name!r:.120} cannot name a collection. Use 1 to 100 characters, without slashes.", "invalid_name"
    )


def checked_id(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, _NAMES):
        raise InvalidInput(f"An id must be a string or a whole number, not {_kind(value)}.", "invalid_id")
    id = checked_string(str(value), "id")
    if id in ("", ".", ".."):
        raise InvalidInput(
            f"The id {id!r} cannot be used in a URL. Choose another, or leave it out.", "invalid_id"
        )
    if len(id.encode()) > limits().id_bytes:
        raise InvalidInput(
            f"An id may take {limits().id_bytes} bytes; {id[:40]!r}... takes more.", "invalid_id"
        )
    return id


def storable_ids(ids: Iterable[object]) -> list[str]:
    """For looking up: an id that could never be stored is simply not found."""
    found = []
    for id in ids:
        with suppress(InvalidInput):
            found.append(checked_id(id))
    return list(dict.fromkeys(found))


def checked_labels(value: object) -> list[str]:
    labels: dict[str, None] = {}
    for label in value if isinstance(value, _LISTS) else [value]:
        if isinstance(label, bool) or not isinstance(label, _NAMES):
            raise InvalidInput(f"A label must be a string, not {_kind(label)}.")
        labels[checked_string(str(label), "label").strip()] = None
    return list(filter(None, labels))


def new_labels(value: object) -> list[str]:
    """Check labels that are to be stored. One that is already stored can be named however long it is."""
    labels, most = checked_labels(value), limits().label_characters
    for label in labels:
        if len(label) > most:
            raise TooLarge(
                f"A label may have {most:,} characters, and {label[:30]!r}... has {len(label):,}. "
                "Was a column of texts taken for labels? If not, raise NEARFOLD_MAX_LABEL_CHARACTERS."
            )
    return labels


def checked_synonyms(groups: object) -> list[list[str]]:
    shape = 'Synonyms are groups of two or more words or phrases, such as [["car", "automobile"]].'
    if not isinstance(groups, list | tuple):
        raise InvalidInput(shape)
    for group in groups:
        if (
            not isinstance(group, list | tuple)
            or len(group) < 2
            or not all(isinstance(one, str) for one in group)
        ):
            raise InvalidInput(shape)
        for entry in group:
            if not any(map(str.isalnum, checked_string(entry, "synonym"))) or len(entry) > 200:
                raise InvalidInput(
                    f"A synonym has a letter or digit, and up to 200 characters; {entry!r:.50} has not."
                )
    if sum(map(len, groups)) > _MOST_SYNONYMS:
        raise TooLarge(f"A collection may have {_MOST_SYNONYMS:,} synonyms.")
    return [list(group) for group in groups]


def checked_metadata(value: object) -> Json:
    if not isinstance(value, Mapping):
        raise InvalidInput(f"metadata must be an object, not {_kind(value)}.")
    checked: Json = _json(value, limits().depth)
    most = limits().metadata_bytes
    # JSON takes at most six bytes for a character, so most metadata needs no encoding to tell.
    if 6 * len(repr(checked)) > most and len(json.dumps(checked, ensure_ascii=False).encode()) > most:
        raise TooLarge(
            f"A document's metadata may take {most:,} bytes. "
            "Put long texts in `text`, or raise NEARFOLD_MAX_METADATA_BYTES."
        )
    return checked


def checked_string(value: str, what: str) -> str:
    if "\0" in value:
        raise InvalidInput(f"The {what} holds a NUL character, so it is probably not text. Remove it.")
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError as error:
            half = f"\\u{ord(value[error.start]):04x}"
            raise InvalidInput(
                f"The {what} holds a lone surrogate ({half}), which is not a character."
            ) from None
    return value


def _prose(value: object, what: str) -> str:
    if not isinstance(value, str) and (
        isinstance(value, bool) or not isinstance(value, _NUMBERS) or value != value
    ):
        raise InvalidInput(f"The {what} must be a string, not {_kind(value)}.")
    return checked_string(str(value), what)


def _check_size(title: str, text: str) -> None:
    most = limits().document_bytes
    # A character takes at most four bytes, so most texts need no encoding to tell.
    if 4 * (len(title) + len(text)) > most and len(title.encode()) + len(text.encode()) > most:
        raise TooLarge(
            f"A document may hold {most:,} bytes of text. Split it, or raise NEARFOLD_MAX_DOCUMENT_BYTES."
        )


def _json(value: Any, depth: int) -> Any:
    if isinstance(value, (np.generic, np.ndarray)):
        value = value.tolist()
    if isinstance(value, str):
        return checked_string(value, "metadata")
    if isinstance(value, float) and not math.isfinite(value):
        raise InvalidInput(f"The metadata holds {value}, which JSON cannot express. Use null.")
    if value is None or isinstance(value, _NUMBERS):
        return value
    if isinstance(value, datetime.date):
        return value.isoformat()
    if depth == 0:
        raise InvalidInput(f"The metadata is nested more than {limits().depth} deep.")
    if isinstance(value, Mapping):
        return {
            checked_string(str(name), "metadata"): _json(inner, depth - 1) for name, inner in value.items()
        }
    if isinstance(value, list | tuple):
        return [_json(inner, depth - 1) for inner in value]
    raise InvalidInput(f"The metadata holds {_kind(value)}, which JSON cannot express.")


def _review(value: object) -> dict[str, str]:
    if not isinstance(value, Mapping) or not all(verdict in VERDICTS for verdict in value.values()):
        raise InvalidInput(f"_review must map each label to one of: {', '.join(VERDICTS)}.")
    new_labels(list(value))
    return checked_metadata(value)


def _suggested(value: object) -> list[Json]:
    def is_suggestion(item: object) -> bool:
        return (
            isinstance(item, Mapping)
            and isinstance(item.get("label"), str)
            and isinstance(item.get("score"), int | float)
        )

    if not isinstance(value, list) or not all(map(is_suggestion, value)):
        raise InvalidInput('_suggested must be a list of {"label", "score"}.')
    return [checked_metadata(item) for item in value]


def _kind(value: object) -> str:
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    names = {
        dict: "an object",
        list: "a list",
        str: "a string",
        int: "a number",
        float: f"the number {value}",
    }
    return names.get(type(value), f"a {type(value).__name__}")
