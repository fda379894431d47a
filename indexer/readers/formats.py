"""Tells a file's format, and hands it to that format's reader. Whatever goes wrong in one file becomes a `Skip`.

The content tells the format. The name only decides between kinds of text that look alike.
"""

import io
import re
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from pkgutil import resolve_name
from typing import Any

from indexer.processes import isolated
from indexer.readers.documents.items import Extractor, Scan, attached, document_items
from indexer.readers.documents.ocr import Scanned
from indexer.readers.entry import (
    MAILDIR_MESSAGE,
    Abandoned,
    Deferred,
    Entry,
    Found,
    Read,
    Unreadable,
    past_limit,
    skip_for,
)
from indexer.readers.streams import MARKS, Spool, chunks_of, decode, stream_of
from indexer.readers.tables.header import citation_columns, role_of
from retrieval.documents.records import Notice, Record, Skip
from retrieval.errors import NearfoldError
from retrieval.settings import limits

ARCHIVES = ("gzip", "bzip2", "xz", "tar", "zip", "packed")
# Not every writer of a mailbox escapes body lines that begin with "From ", so all of the line must fit.
SEPARATOR = re.compile(
    rb"From (?:.{0,200}\s(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? .{3,20}\d:\d\d"
    rb"|(?:\S+@\S+|-|MAILER-DAEMON)(?:\s*$| .{6,20}\d:\d\d:\d\d)"
    rb"|\s*$)"
)
SLACK_LISTS = ("channels.json", "groups.json", "dms.json", "mpims.json")
WHATSAPP_LINE = re.compile(
    r"^[\u200e\u200f\ufeff]*\[?(?P<date>\d{1,4}[-./] ?\d\d?[-./] ?\d{1,4})\.?,?\s(?:um |à )?"
    r"(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d))?\s?(?:(?P<half>[AaPp])\.?\s?[Mm]\.?)?(?:\] | [-–] )",
    re.MULTILINE,
)
_MAGIC = {
    "gzip": rb"\x1f\x8b\x08",
    "bzip2": rb"BZh[1-9]1AY&SY",
    "xz": rb"\xfd7zXZ\0",
    "zip": rb"PK(?:\x03\x04|\x05\x06)",
    "packed": rb"7z\xbc\xaf\x27\x1c|Rar!\x1a\x07",
    "tar": rb"(?s:.{257})ustar[\0 ][0 ][0\0]",
    "pdf": rb"(?:\xef\xbb\xbf)?\s*%PDF-\d",
    "parquet": rb"PAR1[\0-\x1f]",
    "ole": rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    "pst": rb"!BDN",
    "rtf": rb"(?:\xef\xbb\xbf)?\s*\{\\rtf",
    "tnef": rb"\x78\x9f\x3e\x22",
    "signed": rb"\x30(?s:.{1,5})\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07",
    "picture": rb"\x89PNG|\xff\xd8\xff|II\*\0|MM\0\*|GIF8[79]a|BM(?s:.{4})\0{4}|RIFF(?s:.{4})WEBP|\0{3}\x0cjP  ",
}
_SIGNATURE = re.compile(b"|".join(b"(?P<%s>%s)" % (kind.encode(), magic) for kind, magic in _MAGIC.items()))
_ENDINGS = {
    "markdown": "md markdown", "html": "html htm xhtml", "eml": "eml mht mhtml", "mbox": "mbox mbx",
    "emlx": "emlx", "ipynb": "ipynb", "ics": "ics ical vcs", "vcf": "vcard", "subtitles": "srt vtt",
    "xml": "xml svg rss atom kml gpx",
    "csv": "csv psv xls", "tsv": "tsv tab", "json": "json", "jsonl": "jsonl ndjson", "bibtex": "bib bibtex",
    "ris": "ris nbib ciw enw", "plain": "txt text log",
}  # fmt: skip
_SUFFIXES = {suffix: kind for kind, suffixes in _ENDINGS.items() for suffix in suffixes.split()}
_BINARY = re.compile(
    r"pdf|docx|xls[xmb]|pptx?|od[tsp]|epub|parquet|zip|tar|7z|rar|[po]st|msg|png|jpe?g|gif|tiff?"
)
_ADVICE = {
    "pages wpd xps ps key": "This format is not supported. Save it as PDF.",
    "numbers": "This spreadsheet format is not supported. Save it as .xlsx or CSV.",
    "heic emf wmf": "This kind of picture is not supported. Save it as PNG or JPEG, which OCR reads.",
    "zst": "This kind of archive is not supported. Unpack it, or pack it as zip or tar.",
}
_UNSUPPORTED = {suffix: advice for suffixes, advice in _ADVICE.items() for suffix in suffixes.split()}
_PACKAGES = {
    "word/document": "docx",
    "xl/workbook.xml": "xlsx",
    "xl/workbook.bin": "xlsb",
    "ppt/presentation": "pptx",
}
_MEDIA_TYPES = {
    b"epub": "epub",
    b".text": "odt",
    b".spreadsheet": "ods",
    b".presentation": "odp",
    b".graphics": "odp",
}
_LOAD_FILE = re.compile(
    rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?\s*(\xc3\xbe|\xfe)[^\r\n]{1,200}?\1(?:\x14|\xc2?\xb6)\1"
)
_CONTROLS = re.compile(r"[\x00-\x07\x0e-\x19\x1c-\x1f]")
_HEADER_BLOCK = re.compile(r"(?:[!-9;-~]+:.*\n|[ \t].*\n)+(?:\r?\n|.*\Z)")
_MAIL_HEADER = re.compile(
    r"^(from|subject|date|to|message-id|received|newsgroups|mime-version|content-type):",
    re.IGNORECASE | re.MULTILINE,
)
# Databases put a few lines of their own above the first record.
_CITATIONS = re.compile(
    r"(?:.{0,200}\n){0,12}?\s*"
    r"(?P<ris>TY {1,2}- |PMID- *\d|PT [JBSCP]\s*\nA[UF] |%0 [A-Z][a-z].*\n%|RT [A-Z].*\n[A-Z]\w )"
    r"|(?:%.*\n|\n|@[Cc]omment.*\n)*+(?:.{0,60}\n){0,4}? *"
    r"(?P<bibtex>@[a-zA-Z]+\s*\{\s*(?:[^\s,=]*\s*,\s*)[\w-]+\s*=|@(?i:string)\s*\{)"
    r"|\s*(?:<\?xml[^>]*>\s*)?(?P<endnote><xml>\s*<records>)"
)
_JSON = re.compile(r"""\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*\]\s*\Z""")
_CARDS_AND_CUES = re.compile(
    r"\s*(?:(?P<ics>BEGIN:VCALENDAR\s)|(?P<vcf>BEGIN:VCARD\s)"
    r"|(?P<subtitles>WEBVTT\b|\d+ *\n\d+:\d\d:\d\d[,.]\d+ *-->|\[Script Info\]\n))",
    re.IGNORECASE,
)
# What must all be in the first lines of each program's JSON.
_JSON_MARKS = {
    kind: list(map(re.compile, marks))
    for kind, marks in {
        "ipynb": (
            r'\A\s*\{\s*"(?:cells|metadata|nbformat)"',
            r'"cell_type"\s*:',
            r'"(?:cells|worksheets)"\s*:\s*\[',
        ),
        "slack": (r"\A\s*\[", r'"type"\s*:\s*"message"', r'"ts"\s*:\s*"\d{9,}\.\d+"'),
        "telegram": (
            r"\A\s*\{",
            r'\A\s*\{\s*"about"\s*:\s*"[^"]*Telegram|"(?:from|actor)_id"\s*:\s*"(?:user|channel)\d',
            r'"(?:messages|chats|personal_information)"\s*:',
        ),
        "messenger": (
            r'\A\s*\{\s*"(?:participants|messages|title|thread\w+|is_still_participant)"',
            r'"sender_name"\s*:(?s:.*)"timestamp_ms"|"senderName"\s*:|"thread_path"\s*:',
            r'"messages"\s*:\s*\[',
        ),
        "csl": (
            r'\A\s*\[(?!(?s:.*)"(?:text|metadata)"\s*:)',
            r'"(?:date-parts|container-title|family)"\s*:',
            r'"type"\s*:',
        ),
    }.items()
}
_SLACK_LIST = re.compile(r'\s*\[\s*(?:\]|\{\s*"id"\s*:\s*"[UWCGD][A-Z0-9]+")')
_XML_ROOT = re.compile(r"(?:\s|<\?.*?\?>|<!--.*?-->)*+<(?:\w+:)?(\w+)", re.DOTALL)
_HTML = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|head|body|table|meta)\b", re.IGNORECASE)


