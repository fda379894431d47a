"""A file's bytes as a stream of chunks, of lines or of text, and the copy that is kept as its original."""

import codecs
import hashlib
import io
import re
import tempfile
import weakref
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import IO, Any, AnyStr

from indexer.readers.entry import Unreadable
from retrieval.documents.records import Original

CHUNK = 1 << 18
_LONG_RUN = 8
_RUN_BLOCK = 4096
MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
# What programs really save in. With every encoding allowed, a few Western words pass for Icelandic or Hebrew.
_LIKELY = (
    "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp1250", "cp1251", "cp1253",
    "cp1254", "cp1255", "cp1256", "cp874", "koi8-r", "cp866", "mac-roman", "cp850", "gb18030", "big5hkscs",
    "cp932", "euc_jis_2004", "cp949",
)  # fmt: skip
# Labels that in practice stand for a wider character set.
_WIDER = {
    "ascii": "cp1252",
    "iso8859-1": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "shift_jis": "cp932",
    "euc_jp": "euc_jis_2004",
    "euc_kr": "cp949",
    "big5": "cp950",
}
_KANJI_START = re.compile(rb"\x1b\$[B@]")
_JIS_SWITCH = re.compile(rb"\x1b(\$[AB@]|\$\([CD]|\([BIJ])")
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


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


def numbered_lines(stream: IO[AnyStr], limit: int) -> Iterator[tuple[int, AnyStr | None]]:
    """Yield each line with its number. None stands for one that reaches the limit, which is not held.

    A long run of blank lines comes as a few large ones, since a tiny compressed file can hold millions.
    """
    number, blanks = 1, 0
    waiting: deque[AnyStr] = deque()
    while line := waiting.popleft() if waiting else stream.readline(limit):
        blanks = blanks + 1 if line.isspace() else 0
        if len(line) < limit:
            yield number, line
        else:
            while line and line[-1:] not in ("\n", b"\n"):
                line = stream.readline(CHUNK)
            yield number, None
        number += 1
        while (
            blanks >= _LONG_RUN
            and not waiting
            and (block := stream.read(_RUN_BLOCK) + stream.readline(limit))
        ):
            if block.isspace():
                yield number, block
                number += _line_ends(block)
            else:
                waiting.extend(
                    io.StringIO(block, newline="") if isinstance(block, str) else io.BytesIO(block)
                )


def _line_ends(block: AnyStr) -> int:
    if isinstance(block, bytes):
        return block.count(b"\n")
    return block.count("\n") + block.count("\r") - block.count("\r\n")


def original_of(data: bytes, checksum: str, name: str) -> Original:
    return Original(checksum, name, len(data), partial(_slice, data))


def _slice(data: bytes, offset: int, size: int) -> bytes:
    return data[offset : offset + size]


