"""Office formats, on files that LibreOffice, python-pptx, XlsxWriter and Microsoft's programs wrote."""

import io
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import docx
import pptx
import py7zr
import pypdfium2
import pytest
import xlsxwriter
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from tests.samples import needs_tesseract, picture, saved, shared

TEXT = """<?xml version="1.0" encoding="UTF-8"?>
<office:document office:version="1.2" office:mimetype="application/vnd.oasis.opendocument.text" {spaces}>
<office:automatic-styles><style:page-layout style:name="p"/></office:automatic-styles>
<office:master-styles><style:master-page style:name="Standard" style:page-layout-name="p">
<style:header><text:p>headerword</text:p></style:header><style:footer><text:p>footerword</text:p></style:footer>
</style:master-page></office:master-styles>
<office:body><office:text><text:h text:outline-level="1">Harbour</text:h>
<text:p>Größe Насос<office:annotation><text:p>commentword</text:p></office:annotation> bodyword
<text:note text:note-class="footnote"><text:note-body><text:p>footnoteword</text:p></text:note-body></text:note>
</text:p>
<text:p><draw:frame text:anchor-type="paragraph"><draw:text-box><text:p>boxword</text:p></draw:text-box></draw:frame>
</text:p></office:text></office:body></office:document>
"""
SPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{full}:1.0"'
    for name, full in {"office": "office", "text": "text", "style": "style", "draw": "drawing"}.items()
)
W = nsdecls("w", "r")
CONVERSIONS = {
    "contract.docx": "doc rtf odt xml pdf",
    "text.fodt": "doc docx odt rtf epub pdf",
    "slides.pptx": "ppt odp fodp pdf",
    "book.xlsx": "xls ods fods pdf",
}


def slides():
    deck = pptx.Presentation()
    for title, body in (("Harbour", "bodyword"), ("Second", "lastword")):
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = title, body
    box = deck.slides[0].shapes.add_textbox(0, 0, 3_000_000, 500_000)
    box.text_frame.text = "Kingfisher"
    deck.slide_master.shapes._spTree.append(box._element)
    deck.slides[1].shapes.title._element.nvSpPr.cNvPr.set("descr", "A sluice")
    deck.core_properties.keywords = "wayleave"
    deck.slides[0].notes_slide.notes_text_frame.text = "noteword"
    return deck


def contract():
    document = docx.Document()
    levels = "".join(
        f'<w:lvl w:ilvl="{at}"><w:start w:val="{start}"/><w:numFmt w:val="{kind}"/><w:lvlText w:val="{text}"/></w:lvl>'
        for at, (start, kind, text) in enumerate(
            [(14, "decimal", "%1."), (1, "decimal", "%1.%2"), (3, "lowerRoman", "(%3)")]
        )
    )
    numbering = document.part.numbering_part.element
    numbering.insert(0, parse_xml(f'<w:abstractNum {W} w:abstractNumId="90">{levels}</w:abstractNum>'))
    numbering.append(parse_xml(f'<w:num {W} w:numId="90"><w:abstractNumId w:val="90"/></w:num>'))
    for level, text in [
        (0, "Default"),
        (1, "Notice"),
        (1, "Forfeiture"),
        (2, "Deposit"),
        (0, "Law"),
        (1, "Courts"),
    ]:
        number = f'<w:numPr {W}><w:ilvl w:val="{level}"/><w:numId w:val="90"/></w:numPr>'
        document.add_paragraph(text)._p.get_or_add_pPr().append(parse_xml(number))
    paragraph = document.add_paragraph("港の")
    reading = "<w:rt><w:r><w:t>さんばし</w:t></w:r></w:rt><w:rubyBase><w:r><w:t>桟橋</w:t></w:r></w:rubyBase>"
    paragraph._p.append(parse_xml(f"<w:r {W}><w:ruby><w:rubyPr/>{reading}</w:ruby></w:r>"))
    document.add_comment(paragraph.add_run("工事"), "Too vague", author="Zoë Counsel")
    link = document.part.relate_to(
        "https://example.org/escrow", RELATIONSHIP_TYPE.HYPERLINK, is_external=True
    )
    document.add_paragraph()._p.append(
        parse_xml(f'<w:hyperlink {W} r:id="{link}"><w:r><w:t>here</w:t></w:r></w:hyperlink>')
    )
    document.core_properties.keywords = "wayleave Größe"
    return document


def book():
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as workbook:
        sheet = workbook.add_worksheet("Größe")
        sheet.set_header('&L&"Arial,Bold"&14Privi&Bleged && close&RPage &P of &N')
        for line, cells in enumerate(
            [["id", "text", "site", "n"], ["a1", "pump"], ["a2", "seal"], [3, "tap", "", 2]]
        ):
            sheet.write_row(line, 0, cells)
        sheet.merge_range("C2:C3", "North")
        sheet.write_comment("B3", "kickback für Насос")
        sheet.insert_textbox("F2", "boxword")
    return buffer.getvalue()


