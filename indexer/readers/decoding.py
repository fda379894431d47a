"""Bytes to text, saying so whenever the encoding was a guess."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from indexer.readers.charsets import guess_encoding, marked_encoding
from indexer.readers.entry import Unreadable

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_STRAY = "nearfold-stray"
# Labels that in practice stand for a wider character set.
_WIDER = {
    "ascii": "cp1252",
    "iso8859-1": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "shift_jis": "cp932",
}


def _as_western(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeDecodeError):
        raise error
    byte = error.object[error.start : error.start + 1]
    return byte.decode("cp1252", "ignore") or byte.decode("latin-1"), error.start + 1


codecs.register_error(_STRAY, _as_western)


class Decoder:
    """Chooses at the first chunk that is not ASCII, which in a large table may come late."""

    def __init__(self, encoding: str | None = None) -> None:
        self.notes: list[str] = []
        self._encoding = encoding
        self._guessed = False
        self._line = 1

    def chunks(self, source: Iterable[bytes]) -> Iterator[str]:
        source = iter(source)
        chunk = next(source, b"")
        self._encoding = marked_encoding(chunk) or self._encoding
        while not self._encoding and chunk.isascii():
            yield self._counted(chunk.decode())
            if not (chunk := next(source, b"")):
                return
        if not self._encoding:
            chunk += b"".join(islice(source, 4))
            self._encoding, self._guessed = guess_encoding(chunk), True
            if self._encoding != "utf-8":
                self.notes.append(
                    f"Not UTF-8; read as {self._encoding}. If letters look wrong, pass --encoding."
                )
        decoder = codecs.getincrementaldecoder(self._encoding)()
        for data in chain([chunk], source, [b""]):
            yield self._counted(self._decode(decoder, data))

    def _counted(self, text: str) -> str:
        self._line += text.count("\n")
        return text

    def _decode(self, decoder: codecs.IncrementalDecoder, data: bytes) -> str:
        state = decoder.getstate()
        try:
            return decoder.decode(data, final=not data)
        except UnicodeDecodeError as error:
            line = self._line + error.object.count(b"\n", 0, error.start)
            if self._encoding != "utf-8-sig" and not (
                self._guessed and self._encoding in ("utf-8", "cp1252")
            ):
                reason = f"The text is not valid {self._encoding}. Name its encoding with --encoding."
                raise Unreadable(reason, line) from None
        if self._encoding != "cp1252":
            self.notes.append(f"Bytes that are not UTF-8, first on line {line}, were read as cp1252.")
        decoder.setstate(state)
        decoder.errors = _STRAY
        return decoder.decode(data, final=not data)


def decode(data: bytes, encoding: str | None = None, declared: str | None = None) -> tuple[str, list[str]]:
    """The text and what to tell the user. `declared` is the file's own claim, which is often wrong."""
    if declared and not encoding and not marked_encoding(data):
        text = _as_declared(data, declared)
        if text is not None:
            return text, []
    decoder = Decoder(encoding)
    return "".join(decoder.chunks([data])), decoder.notes


def _as_declared(data: bytes, declared: str) -> str | None:
    try:
        name = codecs.lookup(declared).name
        # Other text is almost never valid UTF-8 by chance, and real UTF-16 was recognised before.
        if name.startswith(("utf-16", "utf-32")) or (not data.isascii() and guess_encoding(data) == "utf-8"):
            return None
        return data.decode(_WIDER.get(name, name))
    except (LookupError, ValueError):
        return None


def tidy(text: str) -> str:
    """One kind of line end, no form feed to pass for a page's end, no NUL, and no terminal colours."""
    if "\x1b" in text:
        text = _COLOURS.sub("", text)
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\f", "\n").replace("\0", "")
