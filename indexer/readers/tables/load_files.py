"""A Concordance load file (DAT) with its texts, natives and page images (OPT), a document to a row."""

import csv
import hashlib
import io
import json
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from indexer.processes import isolated
from indexer.readers.entry import Entry, Found, Unreadable, fit_id, reason_for
from indexer.readers.mail.headers import addresses_in
from indexer.readers.neighbours import Neighbours
from indexer.readers.streams import decode, original_of, tidy
from indexer.readers.tables.cells import Evidence, choose_parsers
from indexer.readers.tables.header import fold, made_unique
from retrieval.documents.records import PAGE_END, Notice, Record, Skip

OUR_COLUMNS = (
    "control_number", "end_number", "family_first", "family_last", "parent", "id", "matched", "title", "custodian",
    "date", "time_zone", "from", "to", "cc", "bcc", "thread", "file_name", "source_path", "native_path",
    "native_sha256", "native_bytes", "md5", "text_path", "remark", "metadata",
)  # fmt: skip
# What review platforms call each field, without case or punctuation, the best first.
_NAMES = {
    "control_number": "controlnumber begbates batesbegin batesbeg beginbates prodbeg begdoc begno startbates bates "
    "productionbegbates productionnumberbegin beginnumber docid documentid",
    "parent": "parent parentid parentbates parentdocid parentdocumentid parentcontrolnumber",
    "family_first": "familyfirst begattach attachbegin beginattach begattachment batesbeginattach prodbegattach "
    "begfamily groupidentifier familyid",
    "title": "subject emailsubject title doctitle",
    "file_name": "filename originalfilename",
    "text": "extractedtext textpath textlink textfile textfilepath fulltext text ocrpath ocrtext ocr",
    "native": "nativepath nativelink nativefile nativefilepath nativefilelink doclink native filelink",
    "custodian": "custodian custodians custodianname allcustodians",
    "date": "datesent sentdate datetimesent date docdate documentdate datecreated datelastmodified datemodified",
    "time": "timesent senttime",
    "from": "from emailfrom", "to": "to emailto", "cc": "cc emailcc", "bcc": "bcc emailbcc", "author": "author",
}  # fmt: skip
_ROW_END = re.compile(r"þ[ \t]*[\r\n]+þ")
_BETWEEN = re.compile("þ[\x14¶]þ")
_IS_PATH = re.compile(r"[^\n®]{0,500}\.txt", re.IGNORECASE)
_OURS = ("loadfile.csv", "SHA256SUMS")
Row = dict[str, str]


def concordance_line(cells: Iterable[str]) -> bytes:
    """A thorn quotes, DC4 separates, and ® stands for a line break."""
    plain = (re.sub(r"\r\n?|\n", "®", cell).replace("þ", "þþ").replace("\x14", " ") for cell in cells)
    return ("\x14".join(f"þ{cell}þ" for cell in plain) + "\r\n").encode()


class LoadFile:
    def __init__(self, data: bytes, place: str, neighbours: Neighbours, encoding: str | None = None) -> None:
        self.place, self.neighbours = place, neighbours
        # In the usual legacy encoding the thorns would mislead any guess.
        text = decode(data, encoding or ("cp1252" if data[:1] == b"\xfe" and data[1:2] != b"\xff" else None))[
            0
        ]
        whole = text.strip("\ufeff \t\r\n\x1a").removeprefix("þ").removesuffix("þ")
        header, *self.lines = (
            [cell.replace("þþ", "þ") for cell in _BETWEEN.split(one)] for one in _ROW_END.split(whole)
        )
        self.names = made_unique(header, "{name} ({copy})")
        plain = {fold(name).replace(" ", ""): name for name in reversed(self.names)}
        self.columns = {
            role: [plain[one] for one in names.split() if one in plain] for role, names in _NAMES.items()
        }
        self.is_ours = {"control_number", "text_path", "metadata"} <= set(self.names)
        self.rows = [dict(zip(self.names, cells, strict=False)) for cells in self.lines]

    def cell(self, row: Row, role: str) -> str:
        return next(filter(None, (row.get(name, "").strip() for name in self.columns[role])), "")

    def file(self, written: str) -> str | None:
        return self.neighbours.find(self.place, written) if written else None

    def image_lists(self) -> Iterator[tuple[str, dict[str, list[str]]]]:
        """Yield each OPT file of this volume, with the pages of each document. A `Y` marks a document's first."""
        numbers = {self.cell(row, "control_number") for row in self.rows}
        for path in self.neighbours.ending(".opt"):
            pages: dict[str, list[str]] = {}
            for cells in csv.reader(io.StringIO(tidy(decode(self.neighbours.read(path))[0]))):
                if len(cells) > 3 and cells[3].strip().upper() == "Y":
                    pages[cells[0].strip("\ufeff ")] = []
                if len(cells) > 2 and pages:
                    pages[next(reversed(pages))].append(cells[2])
            if not numbers.isdisjoint(pages):
                yield path, {number: own for number, own in pages.items() if number in numbers}

    def parts(self) -> set[str]:
        """Return the files that are read through this one, and so are no documents by themselves."""
        written = [self.cell(row, "native") for row in self.rows]
        written += filter(_IS_PATH.fullmatch, (self.cell(row, "text") for row in self.rows))
        found = {posixpath.join(posixpath.dirname(self.place), name) for name in _OURS if self.is_ours}
        for path, pages in self.image_lists():
            found.add(path)
            written += (page for own in pages.values() for page in own)
        return found | set(filter(None, map(self.file, written)))


