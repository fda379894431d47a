"""Plain text."""

from indexer.readers.documents.items import Extracted
from indexer.readers.entry import Unreadable
from indexer.readers.streams import decode, tidy


def extract(data: bytes, encoding: str | None) -> Extracted:
    text, notes = decode(data, encoding)
    # Old editors pad with NUL or end with Ctrl-Z.
    text = text.rstrip("\0\x1a").removeprefix("\ufeff")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise Unreadable("It holds a NUL character, so it is binary or damaged.", line)
    return Extracted(tidy(text), notes=notes)