@pytest.fixture(scope="session")
def written(tmp_path_factory):
    """A folder of files that LibreOffice converted. It takes one target format a call."""
    if not shutil.which("soffice"):
        pytest.skip("needs LibreOffice")
    folder = tmp_path_factory.mktemp("office")
    (folder / "text.fodt").write_text(TEXT.format(spaces=SPACES))
    (folder / "book.xlsx").write_bytes(book())
    slides().save(folder / "slides.pptx")
    contract().save(folder / "contract.docx")
    office = [
        "soffice",
        f"-env:UserInstallation={(folder / 'profile').as_uri()}",
        "--headless",
        "--convert-to",
    ]
    for target in dict.fromkeys(" ".join(CONVERSIONS.values()).split()):
        names = [name for name, targets in CONVERSIONS.items() if target in targets.split()]
        chosen = "xml:MS Word 2003 XML" if target == "xml" else target
        subprocess.run([*office, chosen, *names], cwd=folder, check=True, capture_output=True, timeout=120)
    return folder


@pytest.mark.parametrize("kind", ["doc", "docx", "odt", "rtf", "epub"])
def test_every_part_of_a_text_is_read_whatever_its_name(read_file, written, kind):
    result = read_file("renamed.txt", (written / f"text.{kind}").read_bytes())
    [record] = result.records
    assert (record["metadata"]["file_type"], result.skips) == (kind, [])
    # LibreOffice writes no margins or comments into an e-book.
    margins = [] if kind == "epub" else ["headerword", "footerword", "commentword"]
    wanted = ["Größe Насос bodyword", "footnoteword", "boxword", *margins]
    assert [word for word in wanted if word not in record["text"]] == []


@pytest.mark.parametrize("kind", ["pptx", "ppt", "odp"])
def test_slides_come_in_order_with_their_notes(read_file, written, kind):
    [record] = read_file("renamed.pdf", (written / f"slides.{kind}").read_bytes()).records
    words = [word for word in record["text"].split() if word.endswith("word")]
    assert (record["metadata"]["file_type"], words) == (kind, ["bodyword", "noteword", "lastword"])


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods", "fods"])
def test_a_workbook_gives_rows_with_their_notes_and_merged_cells(read_file, written, kind):
    result = read_file("renamed", (written / f"book.{kind}").read_bytes())
    sheet = {"sheet": "Größe", "sheet_header": ["Privileged & close"]}
    result.records[1]["metadata"].pop("comment_authors", None)
    assert result.records[:3] == [
        {"id": "a1", "text": "pump", "metadata": {"site": "North", **sheet}},
        {"id": "a2", "text": "seal\n\nkickback für Насос", "metadata": {"site": "North", **sheet}},
        {"id": "3", "text": "tap", "metadata": {"n": 2, **sheet}},
    ]
    assert (result.by_id["renamed"]["text"], result.skips) == ("boxword", [])


@pytest.mark.parametrize("kind", ["docx", "doc", "rtf", "odt"])
def test_a_contract_has_its_clause_numbers_readings_links_and_people(load, written, kind):
    [record] = load(written / f"contract.{kind}").records
    clauses = "14. Default 14.1 Notice 14.2 Forfeiture (iii) Deposit 15. Law 15.1 Courts 港の桟橋工事"
    # The converter of the older formats puts a full stop after every number.
    assert re.sub(r"\.(?= )", "", " ".join(record["text"].split())).startswith(clauses.replace(". ", " "))
    assert all(words in record["text"] for words in ("さんばし", "Too vague", "https://example.org/escrow"))
    assert record["metadata"]["comment_authors"] == ["Zoë Counsel"]
    assert record["metadata"]["keywords"].startswith("wayleave")


@pytest.mark.parametrize("kind", ["pptx", "ppt", "odp", "fodp"])
def test_slides_have_their_master_and_alternative_text_but_no_prompts(load, written, kind):
    [record] = load(written / f"slides.{kind}").records
    assert "Kingfisher" in record["text"] and "Click" not in record["text"]
    assert record["metadata"]["keywords"] == "wayleave"
    # LibreOffice does not write a title's description into the old format.
    assert "A sluice" in record["text"] or kind == "ppt"


