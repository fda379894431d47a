"""PDF: each page's text with its comments and form fields, the pages that are scans, and embedded files."""

import ctypes
import hashlib
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from typing import Any, cast

from indexer.readers.documents.items import Box, Extracted, Scan
from indexer.readers.documents.text_layers import is_gibberish, page_text
from indexer.readers.documents.word_repairs import mended
from indexer.readers.entry import Unreadable
from indexer.readers.streams import tidy

SIGNATURE = re.compile(rb"(?s:.{0,1000}?)%PDF-\d")
_DATE = re.compile(r"(?:D:)?(\d{4})(0[1-9]|1[0-2])([0-3]\d)")
_NO_TITLE = re.compile(r"untitled|\(anonymous\)|Microsoft Word - .*", re.IGNORECASE)
# A court's header and a production stamp together stay under this.
_STAMP_CHARACTERS = 400
_SCAN_SHARE = 0.3
_OUTLINES = 500
# In points, a square inch and a half. A logo is smaller, and a screenshot of one line is not.
_WORDS_AREA = 7776
_LINE_PIXELS = 16
_MOST_PICTURES = 6
_MOST_BOOKMARKS = 5000
_UNMAPPED = re.compile("[\x01\x03-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")


def extract(data: bytes, encoding: str | None) -> Extracted:
    import pypdfium2

    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if "password" in str(error).lower() or "security" in str(error).lower():
            raise Unreadable("The PDF is encrypted. Save a copy without its password.") from None
        raise Unreadable("The PDF is damaged, or is not a PDF.") from None
    with closing(document):
        document.init_forms()
        found = Extracted(metadata={"pages": len(document)})
        pages = _Pages(document, data, found)
        found.pages = mended(list(map(pages.text, range(len(document)))))
        if bookmarks := "\n".join(_bookmarks(document, found.pages)):
            found.metadata["bookmarks"] = bookmarks
        for file in map(document.get_attachment, range(document.count_attachments())):
            _attach(file, found)
        if document.get_formtype() == pypdfium2.raw.FORMTYPE_XFA_FULL:
            found.gaps.append("What was typed into its XFA form was not read. Print it to a new PDF.")
        title, created = _property(document, "Title"), _DATE.match(_property(document, "CreationDate"))
        stated = {key.lower(): _property(document, key) for key in ("Author", "Subject", "Keywords")}
    found.title = "" if _NO_TITLE.fullmatch(title) else title
    stated["date"] = "-".join(created.groups()) if created else ""
    found.metadata |= {key: value for key, value in stated.items() if value not in ("", "unspecified")}
    if commenters := list(dict.fromkeys(filter(None, pages.commenters))):
        found.metadata["comment_authors"] = commenters
    return found


def _bookmarks(document: Any, pages: list[str]) -> list[str]:
    """Return the bookmarks that say something of their own, where most repeat a heading."""
    titles = [tidy(bookmark.get_title()) for bookmark in islice(document.get_toc(), _MOST_BOOKMARKS)]
    known = set(" ".join(pages).casefold().split()) if titles else set()
    return [title for title in titles if not known.issuperset(title.casefold().split())]


def rendered(scan: Scan) -> Any:
    """Draw a page, or a part of it, in grey at 300 dots an inch or as near as 6,000 dots a side allow."""
    import pypdfium2

    with closing(pypdfium2.PdfDocument(scan.data)) as document, closing(document[scan.number]) as page:
        if scan.box:
            page.set_cropbox(*scan.box)
        scale = min(300 / 72, 6000 / max(page.get_size()))
        return page.render(scale=scale, grayscale=True).to_pil().convert("L")


class _Pages:
    """Reads pages, and marks for OCR whatever they show that their text lacks."""

    def __init__(self, document: Any, data: bytes, found: Extracted) -> None:
        self._document, self._data, self._found = document, data, found
        self._pictures: set[bytes] = set()
        self.commenters: list[str] = []

    def text(self, number: int) -> str:
        import pypdfium2

        text, scans = "", [Scan(self._data, number)]
        with suppress(pypdfium2.PdfiumError), closing(self._document[number]) as page:
            with closing(page.get_textpage()) as characters:
                text = tidy(page_text(characters)).strip()
            notes = list(
                dict.fromkeys(filter(None, _annotations(self._document, page, self._found, self.commenters)))
            )
            if _is_scan(page, text):
                scans = [Scan(self._data, number, needed=bool(text or not notes))]
            elif is_gibberish(text):
                scans = [Scan(self._data, number, needed=False)]
            else:
                scans = [Scan(self._data, number, False, box) for box in self._picture_boxes(page)]
            text = "\n".join([text, *(note for note in notes if note not in text)]).strip()
        self._found.scans += scans
        return text

    def _picture_boxes(self, page: Any) -> list[Box]:
        """Return where the page has pictures that are large enough to hold words. A repeated one is read once."""
        from pypdfium2 import raw

        pictures = list(_pictures(page))
        if not pictures:
            return []
        boxes = [_box(picture) for picture in pictures]
        # Some programs cut a picture into strips.
        if len(boxes) > _MOST_PICTURES:
            lefts, bottoms, rights, tops = zip(*boxes, strict=True)
            return [(min(lefts), min(bottoms), max(rights), max(tops))] * (
                sum(map(_area, pictures)) >= _WORDS_AREA
            )
        found = []
        for picture, box in zip(pictures, boxes, strict=True):
            if _area(picture) >= _WORDS_AREA and min(picture.get_px_size()) >= _LINE_PIXELS:
                checksum = hashlib.sha256(picture.get_data()).digest()
                found += [box] * (checksum not in self._pictures)
                self._pictures.add(checksum)
        texts = page.get_objects([raw.FPDF_PAGEOBJ_TEXT]) if found else ()
        return [] if any(map(_is_invisible, texts)) else found


