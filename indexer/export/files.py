"""Writing a command's output file."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

from retrieval.base.drafts import replacing
from retrieval.errors import InvalidInput

# Every control character but tab and the end of a line, in UTF-8.
_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]|\r(?!\n)|\xc2[\x80-\x9f]")


class _Terminal(io.RawIOBase):
    """Documents are other people's text, which must not be able to drive the terminal."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        # Bytes that are no UTF-8 are replaced first, or they could join up into a control character.
        self._stream.write(_CONTROL.sub(b" ", bytes(data).decode(errors="replace").encode()))
        return len(data)


class Pipe(io.RawIOBase):
    """Takes what `zipfile` writes, to be sent on at once."""

    def __init__(self) -> None:
        self.parts: list[bytes] = []

    def write(self, data: Any) -> int:
        self.parts.append(bytes(data))
        return len(data)

    def drained(self) -> list[bytes]:
        parts, self.parts = self.parts, []
        return parts


@contextmanager
def written(path: Path | None) -> Iterator[BinaryIO]:
    """Opened before the work, so that a bad path fails early. A failure leaves any older file as it was."""
    if path is None or str(path) == "-":
        yield cast(BinaryIO, _Terminal(sys.stdout.buffer)) if sys.stdout.isatty() else sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif path.exists() and not path.is_file():  # A device or a pipe must not be replaced.
        with path.open("wb") as stream:
            yield cast(BinaryIO, _Terminal(stream)) if stream.isatty() else stream
    else:
        if not path.parent.is_dir():
            raise InvalidInput(f"{path} cannot be written: there is no folder {path.parent}.")
        with replacing(path.resolve()) as stream:
            yield stream