@pytest.mark.parametrize(
    "name",
    [
        f"{Path(name).stem}.{kind}"
        for name, kinds in CONVERSIONS.items()
        for kind in [*kinds.split(), name[-4:]]
        if kind not in ("pdf", "epub", "xml")
    ],
)
def test_every_word_that_libreoffice_prints_is_found(load, written, name):
    pages = pypdfium2.PdfDocument((written / name).with_suffix(".pdf"))
    printed = " ".join(page.get_textpage().get_text_range() for page in pages)
    # Page numbers are no part of a file, and the narrow text box is printed a letter to a line.
    result = load(written / name)
    found = set(re.findall(r"[a-zа-яöß]+|\w", f"{result.records} {result.notes}".replace("\\n", " ").lower()))
    assert set(re.findall(r"[a-zа-яöß]+|\w", printed.lower())) - found <= {"page", "of", *"123", *"boxword"}


def test_text_in_a_part_that_no_reader_knows_joins_the_document(read_file, make_zip):
    parts = {
        "[Content_Types].xml": "",
        "word/document.xml": '<d><p><r><t>Plan</t><drawing><docPr descr="A weir"/></drawing></r>'
        '<del author="Bo"><r><delText>secret</delText></r></del></p></d>',
        "word/diagrams/data1.xml": "<model><pt><t><p><r><t>Ombuds</t></r><r><t>man</t></r></p></t></pt></model>",
        "word/future/part.xml": "<new><offset>12</offset><remark>Plan</remark><remark>Tide</remark></new>",
    }
    [record] = read_file("a.docx", make_zip(parts)).records
    assert record["text"] == "Plan\n\nA weir\nOmbudsman\nTide"
    assert (record["metadata"]["deleted_text"], record["metadata"]["revision_authors"]) == (
        ["secret"],
        ["Bo"],
    )


def test_a_chart_is_in_the_workbooks_own_document_and_a_link_in_its_row(read_file):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["id", "text", "n"])
        sheet.write_row(1, 0, ["a1", "pump", 3])
        sheet.write_url("B2", "https://example.org/vault", string="pump")
        sheet.write_comment("C2", "low", {"author": "Ann"})
        chart = workbook.add_chart({"type": "bar"})
        chart.add_series({"values": "=Sheet1!$C$2:$C$2"})
        chart.set_title({"name": "Pilferage"})
        sheet.insert_chart("E2", chart)
    row, rest = read_file("a.xlsx", buffer.getvalue()).records
    assert row["metadata"] == {"n": 3, "links": ["https://example.org/vault"], "comment_authors": ["Ann"]}
    assert "Pilferage" in rest["text"]


def test_word_2003_xml_is_a_word_file(load, written):
    [record] = load(written / "contract.xml").records
    assert (record["metadata"]["file_type"], record["text"].split()[:2]) == ("docx", ["Default", "Notice"])


def test_excel_2003_xml_is_a_table(read_file):
    rows = "".join(
        "<Row>" + "".join(f'<Cell><Data ss:Type="String">{cell}</Data></Cell>' for cell in cells) + "</Row>"
        for cells in (["id", "text"], ["a1", "=pump"])
    )
    space = "urn:schemas-microsoft-com:office:spreadsheet"
    book = f'<Workbook xmlns="{space}" xmlns:ss="{space}"><Worksheet ss:Name="Sheet1"><Table>{rows}</Table></Worksheet>'
    assert read_file("a.xls", f"{book}</Workbook>").records == [{"id": "a1", "text": "=pump"}]


def test_a_star_in_the_middle_of_an_rtf_group_hides_nothing(read_file):
    rtf = rb"{\rtf1\ansi Agreed: {\b0\*\cs7 the slipway}{\*\unknown not this}\par}"
    assert read_file("a.rtf", rtf).records[0]["text"] == "Agreed: the slipway"


def test_utf_8_in_rtf(read_file):
    assert read_file("a.rtf", r"{\rtf1\ansi Größe 契約 🙂\par}").records[0]["text"] == "Größe 契約 🙂"


def test_without_libreoffice_an_old_file_still_gives_its_words(load, written, monkeypatch, without):
    monkeypatch.setenv("PATH", "")
    assert "港の桟橋工事" in load(written / "contract.doc").records[0]["text"]


@pytest.mark.parametrize(
    ("name", "reason"),
    [("testEXCEL_protected_passtika.xls", "encrypted"), ("testEXCEL.xlsb", "not supported")],
)
def test_a_skip_gives_the_true_reason(load, name, reason):
    assert reason in load(shared(f"data/tika/{name}")).reasons[name]


def test_strict_xlsx(read_file, make_zip):
    strict = {
        b"schemas.openxmlformats.org/spreadsheetml/2006/main": b"purl.oclc.org/ooxml/spreadsheetml/main",
        b"schemas.openxmlformats.org/officeDocument/2006/relationships": b"purl.oclc.org/ooxml/officeDocument/relationships",  # noqa: E501
    }
    with zipfile.ZipFile(io.BytesIO(book())) as package:
        parts = {name: package.read(name) for name in package.namelist()}
    for usual, other in strict.items():
        parts = {name: data.replace(usual, other) for name, data in parts.items()}
    assert read_file("a.xlsx", make_zip(parts)).records == read_file("a.xlsx", book()).records


