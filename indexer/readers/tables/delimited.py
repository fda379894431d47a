"""CSV and TSV, with whatever separator the spreadsheet chose."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

from indexer.readers.entry import Entry, Read, Unreadable, past_limit, record_limit
from indexer.readers.streams import Decoder, chunks_of, numbered_lines, stream_of
from indexer.readers.tables.cells import EXPORT_HEADER
from indexer.readers.tables.header import Row, citation_columns, role_of
from indexer.readers.tables.table import Table, read_table
from retrieval.documents.records import Notice

_SEPARATORS = ",;\t|"
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*\s*\Z', re.IGNORECASE)
_FENCE = re.compile(r"\s*```+ ?\w*\s*")
Line = tuple[int, str | None]


def read(entry: Entry, likely: str) -> Iterator[Read]:
    # The module's limit is one for the whole process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), min(record_limit(), 2**31 - 1)))
    decoder = Decoder(entry.options.encoding)
    chunks = decoder.chunks(chunks_of(entry.stream))
    text = io.TextIOWrapper(stream_of(chunk.encode() for chunk in chunks), "utf-8", newline="")
    lines = numbered_lines(text, record_limit())
    start = list(islice(lines, 200))
    first = (start[0][1] or "") if start else ""
    exact = first.startswith(EXPORT_HEADER)
    if declared := _DECLARED.match(first):
        start[0] = 1, "\n"
    separator = (
        "," if exact else declared[1] if declared else entry.options.separator or _separator(start, likely)
    )
    table = Table(_rows(chain(start, lines), separator), entry.origin, separator, exact=exact)
    yield from read_table(table, entry.options)
    yield from (Notice(entry.origin, note) for note in decoder.notes)


def _separator(start: list[Line], likely: str) -> str:
    """The one that gives a header of usual names, or else rows of even width."""
    lines = [line for _, line in start if line and not line.isspace() and not _FENCE.fullmatch(line)]
    scores = {separator: _score(lines, separator) for separator in dict.fromkeys(likely + _SEPARATORS)}
    return max(scores, key=scores.__getitem__)


def _score(lines: list[str], separator: str) -> tuple[float, float]:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(filter(any, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
    known = max(
        (len({role_of(cell) for cell in row} - {None}) for row in rows[:30] if len(row) > 1), default=0
    )
    widths = Counter(len(row) for row in rows if len(row) > 1)
    known += any(map(citation_columns, rows[:30])) * 2
    if not widths:
        # A single column, whose texts may hold every other separator unquoted.
        return 1.5 * any(role_of(row[0]) and row[0][:1] not in ",;\t|" for row in rows[:1]), 0.0
    width, count = widths.most_common(1)[0]
    if not known and count * 2 <= len(rows):
        return 0, -1.0
    return known, count / len(rows) + min(width, 10) / 1000


class _Feed:
    """Gives lines to `csv`, and takes back those that a stray quote swallowed. `taken` is the current row."""

    def __init__(self, lines: Iterator[Line]) -> None:
        self.taken: list[Line] = []
        self._lines = lines
        self._returned: deque[Line] = deque()

    def __iter__(self) -> "_Feed":
        return self

    def __next__(self) -> str:
        self.taken.append(self._returned.popleft() if self._returned else next(self._lines))
        line = self.taken[-1][1]
        if line is None:
            raise csv.Error("field larger than the limit")
        if len(self.taken) > 1:
            return line
        # Between rows, a table copied from Markdown has its code fence, and joined files their byte-order marks.
        return "\n" if line.isspace() or _FENCE.fullmatch(line) else line.removeprefix("\ufeff")

    def keep_first(self) -> str | None:
        first, *rest = self.taken
        self._returned.extendleft(reversed(rest))
        return first[1]


def _rows(lines: Iterator[Line], separator: str) -> Iterator[Row | Unreadable]:
    feed = _Feed(lines)
    reader = csv.reader(feed, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        feed.taken.clear()
        try:
            cells = next(reader)
            yield feed.taken[0][0], cells
        except StopIteration:
            return
        except csv.Error as error:
            number = feed.taken[0][0]
            if "larger" in str(error):
                # Where a cell of this size ends cannot be told, so its later lines would pass for rows.
                rest = " Nothing after it was read." if len(feed.taken) > 1 else ""
                yield Unreadable(f"The row has more bytes than {past_limit('document_bytes')}.{rest}", number)
                if rest:
                    return
            else:
                yield _mended(feed, separator, number)


def _mended(feed: _Feed, separator: str, number: int) -> Row | Unreadable:
    whole = "".join(line or "" for _, line in feed.taken)
    # Spaces between a closing quote and the separator.
    unpadded = re.sub(rf'" +(?={re.escape(separator)}|\r?\n?\Z)', '"', whole)
    if unpadded != whole:
        with suppress(csv.Error):
            return number, next(
                csv.reader([unpadded], delimiter=separator, skipinitialspace=True, strict=True)
            )
    line = feed.keep_first() or ""
    cells = line.rstrip("\r\n").split(separator)
    # Tab-separated files are often written with no quoting at all.
    if separator == "\t" or all(cell.count('"') % 2 == 0 and '""' not in cell for cell in cells):
        return number, cells
    return Unreadable('A quote is not closed, or is not doubled ("") inside a quoted cell.', number)
