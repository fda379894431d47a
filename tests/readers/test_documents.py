import hashlib
import io
import os
import time
from concurrent.futures import ThreadPoolExecutor

import docx
import pytest
from docx.oxml import parse_xml

from indexer.processes import Crashed, TimedOut, isolated
from indexer.readers.entry import may_pass, reason_for
from retrieval.documents.records import PAGE_END


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("café", "cp1252"),
        ("Größe – „gut“, très bien, Søren, ¿qué? 5 € m² “ok” Acme®", "cp1252"),
        ("Zażółć gęślą jaźń, proszę pana, była już późna godzina", "cp1250"),
        ("Příliš žluťoučký kůň úpěl ďábelské ódy", "cp1250"),
        ("Müller hat die Größe geändert, café", "mac_roman"),
        ("Müller hat die Größe geändert, café", "cp850"),
        ("Насос протекает, нужно заменить уплотнение и проверить давление в системе.", "cp1251"),
        ("图书馆今天关门，明天上午九点开门，请大家按时归还所借的图书。", "gb18030"),
        ("図書館は今日は休みです。明日の朝九時に開きますので、本を返してください。", "cp932"),
        ("İstanbul büyük bir şehir ve sokakları çok kalabalık, ama Boğaz kıyısı sakin değil mi", "cp1254"),
        ("图书馆 🙂", "utf-16"),
        ("café", "utf-32"),
    ],
)
def test_encodings(read_file, text, encoding):
    result = read_file("a.txt", text.encode(encoding))
    assert result.records[0]["text"] == text
    assert ("--encoding" in result.notes) != encoding.startswith("utf")


@pytest.mark.parametrize(
    ("sentence", "encoding"),
    [
        ("Насос протекает, нужно заменить уплотнение. ", "cp1251"),
        ("图书馆今天关门，明天上午九点开门。 ", "gb18030"),
    ],
)
def test_a_legacy_encoding_on_one_long_line(read_file, sentence, encoding):
    text = "a" + sentence * 2000
    assert read_file("a.txt", text.encode(encoding)).records[0]["text"] == text


def test_a_stray_byte_is_never_silent(read_file):
    assert "Not UTF-8" in read_file("a.txt", "Größe\n".encode() + b"caf\xe9 ok").notes
    late = read_file("a.csv", b"text\n" + ("Größe " * 200 + "\n").encode() * 800 + b"caf\xe9 ok")
    assert (late.records[0]["text"][:5], late.records[-1]["text"]) == ("Größe", "caf\ufffd ok")
    assert "line 802" in late.notes


def test_a_named_encoding_is_obeyed_or_refused(read_file):
    assert read_file("a.txt", "да".encode("koi8_r"), encoding="koi8-r").records[0]["text"] == "да"
    assert read_file("a.txt", b"a\ncaf\xe9", encoding="utf-8").skips[0].origin.line == 2


def test_text_has_a_checksum_and_no_pages(read_file):
    data = b"one\x0ctwo\r\n\x1b[32mthree\x0c"
    [record] = read_file("notes.txt", data).records
    assert (record["id"], record["title"], record["text"]) == ("notes.txt", "notes", "one\ntwo\nthree\n")
    assert record.origin.checksum == hashlib.sha256(data).hexdigest()


def test_empty_files_are_never_silent(read_file):
    assert read_file("a.txt", "").records[0]["text"] == ""
    assert [read_file(name, "").skips[0].reason for name in ("a.pdf", "a.csv")] == ["It is empty."] * 2


def test_markdown(read_file):
    [record] = read_file("a.md", "---\nyear: 2020\ntags: [a, 'b, c']\ncode: 007\n---\n# Pumps\nText").records
    assert (record["title"], record["text"]) == ("Pumps", "# Pumps\nText")
    assert record["metadata"] == {"year": 2020, "tags": ["a", "b, c"], "code": "007", "file_type": "markdown"}


def test_html_gives_what_a_browser_shows(read_file):
    page = (
        "<html><meta charset=koi8-r><title>да</title><style>p{}</style><p>un<b>break</b>able &amp;\n more"
        "<script>no()</script><!-- no --><table><tr><td>a<td>b</table>" + "<div>" * 2000 + "deep"
    )
    [record] = read_file("page", page.encode("koi8_r")).records
    assert (record["title"], record["text"]) == ("да", "unbreakable & more\na b\ndeep")


