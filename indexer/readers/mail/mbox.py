"""A mailbox, one message at a time. The standard library's reader needs a file that it can seek in."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import IO

from indexer.readers.charsets import MARKS, Decoder
from indexer.readers.entry import Abandoned, Entry, Found, Unreadable, past_limit, skip_for
from indexer.readers.mail.message import read_message
from indexer.readers.streams import chunks_of, numbered_lines, stream_of
from retrieval.errors import NearfoldError
from retrieval.settings import limits

# Not every writer escapes body lines that begin with "From ", so the rest of the line must fit too.
SEPARATOR = re.compile(
    rb"From (?:.{0,200}\s(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? .{3,20}\d:\d\d"
    rb"|(?:\S+@\S+|-|MAILER-DAEMON)(?:\s*$| .{6,20}\d:\d\d:\d\d)"
    rb"|\s*$)"
)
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


def _messages(entry: Entry) -> Iterator[tuple[int, bytes | None]]:
    limit = limits().file_bytes
    start, size, data = 1, 0, bytearray()
    for number, line in numbered_lines(_with_plain_lines(entry), limit):
        if line and line.startswith(b"From ") and (number == 1 or SEPARATOR.match(line)):
            yield start, bytes(data) if size <= limit else None
            start, size, data = number, 0, bytearray()
            continue
        size += len(line) if line else limit + 1
        if line and size <= limit:
            data += line
    yield start, bytes(data) if size <= limit else None
