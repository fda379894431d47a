"""Tells a file's format from its first bytes and its name. Where they disagree, the bytes win."""

import re
import zipfile
from pathlib import PurePosixPath

from indexer.readers.charsets import marked_encoding
from indexer.readers.entry import Entry, Unreadable
from indexer.readers.mbox import SEPARATOR
from indexer.readers.names import role_of

_MAGIC = {
    "gzip": rb"\x1f\x8b\x08",
    "bzip2": rb"BZh[1-9]1AY&SY",
    "xz": rb"\xfd7zXZ\0",
    "zip": rb"PK(?:\x03\x04|\x05\x06)",
    "tar": rb"(?s:.{257})ustar[\0 ][0 ][0\0]",
    "pdf": rb"(?:\xef\xbb\xbf)?\s*%PDF-\d",
    "parquet": rb"PAR1[\0-\x1f]",
    "ole": rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    "pst": rb"!BDN",
    "rtf": rb"\{\\rtf1",
}
_SIGNATURE = re.compile(b"|".join(b"(?P<%s>%s)" % (kind.encode(), magic) for kind, magic in _MAGIC.items()))
_ENDINGS = {
    "markdown": "md markdown", "html": "html htm xhtml", "pdf": "pdf", "docx": "docx", "eml": "eml mht mhtml",
    "mbox": "mbox mbx", "csv": "csv psv", "tsv": "tsv tab", "xlsx": "xlsx xlsm", "json": "json",
    "jsonl": "jsonl ndjson", "parquet": "parquet", "zip": "zip", "tar": "tar",
}  # fmt: skip
_SUFFIXES = {suffix: kind for kind, suffixes in _ENDINGS.items() for suffix in suffixes.split()}
_PLAIN = ("txt", "text", "log")
_ADVICE = {
    "pst ost": "Outlook data files are not supported. Convert it to mbox first: `readpst -r -o OUT FILE`.",
    "doc dot rtf odt pages wpd": "This word processor format is not supported. Save it as .docx or PDF.",
    "xls xlsb ods numbers": "This spreadsheet format is not supported. Save it as .xlsx or CSV.",
    "ppt pptx odp epub xps ps": "This format is not supported. Save it as PDF.",
    "png jpg jpeg gif tif tiff bmp webp heic svg": "Pictures are not read. If it shows text, run OCR on it.",
    "7z rar zst": "This kind of archive is not supported. Unpack it, or pack it as zip or tar.",
}
_UNSUPPORTED = {suffix: advice for suffixes, advice in _ADVICE.items() for suffix in suffixes.split()}
_CONTROLS = re.compile(r"[\x00-\x07\x0e-\x19\x1c-\x1f]")
_HEADER_BLOCK = re.compile(r"(?:[!-9;-~]+:.*\n|[ \t].*\n)+(?:\r?\n|.*\Z)")
_MAIL_HEADER = re.compile(
    r"^(from|subject|date|to|message-id|received|newsgroups):", re.IGNORECASE | re.MULTILINE
)
_JSON = re.compile(r"""\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*\]\s*\Z""")
_HTML = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|head|body)\b", re.IGNORECASE)


def detect(entry: Entry) -> str:
    """One of `options.FORMATS`, or "zip", "tar", "gzip", "bzip2" or "xz"."""
    signature = _SIGNATURE.match(entry.head)
    magic = signature.lastgroup if signature else None
    suffix = PurePosixPath(entry.name).suffix[1:].lower()
    chosen = None if entry.parent else entry.options.format
    if magic in ("gzip", "bzip2", "xz", "tar", "zip"):
        return magic
    if chosen:
        return chosen
    if magic == "ole":
        return _compound_file(entry.head, suffix)
    if advice := _UNSUPPORTED.get(magic or suffix):
        raise Unreadable(advice)
    kind = magic or _SUFFIXES.get(suffix)
    if kind in ("pdf", "docx", "xlsx", "parquet", "zip", "tar"):
        return kind
    text = head_text(entry.head, entry.options.encoding)
    unnamed = not kind and suffix not in _PLAIN
    # A stray NUL in a table or a mailbox costs one row, not the file.
    if len(_CONTROLS.findall(text)) > 2 + len(text) // 10 or (unnamed and "\0" in text.rstrip("\0")):
        raise Unreadable("It is a binary file of a type that is not supported.")
    return kind or _by_content(text, suffix)


def zip_kind(archive: zipfile.ZipFile, name: str) -> str:
    """Office documents are zip files too."""
    members = set(archive.namelist())
    if "[Content_Types].xml" in members and any(member.startswith("word/document") for member in members):
        return "docx"
    if "xl/workbook.xml" in members:
        return "xlsx"
    if advice := _UNSUPPORTED.get(PurePosixPath(name).suffix[1:].lower()):
        raise Unreadable(advice)
    if members & {"[Content_Types].xml", "mimetype"}:
        raise Unreadable(_UNSUPPORTED["pptx"])
    return "zip"


def head_text(head: bytes, encoding: str | None) -> str:
    return head.decode(marked_encoding(head) or encoding or "utf-8", "replace")


def _compound_file(head: bytes, suffix: str) -> str:
    if suffix in ("docx", "xlsx", "xlsm", "pptx"):
        raise Unreadable("It is encrypted, or in an older Office format. Save a copy without a password.")
    if suffix in _UNSUPPORTED:
        raise Unreadable(_UNSUPPORTED[suffix])
    if suffix == "msg" or "__substg1.0_".encode("utf-16-le") in head:
        return "msg"
    raise Unreadable("This older Office format is not supported. Save it as .docx, .xlsx or PDF.")


def _by_content(text: str, suffix: str) -> str:
    if _is_table(text):
        return "csv"
    if suffix in _PLAIN:
        return "text"
    if SEPARATOR.match(text.partition("\n")[0].encode()):
        return "mbox"
    if _JSON.match(text):
        return "json"
    if _HTML.match(text):
        return "html"
    block = _HEADER_BLOCK.match(text)
    names = {name.lower() for name in _MAIL_HEADER.findall(block[0])} if block else set()
    return "eml" if len(names) >= 2 and names & {"from", "message-id", "received"} else "text"


def _is_table(text: str) -> bool:
    """Excel saves "Unicode text" as .txt. Only a header of usual names tells it from prose."""
    first, _, rest = text.lstrip().replace("\r", "\n").partition("\n")
    for separator in "\t;,|":
        cells = first.split(separator, 200)
        if len(cells) > 1 and separator in rest and first[0] not in "{[|" and max(map(len, cells)) < 60:
            roles = {role_of(cell) for cell in cells} - {None}
            if len(roles) >= 2 and ", " not in first:
                return True
    return False
