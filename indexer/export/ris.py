"""Documents as RIS, which reference managers and screening tools read."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from indexer.readers.tables.citations import page_range
from indexer.readers.tables.header import fold

# Each tag with the folded metadata keys that can fill it, the best first.
_TAGS = {
    "AU": "authors|author|from",
    "A2": "editor|editors|secondary authors|authors secondary",
    "PY": "year|publication year",
    "DA": "date",
    "JO": "journal|source title",
    "T3": "series|collection title|tertiary title|title tertiary",
    "VL": "volume",
    "IS": "issue",
    "ET": "edition",
    "DO": "doi",
    "PB": "publisher|school|institution",
    "CY": "address|place|publisher place|pub location|place of publication",
    "AN": "pmid|pub med id|accession num|accession number",
    "DB": "db|database|remote database name",
    "LA": "la|language",
    "AD": "ad|auth address|author address|affiliations",
    "UR": "url|link",
    "KW": "keywords",
    "N1": "notes",
}
# The tagged formats keep their other tags as metadata, and each means something else by them.
_OWN_TAGS = {
    "nbib": {"SN": "is|isbn", "PB": "pb", "CY": "pl", "A2": "fed|ed"},
    "wos": {"SN": "sn|ei|bn", "PB": "pu", "CY": "pi", "AN": "ut", "A2": "be"},
    "refworks": {"SN": "sn", "PB": "pb", "CY": "pp", "AN": "an", "A2": "a2"},
    "refer": {"SN": "@", "PB": "i", "CY": "c", "A2": "e", "LA": "g"},
}
_NUMBERS = "issn|isbn|issn isbn|e issn|sn|ei"
# Words in the names that programs give to kinds of reference. The first that fits counts.
_TYPES = {
    "CHAP": "section|chapter|incollection|inbook",
    "THES": "thesis|dissertation",
    "CONF": "conference|proceedings",
    "RPRT": "report$",
    "EDBOOK": "edited book",
    "BOOK": "book|monograph",
    "PAT": "patent",
    "NEWS": "newspaper",
    "MGZN": "magazine",
    "ELEC": "web ?page|online|electronic source",
    "DATA": "data ?set",
    "COMP": "software|computer program",
    "UNPB": "unpublished|manuscript|preprint",
    "CASE": "^(legal )?case$",
    "STAND": "standard$",
    "JOUR": "article|journal|review|letter|editorial",
    "GEN": "misc|generic|^document$",
}
_TYPE_KEYS = "item type|reference type|document type|publication type|doctype|type|dt"


def record(document: Mapping[str, Any], notes: Iterable[str] = ()) -> bytes:
    """A value is kept to one line, since a break in it could pass for the next tag."""
    lines = (
        f"{tag}  - {text}\r\n"
        for tag, value in _fields(document, notes)
        if (text := " ".join(str(value).split()))
    )
    return ("".join(lines) + "ER  - \r\n\r\n").encode()


def _fields(document: Mapping[str, Any], notes: Iterable[str]) -> Iterator[tuple[str, object]]:
    # A table's own columns come after the fields that were made from them, which are the tidier.
    stored = {key: value for key, value in document["metadata"].items() if value is not None}
    metadata = {fold(key) or key: value for key, value in reversed(stored.items())} | stored
    source = str(metadata.get("file_type"))
    yield from (
        ("TY", _type(metadata)),
        ("ID", document["id"]),
        ("TI", document["title"]),
        ("AB", document["text"]),
    )
    fields = {tag: _first(metadata, keys) for tag, keys in _TAGS.items()}
    own = {"SN": _NUMBERS} | _OWN_TAGS.get(source, {})
    fields |= {tag: found for tag, keys in own.items() if (found := _every(metadata, keys))}
    fields |= dict(zip(("SP", "EP"), ([page] for page in _pages(metadata)), strict=False))
    if source == "ris":
        if stored.keys() & {"jo", "t2"}:
            # JO then holds the abbreviation.
            fields["JF" if "t2" in stored else "T2"] = fields.pop("JO")
        # Tags that fill no field were kept under their own names, and go back as they came.
        for key in filter(re.compile(r"(?!id|lb|er|ty)[a-z][a-z0-9]").fullmatch, stored):
            fields[key.upper()] = [*fields.get(key.upper(), ()), *_listed(stored[key])]
    for tag, values in fields.items():
        yield from (
            (tag, one) for one in (values if tag in ("AU", "A2") else dict.fromkeys(map(str, values)))
        )
    yield from (
        ("LB", label) for label in dict.fromkeys([*document.get("labels", ()), *_first(stored, "lb")])
    )
    yield from (("N1", note) for note in notes)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _first(metadata: Mapping[str, Any], keys: str) -> list[Any]:
    return next((_listed(metadata[key]) for key in keys.split("|") if key in metadata), [])


def _every(metadata: Mapping[str, Any], keys: str) -> list[Any]:
    return [one for key in keys.split("|") for one in _listed(metadata.get(key, []))]


def _pages(metadata: Mapping[str, Any]) -> list[str]:
    first = _first(metadata, "pages|page start|start page|first page|bp")
    last = [] if "pages" in metadata else _first(metadata, "page end|end page|other pages|ep")
    return page_range("-".join(map(str, first[:1] + last[:1]))) if first else []


def _type(metadata: Mapping[str, Any]) -> str:
    given = str(next(iter(_first(metadata, _TYPE_KEYS)), ""))
    if metadata.get("file_type") == "ris" and given.isalpha():
        return given
    if re.search(r"(?i)book review|case reports?", given):
        return "JOUR"
    usual = "JOUR" if metadata.keys() & {"journal", "doi", "authors"} else "GEN"
    return next(
        (code for code, words in _TYPES.items() if given == code or re.search(words, fold(given))), usual
    )
