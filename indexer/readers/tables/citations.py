"""Bibliographic exports, a document to a record: tagged lines (RIS and its kin), BibTeX, EndNote XML, CSL JSON."""

import hashlib
import html
import json
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from io import TextIOWrapper
from itertools import chain
from typing import Any
from urllib.parse import unquote
from xml.etree.ElementTree import XMLPullParser

from indexer.readers.entry import Entry, Read, Unreadable, fit_id, join, record_limit
from indexer.readers.streams import Decoder, chunks_of, numbered_lines, stream_of, tidy
from indexer.readers.tables.header import fold
from retrieval.documents.records import Notice, Record, Skip

Tags = dict[str, list[str]]
Parsed = Iterator[tuple[int, Tags | str]]
"""Each record's line, with its tags or the reason why it has none."""

# For each dialect: a line with a tag, the tag that starts a record, and each field's tags, the best first.
_DIALECTS = {
    "ris": (r"([A-Z][A-Z0-9])\s{1,2}[-–](?:\s+(.*)|$)", "TY",
            "TI T1 CT BT|AB+N2|AU A1|PY Y1 DA|JF T2 JO JA J2 J1|DO DI|KW|VL|IS|SP|UR|TY|N1"),
    "nbib": (r"(?=.{4}-)([A-Z]{2,4}) *-(?: (.*)|$)", "PMID",
             "TI BTI TT|AB+OAB|FAU AU CN|DP|JT TA|doi|OT+MH|VI|IP|PG|URL|PT|GN"),
    "wos": (r"([A-Z][A-Z0-9])(?: (.*)|$)", "PT", "TI|AB|AF AU|PY|SO|DI|DE+ID|VL|IS|BP|UR|DT|NO"),
    "refworks": (r"([A-Z][A-Z0-9])(?: (.*)|$)", "RT", "T1|AB|A1|YR|JF JO|DO|K1|VO|IS|SP|UL|RT|NO"),
    "refer": (r"%(\S)(?: (.*)|$)", "0", "T|X|A|D|J B|R|K|V|N|P|U|0|Z"),
}  # fmt: skip
_BIBTEX = "title|abstract|author editor|year date|journal journaltitle booktitle|doi|keywords+author_keywords|volume|number|pages|url|type|note"  # noqa: E501
_ENDNOTE = "title|abstract|author|year date|full-title secondary-title|electronic-resource-num|keyword|volume|number|pages|url|type|notes"  # noqa: E501
_CSL = "title|abstract|author editor|issued|container-title|DOI|keyword|volume|issue|page|URL|type|note"
_FIELDS = (
    "title", "text", "authors", "year", "journal", "doi", "keywords", "volume", "issue", "pages",
    "url", "type", "notes",
)  # fmt: skip
# Under these tags a line without a tag is the next value, and not the rest of the last one.
_LISTS = {"ris": ("KW", "AU", "A1", "UR"), "wos": ("AU", "AF", "CR", "C1"), "refer": ("K",)}
# Databases number their records and name themselves between them.
_PREAMBLE = re.compile(
    r"\d+\.|Record #.*|(Provider|Content|Database|Tagformat|Link to .*):.*|(FN|VR|EF)\b.*", re.I
)
_MARKUP = re.compile(
    r"</?(?:(p|br|h\d|jats:(?:p|title|sec))|i|b|u|em|strong|sub|sup|inf|sc|scp|italic|bold|span|(?:jats|mml):\w+)"
    r"(?: +[\w:-]+=[^<>]*)? ?/?>",
    re.IGNORECASE,
)
_ENTITY = re.compile(r"&(?:\w{2,8}|#\d{2,6}|#x[\da-fA-F]{2,5});")
_PAGES = re.compile(r"([\w.]+) *(?:--?|[‐‑–—]) *([\w.]+)")


def read(entry: Entry, kind: str) -> Iterator[Read]:
    decoder = Decoder(entry.options.encoding)
    chunks = decoder.chunks(chunks_of(entry.stream))
    if kind == "csl":
        parsed, names = _csl("".join(chunks)), _CSL
    elif kind in ("bibtex", "endnote"):
        parsed, names = (
            (_bibtex("".join(chunks)), _BIBTEX) if kind == "bibtex" else (_endnote(chunks), _ENDNOTE)
        )
    else:
        kind = _dialect(tidy(entry.head))
        parsed, names = _tagged(chunks, kind), _DIALECTS[kind][2]
    copies: Counter[str] = Counter()
    for line, tags in parsed:
        if isinstance(tags, str):
            yield Skip(entry.at(line), tags)
            continue
        stated = tags.pop("id", [""])[0] if kind == "csl" else ""
        fields = _document(tags, names, kind)
        name = _fingerprint(fields)
        copies[name] += 1
        id = stated or join(entry.id, name if copies[name] == 1 else f"{name}-{copies[name]}")
        yield Record({"id": fit_id(id), **equalised(fields)}, entry.at(line))
        if not fields["title"] and not fields["text"]:
            yield Notice(entry.at(line), "The record has neither a title nor an abstract.")
    if not copies:
        yield Skip(entry.origin, "It holds no citation. To read it as text, pass --format text.")
    yield from (Notice(entry.origin, note) for note in decoder.notes)


