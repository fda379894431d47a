"""What all tables share. Rows are read twice: a column's last cell can settle how its first is meant."""

import io
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import IO, Any, cast

import orjson

from indexer.readers.entry import NoTable, Read, ReadOptions, Unreadable, header_name
from indexer.readers.tables.cells import Parser, choose_parsers, parse_day_number, row_digest, unprotect
from indexer.readers.tables.columns import (
    Column,
    Roles,
    RowReader,
    complete_roles,
    describe,
    roles_by_name,
    unread_prose,
)
from indexer.readers.tables.header import (
    Row,
    citation_columns,
    column_names,
    filled,
    find_header,
    is_total,
    listed,
    text_guess,
)
from retrieval.documents.records import Notice, Origin, Record, Skip, TableRow

_FIRST_ROWS = 60
_PREVIEW_SAMPLE = 1000
_PREVIEW_CHARACTERS = 300


@dataclass
class Table:
    rows: Iterable[Row | Unreadable]
    origin: Origin
    separator: str = ""
    """Set for delimited text, where a row with more cells than the header has lost a quote."""
    names: list[str] | None = None
    """Set where the format has names and types of its own, so that nothing is looked for or converted."""
    exact: bool = False
    guess_text: bool = True
    notes: dict[int, str] = field(default_factory=dict)
    """The notes on each line's cells. Those that join a row are taken out."""
    merged: dict[tuple[int, int], int] = field(default_factory=dict)
    """For the line and column of a cell that is merged with those below it, the last of their lines."""

    def at(self, line: int | None) -> Origin:
        return Origin(self.origin.source, self.origin.file, line)


@dataclass
class Preview:
    """A table's first rows, and the columns that would be chosen or why none can be."""

    origin: Origin
    columns: list[str]
    header: str
    rows: list[list[str]]
    chosen: Roles = field(default_factory=dict)
    problem: str | None = None


def read_table(table: Table, options: ReadOptions) -> Iterator[Read]:
    body: Iterator[Row | Unreadable] = (
        row for row in table.rows if isinstance(row, Unreadable) or _has_content(row[1], table.exact)
    )
    names = table.names
    if names is None:
        names, body, above = _split_header(table, body, options)
        if above:
            yield Notice(table.at(above[0][0]), f"Left out, as it stands above the header: {_shown(above)}.")
    options = options.for_header(names)
    if options.preview_rows:
        yield cast(Read, _preview(table, names, list(islice(body, _PREVIEW_SAMPLE)), options))
        return
    roles = _named_roles(table, names, options)
    columns = _columns(table, names, roles)
    if table.merged:
        body = _unmerged(body, table.merged, [names.index(name) for name in roles.get("id", ())])
    with tempfile.SpooledTemporaryFile(1 << 24) as spool:
        yield from _first_pass(table, body, columns, spool)
        if not spool.tell():
            yield Notice(table.origin, "The table has no rows under its header.")
            return
        roles = complete_roles(roles, columns)
        parsers, notes = _parsers(table, columns, roles, options)
        if (
            not table.exact
            and not citation_columns(names)
            and (prose := unread_prose(roles, columns, options))
        ):
            notes.append(
                f"Kept as metadata: {listed(prose)}. Keywords match there, but models learn only from "
                "the title and the text. --text-column can be repeated."
            )
        yield from (Notice(table.origin, note) for note in [describe(roles), *notes])
        reader = RowReader(names, roles, parsers, table.exact)
        guess = text_guess(roles["text"], options.text_columns)
        with_id = TableRow(None, "\n".join(roles["text"]))
        spool.seek(0)
        for line, cells in map(orjson.loads, spool):
            fields = _annotated(reader.fields(cells), table.notes.pop(line, ""))
            if not any(fields.get(role) for role in ("id", "title", "text")):
                yield Skip(table.at(line), "The row has no id, title or text.")
            else:
                row = with_id if "id" in fields else TableRow(row_digest([names, cells]), with_id.text_column)
                yield Record(fields, table.at(line), guess, row)


def _named_roles(table: Table, names: list[str], options: ReadOptions) -> Roles:
    # An export's columns are ours, whatever was chosen for the tables that the documents came from.
    roles = roles_by_name(names, ReadOptions() if table.exact and options.remembered else options)
    if not table.guess_text and not roles.get("text") and not roles.get("title"):
        raise NoTable(f"None of {listed(names)} is a usual name for text. Pass --sheet and --text-column.")
    return roles


def _preview(table: Table, names: list[str], sample: list[Row | Unreadable], options: ReadOptions) -> Preview:
    first = [row[1] for row in sample if not isinstance(row, Unreadable)][: options.preview_rows]
    padded = ([*cells, *[None] * len(names)][: len(names)] for cells in first)
    rows = [["" if cell is None else str(cell)[:_PREVIEW_CHARACTERS] for cell in cells] for cells in padded]
    preview = Preview(table.origin, names, header_name(names), rows)

    def choose(options: ReadOptions) -> Roles:
        named = _named_roles(table, names, options)
        columns = _columns(table, names, named)
        list(_first_pass(table, iter(sample), columns, io.BytesIO()))
        roles = complete_roles(named, columns)
        if not table.exact and not citation_columns(names):
            unread_prose(roles, columns, options)
        return roles

    try:
        preview.chosen = choose(options)
    except Unreadable as error:
        preview.problem = str(error)
        # What is clear of the other columns is still worth offering.
        with suppress(Unreadable):
            preview.chosen = choose(replace(options, text_columns=("",)))
    return preview