def signature(head: bytes) -> str | None:
    """Name the binary format that the first bytes announce."""
    found = _SIGNATURE.match(head)
    return found.lastgroup if found else None


def text_kind(entry: Entry, head: bytes) -> str:
    """Name the format of a file that has no signature."""
    text, suffix = entry.head, _suffix(entry.name)
    if is_load_file(head):
        return "dat"
    if suffix == "pdf" and b"%PDF-" in head[:1000]:
        return "pdf"
    if advice := _UNSUPPORTED.get(suffix):
        raise Unreadable(advice)
    named = "eml" if MAILDIR_MESSAGE.search(entry.origin.file) else _SUFFIXES.get(suffix)
    # A stray NUL in a table or a mailbox costs one row, not the file.
    if len(_CONTROLS.findall(text)) > 2 + len(text) // 10 or (not named and "\0" in text.rstrip("\0")):
        kind = None
    else:
        lines = text.replace("\r\n", "\n").replace("\r", "\n")
        kind = (
            _unmistakable(lines, named)
            or _application(entry, lines.lstrip("\ufeff"), named)
            or _likely(text, named)
        )
    if _BINARY.fullmatch(suffix) and (not kind or (kind == "text" and len(set(text.split())) < 12)):
        raise Unreadable(
            f"It is damaged, or is not a .{suffix} file. If it is plain text, pass --format text."
        )
    if not kind:
        raise Unreadable("It is a binary file of a type that is not supported.")
    return kind


