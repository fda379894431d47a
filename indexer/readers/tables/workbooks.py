"""Workbooks: a document to a row, or one for the whole if it is attached or holds no table of texts."""

import io
import re
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import orjson

from indexer.processes import isolated, streamed
from indexer.readers.documents.items import Extracted, attached, document_items
from indexer.readers.documents.ocr import Scanned
from indexer.readers.entry import Entry, Found, NoTable, Read, ReadOptions, Unreadable
from indexer.readers.office.leftovers import set_aside, with_leftovers
from indexer.readers.streams import tidy
from indexer.readers.tables.header import Row, filled, find_name, listed, role_of
from indexer.readers.tables.margins import Margin, Margins, margins_of
from indexer.readers.tables.sheets import Sheet, opened
from indexer.readers.tables.substitutes import substitute_for
from indexer.readers.tables.table import Table, read_table
from retrieval.documents.records import Notice, Record, Skip

_COVER_LINES = 20
_DEFAULT_NAME = re.compile(
    r"(?i)(?:sheet|tabelle|feuil(?:le)?|hoja|foglio|blad|ark(?:usz)?|folha|planilha|list|лист|工作表|シート) ?\d*"
)


def read(entry: Entry, kind: str) -> Iterator[Found]:
    with entry.on_disk() as original, ExitStack() as stack:
        path, (every, margins, substitute) = original, isolated(_described, original)
        if substitute:
            path = stack.enter_context(replace(entry, stream=io.BytesIO(substitute), path=None).on_disk())
        sheets = [sheet for sheet in every if sheet.start]
        visible = [sheet for sheet in sheets if sheet.is_visible]
        named = _named(every, entry.options)
        chosen = named or [sheet for sheet in visible if not _is_cover(sheet)] or visible
        failures: dict[str, Unreadable] = {}
        for sheet in chosen:
            try:
                margin = margins.sheets[sheet.title]
                yield from _read_sheet(entry, path, sheet, margin, len(sheets) > 1, len(chosen) == 1)
            except Unreadable as error:
                failures[sheet.title] = error
        if sum(isinstance(error, NoTable) for error in failures.values()) == len(chosen):
            rest = isolated(_as_text, path, margins, [sheet.title for sheet in every])
            if not (rest.text or rest.attachments or rest.scans):
                raise Unreadable("It has no sheet with anything in it.")
            why = f" {next(iter(failures.values()))}" if failures else ""
            rest.notes.append(f"Read as one document, and not as a document to a row.{why}")
        else:
            yield from _failed(entry, failures, len(sheets) > 1)
            rest = _rest(path, margins, every, chosen, failures, bool(named))
        yield from _rest_items(entry, kind, original, rest)


def extract(data: bytes, encoding: str | None) -> Extracted:
    """Read a whole workbook as one text."""
    file = io.BytesIO(substitute_for(io.BytesIO(data)) or data)
    return _with_sheets(file, margins_of(file), None)


def _rest(
    path: Path,
    margins: Margins,
    every: list[Sheet],
    chosen: list[Sheet],
    failures: dict[str, Unreadable],
    is_asked: bool,
) -> Extracted:
    """Return all that no row has taken: drawings, and the sheets that are no tables, unless one was asked for."""
    others = [sheet.title for sheet in every if sheet.start and sheet not in chosen]
    prose = [title for title, error in failures.items() if isinstance(error, NoTable)]
    empty = [sheet.title for sheet in every if not sheet.start and margins.sheets[sheet.title] != Margin()]
    whole = [] if is_asked else [*others, *prose, *empty]
    rest = isolated(_as_text, path, margins, whole) if whole else margins.rest
    left = (note for sheet in chosen for note in margins.sheets[sheet.title].notes.values())
    rest.text = with_leftovers(rest.text, left)
    if is_asked and others:
        rest.notes.append(f"Sheets not read: {listed(others)}. --sheet names one.")
    elif others or prose:
        rest.notes.append(
            f"Sheets kept in the workbook's own document, and not as a document to a row: {listed(others + prose)}. "
            "--sheet reads one as a table."
        )
    return rest