def _annotated(fields: dict[str, Any], note: str) -> dict[str, Any]:
    """Add the cells' notes to the text, unless the row only annotates a document and has no text to give."""
    if note and ("text" in fields or "title" in fields):
        fields["text"] = f"{fields.get('text', '')}\n\n{note}".lstrip()
    elif note:
        fields["cell_notes"] = note
    return fields


def _unmerged(
    rows: Iterator[Row | Unreadable], merged: dict[tuple[int, int], int], ids: list[int]
) -> Iterator[Row | Unreadable]:
    """Repeat a merged cell in each of its rows. An id is not repeated, since one row would replace the other."""
    above: dict[int, tuple[int, Any]] = {}
    for row in rows:
        if not isinstance(row, Unreadable):
            line, cells = row
            for column, (last, value) in above.items():
                if line <= last and column not in ids:
                    cells += [None] * (column + 1 - len(cells))
                    cells[column] = cells[column] or value
            above |= {at: (merged[line, at], cell) for at, cell in enumerate(cells) if (line, at) in merged}
        yield row


def _parsers(
    table: Table, columns: list[Column], roles: Roles, options: ReadOptions
) -> tuple[dict[str, Parser], list[str]]:
    others = [c for c in columns if not any(c.name in chosen for chosen in roles.values())]
    dated = [c.name for c in others if c.cells == c.day_numbers > 0]
    evidence = {c.name: c.evidence for c in others if c.evidence and c.name not in dated}
    parsers, notes = choose_parsers(evidence, options, table.separator)
    if dated:
        notes.append(f"Read as dates, not numbers: {listed(dated)}.")
    return parsers | dict.fromkeys(dated, parse_day_number), notes


def _has_content(cells: list[Any], exact: bool) -> bool:
    return any(cells) if exact else any(filled([cell]) for cell in cells)


def _shown(rows: list[Row]) -> str:
    return listed([" ".join(filled(cells)) for _, cells in rows])


def _split_header(
    table: Table, rows: Iterator[Row | Unreadable], options: ReadOptions
) -> tuple[list[str], Iterator[Row | Unreadable], list[Row]]:
    """The columns' names, the rows below the header, and those above it."""
    start: list[Row | Unreadable] = []
    for row in rows:
        start.append(row)
        if len(start) >= _FIRST_ROWS + (options.header_row or 0):
            break
    sound = [row for row in start if not isinstance(row, Unreadable)]
    if not sound:
        raise next((row for row in start if isinstance(row, Unreadable)), Unreadable("It is empty."))
    if options.header_row == 0 and not table.exact:
        return [str(n + 1) for n in range(max(len(cells) for _, cells in sound))], chain(start, rows), []
    place = 0 if table.exact else find_header(sound, options)
    line, cells = sound[place]
    if table.exact:
        names = [unprotect(cell) for cell in cells]
    else:
        names = column_names(cells, len(cells) if table.separator else max(len(row) for _, row in sound))
    below = [row for row in start if isinstance(row, Unreadable) or row[0] > line]
    # Files that were joined repeat their header.
    body = (row for row in chain(below, rows) if isinstance(row, Unreadable) or row[1] != cells)
    return names, body, sound[:place]


def _columns(table: Table, names: list[str], roles: Roles) -> list[Column]:
    named = {name for chosen in roles.values() for name in chosen}
    columns = [Column(name) for name in names]
    for column in columns:
        if table.exact or table.names or column.name in named:
            column.evidence = None
    return columns


def _first_pass(
    table: Table, rows: Iterator[Row | Unreadable], columns: list[Column], spool: IO[bytes]
) -> Iterator[Skip | Notice]:
    for row in rows:
        if isinstance(row, Unreadable):
            yield Skip(table.at(row.line), str(row))
        elif reason := _misfit(row[1], len(columns), table.separator):
            yield Skip(table.at(row[0]), reason)
        elif not (table.exact or table.names) and is_total(row[1], len(columns)):
            yield Notice(table.at(row[0]), "Left out: a row of totals.")
        else:
            for column, cell in zip(columns, row[1], strict=False):
                if cell is not None and (not isinstance(cell, str) or cell.strip()):
                    column.add(cell)
            spool.write(orjson.dumps(row, default=str, option=orjson.OPT_APPEND_NEWLINE))


def _misfit(cells: list[Any], width: int, separator: str) -> str:
    if len(cells) > width and filled(cells[width:]):
        advice = f" A cell that holds {separator!r} must be in quotes." if separator else ""
        return f"The row has {len(cells)} cells, the header {width}.{advice}"
    if separator and len(cells) == 1 and width > 2:
        return (
            f"The row has 1 cell, the header {width}. It is a footer, or follows a line break outside quotes."
        )
    return ""