def read(entry: Entry) -> Iterator[Found]:
    load = LoadFile(entry.whole(), entry.place, entry.neighbours or Neighbours(dict), entry.options.encoding)
    if not load.columns["control_number"]:
        load.columns["control_number"] = load.names[:1]
        yield Notice(entry.origin, f'Took the control numbers from the first column, "{load.names[0]}".')
    volume = _Volume(entry, load)
    yield from (Notice(entry.origin, note) for note in volume.notes)
    for line, (cells, row) in enumerate(zip(load.lines, load.rows, strict=True), 2):
        if len(cells) != len(load.names) or not load.cell(row, "control_number"):
            reason = f"The row has {len(cells)} fields, and the header {len(load.names)}."
            yield Skip(
                entry.at(line), reason if len(cells) != len(load.names) else "The row has no control number."
            )
            continue
        try:
            yield from volume.document(row, line)
        except (Unreadable, OSError, ValueError) as error:
            yield Skip(entry.at(line), reason_for(error))


class _Volume:
    def __init__(self, entry: Entry, load: LoadFile) -> None:
        self._entry, self._load = entry, load
        self._pages = {number: own for _, pages in load.image_lists() for number, own in pages.items()}
        self._ids = {
            (own := load.cell(row, "control_number")): (load.is_ours and row.get("id")) or own
            for row in load.rows
        }
        self._natives = Counter(filter(None, (load.cell(row, "native") for row in load.rows)))
        self._parents: dict[str, str] = {}
        self._children = defaultdict(list)
        firsts: dict[str, str] = {}
        for row in load.rows:
            number, family = load.cell(row, "control_number"), load.cell(row, "family_first")
            first = family if family in self._ids else firsts.setdefault(family, number) if family else ""
            if (parent := load.cell(row, "parent") or first) in self._ids and parent != number:
                self._parents[number] = parent
                self._children[parent].append(load.cell(row, "file_name") or number)
        evidence = Evidence()
        for row in () if load.is_ours else load.rows:
            evidence.add(self._when(row) or "-")
        parsers, self.notes = choose_parsers({"date": evidence} if evidence.dates else {}, entry.options, "")
        self._date = parsers.get("date", str)

    def _when(self, row: Row) -> str:
        day, time = self._load.cell(row, "date"), self._load.cell(row, "time")
        return f"{day} {time}" if day and time and ":" not in day else day

    def document(self, row: Row, line: int) -> Iterator[Found]:
        load, entry = self._load, self._entry
        number, text = load.cell(row, "control_number"), load.cell(row, "text")
        is_path = bool(_IS_PATH.fullmatch(text))
        named = [*[text] * is_path, load.cell(row, "native"), *self._pages.get(number, ())]
        if absent := [written for written in named if written and not load.file(written)]:
            advice = "Add the whole volume, as a folder or a zip."
            yield Skip(
                entry.at(line), f"{number} lacks {absent[0]}, which was not found. {advice}", retry=True
            )
        text = decode(self._bytes(text))[0].removeprefix("\ufeff") if is_path else text.replace("®", "\n")
        name, data = self._original(row, number)
        metadata = self._metadata(row, number)
        origin = entry.origin_of(f"{number}/{name}" if name else number)
        if data and not text.strip() and not load.is_ours:
            own = replace(entry.member(name, io.BytesIO(data)), id=self._ids[number], origin=origin)
            stated = {
                key: value for key, value in metadata.items() if key not in ("file_type", "attachments")
            }
            yield replace(own, parent=metadata.get("parent", ""), inherited=stated, is_whole=True)
            return
        title = (
            row.get("title", "") if load.is_ours else load.cell(row, "title") or load.cell(row, "file_name")
        )
        fields = {"title": title, "text": text if load.is_ours else _paged(text), "metadata": metadata}
        checksum = hashlib.sha256(data or f"{number}\0{text}".encode()).hexdigest()
        # The rows of a table share its file.
        is_row = bool(data) and self._natives[load.cell(row, "native")] > 1
        record = Record(
            {"id": fit_id(self._ids[number]), **fields}, replace(origin, checksum="" if is_row else checksum)
        )
        record.original = original_of(data, checksum, name) if data and entry.options.originals else None
        yield record

    def _bytes(self, written: str) -> bytes:
        data = self._load.neighbours.read(self._load.file(written) or "")
        self._entry.budget.expand(len(data) if self._entry.depth else 0)
        return data

    def _original(self, row: Row, number: str) -> tuple[str, bytes]:
        """Return the native, or else the page images as one file."""
        written = self._load.cell(row, "native").replace("\\", "/")
        if data := self._bytes(written):
            own = posixpath.basename(self._load.cell(row, "file_name").replace("\\", "/"))
            is_same_kind = posixpath.splitext(own)[1].lower() == posixpath.splitext(written)[1].lower()
            return own if own and is_same_kind else posixpath.basename(written), data
        pages = self._pages.get(number, [])
        images = list(filter(None, map(self._bytes, dict.fromkeys(pages))))
        if len(images) > 1:
            return f"{number}.tif", isolated(_one_tiff, images)
        return (number + posixpath.splitext(pages[0])[1], images[0]) if images else ("", b"")

    def _metadata(self, row: Row, number: str) -> dict[str, Any]:
        load = self._load
        metadata = {"control_number": number} | (_ours(row) if load.is_ours else self._theirs(row))
        if number in self._parents:
            metadata |= {"parent": fit_id(self._ids[self._parents[number]])}
        if number in self._children:
            metadata.setdefault("attachments", self._children[number])
        if metadata.keys() & {"parent", "attachments"} or not (load.is_ours and row["metadata"]):
            metadata.setdefault("file_type", "dat")
        return metadata

    def _theirs(self, row: Row) -> dict[str, Any]:
        load = self._load
        roles = ("from", "to", "cc", "bcc", "author", "custodian", "file_name")
        used = {load.columns[role][0] for role in roles if load.columns[role]}
        used |= {*load.columns["text"], *load.columns["native"]}
        others = {name: cell.replace("®", "\n") for name, cell in row.items() if name not in used}
        when, senders = self._when(row), addresses_in(load.cell(row, "from"))
        metadata = {
            name: cell for name, cell in others.items() if name not in ("parent", "file_type", "attachments")
        }
        named: dict[str, Any] = {role: load.cell(row, role) for role in roles} | {
            "date": when and (self._date(when) or when),
            "from_address": senders and senders[0],
            "recipients": addresses_in(", ".join(load.cell(row, role) for role in ("to", "cc", "bcc"))),
        }
        return {name: value for name, value in (metadata | named).items() if value}


def _ours(row: Row) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(metadata := json.loads(row["metadata"]), dict):
            return {key: value for key, value in metadata.items() if key != "control_number"}
    return {"remark": row.get("remark", "")}


def _paged(text: str) -> str:
    pages = text.removesuffix(PAGE_END).split(PAGE_END)
    return "".join(tidy(page) + PAGE_END for page in pages) if len(pages) > 1 else tidy(pages[0])


def _one_tiff(images: list[bytes]) -> bytes:
    from indexer.readers.documents.pictures import opened

    first, *rest = (one if one.mode in ("1", "L") else one.convert("RGB") for one in map(opened, images))
    first.save(written := io.BytesIO(), "TIFF", save_all=True, append_images=rest, compression="tiff_lzw")
    return written.getvalue()