def _rest_items(entry: Entry, kind: str, path: Path, rest: Extracted) -> Iterator[Any]:
    """The workbook is a document beside its rows only if it has something of its own to be found by."""
    described = "\n".join(str(rest.metadata.get(key, "")) for key in ("subject", "keywords", "description"))
    rest.text = rest.text or described.strip()
    if rest.scans:
        yield Scanned(entry, kind, _whole(entry, path), rest)
    elif rest.text or rest.attachments:
        yield from document_items(entry, kind, _whole(entry, path), rest)
    else:
        yield from (Notice(entry.origin, note) for note in rest.notes)
        yield from (Skip(entry.origin, gap) for gap in rest.gaps)
    yield from attached(entry, rest)


def _as_text(path: Path, margins: Margins, titles: list[str]) -> Extracted:
    with path.open("rb") as file:
        return _with_sheets(file, margins, titles)


def _with_sheets(file: IO[bytes], margins: Margins, titles: list[str] | None) -> Extracted:
    """Put the text of some sheets, or of all, before that of the drawings."""
    lines, rest, asides = [], margins.rest, []
    with opened(file) as sheets:
        for sheet, rows in sheets:
            if titles is None or sheet.title in titles:
                margin = margins.sheets[sheet.title]
                lines += ["\t".join(filled(cells)) for _, cells in rows()]
                asides += [*margin.notes.values(), *margin.printed, *chain(*margin.links.values())]
                asides += [sheet.title] * (not _DEFAULT_NAME.fullmatch(sheet.title))
                people = chain(rest.metadata.get("comment_authors", ()), *margin.commenters.values())
                set_aside(rest, comment_authors=people)
    return replace(rest, text=with_leftovers(tidy("\n".join(filter(None, lines))), [*asides, rest.text]))


def _whole(entry: Entry, path: Path) -> bytes:
    with path.open("rb") as file:
        return replace(entry, stream=file).whole()


def _read_sheet(
    entry: Entry, path: Path, sheet: Sheet, margin: Margin, is_named: bool, is_alone: bool
) -> Iterator[Read]:
    with closing(streamed(_batches, path, sheet.title)) as batches:
        rows: Iterator[Row] = (
            (line, cells) for batch in entry.budget.metered(batches) for line, cells in orjson.loads(batch)
        )
        origin = entry.origin_of(sheet.title) if is_named else entry.origin
        table = Table(rows, origin, guess_text=is_alone, notes=margin.notes, merged=margin.merged)
        shared = {
            "sheet": not _DEFAULT_NAME.fullmatch(sheet.title) and sheet.title,
            "sheet_header": margin.printed,
        }
        for item in read_table(table, entry.options):
            if isinstance(item, Record) and ("text" in item or "title" in item):
                _add_margin(item, shared, margin)
            yield item


def _add_margin(row: Record, shared: dict[str, Any], margin: Margin) -> None:
    """A row is found by what its sheet says on every page, such as "Privileged". Its own columns come first."""
    line = row.origin.line or 0
    links = [
        link for link in margin.links.get(line, ()) if link and link.removeprefix("mailto:") not in str(row)
    ]
    own = {"links": list(dict.fromkeys(links)), "comment_authors": margin.commenters.get(line)}
    for key, value in (shared | own).items():
        if value:
            row.get("metadata", row).setdefault(key, value)


def _failed(entry: Entry, failures: dict[str, Unreadable], is_named: bool) -> Iterator[Skip]:
    for title, error in failures.items():
        # It names the workbook, so that prune spares the rows of a sheet that was renamed.
        name = f"Sheet {listed([title])}: " if is_named else ""
        yield Skip(entry.at(error.line), f"{name}{error}")


def _described(path: Path) -> tuple[list[Sheet], Margins, bytes | None]:
    with path.open("rb") as original:
        substitute = substitute_for(original)
        file = io.BytesIO(substitute) if substitute else original
        with opened(file) as sheets:
            for sheet, rows in sheets:
                sheet.start = list(islice(filter(None, (filled(cells) for _, cells in rows())), _COVER_LINES))
        file.seek(0)
        return [sheet for sheet, _ in sheets], margins_of(file), substitute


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