def described(cited: Tags) -> dict[str, Any]:
    """Give a citation's authors, year, journal, DOI and keywords the same form, whichever program wrote them."""
    year = re.search(r"(?<!\d)(1[5-9]|20)\d\d", " ".join(cited.get("year", ())))
    doi = re.search(r"10\.\d+/\S+", " ".join(cited.get("doi", ())))
    metadata = {
        "authors": _split(cited.get("authors", [])),
        "year": year and int(year[0]),
        "journal": next(iter(cited.get("journal", ())), None),
        "doi": doi and doi[0],
        "keywords": _split(cited.get("keywords", [])),
    }
    return {key: value for key, value in metadata.items() if value}


def equalised(fields: dict[str, Any]) -> dict[str, Any]:
    """Drop the markup and escapes that only some databases write, so that all their records of a paper are equal."""
    for name in fields.keys() & {"title", "text"}:
        fields[name] = _MARKUP.sub(
            _plain, _ENTITY.sub(lambda found: html.unescape(found[0]), fields[name])
        ).strip()
    metadata = fields.get("metadata", {})
    if isinstance(metadata.get("doi"), str):
        metadata |= described({"doi": [unquote(html.unescape(metadata["doi"]))]})
    if isinstance(metadata.get("pages"), str):
        metadata["pages"] = "-".join(page_range(metadata["pages"]))
    return fields


def page_range(pages: str) -> list[str]:
    """Return the first page and the last in full, where `1123-9` ends on 1129. Anything else stays in one piece."""
    found = _PAGES.fullmatch(pages.strip())
    if not found:
        return [pages]
    first, last = found.groups()
    if last.isdecimal() and first[-len(last) - 1 :].isdecimal() and first[-len(last) :] < last:
        last = first[: -len(last)] + last
    return [first, last]


def _plain(tag: re.Match[str]) -> str:
    return " " * bool(tag[1])


def _split(values: list[str]) -> list[str]:
    """Split at semicolons, or at the commas between names that are written like `Ode A, Lund B`."""
    parts = (
        re.split(r";|(?<=[a-z] [A-Z]), |(?<=[a-z] [A-Z]{2}), |(?<=[A-Z]\.), (?!Jr)", one) for one in values
    )
    return list(filter(None, (part.strip() for some in parts for part in some)))


def _document(tags: Tags, names: str, kind: str) -> dict[str, Any]:
    """Tags that fill no field are kept as metadata under their own names."""
    tags = {tag: kept for tag, values in tags.items() if (kept := list(filter(None, map(str.strip, values))))}
    tags["doi"] = tags.get("doi") or [
        one for tag in ("LID", "AID") for one in tags.get(tag, ()) if "[doi]" in one
    ]
    cited: Tags = {}
    for field, choices in zip(_FIELDS, names.split("|"), strict=True):
        choice = next((one for one in choices.split() if any(map(tags.get, one.split("+")))), "")
        cited[field] = [value for tag in choice.split("+") for value in tags.pop(tag, ())]
    title, text = (
        " ".join(" ".join(cited.pop("title")).split()),
        "\n\n".join(dict.fromkeys(cited.pop("text"))),
    )
    cited["pages"] = ["-".join(cited["pages"] + tags.pop("EP", []))] if cited["pages"] else []
    # A tag named ID is the exporting program's number, and must not pass for the document's id in a filter.
    rest = {"record_id" if tag == "ID" else tag.lower(): values for tag, values in tags.items()} | cited
    metadata = {key: values[0] if len(values) == 1 else values for key, values in rest.items() if values}
    return {"title": title, "text": text, "metadata": metadata | described(cited) | {"file_type": kind}}


def _fingerprint(fields: dict[str, Any]) -> str:
    """Name a record by what a later export of it will still say."""
    metadata = fields["metadata"]
    rest = metadata.get("doi") or [metadata.get(key) for key in ("authors", "year", "journal")]
    return hashlib.sha256(f"{fold(fields['title'] or fields['text'])}\0{rest}".encode()).hexdigest()[:16]


def _dialect(head: str) -> str:
    starts = {
        found.start(): name
        for name, (pattern, first, _) in reversed(_DIALECTS.items())
        if (found := re.search(rf"^(?=%?{first}\b){pattern}", head, re.MULTILINE))
    }
    return starts[min(starts)] if starts else "ris"


