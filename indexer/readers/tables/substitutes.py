"""A workbook in a form that the parsers of cells do not open, rewritten in one that they do."""

import io
import zipfile
from itertools import islice
from typing import IO, Any
from xml.etree.ElementTree import Element

from indexer.readers.containers.wrappers import ENCRYPTED, OLE, embedded_objects
from indexer.readers.documents.xml import parsed
from indexer.readers.entry import Unreadable
from indexer.readers.office import libreoffice
from indexer.readers.office.markup import local
from indexer.readers.office.numbers import attribute, integer
from indexer.readers.office.open_document import check_open
from indexer.readers.office.package import Package, zipped
from indexer.readers.tables.margins import PASSWORD, biff_records
from indexer.readers.tables.sheets import is_usual, opened


def substitute_for(file: IO[bytes]) -> bytes | None:
    """Return the bytes to read in the file's place, or None if it can be read as it is."""
    from python_calamine import CalamineError

    if is_usual(file):
        return None
    data = file.read()
    file.seek(0)
    if not data.startswith((OLE, b"PK")):
        root = parsed(data)
        return _from_2003(root) if local(root.tag) == "Workbook" else _from_flat(data)
    _check_open(data)
    try:
        with opened(io.BytesIO(data)):
            pass
    except CalamineError:
        if data.startswith(OLE) and (newer := libreoffice.converted(data, "xls", "xlsx")):
            return newer
        if b"xl/workbook.bin" in data:
            raise Unreadable("This early version of XLSB is not supported. Save it as .xlsx.") from None
        raise
    has_unread_objects = data.startswith(OLE) and embedded_objects(data)[1]
    return libreoffice.converted(data, "xls", "xlsx") if has_unread_objects else None


def _check_open(data: bytes) -> None:
    if not data.startswith(OLE):
        with Package.of(data) as package:
            check_open(package)
    elif any(kind == PASSWORD for _, kind, _ in islice(biff_records(data), 4)):
        raise Unreadable(ENCRYPTED)


def _from_flat(data: bytes) -> bytes:
    """The parser knows elements by their prefixes, so the XML goes in as it was written."""
    with Package.of(zipped(data)) as flat, zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        for name in flat.namelist():
            # It takes the indentation between a row's cells for damage.
            archive.writestr(name, _unindented(data) if name == "content.xml" else flat.read(name))
    return buffer.getvalue()


def _unindented(data: bytes) -> bytes:
    return b"".join(line.strip() if line.lstrip().startswith(b"<") else line for line in data.splitlines())


def _from_2003(root: Element) -> bytes:
    import openpyxl

    book = openpyxl.Workbook()
    book.remove(book.active)
    for source in root.iterfind("{*}Worksheet"):
        sheet, line = book.create_sheet(attribute(source, "Name") or None), 0
        for row in source.iterfind("{*}Table/{*}Row"):
            line = integer(attribute(row, "Index"), line + 1)
            _copy_row(row, sheet, line)
        sheet.oddHeader.center.text = attribute(source.find(".//{*}Header"), "Data")
        sheet.oddFooter.center.text = attribute(source.find(".//{*}Footer"), "Data")
    names = {"Author": "creator", "Title": "title", "Subject": "subject", "Keywords": "keywords"}
    for stated, name in (names | {"Description": "description"}).items():
        setattr(book.properties, name, root.findtext(f"{{*}}DocumentProperties/{{*}}{stated}"))
    # openpyxl insists on a date, and one before 1900 is read as none.
    book.properties.created = root.findtext("{*}DocumentProperties/{*}Created") or "1899-12-30T00:00:00"
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def _copy_row(row: Element, sheet: Any, line: int) -> None:
    from openpyxl.comments import Comment

    column = 0
    for source in row.iterfind("{*}Cell"):
        column = integer(attribute(source, "Index"), column + 1)
        cell = sheet.cell(line, column)
        if (data := source.find("{*}Data")) is not None:
            text, kind = "".join(data.itertext()), attribute(data, "Type")
            cell.value = float(text) if kind == "Number" else text.removesuffix("T00:00:00.000")
            cell.data_type = "n" if kind == "Number" else "s"
        if (note := source.find("{*}Comment")) is not None:
            cell.comment = Comment("".join(note.itertext()), attribute(note, "Author"))
        cell.hyperlink = attribute(source, "HRef") or None
        column += integer(attribute(source, "MergeAcross"), 0)
