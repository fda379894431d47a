"""Documents as RIS, which reference managers and screening tools read."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

# Each tag with the metadata keys that can fill it, in lower case.
_TAGS = {
    "AU": ("authors", "author", "from"),
    "PY": ("year", "publication_year", "publication year"),
    "DA": ("date",),
    "JO": ("journal", "source title"),
    "VL": ("volume",),
    "IS": ("issue",),
    "DO": ("doi",),
    "SN": ("sn", "issn", "isbn"),
    "PB": ("pb", "publisher"),
    "AN": ("an", "pmid"),
    "DB": ("db",),
    "LA": ("la",),
    "AD": ("ad",),
    "UR": ("url",),
    "KW": ("keywords",),
    "N1": ("notes",),
}
_TYPES = {
    "book": "BOOK",
    "inproceedings": "CONF",
    "incollection": "CHAP",
    "phdthesis": "THES",
    "techreport": "RPRT",
}


def record(document: Mapping[str, Any], notes: Iterable[str] = ()) -> bytes:
    """A value is kept to one line, since a break in it could pass for the next tag."""
    lines = (
        f"{tag}  - {text}\r\n"
        for tag, value in _fields(document, notes)
        if (text := " ".join(str(value).split()))
    )
    return ("".join(lines) + "ER  - \r\n\r\n").encode()


def _fields(document: Mapping[str, Any], notes: Iterable[str]) -> Iterator[tuple[str, object]]:
    metadata = {key.lower(): value for key, value in document["metadata"].items() if value is not None}
    yield from (
        ("TY", _type(metadata)),
        ("ID", document["id"]),
        ("TI", document["title"]),
        ("AB", document["text"]),
    )
    for tag, keys in _TAGS.items():
        value: Any = next((metadata[key] for key in keys if key in metadata), [])
        yield from ((tag, one) for one in (value if isinstance(value, list) else [value]))
    yield from zip(
        ("SP", "EP"),
        str(metadata.get("pages", "")).replace("–", "-").replace("--", "-").split("-", 1),
        strict=False,
    )
    yield from (("LB", label) for label in document.get("labels", ()))
    yield from (("N1", note) for note in notes)


def _type(metadata: Mapping[str, Any]) -> str:
    given = str(metadata.get("type", ""))
    if metadata.get("file_type") == "ris" and given.isalpha():
        return given
    return _TYPES.get(given.lower(), "JOUR" if metadata.keys() & {"journal", "doi", "authors"} else "GEN")
