"""Tells a file's format from its content. Its name only decides between kinds of text that look alike."""

import re
import zipfile

from indexer.readers.entry import MAILDIR_MESSAGE, Entry, Unreadable
from indexer.readers.tables.names import citation_columns, role_of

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
