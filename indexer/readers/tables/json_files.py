"""JSON Lines and JSON. People name each as the other, so the first line decides."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson

from indexer.readers.entry import Entry, Read, Unreadable, record_limit
from indexer.readers.streams import Decoder, chunks_of, numbered_lines, stream_of
from indexer.readers.tables.header import listed, role_of
from indexer.readers.tables.json_dates import with_dates
from indexer.readers.tables.json_keys import KeyMapper
from indexer.readers.tables.json_scanner import ExactDecoder, Scanner, TooLong, invalid_json
from retrieval.documents.records import Notice, Origin, Skip

_DIGITS = bytes.maketrans(b"123456789", b"0" * 9)
_LONG_NUMBER = b"0" * 19
_TWO_OBJECT_LINES = re.compile(r"\}[ \t\r]*\n\s*\{")
_VALUE_START = re.compile(r"[^\s\ufeff,]")
_WRAPPERS = frozenset({"documents", "docs", "data", "items", "records", "results", "rows", "value"})


def read(entry: Entry, kind: str) -> Iterator[Read]:
    return with_dates(entry, _read(entry, kind))


def _read(entry: Entry, kind: str) -> Iterator[Read]:
    decoder, exact, mapper = Decoder(entry.options.encoding), ExactDecoder(), KeyMapper(entry.options)
    chunks = decoder.chunks(chunks_of(entry.stream))
    values = _lines(chunks, exact) if _is_lines(entry, kind) else _values(Scanner(chunks, exact))
    source, file = entry.origin.source, entry.origin.file
    try:
        for line, value in values:
            if isinstance(value, Unreadable):
                yield Skip(entry.at(line), str(value))
            elif isinstance(value, _Wrapper):
                yield Notice(entry.at(line), f"Read the documents under {listed([value])}, and nothing else.")
            else:
                yield from mapper.items(value, Origin(source, file, line))
    except Unreadable as error:
        yield Skip(entry.at(error.line), str(error))
    yield from (Notice(entry.origin, note) for note in decoder.notes)
    if exact.met_nan:
        yield Notice(entry.origin, "NaN and Infinity are not JSON; read as null.")


class _Wrapper(str):
    """The key under which an object holds its documents."""


def _is_lines(entry: Entry, kind: str) -> bool:
    text = entry.head.lstrip()
    first, _, rest = text.partition("\n")
    first = first.rstrip()
    if text.startswith("["):
        return kind == "jsonl" and first.endswith("]") and bool(rest.strip()) and not first.endswith("}]")
    if kind == "jsonl":
        return first != "{" or rest.startswith("{")
    return first.endswith("}") and bool(_TWO_OBJECT_LINES.match(text, len(first) - 1))


def _lines(chunks: Iterator[str], exact: ExactDecoder) -> Iterator[tuple[int, Any]]:
    stream = stream_of(chunk.encode() for chunk in chunks)
    for number, line in numbered_lines(stream, record_limit()):
        if line is None:
            yield number, TooLong(number)
            continue
        if line.isspace():
            continue
        try:
            if _LONG_NUMBER not in line.translate(_DIGITS):
                yield number, orjson.loads(line)
                continue
        except orjson.JSONDecodeError:
            pass
        yield from ((number, value) for value in _odd_line(line.decode(), exact))


def _odd_line(line: str, exact: ExactDecoder) -> Iterator[Any]:
    """Files joined by `cat` leave a byte-order mark, or two objects, on one line."""
    end = 0
    line = line.rstrip(" \t\r\n\x1a,")
    try:
        while start := _VALUE_START.search(line, end):
            value, end = exact.raw_decode(line, start.start())
            if not isinstance(value, dict) and end < len(line):
                exact.decode(line)
            yield value
    except (ValueError, RecursionError) as error:
        yield Unreadable(invalid_json(error))


def _values(scanner: Scanner) -> Iterator[tuple[int, Any]]:
    if scanner.peek() == "{" and (wrapper := _wrapper_keys(scanner)):
        yield from _wrapped(scanner, wrapper)
    while start := scanner.peek():
        if start == "[":
            yield from _elements(scanner)
        else:
            yield scanner.line, scanner.value()
        scanner.accept(",")


def _elements(scanner: Scanner) -> Iterator[tuple[int, Any]]:
    scanner.expect("[")
    position = 0
    while not scanner.accept("]"):
        position += 1
        # In an array that is all on one line, only the position tells which record is meant.
        yield position if scanner.line == 1 else scanner.line, scanner.value()
        if scanner.peek() != "]":
            scanner.expect(",")


def _wrapper_keys(scanner: Scanner) -> frozenset[str]:
    """The keys to look under, if the next object is not a document but holds some, as an API's reply does."""
    with suppress(TooLong):
        outer = scanner.value(keep=True)
        lists = [
            k for k, v in outer.items() if isinstance(v, list) and all(isinstance(e, dict) for e in v[:9])
        ]
        if any(role_of(key) in ("id", "text") for key in outer if key not in lists):
            return frozenset()
        holding_text = (k for k in lists if outer[k] and any(role_of(key) == "text" for key in outer[k][0]))
        return _WRAPPERS.intersection(lists) or frozenset(holding_text)
    return _WRAPPERS


def _wrapped(scanner: Scanner, keys: frozenset[str]) -> Iterator[tuple[int, Any]]:
    line, found = scanner.line, False
    scanner.expect("{")
    while not scanner.accept("}"):
        key = scanner.value()
        scanner.expect(":")
        if isinstance(key, str) and key in keys and scanner.peek() == "[":
            found = True
            yield scanner.line, _Wrapper(key)
            yield from _elements(scanner)
        else:
            scanner.value()
        scanner.accept(",")
    if not found:
        raise TooLong(line)
