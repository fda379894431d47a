import datetime
import io
from decimal import Decimal

import openpyxl
import pytest

CLEAN = 'id,title,text,label,code\n7,Pump,"café, ""hot""\nagain",a,007\n8,Valve,stuck,b,120\n'
EXPECTED = [
    {"id": "7", "title": "Pump", "text": 'café, "hot"\nagain', "labels": ["a"], "metadata": {"code": "007"}},
    {"id": "8", "title": "Valve", "text": "stuck", "labels": ["b"], "metadata": {"code": "120"}},
]


def separated(mark):
    return CLEAN.replace(",", mark).replace(f"café{mark}", "café,")


SAVED = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16": separated("\t").encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": separated(";"),
    "bars": separated("|"),
    "declared": "sep=^\n" + separated("^"),
    "padded": separated(" , "),
    "title rows": "Tickets,,,,\nTitle:,Export\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n8", "\n\n,,,,\n8") + ",,,,\n",
    "letter case": CLEAN.replace("id,title,text,label", "ID, Title,TEXT,Label"),
    "totals": CLEAN + "Total,,,,127\n",
    "joined": CLEAN.replace("\n8", "\nid,title,text,label,code\n8"),
    "joined with marks": "\ufeff" + CLEAN.replace("\n8", '\n\ufeff"id",title,text,label,code\n8'),
    "code fence": f"Here it is:\n\n```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_saved_gives_the_clean_documents(read_file, form):
    result = read_file("t.csv", SAVED[form])
    assert (result.records, result.skips) == (EXPECTED, [])


@pytest.mark.parametrize(
    "table",
    ["Feedback\nred green\n", "text\nred, green\nblue, pink\n", 'id,text\n1,"code:\n```\nx\n```\n."\n'],
)
def test_a_code_fence_is_no_row_of_a_narrow_table(read_file, table):
    records = read_file("t.csv", f"```csv\n{table}```").records
    assert records == read_file("t.csv", table).records
    assert sum(record["text"].count("```") for record in records) == table.count("```")


def test_a_value_that_is_a_usual_name_makes_no_header(read_file):
    content = "Name,Type,Feedback\nAnn,complaint,the seal of the pump leaks again\nBo,review,works well\n"
    assert read_file("t.csv", content).column("Name") == ["Ann", "Bo"]


def test_excel_unicode_text_is_a_table_despite_its_name(read_file):
    assert read_file("t.txt", SAVED["utf-16"]).records == EXPECTED


def test_rows_know_their_first_line_and_the_columns_are_reported(read_file):
    result = read_file("t.csv", CLEAN)
    assert [record.origin.line for record in result.records] == [2, 4]
    assert 'id from "id"; title from "title"; text from "text"; labels from "label"' in result.notes


def test_a_very_long_cell(read_file):
    [record] = read_file("t.csv", "id,text\n1," + "x" * 200_000).records
    assert len(record["text"]) == 200_000


def test_a_legacy_byte_far_into_the_file(read_file):
    result = read_file("t.csv", b"text\n" + (b"a" * 999 + b"\n") * 700 + b"caf\xe9\n")
    assert result.records[-1] == {"text": "café"}
    assert "cp1252" in result.notes


def test_usual_names(read_file):
    [record] = read_file("t.csv", "Issue key,Summary,Description,Category\nK-1,Leak,It drips,Pumps\n").records
    assert record == {
        "id": "K-1",
        "title": "Leak",
        "text": "It drips",
        "labels": ["Pumps"],
        "metadata": {"Summary": "Leak", "Category": "Pumps"},
    }


@pytest.mark.parametrize("header", ["customer_id", "", "#"])
def test_row_numbers_and_repeating_keys_are_not_ids(read_file, header):
    second = 1 if header == "customer_id" else 2
    records = read_file("t.csv", f"{header},text\n1,a\n{second},b\n").records
    assert ["id" in record for record in records] == [False, False]


