"""Volumes as other review platforms write them."""

import pytest

from indexer.readers.tables.load_files import concordance_line
from tests.samples import needs_tesseract, picture, saved, write_all

ROWS = [
    [
        "BEGBATES",
        "BegAttach",
        "Custodian",
        "FROM",
        "Date Sent",
        "Time Sent",
        "Subject",
        "TextLink",
        "NativeLink",
        "Conf",
    ],
    [
        "X1",
        "X1",
        "Ode, Ann",
        "Ann <ann@x.example>",
        "04/23/2001",
        "2:05 PM",
        "Größe",
        r".\VOL1\TEXT\X1.txt",
        "",
        "A\nB",
    ],
    ["X3", "X1", "Ode, Ann", "", "", "", "", "", r"\NATIVES\X3.CSV", ""],
    ["X4", "", "Lund", "", "05/04/2001", "", "", r"TEXT\lost.txt", "", ""],
]


def volume(rows, encoding="utf-8"):
    return {
        "VOL1/DATA/v.dat": b"".join(map(concordance_line, rows)).decode().encode(encoding),
        "VOL1/DATA/v.opt": "X1,VOL1,IMAGES\\X1.tif,Y,,,2\nX2,VOL1,IMAGES\\X2.tif,,,,\n",
        "VOL1/TEXT/X1.txt": "The seal leaks".encode(encoding),
        "VOL1/NATIVES/X3.csv": "id,text\n1,pump\n",
        **{
            f"VOL1/IMAGES/X{page}.tif": saved(picture(f"Sheet {page} of two").save, "TIFF") for page in (1, 2)
        },
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_rows_are_documents_with_their_fields_and_families(load, read_file, make_zip, tmp_path, encoding):
    files = volume(ROWS, encoding)
    folder = write_all(tmp_path / "in", files)
    for result in (load(folder), load(folder / "VOL1/DATA/v.dat"), read_file("a.zip", make_zip(files))):
        message, table, lost = result.records
        assert (message["id"], message["title"], message["text"]) == ("X1", "Größe", "The seal leaks")
        assert [message["metadata"][key] for key in ("date", "custodian", "from_address", "Conf")] == [
            "2001-04-23T14:05:00", "Ode, Ann", "ann@x.example", "A\nB",
        ]  # fmt: skip
        assert (table["id"], table["metadata"]["parent"], table["text"]) == ("X3", "X1", "id,text\n1,pump\n")
        assert lost["metadata"]["date"] == "2001-05-04"
        assert [skip.reason[:23] for skip in result.skips] == ["X4 lacks TEXT\\lost.txt,"]


@needs_tesseract
def test_pages_without_text_are_read_by_ocr(load, tmp_path):
    files = volume([["BEGBATES", "Custodian"], ["X1", "Ann"]])
    record = load(write_all(tmp_path / "in", files)).by_id["X1"]
    assert (record["text"], record["metadata"]["custodian"]) == ("Sheet 1 of two\fSheet 2 of two\f", "Ann")


def test_a_path_never_leads_out_of_what_was_named(load, tmp_path):
    rows = [["DocID", "TextPath"], ["X1", "../secret.txt"]]
    write_all(tmp_path, {"secret.txt": "hidden", "in/v.dat": b"".join(map(concordance_line, rows))})
    assert load(tmp_path / "in").records[0]["text"] == load(tmp_path / "in/v.dat").records[0]["text"] == ""