def _tagged(chunks: Iterable[str], dialect: str) -> Parsed:
    """A record ends at `ER` or where the next begins, since exports often lack one or the other."""
    pattern, first = re.compile(_DIALECTS[dialect][0]), _DIALECTS[dialect][1]
    stream = stream_of(chunk.encode() for chunk in chunks)
    tags: Tags = defaultdict(list)
    start, tag = 0, ""
    for number, raw in numbered_lines(TextIOWrapper(stream, "utf-8"), record_limit()):
        if raw is None:
            raise Unreadable("A line is longer than a record can be. Nothing after it was read.", number)
        line = tidy(raw).strip("\ufeff\x1a").rstrip()
        found = pattern.fullmatch(line if dialect != "ris" else line.lstrip())
        if tags and found and (found[1] == "ER" or found[1] == first in tags):
            yield start, tags
            tags = defaultdict(list)
        if not line or (found and found[1] == "ER") or (not tags and _PREAMBLE.fullmatch(line)):
            continue
        if found:
            start, tag = start if tags else number, found[1]
            tags[tag].append(found[2] or "")
        elif not tags:
            yield number, f"The line belongs to no record: {line[:80]!r}."
        elif tag in _LISTS.get(dialect, ()):
            tags[tag].append(line)
        else:
            tags[tag][-1] += f" {line.strip()}"
    if tags:
        yield start, tags


def _bibtex(text: str) -> Parsed:
    from bibtexparser.entrypoint import parse_string
    from bibtexparser.model import ImplicitComment, ParsingFailedBlock

    # Each failure is a skip, so the parser need not print it too.
    logging.getLogger("bibtexparser").setLevel(logging.ERROR)
    for block in parse_string(tidy(text)).blocks:
        line = (block.start_line or 0) + 1
        entry: Any = block.ignore_error_block if isinstance(block, ParsingFailedBlock) else block
        if entry is None or (
            isinstance(block, ImplicitComment) and re.search(r"(?m)^\s*\w+\s*=\s*[{\"]", block.comment)
        ):
            yield line, "The entry is not valid BibTeX. Check its braces and commas."
        elif hasattr(entry, "fields"):
            tags: Tags = defaultdict(list, {"type": [entry.entry_type], "citation_key": [entry.key]})
            for field in entry.fields:
                name, value = field.key.lower(), str(field.value)
                if entry is not block and value[:1] in '{"':
                    value = value[1:-1]
                between = {"author": r"\s+and\s+(?![^{}]*\})", "keywords": "[,;]"}.get(name)
                parts = re.split(between, value) if between else [value]
                tags[name] += parts if name in ("url", "doi", "file") else map(_from_latex, parts)
            yield line, tags


def _from_latex(value: str) -> str:
    """Exports write %, & and $ bare, and LaTeX would take the rest of an abstract for a comment."""
    if "\\" in value:
        from pylatexenc.latex2text import LatexNodes2Text

        return " ".join(LatexNodes2Text().latex_to_text(re.sub(r"(?<!\\)([%&#])", r"\\\1", value)).split())
    return " ".join(re.sub("[{}]", "", value).split())


def _endnote(chunks: Iterable[str]) -> Parsed:
    """EndNote writes all on one line, so a record's position stands for its line."""
    parser: Any = XMLPullParser()
    position = 0
    for chunk in chain(chunks, [None]):
        parser.close() if chunk is None else parser.feed(chunk)
        for record in (element for _, element in parser.read_events() if element.tag == "record"):
            tags: Tags = defaultdict(
                list, {"type": [kind.get("name", "") for kind in record.iter("ref-type")]}
            )
            for parent in record.iter():
                for leaf in parent:
                    if leaf.tag not in ("style", "ref-type") and all(child.tag == "style" for child in leaf):
                        is_other = leaf.tag == "author" and parent.tag != "authors"
                        tags[parent.tag if is_other else leaf.tag].append(tidy("".join(leaf.itertext())))
            position += 1
            yield position, tags
            record.clear()


def _csl(text: str) -> Parsed:
    for position, item in enumerate(json.loads(text.removeprefix("\ufeff"), strict=False), 1):
        if not isinstance(item, dict):
            yield position, "A citation in CSL JSON is an object."
            continue
        tags = {
            key: list(map(_csl_text, value if isinstance(value, list) else [value]))
            for key, value in item.items()
        }
        yield position, tags | {"keyword": re.split("[,;]", ";".join(tags.get("keyword", ())))}


def _csl_text(value: Any) -> str:
    """A name and a date are objects of their parts."""
    if not isinstance(value, dict):
        return tidy("" if value is None else str(value))
    if parts := next(iter(value.get("date-parts") or ()), None):
        return "-".join(f"{part:0>2}" for part in parts if part)
    family = " ".join(filter(None, map(value.get, ("dropping-particle", "non-dropping-particle", "family"))))
    name = ", ".join(filter(None, [family, value.get("given"), value.get("suffix")]))
    return tidy(name or " ".join(map(str, value.values())))
