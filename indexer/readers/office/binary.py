"""DOC and PPT. The converter gives the body, and the file's own streams show what it left out."""

import io
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from indexer.readers.containers.wrappers import ENCRYPTED, embedded_objects, unwrapped
from indexer.readers.documents.items import Extracted
from indexer.readers.entry import Missing, Unreadable
from indexer.readers.office import libreoffice
from indexer.readers.office.converter import converted
from indexer.readers.office.fields import field_parts
from indexer.readers.office.leftovers import set_aside, with_leftovers, words_in
from indexer.readers.office.open_xml import extract_docx
from indexer.readers.office.properties import describe_compound
from indexer.readers.office.records import Record, records, shape_texts
from indexer.readers.streams import tidy
from retrieval.settings import limits

_WORD_97, _IS_ENCRYPTED = 0xA5EC, 0x100
_INNERMOST_FIELD = re.compile("\x13([^\x13\x14\x15]*)(?:\x14([^\x13\x15]*))?\x15")
_CONTROLS = {
    **dict.fromkeys(range(0x20), " "),
    **dict.fromkeys(b"\r\7\v\f", "\n"),
    0x1E: "-",
    0x1F: "",
    5: "",
}
# Where the header of a Word file says that its comments' authors, its pieces of text and its drawings are ([MS-DOC]).
_AUTHORS, _PIECES, _DRAWINGS = 0x1BA, 0x1A2, 0x22A
# Record types of [MS-PPT].
_TEXT_KIND, _WIDE_TEXT, _NARROW_TEXT, _STRING, _OBJECT, _TAG_DATA = 3999, 4000, 4008, 4026, 4113, 5003
_MASTER, _COMMENT, _LINK, _MARGINS, _PLACEHOLDER, _SHAPE_DATA = 1016, 12000, 4055, 4057, 3011, 0xF00A
_FREE_TEXT = 4


@dataclass
class _Stories:
    body: str = ""
    rest: list[str] = field(default_factory=list)
    """Headers, comments, text boxes, link targets and the texts of drawings."""
    commenters: list[str] = field(default_factory=list)


def extract_doc(data: bytes, encoding: str | None) -> Extracted:
    if (stories := _stories(data)) is None:
        if found := _through_libreoffice(data):
            return found
        if libreoffice.program():
            raise Unreadable("This version of Word's format is not supported. Save it as .docx.")
        raise Missing(f"It is older than Word 97, which is not supported. {libreoffice.ADVICE}")
    found = converted(data, "doc")
    found.attachments, unread = embedded_objects(data)
    known = words_in(found.text)
    lacking = [line for line in stories.body.split("\n") if not known.issuperset(words_in(line))]
    if (lacking or unread) and (whole := _through_libreoffice(data)):
        found, lacking = whole, []
    elif unread:
        found.gaps.append(f"{len(unread)} of its embedded objects were not read. {libreoffice.ADVICE}")
        found.retry = not libreoffice.program()
    found.text = with_leftovers(found.text, [*lacking, *stories.rest])
    set_aside(found, comment_authors=stories.commenters)
    describe_compound(found, data)
    return found


def _through_libreoffice(data: bytes) -> Extracted | None:
    newer = libreoffice.converted(data, "doc", "docx")
    return extract_docx(newer, None) if newer else None


def _stories(data: bytes) -> _Stories | None:
    """Return all the characters of a Word file, or None if it is of a version before Word 97."""
    import olefile

    with olefile.OleFileIO(io.BytesIO(data)) as file:
        main = file.openstream("WordDocument").read()
        version, flags = struct.unpack_from("<H8xH", main)
        if flags & _IS_ENCRYPTED:
            raise Unreadable(ENCRYPTED)
        name = "1Table" if flags & 0x200 else "0Table"
        if version != _WORD_97 or not file.exists(name):
            return None
        table = file.openstream(name).read()

    def part(place: int) -> bytes:
        start, size = struct.unpack_from("<II", main, place)
        return bytes(table[start : start + size])

    characters, stories = _characters(main, part(_PIECES)), _Stories()
    body, footnotes, headers, _, comments, endnotes = struct.unpack_from("<6i", main, 0x4C)
    margins, boxes = 2 * (body + footnotes), 2 * (body + footnotes + headers + comments)
    stories.body = _shown(characters[:margins], stories.rest)
    stories.rest.insert(
        0, _shown(characters[margins:boxes] + characters[boxes + 2 * endnotes :], stories.rest)
    )
    stories.rest += _drawn_texts(part(_DRAWINGS))
    authors, at = part(_AUTHORS), 0
    while size := 2 * int.from_bytes(authors[at : at + 2], "little"):
        stories.commenters.append(tidy(authors[at + 2 : at + 2 + size].decode("utf-16-le", "replace")))
        at += 2 + size
    return stories


