"""RTF. The converter keeps only the body and footnotes, so the rest is rewritten as those before it runs."""

import re
from array import array
from collections.abc import Iterator

from indexer.readers.containers.wrappers import packaged, unwrapped
from indexer.readers.documents.items import Extracted
from indexer.readers.office.converter import converted
from indexer.readers.office.leftovers import set_aside
from indexer.readers.office.properties import describe

_ASIDES = re.compile(rb"\{\s*(?:\\\*\s*)?\\(?:(?:header|footer)[lrf]?|annotation)(?![a-z])")
# `\*` marks a group that a reader may skip only where it opens the group. Writers also put it before a style.
_STRAY_STAR = re.compile(rb"(\{\s*\\\*|\\\\)|\\\*")
_OBJECT = re.compile(rb"\\objdata\b([\s0-9a-fA-F]+)")
# The content of a group that holds no other, but for the short ones around a Unicode character.
_CONTENT = rb"((?:[^{}\\]|\\.|\{(?:[^{}\\]|\\.)*+\})*+)"
_PROPERTY = re.compile(
    rb"\{\s*(?:\\\*\s*)?\\(title|subject|author|operator|keywords|doccomm|company|category|manager|atnauthor)\b ?"
    + _CONTENT,
    re.DOTALL,
)
_CUSTOM = re.compile(
    rb"\{\\propname ?%s\}\s*\\proptype\d+\s*\{\\staticval ?%s" % (_CONTENT, _CONTENT), re.DOTALL
)
_SHAPE_TEXT = re.compile(rb"\{\\sn (?:gtextUNICODE|wzDescription)\}\s*\{\\sv ?" + _CONTENT, re.DOTALL)
_RUBY = re.compile(
    rb"\{\\\*\\fldinst[^{}]{0,80}\{?[^{}]{0,200}?EQ \\\\\*.{0,300}?\\\\up ?\d+\((.{0,900}?)\)[,;](.{0,900}?)\)",
    re.DOTALL,
)
_CREATED = re.compile(rb"\\creatim\\yr(\d{4})\\mo(\d\d?)\\dy(\d\d?)")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_CODE_PAGE = re.compile(rb"\\ansicpg\d+")
_BETWEEN, _BETWEEN_ESCAPED = "\u2561", rb"{\uc0\u9569 }"


def extract(data: bytes, encoding: str | None) -> Extracted:
    data = _STRAY_STAR.sub(lambda found: found[1] or b"", _escaped(data[data.find(b"{") :]))
    data = _RUBY.sub(_ruby, _ASIDES.sub(rb"{\\footnote ", data))
    drawn = b"".join(rb"\par{%s}" % text for text in dict.fromkeys(_SHAPE_TEXT.findall(data)))
    end = data.rfind(b"}")
    found = converted(data[:end] + drawn + data[end:] if drawn else data, "rtf")
    found.attachments = [
        _object(bytes.fromhex(b"".join(one.split()).decode())) for one in _OBJECT.findall(data)
    ]
    stated = [(name.decode(), value) for name, value in _PROPERTY.findall(data)]
    custom = [part for pair in _CUSTOM.findall(data) for part in pair]
    texts = list(_texts(data, [value for _, value in stated] + custom))
    pairs = list(zip((name for name, _ in stated), texts, strict=False))
    if created := _CREATED.search(data):
        pairs.append(("created", "{}-{:02}-{:02}".format(*map(int, created.groups()))))
    describe(found, pairs, zip(texts[len(stated) :: 2], texts[len(stated) + 1 :: 2], strict=False))
    set_aside(found, comment_authors=(value for name, value in pairs if name == "atnauthor"))
    return found


def _escaped(data: bytes) -> bytes:
    """RTF has no place for UTF-8, but scripts that fill in a template write it anyway."""
    try:
        text = "" if data.isascii() or b"\\bin" in data else data.decode()
    except UnicodeDecodeError:
        return data
    return _NOT_ASCII.sub(_escapes, text).encode() or data


def _escapes(letters: re.Match[str]) -> str:
    units = array("h", letters[0].encode("utf-16")[2:])
    return "{\\uc0" + "".join(f"\\u{unit} " for unit in units) + "}"


def _ruby(found: re.Match[bytes]) -> bytes:
    """Put a word with a reading above it in front of its field, and the reading in a footnote."""
    reading, word = (re.sub(rb"(?<!\\)[{}]", b"", part) for part in found.groups())
    return rb"{\fldrslt{%s}{\footnote %s}}%s" % (word, reading, found[0])


def _texts(data: bytes, values: list[bytes]) -> Iterator[str]:
    """Decode short pieces of a file in one call of the converter, which knows its escapes and code pages."""
    if all(value.isascii() and b"\\" not in value and b"{" not in value for value in values):
        return (value.decode().strip() for value in values)
    page = b"".join(_CODE_PAGE.findall(data[:200]))
    body = b"".join(b"%s{%s}" % (_BETWEEN_ESCAPED, value) for value in values)
    return map(str.strip, converted(rb"{\rtf1\ansi%s %s}" % (page, body), "rtf").text.split(_BETWEEN)[1:])


def _object(data: bytes) -> tuple[str, bytes]:
    """An OLE 1 object holds its class, two more names and its data, each after its size."""
    at, fields = 8, []
    for _ in range(4):
        size = int.from_bytes(data[at : at + 4], "little")
        fields.append(data[at + 4 : at + 4 + size])
        at += 4 + size
    return (packaged if fields[0] == b"Package\0" else unwrapped)("object", fields[3])
