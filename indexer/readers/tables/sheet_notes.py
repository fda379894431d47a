"""What a workbook holds beside its cells: notes, merged ranges, text boxes and embedded files."""

import io
import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO
from xml.etree.ElementTree import Element

from indexer.readers.charsets import tidy
from indexer.readers.containers.wrappers import OLE, embedded_objects
from indexer.readers.documents.items import Extracted
from indexer.readers.documents.office_xml import Package, open_text, tag_of, text_of

_UNCALCULATED = re.compile(rb'(?<!t="str")><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
# Record types of [MS-XLS].
_BOF, _SHEET, _OBJECT, _TEXT, _CONTINUE, _NOTE, _MERGES = 0x809, 0x85, 0x5D, 0x1B6, 0x3C, 0x1C, 0xE5


@dataclass
class Margins:
    notes: defaultdict[str, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    """By sheet and line."""
    merged: defaultdict[str, dict[tuple[int, int], int]] = field(default_factory=lambda: defaultdict(dict))
    """By sheet, as `Table.merged`."""
    rest: Extracted = field(default_factory=Extracted)
    """What belongs to no row."""

    def note(self, sheet: str, line: int, text: str) -> None:
        self.notes[sheet][line] = f"{self.notes[sheet].get(line, '')}\n{tidy(text)}".strip()


def margins_of(file: IO[bytes]) -> Margins:
    found, start = Margins(), file.read(8)
    file.seek(0)
    if start == OLE:
        _from_xls(file.read(), found)
    else:
        with Package(file) as package:
            (_from_ods if "content.xml" in package.NameToInfo else _from_xlsx)(package, found)
            found.rest.attachments = package.embedded()
            if package.named(r"xl/comments\d*\.bin"):
                found.rest.gaps.append("The notes on its cells were not read. Save it as .xlsx.")
            if package.named(r"(xl/media|Pictures)/.+"):
                found.rest.notes.append("Left out: the pictures on its sheets.")
    file.seek(0)
    return found


def _from_xlsx(package: Package, found: Margins) -> None:
    targets = package.related("xl/workbook.xml")
    for sheet in package.xml("xl/workbook.xml").iterfind(".//{*}sheet"):
        title = sheet.get("name", "")
        for part in (targets[id] for key, id in sheet.items() if key.endswith("}id") and id in targets):
            _scan_sheet(package, part, title, found)
            for name in filter(re.compile(r"xl/comments.*\.xml").match, package.related(part).values()):
                for comment in package.xml(name).iterfind(".//{*}comment"):
                    text = "".join(run.text or "" for run in comment.iterfind(".//{*}t"))
                    found.note(title, int(re.findall(r"\d+", comment.get("ref", "1"))[0]), text)
    found.rest.text = text_of(map(package.xml, package.named(r"xl/drawings/drawing\d*\.xml")))


def _scan_sheet(package: Package, part: str, title: str, found: Margins) -> None:
    with package.open(part) as stream:
        chunk = stream.read(1 << 20)
        # Programs that write workbooks leave formulas to Excel. A sheet's start is enough to tell.
        if _UNCALCULATED.search(chunk):
            found.rest.notes.append(
                "Formulas with no stored value were read as empty. Save it in Excel first."
            )
        while True:
            for letters, first, last in _MERGED.findall(chunk):
                column = sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1])) - 1
                found.merged[title][int(first), column] = int(last)
            if not (more := stream.read(1 << 20)):
                return
            chunk = chunk[-100:] + more


def _from_ods(package: Package, found: Margins) -> None:
    def number(element: Element, name: str) -> int:
        return next((int(value) for key, value in element.items() if key.endswith(f"}}number-{name}")), 1)

    root = package.xml("content.xml")
    for table in root.iterfind(".//{*}spreadsheet/{*}table"):
        title, line = next(value for key, value in table.items() if key.endswith("}name")), 1
        for row in table.iterfind(".//{*}table-row"):
            column = 0
            for cell in row:
                for note in cell.iterfind("{*}annotation"):
                    found.note(title, line, open_text(note))
                if (height := number(cell, "rows-spanned")) > 1:
                    found.merged[title][line, column] = line + height - 1
                column += number(cell, "columns-repeated")
            line += number(row, "rows-repeated")
    boxes = (part for part in root.iter() if tag_of(part) in ("text-box", "custom-shape"))
    found.rest.text = "\n".join(filter(None, map(open_text, boxes)))


def _from_xls(data: bytes, found: Margins) -> None:
    """A note is an object, then its text, and at the sheet's end the cell that it belongs to."""
    titles: dict[int, str] = {}
    texts: dict[tuple[str, int], str] = defaultdict(str)
    title, number, wanted = "", 0, 0
    for at, kind, body in _records(data):
        if kind == _SHEET:
            titles[struct.unpack_from("<I", body)[0]] = _characters(body[7:])[: body[6]]
        elif kind == _BOF:
            title = titles.get(at, title)
        elif kind == _OBJECT:
            number = struct.unpack_from("<H", body, 6)[0]
        elif kind == _TEXT:
            wanted = struct.unpack_from("<H", body, 10)[0]
        elif kind == _CONTINUE and wanted > 0:
            texts[title, number] += (text := _characters(body))
            wanted -= len(text)
        elif kind == _NOTE:
            row, _, _, own = struct.unpack_from("<4H", body)
            found.note(title, row + 1, texts.pop((title, own), ""))
        elif kind == _MERGES:
            for first, last, column, _ in struct.iter_unpack("<4H", body[2:]):
                found.merged[title][first + 1, column] = last + 1
    found.rest.text = tidy("\n".join(texts.values()))
    found.rest.attachments, found.rest.gaps = embedded_objects(data)


def _records(data: bytes) -> Iterator[tuple[int, int, bytes]]:
    import olefile

    with olefile.OleFileIO(io.BytesIO(data)) as file:
        stream = file.openstream("Workbook").read() if file.exists("Workbook") else b""
    at = 0
    while at + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, at)
        yield at, kind, stream[at + 4 : at + 4 + size]
        at += 4 + size


def _characters(data: bytes) -> str:
    return data[1:].decode("utf-16-le" if data[0] & 1 else "latin-1", "replace")