def is_load_file(head: bytes) -> bool:
    """Concordance's first line is names between thorns, in UTF-8, UTF-16 or a legacy encoding."""
    return bool(_LOAD_FILE.match(head[:1000].replace(b"\0", b"")))


def names_binary(name: str) -> bool:
    return bool(_BINARY.fullmatch(_suffix(name)))


def empty_kind(entry: Entry) -> str:
    """Name the format of a file that has nothing but its name to go by."""
    suffix = _suffix(entry.name)
    return "binary" if _BINARY.fullmatch(suffix) else _likely("", _SUFFIXES.get(suffix))


def zip_kind(archive: zipfile.ZipFile, name: str) -> str:
    """Name the format of a zip file, which Office documents and e-books are too."""
    members = archive.namelist()
    if "mimetype" in members:
        with archive.open("mimetype") as part:
            stated = part.read(100)
        if kind := next((kind for word, kind in _MEDIA_TYPES.items() if word in stated), None):
            return kind
    if "[Content_Types].xml" in members:
        for start, kind in _PACKAGES.items():
            if any(member.startswith(start) for member in members):
                return kind
        raise Unreadable(_UNSUPPORTED["xps"])
    if advice := _UNSUPPORTED.get(_suffix(name)):
        raise Unreadable(advice)
    return "zip"


def _suffix(name: str) -> str:
    return name.rpartition(".")[2].lower() if "." in name[1:] else ""


def _unmistakable(text: str, named: str | None) -> str | None:
    """Find the formats that no other text starts like."""
    first, _, rest = text.partition("\n")
    if _mail_headers(rest) and (first.strip().isdecimal() or SEPARATOR.match(first.encode())):
        return "emlx" if first.strip().isdecimal() else "mbox"
    if _mail_headers(text) & {"message-id", "mime-version", "received"}:
        return "mbox" if named == "mbox" else "eml"
    if named not in ("markdown", "html", "eml") and (cited := _CITATIONS.match(text[:4000])):
        return cited.lastgroup
    if named != "markdown" and (root := _XML_ROOT.match(text)) and (kind := _flat_office(root[1], text)):
        return kind
    if named != "markdown" and _HTML.match(text) and (named != "xml" or "<html" in text[:1000].lower()):
        return "html"
    if named in (None, "plain", "csv", "xml") and re.match(r"\s*<\?xml\s", text):
        return "html" if re.search(r"<html\b", text[:1000]) else "xml"
    return None