def test_pdf_pages_keep_their_numbers(read_file, make_pdf):
    result = read_file("a.pdf", make_pdf("first", "", "", "last", trailer="/Info<</Title(Report)>>"))
    assert result.records[0]["text"].split(PAGE_END) == ["first", "", "", "last", ""]
    assert "pages 2-3 of 4" in result.reasons["a.pdf"]


def test_pdfs_that_give_nothing_say_why(load, write, make_pdf):
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'11' * 32}>/U<{'22' * 32}>>>/ID[<00><00>]"
    write("in/locked.pdf", make_pdf("secret", trailer=lock))
    write("in/scan.pdf", make_pdf(""))
    write("in/broken.pdf", make_pdf("text")[:60])
    result = load(write("in/z.pdf", make_pdf("fine")).parent)
    assert list(result.by_id) == ["in/z.pdf"]
    for name, word in {"locked.pdf": "encrypted", "scan.pdf": "OCR", "broken.pdf": "damaged"}.items():
        assert word in result.reasons[name]


def test_pdfs_from_several_threads(load, write, make_pdf):
    paths = [write(f"{n}.pdf", make_pdf(f"page {n}")) for n in range(12)]
    with ThreadPoolExecutor(2) as pool:
        texts = [result.records[0]["text"] for result in pool.map(load, paths)]
    assert texts == [f"page {n}{PAGE_END}" for n in range(12)]


def test_docx_with_tables_headers_and_tracked_changes(read_file):
    document = docx.Document()
    document.add_heading("Pumps", 1)
    paragraph = document.add_paragraph("The seal ")
    space = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    paragraph._p.append(parse_xml(f"<w:del {space}><w:r><w:delText>holds</w:delText></w:r></w:del>"))
    paragraph._p.append(parse_xml(f"<w:ins {space}><w:r><w:t>leaks</w:t></w:r></w:ins>"))
    document.add_table(1, 1).cell(0, 0).text = "cell"
    document.sections[0].header.paragraphs[0].text = "Confidential"
    document.save(buffer := io.BytesIO())
    [record] = read_file("renamed.bin", buffer.getvalue()).records
    assert (record["title"], record["text"]) == ("Pumps", "Pumps\nThe seal leaks\ncell\n\nConfidential")


def test_docx_parts_are_read_or_reported(read_file, make_zip):
    parts = {
        "[Content_Types].xml": "",
        "word/document.xml": '<document xmlns="w"><body><p><r><t>Steps</t></r></p><altChunk/></body></document>',
        "word/diagrams/drawing1.xml": "<drawing><txBody><p><r><t>Drain</t></r></p></txBody></drawing>",
        "word/embeddings/book.xlsx": "",
    }
    result = read_file("a.docx", make_zip(parts))
    assert result.records[0]["text"] == "Steps\n\nDrain"
    assert "another format" in result.reasons["a.docx"]
    assert result.records[0]["metadata"]["attachments"] == ["book.xlsx"]


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("a.pst", b"!BDN\0\0", "damaged"),
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "damaged"),
        ("a.docx", b"not a zip file", "damaged"),
        ("a.wpd", b"\xffWPC", "PDF"),
        ("a.png", b"\x89PNG", "OCR"),
        ("a.bin", b"\x7fELF\0\0\x01", "binary"),
        ("a.txt", b"some text\0and more", "NUL"),
    ],
)
def test_what_cannot_be_read_comes_with_advice(read_file, name, content, advice):
    assert advice in read_file(name, content).reasons[name]


@pytest.mark.parametrize(
    ("function", "argument", "error", "reason"),
    [
        (os._exit, 139, Crashed, "crashed"),
        (time.sleep, 60, TimedOut, "NEARFOLD_MAX_EXTRACT_SECONDS"),
        (bytearray, 5_000_000_000, MemoryError, "NEARFOLD_MAX_EXTRACT_BYTES"),
    ],
)
def test_a_parser_that_crashes_hangs_or_swells_costs_one_file(function, argument, error, reason):
    with pytest.raises(error) as raised:
        isolated(function, argument, seconds=1)
    assert reason in reason_for(raised.value) and may_pass(raised.value)
    assert isolated(len, b"good") == 4
