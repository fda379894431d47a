"""What a workbook holds beside its cells: notes, links, printed headers, merged ranges, drawings and properties."""

import io
import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import IO
from xml.etree.ElementTree import Element, fromstring

from indexer.readers.containers.wrappers import OLE, embedded_objects
from indexer.readers.documents.items import Extracted
from indexer.readers.documents.pictures import may_hold_words
from indexer.readers.office.leftovers import with_leftovers
from indexer.readers.office.markup import Markup, local
from indexer.readers.office.numbers import attribute, integer
from indexer.readers.office.open_document import OpenText
from indexer.readers.office.package import Package
from indexer.readers.office.properties import describe_compound
from indexer.readers.office.records import records, shape_texts
from indexer.readers.streams import tidy

_UNCALCULATED = re.compile(rb'(?<!t="str")><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_CELLS_START = re.compile(rb"<(?:\w+:)?sheetData\b")
_CELLS_END = re.compile(rb"sheetData>|sheetData ?/>")
_RANGE = re.compile(r"\$?([A-Z]+)\$?(\d+)(?::\$?[A-Z]+\$?(\d+))?")
# In a printed header, `&L`, `&C` and `&R` start a section, and the other codes set a font or stand for a number.
_SECTION = re.compile(r"(?<!&)&[LCR]")
_CODE = re.compile(r'&(&)|&(?:"[^"]*"|\d+|K[\dA-F+-]{6}|[A-Z+-])')
_PAGE_NUMBER = re.compile(r"(?i)(?:\W|\d|pag(?:e|ina)|página|seite|of|von|de|di|van|sur)*")
_URL = re.compile(rb"(?:[a-zA-Z]\0){2,8}:\0(?:[^\0].)+", re.DOTALL)
# Record types of [MS-XLS].
_BOF, _SHEET, _OBJECT, _TEXT, _CONTINUE, _NOTE, _MERGES = 0x809, 0x85, 0x5D, 0x1B6, 0x3C, 0x1C, 0xE5
_PRINTED, _CHART_TEXT, _LINK, _DRAWING, PASSWORD = (0x14, 0x15), 0x100D, 0x1B8, 0xEC, 0x2F
# Record types of [MS-XLSB].
_B_SHEET, _B_PRINTED, _B_LINK, _B_MERGE, _B_AUTHOR, _B_NOTE, _B_NOTE_TEXT = 156, 479, 494, 176, 632, 635, 637


@dataclass
class Margin:
    """What one sheet holds beside its cells."""

    notes: dict[int, str] = field(default_factory=dict)
    """By line."""
    links: defaultdict[int, list[str]] = field(default_factory=partial(defaultdict, list))
    commenters: defaultdict[int, list[str]] = field(default_factory=partial(defaultdict, list))
    merged: dict[tuple[int, int], int] = field(default_factory=dict)
    """As `Table.merged`."""
    printed: list[str] = field(default_factory=list)
    """The headers and footers of its pages."""

    def note(self, line: int, text: str, author: str) -> None:
        self.notes[line] = f"{self.notes.get(line, '')}\n{tidy(text)}".strip()
        # A threaded comment is also stored as a note, whose author is an id.
        if (author := tidy(author).strip()) and not author.startswith("tc={"):
            self.commenters[line].append(author)

    def print(self, coded: str) -> None:
        for section in _SECTION.split(coded):
            text = " ".join(tidy(_CODE.sub(lambda code: code[1] or "", section)).split())
            if not _PAGE_NUMBER.fullmatch(text) and text not in self.printed:
                self.printed.append(text)


@dataclass
class Margins:
    sheets: defaultdict[str, Margin] = field(default_factory=lambda: defaultdict(Margin))
    rest: Extracted = field(default_factory=Extracted)
    """What belongs to no row."""


def margins_of(file: IO[bytes]) -> Margins:
    found, start = Margins(), file.read(8)
    file.seek(0)
    if start == OLE:
        _from_xls(file.read(), found)
    else:
        with Package(file) as package:
            (_from_ods if "content.xml" in package.NameToInfo else _from_package)(package, found)
    # The text of a workbook is in its cells, so its pictures are extras, and the small ones are logos.
    found.rest.scans = [scan._replace(needed=False) for scan in found.rest.scans if may_hold_words(scan.data)]
    file.seek(0)
    return found


def _from_package(package: Package, found: Margins) -> None:
    markup = Markup()
    done = set(package.named(r"xl/(?:workbook|worksheets/.*|comments\w*|threadedComments/.*)\.(?:xml|rels)"))
    if "xl/workbook.bin" in package.NameToInfo:
        _from_xlsb(package, found)
    targets = package.related("xl/workbook.xml")
    for sheet in package.xml("xl/workbook.xml").iterfind(".//{*}sheet"):
        if (part := targets.get(attribute(sheet, "id"))) in package.NameToInfo:
            margin, related = found.sheets[sheet.get("name", "")], package.related(part)
            _from_sheet(_without_cells(package, part, found.rest), related, margin, markup)
            done.add(part)
            for name in filter(re.compile(r"xl/comments.*\.xml").match, related.values()):
                _from_comments(package.xml(name), margin)
                done.add(name)
    # A drawing of this older kind only repeats the notes, unless it is a form's button or box.
    done.update(name for name in package.named(r".*\.vml") if b"<v:textbox" not in package.part(name))
    package.finish(found.rest, markup, done)


def _without_cells(package: Package, part: str, rest: Extracted) -> Element:
    """Parse a sheet but for its cells, which may be too many to hold."""
    with package.open(part) as stream:
        chunk = stream.read(1 << 20)
        # Programs that write workbooks leave formulas to Excel. A sheet's start is enough to tell.
        if _UNCALCULATED.search(chunk):
            rest.notes.append("Formulas with no stored value were read as empty. Save it in Excel first.")
        if not (start := _CELLS_START.search(chunk)):
            return fromstring(chunk + stream.read())
        head, chunk = chunk[: start.start()], chunk[start.end() :]
        if empty := re.match(rb"\s*/>", chunk):
            return fromstring(head + chunk[empty.end() :] + stream.read())
        while not (end := _CELLS_END.search(chunk)):
            if not (more := stream.read(1 << 20)):
                raise ValueError(f"{part} has no end")
            chunk = chunk[-20:] + more
        return fromstring(head + chunk[end.end() :] + stream.read())


def _from_sheet(root: Element, related: dict[str, str], margin: Margin, markup: Markup) -> None:
    for element in root.iter():
        tag, cells = local(element.tag), _RANGE.match(element.get("ref", ""))
        if tag == "mergeCell" and cells and cells[3]:
            column = sum((ord(letter) - 64) * 26**place for place, letter in enumerate(cells[1][::-1])) - 1
            margin.merged[int(cells[2]), column] = int(cells[3])
        elif tag == "hyperlink" and cells:
            margin.links[int(cells[2])] += [
                related.get(attribute(element, "id"), ""),
                element.get("tooltip", ""),
            ]
        elif tag.endswith(("Header", "Footer")) and element.text:
            margin.print(element.text)
        elif tag == "dataValidations":
            markup.text(element)


def _from_comments(root: Element, margin: Margin) -> None:
    authors = [author.text or "" for author in root.iterfind(".//{*}author")]
    for comment in root.iterfind(".//{*}comment"):
        cell, author = _RANGE.match(comment.get("ref", "")), integer(comment.get("authorId", ""), 0)
        text = "".join(run.text or "" for run in comment.iterfind(".//{*}t"))
        margin.note(int(cell[2]) if cell else 0, text, "".join(authors[author : author + 1]))


def _from_xlsb(package: Package, found: Margins) -> None:
    targets = package.related("xl/workbook.bin")
    for kind, body in _packed_records(package.part("xl/workbook.bin")):
        if kind == _B_SHEET and targets.get((names := _wide_strings(body[8:]))[0]) in package.NameToInfo:
            part, margin = targets[names[0]], found.sheets[names[1]]
            related = package.related(part)
            for name in [part, *filter(re.compile(r"xl/comments.*\.bin").match, related.values())]:
                _from_packed_sheet(package.part(name), related, margin)


def _from_packed_sheet(data: bytes, related: dict[str, str], margin: Margin) -> None:
    authors: list[str] = []
    author = line = 0
    for kind, body in _packed_records(data):
        if kind == _B_PRINTED:
            for coded in _wide_strings(body[2:]):
                margin.print(coded)
        elif kind == _B_LINK:
            target, _, tooltip = _wide_strings(body[16:])[:3]
            margin.links[struct.unpack_from("<I", body)[0] + 1] += [related.get(target, ""), tooltip]
        elif kind == _B_MERGE:
            first, last, column, _ = struct.unpack_from("<4I", body)
            margin.merged[first + 1, column] = last + 1
        elif kind == _B_AUTHOR:
            authors += _wide_strings(body)[:1]
        elif kind == _B_NOTE:
            author, line = struct.unpack_from("<II", body)
        elif kind == _B_NOTE_TEXT:
            margin.note(line + 1, _wide_strings(body[1:])[0], "".join(authors[author : author + 1]))


def _packed_records(data: bytes) -> Iterator[tuple[int, bytes]]:
    """A record's type and size are each written seven bits to a byte."""
    at = 0
    while at < len(data):
        numbers = [0, 0]
        for place in (0, 1):
            for shift in range(0, 28, 7):
                numbers[place] |= (data[at] & 0x7F) << shift
                at += 1
                if data[at - 1] < 0x80:
                    break
        yield numbers[0], data[at : at + numbers[1]]
        at += numbers[1]


def _wide_strings(data: bytes) -> list[str]:
    found, at = [], 0
    while at + 4 <= len(data):
        # A string that is absent has the size -1.
        size = 2 * max(struct.unpack_from("<i", data, at)[0], 0)
        found.append(data[at + 4 : at + 4 + size].decode("utf-16-le", "replace"))
        at += 4 + size
    return found


def _from_ods(package: Package, found: Margins) -> None:
    def number(element: Element, name: str) -> int:
        return integer(attribute(element, f"number-{name}"), 1)

    root, styles, walk = package.xml("content.xml"), package.xml("styles.xml"), OpenText()
    pages = {
        attribute(page, "name"): page for one in (styles, root) for page in one.iterfind("*/{*}master-page")
    }
    page_of = {
        attribute(one, "name"): attribute(one, "master-page-name") for one in root.iterfind("*/{*}style")
    }
    for table in root.iterfind(".//{*}spreadsheet/{*}table"):
        margin, line = found.sheets[attribute(table, "name")], 1
        for part in pages.get(page_of.get(attribute(table, "style-name")) or "Default", ()):
            if attribute(part, "display") != "false":
                margin.print("&L".join(walk.text(part).replace("&", "&&").split("\n")))
        for row in table.iterfind(".//{*}table-row"):
            column = 0
            for cell in row:
                for note in cell.iterfind("{*}annotation"):
                    margin.note(line, walk.text(note), note.findtext("{*}creator", ""))
                for link in cell.iterfind("{*}p//{*}a"):
                    margin.links[line].append(attribute(link, "href"))
                if (height := number(cell, "rows-spanned")) > 1:
                    margin.merged[line, column] = line + height - 1
                column += number(cell, "columns-repeated")
            line += number(row, "rows-repeated")
    shapes = (part for part in root.iter() if local(part.tag) in ("frame", "custom-shape", "help-message"))
    walk = OpenText()
    found.rest.text = "\n".join(filter(None, map(walk.text, shapes)))
    walk.finish(found.rest, package)


def _from_xls(data: bytes, found: Margins) -> None:
    """A note is an object, then its text, and at the sheet's end the cell that it belongs to."""
    titles: dict[int, str] = {}
    texts: dict[tuple[str, int], str] = defaultdict(str)
    drawn: list[str] = []
    title, number, wanted = "", 0, 0
    for at, kind, body in biff_records(data):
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
            row, _, _, own, size = struct.unpack_from("<5H", body)
            found.sheets[title].note(row + 1, texts.pop((title, own), ""), _characters(body[10:])[:size])
        elif kind == _MERGES:
            for first, last, column, _ in struct.iter_unpack("<4H", body[2:]):
                found.sheets[title].merged[first + 1, column] = last + 1
        elif kind in _PRINTED:
            found.sheets[title].print(_characters(body[2:]))
        elif kind == _LINK:
            targets = (target.decode("utf-16-le", "replace") for target in _URL.findall(body[24:]))
            found.sheets[title].links[struct.unpack_from("<H", body)[0] + 1] += targets
        elif kind == _CHART_TEXT:
            drawn.append(_characters(body[3:]))
        elif kind == _DRAWING:
            drawn += (text for record in records(body) for text in shape_texts(record))
    found.rest.text = with_leftovers(tidy("\n".join(texts.values())), map(tidy, drawn))
    found.rest.attachments, found.rest.gaps = embedded_objects(data)
    describe_compound(found.rest, data)


def biff_records(data: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Yield the place, type and body of each record of an XLS file."""
    import olefile

    with olefile.OleFileIO(io.BytesIO(data)) as file:
        stream = file.openstream("Workbook").read() if file.exists("Workbook") else b""
    at = 0
    while at + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, at)
        yield at, kind, stream[at + 4 : at + 4 + size]
        at += 4 + size


def _characters(data: bytes) -> str:
    return data[1:].decode("utf-16-le" if data[:1] and data[0] & 1 else "latin-1", "replace")