def _pictures(page: Any) -> Iterator[Any]:
    """Wrapping each of a page's objects costs as much as reading its text, so their types are looked at first."""
    from pypdfium2 import raw

    parts = (raw.FPDFPage_GetObject(page, number) for number in range(raw.FPDFPage_CountObjects(page)))
    if not {raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_FORM}.isdisjoint(map(raw.FPDFPageObj_GetType, parts)):
        yield from page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])


def _box(part: Any) -> Box:
    box = part.get_bounds()
    while part := part.container:
        box = part.get_matrix().on_rect(*box)
    return cast(Box, box)


def _is_invisible(part: Any) -> bool:
    """Invisible text is what an earlier OCR left."""
    from pypdfium2 import raw

    return bool(raw.FPDFTextObj_GetTextRenderMode(part) == raw.FPDF_TEXTRENDERMODE_INVISIBLE)


def _is_scan(page: Any, text: str) -> bool:
    """Whether the page shows text that it does not hold: as a picture, as outlines, or in a font with no letters."""
    from pypdfium2 import raw

    if not text or len(_UNMAPPED.findall(text)) > len(text) / 2:
        return True
    if len(text) > _STAMP_CHARACTERS:
        return False
    covered, outlines = 0.0, 0
    for part in page.get_objects():
        if part.type == raw.FPDF_PAGEOBJ_IMAGE:
            covered += _area(part)
        elif part.type == raw.FPDF_PAGEOBJ_PATH:
            outlines += raw.FPDFPath_CountSegments(part) // 10
        elif _is_invisible(part):
            return False
    return bool(covered >= _SCAN_SHARE * page.get_width() * page.get_height() or outlines >= _OUTLINES)


def _area(part: Any) -> float:
    """A picture is a unit square, scaled by its own matrix and by those of the forms around it."""
    matrix = part.get_matrix()
    scale = abs(matrix.a * matrix.d - matrix.b * matrix.c)
    return float(scale * (_area(part.container) if part.container else 1))


def _annotations(document: Any, page: Any, found: Extracted, commenters: list[str]) -> Iterator[str]:
    from pypdfium2 import PdfAttachment, raw

    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, number)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        yield _wide(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
        if kind == raw.FPDF_ANNOT_WIDGET:
            value = document.formenv and _wide(raw.FPDFAnnot_GetFormFieldValue, document.formenv, annotation)
            value = value or _wide(raw.FPDFAnnot_GetStringValue, annotation, b"V")
            yield "" if value == "Off" else value
        elif kind == raw.FPDF_ANNOT_FILEATTACHMENT and (file := raw.FPDFAnnot_GetFileAttachment(annotation)):
            _attach(PdfAttachment(file, document), found)
        elif kind == raw.FPDF_ANNOT_LINK:
            yield _target(document, raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation)))
        else:
            commenters.append(_wide(raw.FPDFAnnot_GetStringValue, annotation, b"T"))
        raw.FPDFPage_CloseAnnot(annotation)


def _target(document: Any, action: Any) -> str:
    from pypdfium2 import raw

    buffer = ctypes.create_string_buffer(raw.FPDFAction_GetURIPath(document, action, None, 0) + 1)
    raw.FPDFAction_GetURIPath(document, action, buffer, len(buffer))
    return buffer.value.decode(errors="replace")


def _wide(getter: Any, *arguments: Any) -> str:
    """Call one of PDFium's getters of UTF-16, first for the size."""
    size = getter(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    getter(*arguments, buffer, size)
    return tidy(bytes(buffer).decode("utf-16-le", "replace")).strip()


def _attach(file: Any, found: Extracted) -> None:
    import pypdfium2

    try:
        attachment = file.get_name(), bytes(file.get_data())
    except pypdfium2.PdfiumError:
        found.gaps.append(f"The embedded file {file.get_name()} is empty or damaged.")
    else:
        found.attachments += [] if attachment in found.attachments else [attachment]


def _property(document: Any, key: str) -> str:
    try:
        return tidy(document.get_metadata_value(key)).strip()
    except UnicodeDecodeError:
        return ""
