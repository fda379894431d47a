"""The cells of XLSX, XLSB, XLS and ODS workbooks, with the values last calculated. This runs in a child process."""

import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from functools import partial
from typing import IO, Any

from indexer.readers.containers.wrappers import ENCRYPTED
from indexer.readers.entry import Unreadable
from indexer.readers.tables.header import Row

# Controls, the underscore and surrogate pairs. No more, since openpyxl drops the mark on a typed "_x0020_".
_ESCAPE = re.compile(r"_x((?i:00[01][0-9A-F]|005F|D[89AB][0-9A-F]{2}(?-i:__x)D[C-F][0-9A-F]{2}))_")


@dataclass
class Sheet:
    title: str
    is_visible: bool
    start: list[list[str]] = field(default_factory=list)
    """Its first lines that hold anything."""


@contextmanager
def opened(file: IO[bytes]) -> Iterator[list[tuple[Sheet, Any]]]:
    """Give each sheet with a function that yields its rows.

    Excel's usual format goes to openpyxl, which streams rows and knows that a 7 is shown as 007. Calamine does neither,
    but reads all the others.
    """
    if is_usual(file):
        import openpyxl

        # Its warnings are about styles and extensions, none of which is read here.
        warnings.filterwarnings("ignore", module="openpyxl")
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)) as book:
            yield [
                (Sheet(one.title, one.sheet_state == "visible"), partial(_usual, one))
                for one in book.worksheets
            ]
        return
    import python_calamine as calamine

    try:
        other = calamine.CalamineWorkbook.from_filelike(file)
    except calamine.PasswordError:
        raise Unreadable(ENCRYPTED) from None
    yield [
        (Sheet(one.name, one.visible == calamine.SheetVisibleEnum.Visible), partial(_other, other, one.name))
        for one in other.sheets_metadata
        if one.typ == calamine.SheetTypeEnum.WorkSheet
    ]


def is_usual(file: IO[bytes]) -> bool:
    found = False
    if file.read(2) == b"PK":
        with zipfile.ZipFile(file) as package:
            if "xl/workbook.xml" in package.namelist():
                with package.open("xl/workbook.xml") as part:
                    found = b"purl.oclc.org/ooxml" not in part.read(2000)
    file.seek(0)
    return found


def _usual(sheet: Any) -> Iterator[Row]:
    # Many writers state a wrong size, which would cut the rows short.
    sheet.reset_dimensions()
    return _numbered([_shown(cell) for cell in cells] for cells in sheet.iter_rows())


def _shown(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return _ESCAPE.sub(
            lambda match: bytes.fromhex(match[1].replace("__x", "")).decode("utf-16-be"), value
        )
    if type(value) is int and re.fullmatch("0{2,}", cell.number_format or ""):
        return f"{value:0{len(cell.number_format)}}"
    return value


def _other(book: Any, name: str) -> Iterator[Row]:
    rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    return _numbered([int(v) if isinstance(v, float) and v.is_integer() else v for v in row] for row in rows)


def _numbered(rows: Iterable[list[Any]]) -> Iterator[Row]:
    for line, cells in enumerate(rows, 1):
        while cells and cells[-1] in (None, ""):
            cells.pop()
        if cells:
            yield line, list(map(_plain, cells))


def _plain(value: Any) -> Any:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, date | time):
        return value.isoformat()
    is_odd = isinstance(value, timedelta) or (isinstance(value, int) and abs(value) >= 2**63)
    return str(value) if is_odd else value
