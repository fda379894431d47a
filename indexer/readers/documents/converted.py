"""DOC, PPT, RTF and EPUB, through anydoc, with the parts that it leaves out."""

import io
import re
import struct
from collections.abc import Iterator
from typing import Any

from indexer.readers.charsets import tidy
from indexer.readers.containers.wrappers import ENCRYPTED, embedded_objects, packaged, unwrapped
from indexer.readers.documents.items import Extracted
from indexer.readers.documents.pictures import add_pictures
from indexer.readers.entry import Unreadable

_RTF_ASIDES = re.compile(rb"\{\s*(?:\\\*\s*)?\\(?:(?:header|footer)[lrf]?|annotation)(?![a-z])")
_RTF_OBJECT = re.compile(rb"\\objdata\b([\s0-9a-fA-F]+)")
_FIELD_CODE = re.compile("\x13[^\x13\x14\x15]*")
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0e-\x1e]")


def extract_doc(data: bytes, encoding: str | None) -> Extracted:
    found = _converted(data, "doc")
    lines = (" ".join(line.split()) for line in _side_stories(data).split("\n"))
    found.text = "\n".join([found.text, *dict.fromkeys(filter(None, lines))]).strip()
    found.attachments, found.gaps = embedded_objects(data)
    return found


def extract_rtf(data: bytes, encoding: str | None) -> Extracted:
    """Headers, footers and comments are passed off as footnotes, which the converter keeps."""
    found = _converted(_RTF_ASIDES.sub(rb"{\\footnote ", data[data.find(b"{") :]), "rtf")
    found.attachments = [
        _rtf_object(bytes.fromhex(b"".join(h.split()).decode())) for h in _RTF_OBJECT.findall(data)
    ]
    return found


def extract_ppt(data: bytes, encoding: str | None) -> Extracted:
    return _converted(data, "ppt")


def extract_epub(data: bytes, encoding: str | None) -> Extracted:
    return _converted(data, "epub")


def _converted(data: bytes, kind: Any) -> Extracted:
    import anydoc

    try:
        document = anydoc.to_document(data, kind)
    except anydoc.EncryptedError:
        raise Unreadable(ENCRYPTED) from None
    lines = tidy("".join(_text([*document.blocks, *document.notes]))).split("\n")
    found = Extracted("\n".join(filter(None, map(str.strip, lines))))
    found.title = "".join(_text([block for block in document.blocks[:1] if block.kind == "heading"]))
    add_pictures(found, (asset.data for asset in document.assets if asset.media_type.startswith("image/")))
    if kind == "ppt":
        objects = [asset for asset in document.assets if not asset.media_type.startswith("image/")]
        found.attachments = [unwrapped("object", asset.data) for asset in objects]
    return found


def _text(nodes: list[Any]) -> Iterator[str]:
    """Walk anydoc's blocks, inlines, lists and tables, which each hold their children under one of a few names."""
    for node in nodes:
        yield getattr(node, "text", None) or getattr(node, "alt", None) or ""
        yield from _text(getattr(node, "content", None) or getattr(node, "blocks", None) or [])
        if items := getattr(node, "list", None):
            yield from _text(items.items)
        if table := getattr(node, "table", None):
            yield from _text([slot.cell for row in table.grid for slot in row if slot.cell])
        if type(node).__name__ != "Inline" or node.kind == "line_break":
            yield "\n"


def _side_stories(data: bytes) -> str:
    """Return a Word file's headers, comments and text boxes, which follow its body in the piece table ([MS-DOC])."""
    import olefile

    with olefile.OleFileIO(io.BytesIO(data)) as file:
        main = file.openstream("WordDocument").read()
        name = "1Table" if main[11] & 2 else "0Table"
        if not file.exists(name):
            return ""
        table = file.openstream(name).read()
    body, footnotes, headers, _, comments, endnotes = struct.unpack_from("<6i", main, 0x4C)
    at = struct.unpack_from("<I", main, 0x1A2)[0]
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
    rest, size = b"".join(pieces)[2 * (body + footnotes) :], 2 * (headers + comments)
    text = (rest[:size] + rest[size + 2 * endnotes :]).decode("utf-16-le", "replace")
    return tidy(_CONTROLS.sub(" ", _FIELD_CODE.sub("", text)))


def _rtf_object(data: bytes) -> tuple[str, bytes]:
    """An OLE 1 object holds its class, two more names and its data, each after its size."""
    at, fields = 8, []
    for _ in range(4):
        size = int.from_bytes(data[at : at + 4], "little")
        fields.append(data[at + 4 : at + 4 + size])
        at += 4 + size
    return (packaged if fields[0] == b"Package\0" else unwrapped)("object", fields[3])
