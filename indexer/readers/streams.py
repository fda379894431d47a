"""Byte streams made from chunks, and lines of bounded length."""

import io
from collections.abc import Iterable, Iterator
from typing import IO, Any, AnyStr

CHUNK = 1 << 18


class _ChunkReader(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(rest))
        buffer[:size] = rest[:size]
        self._rest = rest[size:]
        return size


def stream_of(chunks: Iterable[bytes]) -> IO[bytes]:
    return io.BufferedReader(_ChunkReader(chunks), 1 << 16)


def chunks_of(stream: IO[bytes] | io.BufferedIOBase) -> Iterator[bytes]:
    """By `read1` where there is one, so that what precedes the damage in a truncated file still arrives."""
    read = stream.read1 if isinstance(stream, io.BufferedIOBase) else stream.read
    while chunk := read(CHUNK):
        yield chunk


def bounded_lines(stream: IO[AnyStr], limit: int) -> Iterator[AnyStr | None]:
    """None stands for a line that reaches the limit, which is passed over without being held."""
    while line := stream.readline(limit):
        if len(line) < limit:
            yield line
            continue
        while line and line[-1:] not in ("\n", b"\n"):
            line = stream.readline(CHUNK)
        yield None
