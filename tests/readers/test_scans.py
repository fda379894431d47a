"""What a PDF shows but does not hold as plain text, and OCR."""

import codecs
import os

import pypdfium2
import pytest
from reportlab.lib.utils import ImageReader

from retrieval.documents.records import PAGE_END
from tests.samples import needs_tesseract, pdf, picture, saved

SENTENCE = "The harbour wall is cracked"
STAMPED = [picture(SENTENCE), "CONFIDENTIAL ACME-000123"]


def test_comments_and_form_fields_are_on_their_page(read_file):
    def typed(canvas):
        canvas.textAnnotation("ask about the kickback", (10, 10, 30, 30))
        canvas.acroForm.textfield(name="payee", value="Breakwater Ltd", x=10, y=60)
        canvas.acroForm.checkbox(name="paid", x=200, y=60)

    [record] = read_file("a.pdf", pdf("Cover", ["Payee:", typed])).records
    assert record["text"].split(PAGE_END)[1] == "Payee:\nask about the kickback\nBreakwater Ltd"


def test_separate_accents_join_their_letters(read_file):
    [record] = read_file("a.pdf", pdf("M¨uller, caf´e, tr`es, Fran¸cois; it´s `quoted` too")).records
    assert record["text"] == f"Müller, café, très, François; it´s `quoted` too{PAGE_END}"


def test_a_hyphen_at_the_end_of_a_line_may_be_either_kind(read_file):
    lines = "We pay for the refur-\nbishment and a long-\nterm plan, a well-\nknown and well-known ask-\ning price"
    text = read_file("a.pdf", pdf(lines)).records[0]["text"]
    assert all(words in text for words in ("the refurbishment and", "a long-term plan", "a well-known and"))
    assert "wellknown" not in text and "ask-ing" not in text


def test_the_files_of_a_portfolio_are_attachments(read_file):
    cover = pypdfium2.PdfDocument(pdf("Cover"))
    cover.new_attachment("loan.pdf").set_data(pdf("breakwater"))
    cover.new_attachment("note.txt").set_data(b"mortgage")
    result = read_file("a.pdf", saved(cover.save))
    assert list(result.by_id) == ["a.pdf", "a.pdf/loan.pdf", "a.pdf/note.txt"]
    assert (result.column("parent"), result.skips) == ([None, "a.pdf", "a.pdf"], [])


@needs_tesseract
def test_scanned_pages_are_read_in_their_place_though_stamped(read_file):
    result = read_file("a.pdf", pdf("Typed", STAMPED, picture("Second scan of the pier")))
    pages = result.records[0]["text"].split(PAGE_END)
    assert (pages[0], pages[2], result.skips) == ("Typed", "Second scan of the pier", [])
    assert SENTENCE in pages[1] and "ACME-000123" in pages[1]


@needs_tesseract
def test_a_stamp_on_a_scan_that_ocr_cannot_read_is_a_skip(read_file):
    assert "page 1 of 1" in read_file("a.pdf", pdf([picture(""), "Page 1"])).reasons["a.pdf"]


@needs_tesseract
@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "BMP", "WEBP", "GIF"])
def test_pictures(read_file, kind):
    [record] = read_file("a.txt", saved(picture(SENTENCE).save, kind)).records
    assert (record["text"], record["metadata"]) == (SENTENCE, {"ocr": True, "file_type": "picture"})


@needs_tesseract
def test_a_fax_has_pages_and_files_keep_their_order(load, write):
    write(
        "in/a/fax.tif",
        saved(picture("one page").save, "TIFF", save_all=True, append_images=[picture("two pages")]),
    )
    write("in/b.txt", "typed")
    folder = write("in/c.png", saved(picture("last words").save, "PNG")).parent
    result = load(folder, folder_labels=True)
    assert [record["text"] for record in result.records] == ["one page\ftwo pages\f", "typed", "last words"]
    assert result.records[0]["labels"] == ["a"]


@needs_tesseract
def test_always_reads_a_picture_beside_plenty_of_text(read_file):
    def small(canvas):
        canvas.drawInlineImage(picture(SENTENCE), 0, 60, 140, 42)

    data = pdf([small, "Typed words"])
    assert "harbour" not in read_file("a.pdf", data).records[0]["text"]
    assert "harbour" in read_file("a.pdf", data, ocr="always").records[0]["text"]


@needs_tesseract
def test_a_screenshot_on_a_page_of_text_is_read_once(read_file):
    def screenshot(canvas):
        canvas.drawImage(ImageReader(picture(SENTENCE)), 180, 60, 200, 60)

    pages = read_file("a.pdf", pdf([screenshot, "Typed"], [screenshot, "More"])).records[0]["text"]
    assert pages == f"Typed\n{SENTENCE}\fMore\f"
    result = read_file("a.pdf", pdf([screenshot, "Typed"]), ocr="never")
    assert not result.skips and "Some words on page 1 of 1 may be missing" in result.notes


@needs_tesseract
def test_a_text_layer_in_a_fonts_own_code_is_read_by_ocr(read_file):
    def page(canvas):
        canvas.drawImage(ImageReader(picture(SENTENCE)), 0, 0, 400, 120)
        layer = canvas.beginText(10, 10)
        layer.setTextRenderMode(3)
        layer.textLine(codecs.encode(f"{SENTENCE} and the pump is very badly worn", "rot13"))
        canvas.drawText(layer)

    assert SENTENCE in read_file("a.pdf", pdf(page)).records[0]["text"]


@pytest.mark.parametrize("space", [2, 3, 6])
def test_letter_spaced_words_are_joined_and_short_words_are_not(read_file, space):
    def heading(canvas):
        canvas.drawString(10, 90, "DEED OF SALE", charSpace=space)

    text = read_file("a.pdf", pdf([heading, "I am a DJ on it"])).records[0]["text"]
    assert text.startswith("DEED OF SALE\nI am a DJ on it")


@needs_tesseract
def test_a_language_that_is_not_installed_is_named(read_file):
    [skip] = read_file("a.pdf", pdf(STAMPED), ocr_language="eng+xyz").skips
    assert "tesseract-ocr-xyz" in skip.reason and skip.retry


def test_without_tesseract_the_skip_says_how_to_get_it(read_file, monkeypatch):
    monkeypatch.setenv("PATH", "")
    result = read_file("a.pdf", pdf("Typed", STAMPED))
    assert "Typed" in result.records[0]["text"]
    assert all(words in result.reasons["a.pdf"] for words in ("page 2 of 2", "tesseract-ocr"))


def test_a_page_has_a_limit_on_time(read_file, write, monkeypatch, set_limit):
    slow = write(
        "bin/tesseract", '#!/bin/sh\n[ "$1" = --list-langs ] && printf ":\\neng\\n" || exec sleep 60\n'
    )
    slow.chmod(0o755)
    monkeypatch.setenv("PATH", f"{slow.parent}:{os.environ['PATH']}")
    set_limit("ocr_seconds", 1)
    assert "NEARFOLD_MAX_OCR_SECONDS" in read_file("a.pdf", pdf(STAMPED)).reasons["a.pdf"]