def test_the_only_column_of_prose_is_the_text(read_file):
    [record] = read_file("t.csv", "who,what\nAnn Lee,the pump seal leaks again\n").records
    assert record == {"text": "the pump seal leaks again", "metadata": {"who": "Ann Lee"}}


def test_prose_that_becomes_metadata_is_reported(read_file):
    assert 'Kept as metadata: "fix"' in read_file("t.csv", "body,fix\nleak,we changed the old seal\n").notes


def test_one_column_with_unquoted_commas(read_file):
    records = read_file("t.csv", "text\nred, green\nblue; cyan, pink\n").records
    assert [record["text"] for record in records] == ["red, green", "blue; cyan, pink"]


@pytest.mark.parametrize("names", [("body", "description"), ("question", "answer"), ("problem", "notes")])
def test_an_ambiguous_table_names_the_columns_and_the_flag(read_file, names):
    content = f"id,{','.join(names)}\n1,why does it leak,the seal is worn\n"
    result = read_file("t.csv", content)
    assert not result.records
    assert all(word in result.skips[0].reason for word in (*names, "--text-column"))
    [record] = read_file("t.csv", content, text_columns=names).records
    assert record["text"] == "why does it leak\n\nthe seal is worn"


def test_a_mistyped_column_is_refused_but_a_remembered_one_gives_way(read_file):
    assert '"bdy" for --text-column' in read_file("t.csv", CLEAN, text_columns=["bdy"]).skips[0].reason
    assert read_file("t.csv", CLEAN, text_columns=["bdy"], remembered={"text_columns"}).records == EXPECTED


def test_a_table_that_annotates_replaces_neither_text_nor_other_metadata(read_file):
    assert read_file("t.csv", "id,label,year\n7,a,2020\n").records == [
        {"id": "7", "labels": ["a"], "year": 2020}
    ]


@pytest.mark.parametrize(
    ("name", "cell", "labels"),
    [
        ("label", "a; b", ["a", "b"]),
        ("label", "food, drink", ["food, drink"]),
        ("tags", "a, b", ["a", "b"]),
        ("labels", "['a', 'b']", ["a", "b"]),
        ("labels", "", []),
    ],
)
def test_label_cells(read_file, name, cell, labels):
    assert read_file("t.csv", f'text,{name}\nx,"{cell}"\n').records[0]["labels"] == labels


def test_a_table_with_no_header(read_file):
    content = "1,the pump seal leaks again\n2,the valve is stuck again\n"
    assert "--header-row 0" in read_file("t.csv", content).skips[0].reason
    assert list(read_file("t.csv", content, header_row=0, id_column="1").by_id) == ["1", "2"]


def test_broken_rows_are_named_and_swallow_no_others(read_file):
    result = read_file("t.csv", 'id,text,n\n1,"open,1\n2,fine,2\n3,too,many,3\n4,"quoted",4\nPage 1\n')
    assert list(result.by_id) == ["2", "4"]
    assert [skip.origin.line for skip in result.skips] == [2, 4, 6]


def test_tabs_with_no_quoting(read_file):
    records = read_file("t.tsv", 'id\ttext\n1\t"Hi" she said\n2\t"open\n3\tend\n').records
    assert [record["text"] for record in records] == ['"Hi" she said', '"open', "end"]


def test_repeated_and_missing_names_lose_no_column(read_file):
    [record] = read_file("t.csv", "text,a,a,\nx,1,2,3\n").records
    assert record["metadata"] == {"a": 1, "a (2)": 2, "column 4": 3}


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        if sheet["C2"].value == 7:
            sheet["C2"].number_format = "000"
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def test_xlsx_values(read_file):
    rows = [["ID", "Text", "code", "day", "n"], [1.0, "a_x000D_\nb", 7, datetime.datetime(2025, 4, 3), 1.5]]
    result = read_file("t.xlsx", workbook(Cover=[["Exported on Monday"]], Data=rows))
    row, rest = result.records
    assert row == {
        "id": "1",
        "text": "a\nb",
        "metadata": {"code": "007", "day": "2025-04-03", "n": 1.5, "sheet": "Data"},
    }
    assert (rest["id"], rest["text"]) == ("t.xlsx", "Exported on Monday\n\nCover")
    assert not result.skips
    assert '"Cover"' in result.notes


