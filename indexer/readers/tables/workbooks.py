"""Workbooks: a document to a row, or one for the whole if it is attached or holds no table of texts."""

import io
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

import orjson

from indexer.processes import isolated, streamed
from indexer.readers.charsets import tidy
from indexer.readers.documents.items import Extracted, attached, document_items
from indexer.readers.entry import Entry, Found, NoTable, Read, Unreadable
from indexer.readers.options import ReadOptions
from indexer.readers.tables.header import Row, filled
from indexer.readers.tables.names import find_name, listed, role_of
from indexer.readers.tables.sheet_notes import Margins, margins_of
from indexer.readers.tables.sheets import Sheet, opened
from indexer.readers.tables.table import Table, read_table
from retrieval.documents.records import Notice, Skip

_COVER_LINES = 20


def read(entry: Entry, kind: str) -> Iterator[Found]:
    with entry.on_disk() as path:
        every, margins = isolated(_described, path)
        sheets = [sheet for sheet in every if sheet.start]
        visible = [sheet for sheet in sheets if sheet.is_visible]
        chosen = (
            _named(every, entry.options) or [sheet for sheet in visible if not _is_cover(sheet)] or visible
        )
        failures: list[tuple[Sheet, Unreadable]] = []
        for sheet in chosen:
            try:
                yield from _read_sheet(entry, path, sheet, margins, len(sheets) > 1, len(chosen) == 1)
            except Unreadable as error:
                failures.append((sheet, error))
        rest = margins.rest
        if sum(isinstance(error, NoTable) for _, error in failures) == len(chosen):
            rest = isolated(extract, _whole(entry, path), None)
            if not (rest.text or rest.attachments):
                raise Unreadable("It has no sheet with anything in it.")
            why = f" {failures[0][1]}" if failures else ""
            rest.notes.append(f"Read as one document, and not as a document to a row.{why}")
        else:
            yield from _unread(entry, sheets, chosen, failures)
            left = (note for sheet in chosen for note in margins.notes[sheet.title].values())
            rest.text = "\n".join([rest.text, *left]).strip()
        if rest.text or rest.attachments:
            yield from document_items(entry, kind, _whole(entry, path), rest)
            yield from attached(entry, rest)
        else:
            yield from (Notice(entry.origin, note) for note in rest.notes)
            yield from (Skip(entry.origin, gap) for gap in rest.gaps)


def extract(data: bytes, encoding: str | None) -> Extracted:
    """Read a whole workbook as one text."""
    with opened(io.BytesIO(data)) as sheets:
        lines = ["\t".join(filled(cells)) for _, rows in sheets for _, cells in rows()]
    margins = margins_of(io.BytesIO(data))
    notes = [note for sheet in margins.notes.values() for note in sheet.values()]
    return replace(margins.rest, text=tidy("\n".join(filter(None, [*lines, *notes, margins.rest.text]))))


def _whole(entry: Entry, path: Path) -> bytes:
    with path.open("rb") as file:
        return replace(entry, stream=file).whole()


def _read_sheet(
    entry: Entry, path: Path, sheet: Sheet, margins: Margins, is_named: bool, is_alone: bool
) -> Iterator[Read]:
    with closing(streamed(_batches, path, sheet.title)) as batches:
        rows: Iterator[Row] = (
            (line, cells) for batch in entry.budget.metered(batches) for line, cells in orjson.loads(batch)
        )
        origin = entry.origin_of(sheet.title) if is_named else entry.origin
        notes, merged = margins.notes[sheet.title], margins.merged[sheet.title]
        yield from read_table(
            Table(rows, origin, guess_text=is_alone, notes=notes, merged=merged), entry.options
        )


def _unread(
    entry: Entry, sheets: list[Sheet], chosen: list[Sheet], failures: list[tuple[Sheet, Unreadable]]
) -> Iterator[Read]:
    if others := [sheet.title for sheet in sheets if sheet not in chosen]:
        yield Notice(entry.origin, f"Sheets not read: {listed(others)}. --sheet names one.")
    for sheet, error in failures:
        # It names the workbook, so that prune spares the rows of a sheet that was renamed.
        name = f"Sheet {listed([sheet.title])}: " if len(sheets) > 1 else ""
        yield Skip(entry.at(error.line), f"{name}{error}")


def _described(path: Path) -> tuple[list[Sheet], Margins]:
    with path.open("rb") as file:
        with opened(file) as sheets:
            for sheet, rows in sheets:
                sheet.start = list(islice(filter(None, (filled(cells) for _, cells in rows())), _COVER_LINES))
        file.seek(0)
        return [sheet for sheet, _ in sheets], margins_of(file)


def _batches(path: Path, title: str) -> Iterator[bytes]:
    with path.open("rb") as file, opened(file) as sheets:
        rows = next(rows() for sheet, rows in sheets if sheet.title == title)
        while batch := list(islice(rows, 500)):
            yield orjson.dumps(batch, default=str)


def _is_cover(sheet: Sheet) -> bool:
    """A cover sheet has a few lines of one cell each."""
    lines = sheet.start
    return (
        len(lines) < _COVER_LINES and all(len(line) == 1 for line in lines) and role_of(lines[0][0]) != "text"
    )


def _named(sheets: list[Sheet], options: ReadOptions) -> list[Sheet]:
    if options.sheet is None:
        return []
    wanted, titles = str(options.sheet), [sheet.title for sheet in sheets]
    if title := find_name(wanted, titles):
        return [sheets[titles.index(title)]]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(sheets):
        return [sheets[int(wanted) - 1]]
    if "sheet" in options.remembered:
        return []
    raise Unreadable(f'There is no sheet "{wanted}" for --sheet. The sheets are {listed(titles)}.')
