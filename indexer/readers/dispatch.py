"""Hands an entry to the reader of its format. Whatever goes wrong in one file becomes a `Skip`."""

import io
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from pkgutil import resolve_name
from typing import Any

from indexer.processes import isolated
from indexer.readers import detect
from indexer.readers.charsets import MARKS, decode
from indexer.readers.documents.items import Extractor, Scan, attached, document_items
from indexer.readers.documents.ocr import Scanned
from indexer.readers.entry import Abandoned, Deferred, Entry, Found, Read, Unreadable, past_limit, skip_for
from indexer.readers.streams import Spool, chunks_of, stream_of
from retrieval.documents.records import Notice, Record, Skip
from retrieval.errors import NearfoldError
from retrieval.settings import limits


def _reader(name: str, **options: str) -> Callable[..., Any]:
    """Stand for a function that is imported when a file first needs it, since most imports meet few formats."""
    return partial(_call, f"indexer.readers.{name}", **options)


def _call(name: str, *arguments: Any, **options: str) -> Any:
    return _resolved(name)(*arguments, **options)


_resolved = cache(resolve_name)
HEAD_BYTES = 16_384
Reader = Callable[[Entry], Iterator[Found]]
Waiting = Deferred | Scanned
_WORKBOOKS = ("xlsx", "xlsb", "xls", "ods")
_CHATS = ("slack", "telegram", "messenger", "whatsapp")
_IN_PROCESS = ("text", "markdown")
_DOCUMENTS: dict[str, Extractor] = {
    "text": _reader("documents.plain:extract"),
    "markdown": _reader("documents.markdown:extract"),
    "html": _reader("documents.html:extract"),
    "xml": _reader("documents.xml:extract"),
    "subtitles": _reader("documents.subtitles:extract"),
    "ipynb": _reader("documents.json_texts:extract"),
    **dict.fromkeys(("json", "jsonl", "csl"), _reader("documents.json_texts:extract_json")),
    "endnote": _reader("documents.xml:extract"),
    **{kind: _reader("tables.cards:extract", kind=kind) for kind in ("ics", "vcf")},
    "pdf": _reader("documents.pdf:extract"),
    "picture": _reader("documents.pictures:extract"),
    "docx": _reader("office.open_xml:extract_docx"),
    "pptx": _reader("office.open_xml:extract_pptx"),
    "odt": _reader("office.open_document:extract"),
    "odp": _reader("office.open_document:extract"),
    "doc": _reader("office.binary:extract_doc"),
    "ppt": _reader("office.binary:extract_ppt"),
    "rtf": _reader("office.rtf:extract"),
    "epub": _reader("office.converter:extract_epub"),
    **dict.fromkeys(_WORKBOOKS, _reader("tables.workbooks:extract")),
}
_TABLES: dict[str, Reader] = {
    "csv": _reader("tables.delimited:read", likely=","),
    "tsv": _reader("tables.delimited:read", likely="\t"),
    "json": _reader("tables.json_files:read", kind="json"),
    "jsonl": _reader("tables.json_files:read", kind="jsonl"),
    "parquet": _reader("tables.parquet:read"),
    **{kind: _reader("tables.workbooks:read", kind=kind) for kind in _WORKBOOKS},
    **{
        kind: _reader("tables.citations:read", kind=kind)
        for kind in ("ris", "nbib", "bibtex", "endnote", "csl")
    },
    **{kind: _reader("tables.cards:read", kind=kind) for kind in ("ics", "vcf")},
    **{kind: _reader("chats.exports:read", kind=kind) for kind in _CHATS},
}
_MESSAGES: dict[str, Reader] = {
    "eml": _reader("mail.message:read"),
    "emlx": _reader("mail.message:read_emlx"),
    "msg": _reader("mail.outlook:read_msg"),
    "tnef": _reader("mail.outlook:read_tnef"),
}
_CONTAINERS: dict[str, Reader] = {
    "mbox": _reader("mail.mbox:read"),
    "pst": _reader("mail.outlook:read_pst"),
    "tar": _reader("containers.archives:read_tar"),
    "packed": _reader("containers.archives:read_packed"),
    "dat": _reader("tables.load_files:read"),
    "signed": _reader("containers.wrappers:read_signed"),
    **{kind: _reader("containers.archives:read_compressed", kind=kind) for kind in ("gzip", "bzip2", "xz")},
}


def read_entry(entry: Entry, defer: bool) -> Iterator[Read | Waiting]:
    """With `defer`, a file that is one document is left for `backlog.finished`."""
    try:
        for item in _found_in(entry, defer):
            if isinstance(item, Entry):
                yield from read_entry(item, defer)
            else:
                yield stamped(item, entry) if isinstance(item, Record) else item
    except Abandoned as error:
        if entry.depth or error.__cause__:
            raise
        yield Skip(entry.origin, f"{error} The rest of it was not read.")
    except NearfoldError:
        raise
    except Exception as error:
        # Parsers raise all manner of things on damaged input.
        yield skip_for(entry.at(None), error)


