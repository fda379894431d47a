import pytest


@pytest.fixture
def column(read_file):
    def column(cells, name="v", separator=";", **options):
        rows = "".join(f'x{separator}"{cell}"\n' for cell in cells)
        result = read_file("t.csv", f"text{separator}{name}\n{rows}", **options)
        return result.column(name), result.notes

    return column


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234,56", "1.234", "7"], [1234.56, 1234, 7]),
        (["1,234.56", "1,234"], [1234.56, 1234]),
        (["1 234,5", "−3"], [1234.5, -3]),
        (["1'234.50", "12,34,567.5"], [1234.5, 1234567.5]),
        (["$1,200.50", "($3.00)"], [1200.5, -3]),
        (["12,5 %", "7%"], [0.125, 0.07]),
        (["1.5E+03", "１２"], [1500, 12]),
        (["9007199254740993"], [9007199254740993]),
        (["1", "n/a", "", "3"], [1, "n/a", None, 3]),
        (["TRUE", "false"], [True, False]),
        (["03.04.2025"], ["2025-04-03"]),
        (["03/04/2025", "23/04/2025"], ["2025-04-03", "2025-04-23"]),
        (["3/4/25 2:05 PM", "4/23/25 12:00 AM"], ["2025-03-04T14:05:00", "2025-04-23T00:00:00"]),
        (["2025/4/3", "2025-04-03 10:00:00Z"], ["2025-04-03", "2025-04-03T10:00:00+00:00"]),
        (["3 Apr 2025", "April 3, 2025", "03-Apr-25", "Thu, 3 Apr 2025"], ["2025-04-03"] * 4),
        (["3. März 2025", "2025年3月3日"], ["2025-03-03"] * 2),
    ],
)
def test_values_follow_the_column(column, cells, values):
    assert column(cells)[0] == values


@pytest.mark.parametrize(
    "cells",
    [
        ["120", "007"],
        ["+4930123456"],
        ["4471", "4472", "KX-4471"],
        ["1.2.10"],
        ["12E3"],
        ["$5", "€5"],
        ["1" * 25],
    ],
)
def test_codes_stay_as_typed(column, cells):
    assert column(cells)[0] == cells


def test_a_column_s_name_can_keep_digits_text_or_make_them_dates(column):
    assert column(["10115"], name="Postal code")[0] == ["10115"]
    assert column(["45750", "20250403"], name="Due date")[0] == ["2025-04-03"] * 2
    assert column(["45750"], name="Amount")[0] == [45750]


def test_the_convention_is_reported(column):
    assert "decimal comma, so 1.234,56 is 1234.56" in column(["1.234,56"])[1]
    assert "day first, so 03.04.2025 is 2025-04-03" in column(["03.04.2025"])[1]


def test_the_last_of_many_rows_settles_the_first(column):
    assert column(["03/04/2025"] * 3000 + ["04/23/2025"])[0][0] == "2025-03-04"


def test_an_ambiguous_column_stays_text_until_a_flag_settles_it(column):
    values, notes = column(["03/04/2025"])
    assert values == ["03/04/2025"]
    assert "--date-order dmy or --date-order mdy" in notes
    assert column(["03/04/2025"], date_order="mdy")[0] == ["2025-03-04"]
    assert column(["03.04.2025"], date_order="mdy")[0] == ["2025-03-04"]
    assert column(["1.234"])[0] == ["1.234"]
    assert column(["1.234"], decimal="comma")[0] == [1234]
    assert column(["1.234"], separator=",")[0] == [1.234]


def test_a_flag_does_not_overrule_what_a_column_proves(column):
    assert column(["03/04/2025", "04/23/2025"], date_order="dmy")[0] == ["2025-03-04", "2025-04-23"]


def test_other_columns_settle_an_ambiguous_one(read_file):
    result = read_file("t.csv", "text;a;b;c\nx;1.234;2,5;03/04/2025\n")
    assert result.records[0]["metadata"] == {"a": 1234, "b": 2.5, "c": "2025-04-03"}


@pytest.mark.parametrize("cells", [["23/04/2025", "04/23/2025"], ["1,5", "2.5"]])
def test_a_column_of_two_conventions_is_reported(column, cells):
    values, notes = column(cells)
    assert values == cells
    assert "mixes" in notes


def test_a_column_that_contradicts_itself_is_not_read_by_majority(column):
    cells = ["03/04/2025", "23/04/2025", "24/04/2025", "04/25/2025"]
    values, notes = column(cells)
    assert values == cells
    assert "mixes" in notes


def test_numbers_that_stay_text_say_why(column):
    assert '1 of 3 values are not numbers, such as "about 12"' in column(["3.5", "about 12", "7"])[1]
    assert 'mixes the units "$", "€"' in column(["$5", "€5"])[1]
    for cells in (["120", "007"], ["KX-1", "KX-2", "3"]):
        assert "kept as text" not in column(cells)[1]