def test_xlsb(read_file, make_zip):
    """No program at hand writes this format, so its records ([MS-XLSB]) are put together here."""

    def record(kind, body=b""):
        return bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7]) + bytes([len(body)]) + body

    def wide(text):
        return len(text).to_bytes(4, "little") + text.encode("utf-16-le")

    sheet = record(129) + record(148, bytes(4) + b"\1\0\0\0" + bytes(4) + b"\1\0\0\0") + record(145)
    for line, cells in enumerate([["id", "text"], ["a1", "pump"]]):
        sheet += record(0, bytes([line]) + bytes(24))
        sheet += b"".join(record(6, bytes([at]) + bytes(7) + wide(cell)) for at, cell in enumerate(cells))
    relation = '<Relationships><Relationship Id="{}" Type="{}" Target="{}"/></Relationships>'
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"
    listed = record(156, bytes(4) + b"\1\0\0\0" + wide("rId1") + wide("One"))
    parts = {
        "[Content_Types].xml": "<Types/>",
        "_rels/.rels": relation.format("rId1", f"{kind}officeDocument", "xl/workbook.bin"),
        "xl/_rels/workbook.bin.rels": relation.format("rId1", f"{kind}worksheet", "worksheets/sheet1.bin"),
        "xl/workbook.bin": record(131)
        + record(143)
        + listed
        + record(144)
        + record(157, bytes(26))
        + record(132),
        "xl/worksheets/sheet1.bin": sheet + record(146) + record(130),
    }
    assert read_file("a.xlsb", make_zip(parts)).records == [{"id": "a1", "text": "pump", "sheet": "One"}]


def test_a_file_embedded_in_a_slide_is_an_attachment(read_file):
    deck = slides()
    deck.slides[0].shapes.add_ole_object(io.BytesIO(book()), pptx.enum.shapes.PROG_ID.XLSX, 0, 0)
    _, attached = read_file("a.pptx", saved(deck.save)).records
    assert attached["metadata"]["parent"] == "a.pptx"
    assert all(word in attached["text"] for word in ("pump", "kickback", "boxword"))


@needs_tesseract
def test_a_scan_pasted_into_a_document(read_file):
    document = docx.Document()
    document.add_picture(io.BytesIO(saved(picture("The harbour wall is cracked").save, "PNG")))
    assert read_file("a.docx", saved(document.save)).records[0]["text"] == "The harbour wall is cracked"
    result = read_file("a.docx", saved(document.save), ocr="never")
    assert not result.records and "--ocr never" in result.reasons["a.docx"]


def test_7z(read_file, load, tmp_path):
    for name, password in (("a.7z", None), ("locked.7z", "secret")):
        with py7zr.SevenZipFile(tmp_path / name, "w", password=password) as archive:
            for member, content in {
                "in/Größe.txt": "pump",
                "in/.env": "x",
                "in/b.pptx": saved(slides().save),
            }.items():
                archive.writestr(content, member)
    data = (tmp_path / "a.7z").read_bytes()
    assert list(read_file("a.dat", data).by_id) == ["a.dat/in/Größe.txt", "a.dat/in/b.pptx"]
    assert "encrypted" in load(tmp_path / "locked.7z").reasons["locked.7z"]
    assert "damaged" in read_file("cut.7z", data[:-50]).reasons["cut.7z"]


@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("simple.doc", "my third thought"),
        ("fake-doc-emphasized-text.doc", "A bold italic bold-italic example"),
        ("simple.odt", "my third thought"),
        ("fake-doc.rtf", "Row 2, Cell 2"),
        ("fake-power-point-table.pptx", "Tangerine"),
        ("group-shapes-nested.pptx", "G"),
        ("tests-example.xls", "Bagpipes"),
        ("fake-email-attachment.msg", "attachment"),
        ("fake-email-with-cc-and-bcc.msg", "ignore"),
    ],
)
def test_files_from_other_programs(read_file, name, phrase):
    result = read_file("renamed", shared(f"data/office/{name}").read_bytes())
    assert phrase in "\n".join(record["text"] for record in result.records)
    assert not result.skips


def test_a_pst_file(load):
    path = shared("data/office/dist-list.pst")
    result = load(path, folder_labels=True)
    texts = {record["title"]: record["text"] for record in result.records}
    assert "complete test" in texts["Test appointment"] and "@" in texts["test dist list"]
    assert [record["labels"] for record in result.records] == [["Calendar"], ["Contacts"], ["Contacts"]]
    assert all("embedded item" in skip.reason for skip in result.skips)


def test_a_pst_file_without_the_extra(read_file, without):
    without("pypff")
    assert '".[outlook]"' in read_file("a.ost", b"!BDN").reasons["a.ost"]
