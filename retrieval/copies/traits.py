"""What documents' metadata says of which thing they are: a paper's DOI, year and authors; a message's sender."""

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol
from urllib.parse import unquote

import numpy as np

from retrieval.base.arrays import Array, splitmix
from retrieval.copies.sketches import hashed
from retrieval.documents import MAIL_TYPES
from retrieval.text.forms import without_accents

_NAMES = {
    "doi": ("doi", "di", "do"),
    "year": ("year", "publicationyear", "pubyear", "publishedyear", "yearpublished", "py"),
    "authors": ("authors", "author", "au"),
    "sender": ("fromaddress",),
    "sent": ("date",),
    "attachments": ("attachments",),
    "kind": ("filetype",),
}
_DOI = re.compile(r"10\.\d+/\S*[^\s.,;]")
_YEAR = re.compile(r"(?<!\d)(?:1[5-9]|20)\d\d")


Value = tuple[str, Any]
"""A value after its JSON type."""


class Column(Protocol):
    """A metadata field, as pairs of a document and the number of a value."""

    @property
    def docs(self) -> Array: ...

    @property
    def numbers(self) -> Array: ...

    @property
    def values(self) -> list[Value]: ...

    def derived(self, of: Callable[[Value], Any], dtype: type) -> Array:
        """Return a function's result for each value."""


class Traits(NamedTuple):
    """By doc id, a hash of each, or zero."""

    doi: Array
    year: Array
    message: Array
    """The sender, time and attachments of a message. Others with the same words are other messages."""


def columns_by_trait(fields: Iterable[str], column: Callable[[str], Column]) -> dict[str, list[Column]]:
    plain = {field: re.sub(r"[\W_]", "", field.casefold()) for field in sorted(fields)}
    named = {
        trait: [field for field, name in plain.items() if name in names] for trait, names in _NAMES.items()
    }
    if not named["sender"]:
        named["sent"] = named["attachments"] = named["kind"] = []
    return {trait: list(map(column, own)) for trait, own in named.items()}


def traits(columns: dict[str, list[Column]], size: int) -> Traits:
    def by_doc(trait: str, of: Callable[[Value], int], combine: np.ufunc = np.maximum) -> Array:
        found = np.zeros(size, dtype=np.uint64)
        for column in columns[trait]:
            combine.at(found, column.docs, column.derived(of, np.uint64)[column.numbers])
        return found

    # An attachment has its message's sender and time, but is the same file whoever sent it.
    sender = by_doc("sender", _hash) * (by_doc("kind", _is_no_message) == 0)
    message = splitmix(splitmix(sender) + by_doc("sent", _hash)) + by_doc("attachments", _file_name, np.add)
    return Traits(by_doc("doi", _doi), by_doc("year", _year), np.where(sender > 0, message, sender))


def _is_no_message(value: Value) -> int:
    return value[1] not in MAIL_TYPES


def _hash(value: Value) -> int:
    return hashed(str(value[1]))


def _file_name(value: Value) -> int:
    return hashed(str(value[1]).rpartition("/")[2])


def _doi(value: Value) -> int:
    found = _DOI.search(unquote(str(value[1])).casefold())
    return hashed(found[0]) if found else 0


def _year(value: Value) -> int:
    found = _YEAR.search(str(value[1]))
    return int(found[0]) if found else 0


def author_names(columns: list[Column], docs: Array) -> dict[int, set[str]]:
    """Return the words of some documents' authors' names, without initials."""
    names: dict[int, set[str]] = {}
    for column in columns:
        wanted = np.isin(column.docs, docs)
        for doc, number in zip(column.docs[wanted].tolist(), column.numbers[wanted].tolist(), strict=True):
            words = re.findall(r"[^\W\d_]{2,}", without_accents(str(column.values[number][1]).casefold()))
            names.setdefault(doc, set()).update(set(words) - {"and", "et", "al", "anonymous", "none"})
    return names
