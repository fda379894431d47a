"""A mailbox, one message at a time. The standard library's reader needs a file that it can seek in."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import IO

from indexer.readers.entry import Abandoned, Entry, Found, Unreadable, past_limit, skip_for
from indexer.readers.formats import SEPARATOR
from indexer.readers.mail.message import read_message
from indexer.readers.streams import MARKS, Decoder, chunks_of, numbered_lines, stream_of
from retrieval.errors import NearfoldError
from retrieval.settings import limits

_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:>From .*\n)?[!-9;-~]+:")
_HEADERS_END = re.compile(rb"\n\r?\n")
_LENGTH = re.compile(rb"^Content-Length: *(\d{1,12})\s*$", re.IGNORECASE | re.MULTILINE)
_MOST_QUOTED = 200
_ESCAPED = re.compile(rb"^>(>*From )", re.MULTILINE)


def read(entry: Entry) -> Iterator[Found]:
    for line, data in _messages(entry):
        try:
            if data is None:
                raise Unreadable(f"The message has more bytes than {past_limit('file_bytes')}.")
            if data.strip():
                yield from read_message(
                    replace(entry, origin=entry.at(line)), _ESCAPED.sub(rb"\1", data), "mbox"
                )
        except (Abandoned, NearfoldError):
            raise
        except Exception as error:
            yield skip_for(entry.at(line), error)


def _with_plain_lines(entry: Entry) -> IO[bytes]:
    """Messages each have their own encoding, unless an editor saved the whole file with a byte-order mark."""
    start = entry.stream.read(100)
    chunks: Iterator[bytes] = chain([start], chunks_of(entry.stream))
    if start.startswith(MARKS) or b"\0" in start:
        chunks = (text.encode() for text in Decoder().chunks(chunks))
    if "\r" in entry.head and "\n" not in entry.head:
        chunks = (chunk.replace(b"\r", b"\n") for chunk in chunks)
    return stream_of(chunks)


@dataclass
class _Piece:
    """What stands between two lines that look like separators."""

    line: int
    separator: bytes = b""
    data: bytearray = field(default_factory=bytearray)
    size: int = 0

    def absorb(self, other: "_Piece") -> None:
        self.size += len(other.separator) + other.size
        if self.size <= limits().file_bytes:
            self.data += other.separator + other.data

    def shortfall(self) -> int:
        """Return how many more bytes its Content-Length promises."""
        headers = _HEADERS_END.search(self.data)
        stated = headers and _LENGTH.search(self.data, 0, headers.end())
        return int(stated[1]) - (self.size - headers.end()) if headers and stated else 0


def _messages(entry: Entry) -> Iterator[tuple[int, bytes | None]]:
    """A Content-Length is often wrong, so it counts only where it ends at a separator or at the file's end."""
    pieces = _pieces(entry)
    ahead: deque[_Piece] = deque()
    while piece := ahead.popleft() if ahead else next(pieces, None):
        lacking, taken = piece.shortfall(), 0
        while 0 < lacking <= limits().file_bytes and taken < _MOST_QUOTED:
            ahead.extend(islice(pieces, taken == len(ahead)))
            if taken == len(ahead):
                break
            lacking -= len(ahead[taken].separator) + ahead[taken].size
            taken += 1
        # The empty line before a separator may or may not be counted.
        for _ in range(taken if -2 <= lacking <= 0 else 0):
            piece.absorb(ahead.popleft())
        yield piece.line, bytes(piece.data) if piece.size <= limits().file_bytes else None


def _pieces(entry: Entry) -> Iterator[_Piece]:
    """A message starts with a header, so a piece that does not is more of the body before it."""
    earlier = None
    for piece in _cut(entry):
        if earlier and earlier.size and piece.data.strip() and not _HEADER.match(piece.data):
            earlier.absorb(piece)
            continue
        yield from filter(None, [earlier])
        earlier = piece
    yield from filter(None, [earlier])


def _cut(entry: Entry) -> Iterator[_Piece]:
    limit, piece = limits().file_bytes, _Piece(1)
    for number, line in numbered_lines(_with_plain_lines(entry), limit):
        if line and line.startswith(b"From ") and (number == 1 or SEPARATOR.match(line)):
            yield piece
            piece = _Piece(number, line)
            continue
        piece.size += len(line) if line else limit + 1
        if line and piece.size <= limit:
            piece.data += line
    yield piece