class Spool:
    """A copy of a stream, which lasts for as long as a record refers to it."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._file = tempfile.SpooledTemporaryFile(1 << 22)  # noqa: SIM115 (it is closed with the last record)
        weakref.finalize(self, self._file.close)
        self._error: Exception | None = None
        digest = hashlib.sha256()
        try:
            for chunk in chunks_of(stream):
                digest.update(chunk)
                self._file.write(chunk)
        except Exception as error:
            self._error = error
        self._described = digest.hexdigest(), name, self._file.tell()

    def original(self) -> Original:
        return Original(*self._described, self._read)

    def chunks(self) -> Iterator[bytes]:
        """Give the stream again, with the error that ended it, if one did."""
        yield from (self._read(offset, CHUNK) for offset in range(0, self._described[2], CHUNK))
        if self._error:
            raise self._error

    def _read(self, offset: int, size: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(size)


def guess_encoding(data: bytes, among: Sequence[str] = _LIKELY) -> str:
    """Name the likeliest encoding. Bytes that look like no text are called UTF-8."""
    import chardet

    found = chardet.detect(
        data, include_encodings=among, max_bytes=len(data) + 1, compat_names=False, no_match_encoding=among[0]
    )
    return found["encoding"] or "utf-8"


class Decoder:
    """Chooses at the first chunk that is not ASCII, which in a large table may come late."""

    def __init__(self, encoding: str | None = None) -> None:
        self.notes: list[str] = []
        self._named = encoding
        self._line = 1

    def chunks(self, source: Iterable[bytes]) -> Iterator[str]:
        source = iter(source)
        chunk = next(source, b"")
        self._named = None if chunk.startswith(MARKS) else self._named
        while not self._named and chunk.isascii() and b"\0" not in chunk[:100]:
            yield self._counted(chunk.decode())
            if not (chunk := next(source, b"")):
                return
        chunk += b"".join(islice(source, 1))
        encoding = self._named or guess_encoding(chunk[: 1 << 19])
        if not self._named and not encoding.startswith("utf"):
            self.notes.append(f"Not UTF-8; read as {encoding}. If letters look wrong, pass --encoding.")
        decoder = codecs.getincrementaldecoder(encoding)()
        for data in chain([chunk], source, [b""]):
            yield self._counted(self._decode(decoder, encoding, data))

    def _counted(self, text: str) -> str:
        self._line += text.count("\n")
        return text

    def _decode(self, decoder: codecs.IncrementalDecoder, encoding: str, data: bytes) -> str:
        state = decoder.getstate()
        try:
            return decoder.decode(data, final=not data)
        except UnicodeDecodeError as error:
            line = self._line + error.object.count(b"\n", 0, error.start)
        if self._named:
            raise Unreadable(f"The text is not valid {encoding}. Name its encoding with --encoding.", line)
        self.notes.append(
            f"Bytes that are not {encoding}, first on line {line}, became \ufffd. See --encoding."
        )
        decoder.setstate(state)
        decoder.errors = "replace"
        return decoder.decode(data, final=not data)


def decode(data: bytes, encoding: str | None = None, declared: str | None = None) -> tuple[str, list[str]]:
    """Return the text and what to tell the user. `declared` is the file's own claim, which is often wrong."""
    if not encoding and _KANJI_START.search(data) and data.isascii():
        return _from_jis(data), []
    if declared and not encoding and not data.startswith(MARKS):
        with suppress(LookupError, ValueError):
            name = codecs.lookup(declared).name
            if not name.startswith(("utf-16", "utf-32")) and (
                data.isascii() or guess_encoding(data) != "utf-8"
            ):
                return data.decode(_WIDER.get(name, name)), []
    decoder = Decoder(encoding)
    return "".join(decoder.chunks([data])), decoder.notes


def _from_jis(data: bytes) -> str:
    """Decode ISO-2022-JP as Windows writes it, with the circled digits and other rows that Python's codec refuses."""
    first, *rest = _JIS_SWITCH.split(data)
    parts = [first.decode()]
    for switch, run in zip(rest[::2], rest[1::2], strict=True):
        if switch in (b"$B", b"$@"):
            parts.append(re.sub(rb"[!-~]{2}", _shifted, run).decode("cp932", "replace"))
        elif switch == b"(I":
            parts.append(
                bytes(byte | 0x80 if byte > 0x20 else byte for byte in run).decode("cp932", "replace")
            )
        else:
            parts.append((b"\x1b" + switch + run).decode("iso2022_jp_2", "replace"))
    return "".join(parts)


def _shifted(pair: re.Match[bytes]) -> bytes:
    """Return the same character in Shift JIS, which puts two rows behind each first byte."""
    row, cell = pair[0]
    second = cell + (0x1F + (cell >= 0x60) if row % 2 else 0x7E)
    return bytes([(row + 1) // 2 + (0x70 if row < 0x5F else 0xB0), second])


def tidy(text: str) -> str:
    """Leave one kind of line end, no form feed to pass for a page's end, no NUL, and no terminal colours."""
    if "\x1b" in text:
        text = _COLOURS.sub("", text)
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\f", "\n").replace("\0", "")
