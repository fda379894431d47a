"""The other files of a folder or zip, for the formats in which one file refers to others."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import takewhile
from typing import IO

from indexer.readers.streams import chunks_of
from retrieval.settings import limits

Opener = Callable[[], IO[bytes]]
_KEPT = 8


class Neighbours:
    """Only what is listed can be read, so no path in a file leads outside what the user named."""

    def __init__(self, listing: Callable[[], Mapping[str, Opener]]) -> None:
        self._listing = listing
        self._kept: dict[str, bytes] = {}

    @cached_property
    def _openers(self) -> Mapping[str, Opener]:
        return self._listing()

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self._openers:
            found[posixpath.basename(path).casefold()].append(path)
        return found

    def read(self, path: str, most: int | None = None) -> bytes:
        """Return a file, or its first bytes. One that is absent is empty, and one that is too large an error."""
        if path not in self._openers:
            return b""
        data = bytearray()
        stream = self._openers[path]()
        with stream:
            for chunk in chunks_of(stream):
                data += chunk
                if len(data) >= (most or limits().file_bytes + 1):
                    break
        if len(data) > limits().file_bytes:
            raise ValueError(f"{path} is larger than NEARFOLD_MAX_FILE_BYTES")
        return bytes(data[:most])

    def beside(self, place: str, path: str) -> bytes:
        """`read` by the way from another file. Thousands of files may ask for the same one, so it is kept."""
        path = posixpath.normpath(posixpath.join(posixpath.dirname(place), path))
        if path not in self._kept:
            self._kept = dict(list(self._kept.items())[-_KEPT:]) | {path: self.read(path)}
        return self._kept[path]

    def find(self, place: str, written: str) -> str | None:
        """Return the file that a path means, though it was written on Windows and from some other folder.

        That is the one whose path ends most like it, and of those the nearest to `place`.
        """
        wanted = written.strip().replace("\\", "/").casefold().split("/")

        def likeness(path: str) -> tuple[int, int]:
            parts = path.casefold().split("/")
            return _shared(parts[::-1], wanted[::-1]), _shared(parts, place.casefold().split("/"))

        return max(self._by_name.get(wanted[-1], ()), key=likeness, default=None)

    def ending(self, suffix: str) -> list[str]:
        return [path for path in self._openers if path.casefold().endswith(suffix)]


def _shared(one: list[str], other: list[str]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))