def stamped(record: Record, entry: Entry) -> Record:
    """Give a record the label and the custodian that its place calls for."""
    if entry.custodian:
        metadata = record.get("metadata")
        (metadata if isinstance(metadata, dict) else record)["custodian"] = entry.custodian
    label = entry.label
    own = record.get("labels") or []
    own = [own] if isinstance(own, str) else own
    if label and isinstance(own, list) and label not in own:
        record["labels"] = [*own, label]
    return record


def _found_in(entry: Entry, defer: bool) -> Iterator[Found | Waiting]:
    if entry.depth > limits().archive_depth:
        raise Unreadable(f"It lies under more layers of archives than {past_limit('archive_depth')}.")
    head = entry.stream.read(HEAD_BYTES)
    kind, chosen = detect.signature(head), None if entry.parent else entry.options.format
    is_wide = not kind and (head.startswith(MARKS) or b"\0" in head[:100])
    text = decode(head)[0] if is_wide else head.decode(entry.options.encoding or "utf-8", "replace")
    entry = replace(entry, head=text, stream=stream_of(chain([head], chunks_of(entry.stream))))
    if not head and not (entry.name and (chosen or detect.empty_kind(entry)) in (*_IN_PROCESS, "html")):
        raise Unreadable("It is empty.")
    if kind not in detect.ARCHIVES:
        kind = chosen or kind or detect.text_kind(entry, head)
    if kind == "ole":
        data = entry.whole()
        kind, entry = (
            isolated(_reader("containers.wrappers:compound_kind"), data),
            replace(entry, stream=io.BytesIO(data)),
        )
    if kind == "text" and not entry.name and not chosen:
        note = Notice(entry.origin, "Read as one text document. If it is a table, pass --format csv.")
        return chain([note], _read_as(kind, entry, defer=False))
    return _read_zip(entry, defer) if kind == "zip" else _read_as(str(kind), entry, defer)


def _read_zip(entry: Entry, defer: bool) -> Iterator[Found | Waiting]:
    with entry.on_disk() as path, path.open("rb") as file, zipfile.ZipFile(file) as archive:
        kind = detect.zip_kind(archive, entry.name)
        if kind == "zip":
            yield from _reader("containers.archives:read_zip")(entry, archive)
        else:
            file.seek(0)
            yield from _read_as(kind, replace(entry, stream=file, path=path), defer)


def _read_as(kind: str, entry: Entry, defer: bool) -> Iterator[Found | Waiting]:
    # The rows of an attached load file would leave the message's family, as any attached table's would.
    kind = "text" if kind == "dat" and entry.parent else kind
    if kind in _CONTAINERS:
        return _CONTAINERS[kind](entry)
    if kind == "slack-list":
        return iter(
            [Notice(entry.origin, "Left out: a Slack export's list, which names its people and channels.")]
        )
    # An attached table is one document: its rows' ids would overwrite those of other attachments.
    if kind in ("parquet", *_CHATS) or (kind in _TABLES and not entry.parent and not entry.is_whole):
        return _read_table(kind, entry)
    if entry.options.preview_rows:
        return iter(())
    # The attachments of a message in an archive count towards that archive's limits, which are kept here.
    if defer and not (kind in _MESSAGES and entry.depth):
        return iter([Deferred.of(entry)])
    return _MESSAGES[kind](entry) if kind in _MESSAGES else _read_document(kind, entry)


def _read_table(kind: str, entry: Entry) -> Iterator[Found]:
    if not (entry.options.originals and entry.name):
        yield from _TABLES[kind](entry)
        return
    spool = Spool(entry.stream, entry.name)
    original = spool.original()
    for item in _TABLES[kind](replace(entry, stream=stream_of(spool.chunks()))):
        if isinstance(item, Record) and not item.original:
            item.original = original
        yield item


def _read_document(kind: str, entry: Entry) -> Iterator[Found | Scanned]:
    kind = kind if kind in _DOCUMENTS else "text"
    data, encoding, extract = entry.whole(), entry.options.encoding, _DOCUMENTS[kind]
    found = extract(data, encoding) if kind in _IN_PROCESS else isolated(extract, data, encoding)
    if entry.options.ocr == "always" and found.pages:
        needed = {scan.number for scan in found.scans if scan.needed}
        found.scans = [Scan(data, number, number in needed) for number in range(len(found.pages))]
    yield from (
        [Scanned(entry, kind, data, found)] if found.scans else document_items(entry, kind, data, found)
    )
    yield from attached(entry, found)
