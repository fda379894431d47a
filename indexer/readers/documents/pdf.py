"""PDF: each page's text with its comments and form fields, the pages that are scans, and embedded files."""

import ctypes
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

from indexer.readers.charsets import tidy
from indexer.readers.documents.items import Extracted, Scan
from indexer.readers.documents.word_repairs import mended
from indexer.readers.entry import Unreadable

SIGNATURE = re.compile(rb"(?s:.{0,1000}?)%PDF-\d")
_DATE = re.compile(r"(?:D:)?(\d{4})(0[1-9]|1[0-2])([0-3]\d)")
_NO_TITLE = re.compile(r"untitled|\(anonymous\)|Microsoft Word - .*", re.IGNORECASE)
# A court's header and a production stamp together stay under this.
_STAMP_CHARACTERS = 400
_SCAN_SHARE = 0.3
_OUTLINES = 500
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
        found.pages = mended([_page_text(document, number, data, found) for number in range(len(document))])
        for file in map(document.get_attachment, range(document.count_attachments())):
            _attach(file, found)
        if document.get_formtype() == pypdfium2.raw.FORMTYPE_XFA_FULL:
            found.gaps.append("What was typed into its XFA form was not read. Print it to a new PDF.")
        title, author, created = (_property(document, key) for key in ("Title", "Author", "CreationDate"))
    found.title = "" if _NO_TITLE.fullmatch(title) else title
    if author:
        found.metadata["author"] = author
    if date := _DATE.match(created):
        found.metadata["date"] = "-".join(date.groups())
    return found


def rendered(data: bytes, number: int) -> Any:
    """Draw a page in grey, at 300 dots an inch or as near as 6,000 dots a side allow."""
    import pypdfium2

    with closing(pypdfium2.PdfDocument(data)) as document, closing(document[number]) as page:
        scale = min(300 / 72, 6000 / max(page.get_size()))
        return page.render(scale=scale, grayscale=True).to_pil().convert("L")


def _page_text(document: Any, number: int, data: bytes, found: Extracted) -> str:
    import pypdfium2

    text, is_scan = "", True
    with suppress(pypdfium2.PdfiumError), closing(document[number]) as page:
        with closing(page.get_textpage()) as characters:
            text = tidy(characters.get_text_range()).strip()
        is_scan = _is_scan(page, text)
        text = "\n".join([text, *dict.fromkeys(filter(None, _annotations(document, page, found)))]).strip()
    if is_scan:
        found.scans.append(Scan(data, number))
    return text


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
        elif raw.FPDFTextObj_GetTextRenderMode(part) == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
            # Invisible text is what an earlier OCR left.
            return False
    return bool(covered >= _SCAN_SHARE * page.get_width() * page.get_height() or outlines >= _OUTLINES)


def _area(part: Any) -> float:
    """A picture is a unit square, scaled by its own matrix and by those of the forms around it."""
    matrix = part.get_matrix()
    scale = abs(matrix.a * matrix.d - matrix.b * matrix.c)
    return float(scale * (_area(part.container) if part.container else 1))


def _annotations(document: Any, page: Any, found: Extracted) -> Iterator[str]:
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
        raw.FPDFPage_CloseAnnot(annotation)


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