def test_xlsx_escapes(read_file):
    cells = {
        "a _xD83D__xDE00_ _xd83d__xde42_": "a 😀 🙂",
        "half _xD83D_": "half _xD83D_",
        "_x005F_x000D_": "_x000D_",
        "Due_x0020_date": "Due_x0020_date",
    }
    result = read_file("t.xlsx", workbook(A=[["text"], *([cell] for cell in cells)]))
    assert [record["text"] for record in result.records] == list(cells.values())


def test_xlsx_sheets(read_file):
    book = workbook(A=[["text"], ["a"]], B=[["text"], ["b"]], Rates=[["unit", "rate"], ["kg", 2]])
    result = read_file("t.xlsx", book)
    assert [record["text"] for record in result.records] == ["a", "b", "unit\trate\nkg\t2\n\nRates"]
    assert all(word in result.reasons["t.xlsx"] for word in ("Rates", "--sheet"))
    assert read_file("t.xlsx", book, sheet="b").records == read_file("t.xlsx", book, sheet="2").records
    assert '"A", "B", "Rates"' in read_file("t.xlsx", book, sheet="C").skips[0].reason


def test_a_formula_that_was_never_calculated_is_reported(read_file):
    assert "Formulas" in read_file("t.xlsx", workbook(A=[["id", "text"], [1, "=A2&A2"]])).notes


def test_parquet_keeps_its_types(load, tmp_path):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    when = pyarrow.array([datetime.datetime(2025, 4, 3, 10)], pyarrow.timestamp("ns"))
    columns = {"id": [9007199254740993], "body": ["a"], "labels": [["x", "y"]], "n": ["12"], "at": when}
    parquet.write_table(pyarrow.table(columns | {"picture": [b"\0"]}), tmp_path / "t.parquet")
    result = load(tmp_path / "t.parquet")
    metadata = {"n": "12", "at": "2025-04-03T10:00:00"}
    assert result.records == [
        {"id": "9007199254740993", "text": "a", "labels": ["x", "y"], "metadata": metadata}
    ]
    assert '"picture"' in result.notes


@pytest.mark.parametrize(("index", "kept"), [(5, None), ("KX-1", "KX-1")])
def test_parquet_keeps_decimal_ids_and_an_index_of_names(load, tmp_path, index, kept):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    ids = ["9007199254740993", "1" + "0" * 25]
    columns = {"id": [*map(Decimal, ids)], "text": ["a", "b"], "price": [Decimal("1.50"), None]}
    parquet.write_table(pyarrow.table(columns | {"__index_level_0__": [index] * 2}), tmp_path / "t.parquet")
    result = load(tmp_path / "t.parquet")
    assert (list(result.by_id), result.column("price")) == (ids, [1.5, None])
    assert result.column("__index_level_0__") == [kept] * 2


def test_parquet_with_fewer_rows_than_it_states_is_reported(read_file):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(pyarrow.table({"text": ["a"] * 37}), buffer := io.BytesIO())
    # The footer's count of rows, which Thrift stores doubled, stands before its list of row groups.
    result = read_file("t.parquet", buffer.getvalue().replace(b"\x16\x4a\x19\x1c", b"\x16\x4c\x19\x1c", 1))
    assert len(result.records) == 37
    assert "37 of its 38 rows" in result.reasons["t.parquet"]


def test_parquet_without_the_extra_names_it(read_file, without):
    without("pyarrow")
    [skip] = read_file("t.parquet", b"PAR1\x15").skips
    assert 'pip install ".[parquet]"' in skip.reason and skip.retry