def _application(entry: Entry, text: str, named: str | None) -> str | None:
    """Name the program whose own format a text is in. JSON whose columns were chosen stays a list of records."""
    if named in ("markdown", "html", "jsonl"):
        return None
    if found := _CARDS_AND_CUES.match(text):
        return found.lastgroup
    if (line := WHATSAPP_LINE.match(text)) and (
        re.search(r"(?i)whatsapp|_chat\.txt", entry.origin.file + text[:1000])
        or re.search(r"\d, \d", line[0])
    ):
        return "whatsapp"
    chosen = entry.options.columns() and not entry.options.remembered
    if chosen or not text.lstrip().startswith(("[", "{")):
        return None
    if (
        entry.name in ("users.json", *SLACK_LISTS)
        and entry.beside("users.json")
        and entry.beside("channels.json")
    ):
        return "slack-list" if _SLACK_LIST.match(text) else None
    return next(
        (kind for kind, marks in _JSON_MARKS.items() if all(mark.search(text) for mark in marks)), None
    )


def _flat_office(root: str, text: str) -> str | None:
    """Name the Office format that was saved as one XML file with this root."""
    if root == "document" and (stated := re.search(r'office:mimetype="([^"]*)', text)):
        return next((kind for word, kind in _MEDIA_TYPES.items() if word.decode() in stated[1]), None)
    if root == "package" and "/2006/xmlPackage" in text:
        return "pptx" if "PowerPoint.Show" in text or "ppt/presentation.xml" in text else "docx"
    if root == "Workbook" and "office:spreadsheet" in text:
        return "xls"
    return "docx" if root == "wordDocument" else None


def _likely(text: str, named: str | None) -> str:
    if named not in (None, "plain"):
        return str(named)
    if _is_table(text):
        return "csv"
    if named:
        return "text"
    if SEPARATOR.match(text.partition("\n")[0].encode()):
        return "mbox"
    if _JSON.match(text):
        return "json"
    is_mail = "from" in _mail_headers(text) or text[:24].lower() == "content-type: multipart/"
    return "eml" if is_mail else "text"


def _mail_headers(text: str) -> set[str]:
    block = _HEADER_BLOCK.match(text)
    names = {name.lower() for name in _MAIL_HEADER.findall(block[0])} if block else set()
    return names if len(names) >= 2 else set()


def _is_table(text: str) -> bool:
    """Excel saves "Unicode text" as .txt. Only a header of usual names tells it from prose."""
    first, _, rest = text.lstrip().replace("\r", "\n").partition("\n")
    for separator in "\t;,|":
        cells = first.split(separator, 200)
        if len(cells) > 1 and separator in rest and first[0] not in "{[|" and max(map(len, cells)) < 60:
            roles = {role_of(cell) for cell in cells} - {None}
            if (len(roles) >= 2 and ", " not in first) or citation_columns(cells):
                return True
    return False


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
    """With `defer`, a file that is one document is left for `sources.finished`."""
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
    kind, chosen = signature(head), None if entry.parent else entry.options.format
    is_wide = not kind and (head.startswith(MARKS) or b"\0" in head[:100])
    text = decode(head)[0] if is_wide else head.decode(entry.options.encoding or "utf-8", "replace")
    entry = replace(entry, head=text, stream=stream_of(chain([head], chunks_of(entry.stream))))
    if not head and not (entry.name and (chosen or empty_kind(entry)) in (*_IN_PROCESS, "html")):
        raise Unreadable("It is empty.")
    if kind not in ARCHIVES:
        kind = chosen or kind or text_kind(entry, head)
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
        kind = zip_kind(archive, entry.name)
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