def _characters(main: bytes, table: bytes) -> bytes:
    """Put the pieces of the text in their order, as UTF-16."""
    at = 0
    while table[at] == 1:
        at += 3 + struct.unpack_from("<H", table, at + 1)[0]
    count = (struct.unpack_from("<I", table, at + 1)[0] - 4) // 12
    ends = struct.unpack_from(f"<{count + 1}I", table, at + 5)
    pieces = []
    for number in range(count):
        place = struct.unpack_from("<I", table, at + 5 + 4 * len(ends) + 8 * number + 2)[0]
        size = ends[number + 1] - ends[number]
        if place >> 30:
            start = (place & 0x3FFFFFFF) // 2
            pieces.append(main[start : start + size].decode("cp1252", "replace").encode("utf-16-le"))
        else:
            pieces.append(main[place : place + 2 * size])
    return b"".join(pieces)


def _shown(characters: bytes, asides: list[str]) -> str:
    """Replace each field by its result."""

    def result(found: re.Match[str]) -> str:
        shown, aside = field_parts(found[1])
        asides.append(aside)
        return shown + (found[2] or "")

    text, count = characters.decode("utf-16-le", "replace"), 1
    while count:
        text, count = _INNERMOST_FIELD.subn(result, text)
    return text.translate(_CONTROLS)


def _drawn_texts(data: bytes) -> Iterator[str]:
    """A Word file's drawings are one record, and then one after a byte for the body and for the headers."""
    at = 0
    while at + 8 <= len(data):
        end = at + 8 + struct.unpack_from("<I", data, at + 4)[0]
        yield from (text for record in records(data[at:end]) for text in shape_texts(record))
        at = end + 1


def extract_ppt(data: bytes, encoding: str | None) -> Extracted:
    import olefile

    with olefile.OleFileIO(io.BytesIO(data)) as file:
        if file.exists("EncryptedSummary"):
            raise Unreadable(ENCRYPTED)
        stream = file.openstream("PowerPoint Document").read()
    found, is_prompt = converted(data, "ppt"), False
    texts: list[str] = []
    commenters: list[str] = []
    objects: list[tuple[str, bytes]] = []
    for record in records(stream, also=(_TAG_DATA,)):
        around = record.within[-1] if record.within else 0
        texts += shape_texts(record)
        if record.kind == _SHAPE_DATA:
            is_prompt = False
        elif record.kind == _PLACEHOLDER:
            # The first six kinds of placeholder are the masters' own, which hold prompts.
            is_prompt = 1 <= int.from_bytes(record.body[4:5], "little") <= 6
        elif record.kind == _TEXT_KIND and _MASTER in record.within:
            is_prompt = int.from_bytes(record.body, "little") != _FREE_TEXT
        elif record.kind in (_WIDE_TEXT, _NARROW_TEXT) and not (is_prompt and around >= 0xF000):
            texts.append(
                record.body.decode("latin-1" if record.kind == _NARROW_TEXT else "utf-16-le", "replace")
            )
        elif record.kind == _STRING and around in (_COMMENT, _LINK, _MARGINS):
            own = tidy(record.body.decode("utf-16-le", "replace"))
            (commenters if (around, record.instance) == (_COMMENT, 0) else texts).append(own)
        elif record.kind == _OBJECT:
            objects += _stored_object(record)
    found.text = with_leftovers(found.text, (text.translate(_CONTROLS) for text in texts))
    found.attachments = list(dict.fromkeys(objects)) or found.attachments
    set_aside(found, comment_authors=commenters)
    describe_compound(found, data)
    return found


def _stored_object(record: Record) -> Iterator[tuple[str, bytes]]:
    """PowerPoint does not finish the compressed stream, so only a decompressor that is fed in parts accepts it."""
    with suppress(zlib.error):
        packed = record.instance == 1
        data = (
            zlib.decompressobj().decompress(record.body[4:], limits().file_bytes) if packed else record.body
        )
        if "_VBA_PROJECT".encode("utf-16-le") not in data or "Workbook".encode("utf-16-le") in data:
            yield unwrapped("object", data)
