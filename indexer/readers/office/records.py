"""The records of which PPT files, and the drawings in all old Office files, are made ([MS-PPT], [MS-ODRAW])."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

_CONTAINER, _OPTIONS = 0xF, (0xF00B, 0xF122)
# The text of WordArt and watermarks, and alternative text.
_SHAPE_TEXTS = (0x00C0, 0x0381)
_COMPLEX, _DEEPEST = 0x8000, 32


class Record(NamedTuple):
    kind: int
    instance: int
    body: bytes
    within: tuple[int, ...]
    """The kinds of the records around it."""


def records(data: bytes, within: tuple[int, ...] = (), also: tuple[int, ...] = ()) -> Iterator[Record]:
    """Yield the innermost records. Those of the kinds in `also` hold others without saying so."""
    at = 0
    while at + 8 <= len(data):
        flags, kind, size = struct.unpack_from("<HHI", data, at)
        body = data[at + 8 : at + 8 + size]
        if (flags & 0xF == _CONTAINER or kind in also) and len(within) < _DEEPEST:
            yield from records(body, (*within, kind), also)
        else:
            yield Record(kind, flags >> 4, body, within)
        at += 8 + size


def shape_texts(record: Record) -> Iterator[str]:
    """A shape's properties are a table, followed by the values that are too long for it."""
    if record.kind not in _OPTIONS or len(record.body) < 6 * record.instance:
        return
    at = 6 * record.instance
    for number, size in struct.iter_unpack("<HI", record.body[:at]):
        if number & _COMPLEX:
            if number & 0x3FFF in _SHAPE_TEXTS:
                yield record.body[at : at + size].decode("utf-16-le", "replace").rstrip("\0")
            at += size
