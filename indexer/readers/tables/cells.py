"""How values are written in a table's cells, and read back.

An export writes them exactly. People type numbers and dates in many ways, of which a whole column keeps to one.
"""

import ast
import hashlib
import json
import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from functools import lru_cache, partial
from typing import Any

import orjson

from indexer.readers.entry import DATE_ORDERS, DECIMALS, ReadOptions
from indexer.readers.tables.header import fold, listed
from indexer.readers.tables.json_scanner import ExactDecoder

EXPORT_HEADER = 'id,"title","text","labels"'
"""No spreadsheet quotes a header so, which tells the reader that nothing in the file needs guessing."""
METADATA_PREFIX = "metadata."
RESERVED = ("_score", "_review", "_suggested", "_vectors")
# A spreadsheet runs these as formulas, even after spaces. An apostrophe in front keeps them text.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")
_JSON_START = re.compile(r'[-\d\[{"]|(?:true|false|null)\Z')
_PYTHON_LIST = re.compile(r"\[\s*'.{0,5000}\]")
_EXACT = ExactDecoder()
_SYMBOL = r"[$€£¥₹]|US\$|R\$|USD|EUR|GBP|CHF"
_SHAPE = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−–])?(?P<before>{_SYMBOL})?\s?(?P<inner>[-−])?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,'’\s]{0,30}[0-9])?)(?P<power>[eE][-+][0-9]{1,3}|(?<=\.[0-9])[eE][0-9]{1,3})?"
    rf"(?P<late>-)?\s?(?P<after>{_SYMBOL}|%)?(?(open)\))"
)
_GROUPED = (
    r"(?:0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?P<gap>[{}'’\s])(?:[0-9]{{2}},)*[0-9]{{3}}(?:(?P=gap)[0-9]{{3}})*)"
)
_DIGITS = {
    "point": re.compile(rf"(?P<whole>{_GROUPED.format(',')})?(?:\.(?P<part>[0-9]+))?"),
    "comma": re.compile(rf"(?P<whole>{_GROUPED.format('.')})?(?:,(?P<part>[0-9]+))?"),
}
# Digits that name something: a code with leading zeros, a telephone number, or more than a float holds.
_CODE = re.compile(r"0[0-9]+|\+[0-9][0-9 ]{7,}|[0-9]{19,}")
# English, German, French, Spanish, Italian and Dutch. Any start of three letters or more will do.
_MONTH_NAMES = (
    "january januar janvier enero gennaio januari", "february februar fevrier febrero febbraio februari",
    "march marz mrz maerz mars marzo maart", "april avril abril aprile", "may mai mayo maggio mei",
    "june juni juin junio giugno", "july juli juillet julio luglio", "august aout agosto augustus",
    "september septembre septiembre settembre", "october oktober octobre octubre ottobre",
    "november novembre noviembre", "december dezember decembre diciembre dicembre",
)  # fmt: skip
_MONTHS = {
    name[:length]: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"
}
_TIME = re.compile(
    r"(?:T|,?\s+(?:at\s+)?)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?\s*(?:([ap])\.?m\.?)?"
    r"\s*(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?\Z",
    re.IGNORECASE,
)
_NUMERIC = re.compile(r"(\d{1,4})([-./]) ?(\d{1,2})\2 ?(\d{1,4})\.?")
_EASTERN = re.compile(r"(\d{4})年(\d{1,2})月(\d{1,2})日")
_DAY, _MONTH = r"(?P<day>\d{1,2})(?:st|nd|rd|th|er)?", r"(?P<month>[^\W\d]{3,10})\.?"
_WEEKDAY, _GAP, _YEAR = r"(?:[^\W\d]{2,10}\.?,? )?", r"(?:[-/ ]|[.,] ?| de | of )", r"(?P<year>\d{4}|\d\d)"
_WRITTEN = [re.compile(f"{_WEEKDAY}{a}{_GAP}{b}{_GAP}{_YEAR}") for a, b in ((_DAY, _MONTH), (_MONTH, _DAY))]
Parser = Callable[[str], Any]
_TRUTH = dict.fromkeys(("true", "wahr", "vrai", "verdadero"), True) | dict.fromkeys(
    ("false", "falsch", "faux", "falso"), False
)
_WORDS = {
    "point": "numbers with a decimal point",
    "comma": "numbers with a decimal comma",
    "dmy": "dates with the day first",
    "mdy": "dates with the month first",
    "ymd": "dates with the year first",
}
_PLACEHOLDER = re.compile(r"[-–—?]+|#?n/?a|nan|null|none|tbd|unknown|k\.a\.|#[a-z/0]+[!?]", re.IGNORECASE)
_CODE_NAME = re.compile(r"\b(zip|zipcode|postcode|postal|plz|phone|telephone|tel|fax|isbn|sku|version)\b")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_DIGIT = re.compile(r"\d")


def protect(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unprotect(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def json_value(text: str) -> Any:
    """The value that `text` spells in JSON, or else the text."""
    if _JSON_START.match(text):
        try:
            value = _EXACT.decode(text)
        except (ValueError, RecursionError):
            return text
        return text if value is None and text != "null" else value
    return text


def json_bytes(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        # Integers past 64 bits.
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def row_digest(cells: Any) -> int:
    """Hash a row as it was read. The result is stored, so it may never change."""
    return int.from_bytes(hashlib.blake2b(ascii(cells).encode(), digest_size=8).digest(), "big", signed=True)


def value_cell(value: Any) -> str:
    """A string that would be read back as something else gets an apostrophe, as in a spreadsheet."""
    if not isinstance(value, str):
        return json_bytes(value).decode()
    plain = value and value[0] != "'" and not _FORMULA.match(value) and json_value(value) == value
    return value if plain else f"'{value}"


def cell_value(cell: str) -> Any:
    return cell[1:] if cell.startswith("'") else json_value(cell)


def labels_cell(labels: list[str]) -> str:
    joined = protect("; ".join(labels))
    return joined if cell_labels(joined, commas=True) == labels else orjson.dumps(labels).decode()


def cell_labels(cell: str, commas: bool) -> list[str]:
    """A list as JSON or Python writes it, or labels between semicolons, bars, line ends or else commas."""
    cell = unprotect(cell.strip())
    listed = json_value(cell) if cell.startswith("[") else None
    if _PYTHON_LIST.fullmatch(cell):
        try:
            listed = ast.literal_eval(cell)
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            listed = None
    if isinstance(listed, list):
        return [str(label) for label in listed]
    parts = re.split(r"[;|\n]", cell)
    if commas and len(parts) == 1:
        parts = cell.split(",")
    return list(dict.fromkeys(filter(None, map(str.strip, parts))))


def is_code(text: str) -> bool:
    return bool(_CODE.fullmatch(text))


def unit_of(text: str) -> str:
    shape = _SHAPE.fullmatch(text)
    return (shape["before"] or shape["after"] or "") if shape else ""


def parse_number(text: str, decimal: str) -> int | float | None:
    """`decimal` is "point" or "comma". A percentage becomes a fraction, as it is in a spreadsheet."""
    if not (shape := _SHAPE.fullmatch(text)) or not (digits := _DIGITS[decimal].fullmatch(shape["digits"])):
        return None
    whole = re.sub(r"\D", "", digits["whole"] or "0")
    sign = "-" if shape["open"] or shape["inner"] or shape["late"] or shape["sign"] not in (None, "+") else ""
    power = int(shape["power"][1:] if shape["power"] else 0) - 2 * (shape["after"] == "%")
    if not digits["part"] and not power:
        return int(sign + whole) if len(whole) < 19 else None
    number = float(f"{sign}{whole}.{digits['part'] or 0}e{power}")
    return number if math.isfinite(number) else None


def parse_date(text: str, order: str) -> str | None:
    """`order` is "dmy", "mdy" or "ymd", and matters only where the text leaves it open."""
    if not 6 <= len(text) <= 60:
        return None
    clock = _TIME.search(text)
    parts = _parts(text[: clock.start()] if clock else text, order)
    if not parts or len(parts[0]) not in (2, 4):
        return None
    year, month, day = map(int, parts)
    if len(parts[0]) == 2:
        year += 2000 if year < 69 else 1900
    try:
        found = date(year, month, day)
        return (datetime.combine(found, _time(clock)) if clock else found).isoformat()
    except ValueError:
        return None


def parse_day_number(text: str) -> str | None:
    """20250403, or the 45750 that Excel shows for that day once a cell has lost its format."""
    if re.fullmatch(r"(19|20)\d{6}", text):
        return parse_date(f"{text[:4]}-{text[4:6]}-{text[6:]}", "ymd")
    if not re.fullmatch(r"[2-5]\d{4}([.,]\d+)?", text):
        return None
    moment = datetime(1899, 12, 30) + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
    return moment.isoformat().removesuffix("T00:00:00")


def _parts(text: str, order: str) -> tuple[str, str, str] | None:
    if numeric := _NUMERIC.fullmatch(text):
        first, mark, second, third = numeric.groups()
        if len(first) == 4:
            return (first, second, third) if len(third) <= 2 else None
        # 1.2.10 is a version.
        if mark == "." and len(third) < 4 and len(first + second) < 4:
            return None
        return {"dmy": (third, second, first), "mdy": (third, first, second), "ymd": (first, second, third)}[
            order
        ]
    if eastern := _EASTERN.fullmatch(text):
        return eastern[1], eastern[2], eastern[3]
    for pattern in _WRITTEN:
        if (written := pattern.fullmatch(text)) and (month := _MONTHS.get(fold(written["month"]))):
            return written["year"], str(month), written["day"]
    return None


def _time(clock: re.Match[str]) -> time:
    hour, minute, second, fraction, half, zone = clock.groups("")
    hours = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour)
    offset = "Z" if zone.isalpha() else zone
    return time.fromisoformat(f"{hours:02}:{minute}:{second or '00'}.{fraction or 0}{offset}")


@lru_cache(maxsize=1 << 14)
def _readings(text: str) -> dict[str, Any]:
    """The cell's value under each convention that fits it."""
    if text.lower() in _TRUTH:
        return {"truth": _TRUTH[text.lower()]}
    if not _DIGIT.search(text):
        return {}
    text = text.translate(_FULL_WIDTH)
    numbers = {mark: value for mark in DECIMALS if (value := parse_number(text, mark)) is not None}
    return numbers or {order: day for order in DATE_ORDERS if (day := parse_date(text, order))}


@dataclass
class Evidence:
    """What the cells of one column could be, gathered in one pass."""

    cells: int = 0
    with_digits: int = 0
    numbers: int = 0
    dates: int = 0
    fits: Counter[str] = field(default_factory=Counter)
    units: set[str] = field(default_factory=set)
    telling: str = ""
    """A cell whose value depends on the convention."""
    misfit: str = ""
    """A cell that no convention fits."""
    has_code: bool = False

    def add(self, text: str) -> None:
        if self.has_code or _PLACEHOLDER.fullmatch(text):
            return
        self.cells += 1
        self.with_digits += bool(_DIGIT.search(text))
        if len(text) > 60:
            self.misfit = self.misfit or text[:60]
            return
        self.has_code = is_code(text if text.isascii() else text.translate(_FULL_WIDTH))
        if not (readings := _readings(text)):
            self.misfit = self.misfit or text
            return
        for name in readings:
            self.fits[name] += 1
        numeric = "point" in readings or "comma" in readings
        self.numbers += numeric
        self.dates += not numeric and "truth" not in readings
        if numeric and not (text[0].isdigit() and text[-1].isdigit()):
            self.units.add(unit_of(text))
        if (
            not self.telling
            and len({readings.get(name) for name in (DECIMALS if numeric else DATE_ORDERS)}) > 1
        ):
            self.telling = text

    def family(self) -> tuple[str, ...]:
        return DATE_ORDERS if self.dates > self.numbers else DECIMALS

    def is_mixed(self) -> bool:
        """Cells contradict each other, and not by a rare slip, so an ambiguous one could be either."""
        readable = max(self.numbers, self.dates)
        most = max(self.fits[name] for name in self.family())
        return not self.has_code and readable * 2 > self.cells and most < 0.98 * readable

    def has_dotted_dates(self) -> bool:
        return self.dates > self.numbers and bool(re.match(r"\d\d?\.", self.telling))

    def best(self) -> list[str]:
        """The conventions that fit most cells. Words among numbers are let pass; part numbers are not."""
        most = max(self.fits.values(), default=0)
        if self.has_code or most * 2 <= self.cells or len(self.units - {""}) > 1 or self.is_mixed():
            return []
        if most < 0.9 * self.with_digits and self.numbers > self.dates:
            return []
        best = [name for name in (*DECIMALS, *DATE_ORDERS, "truth") if self.fits[name] == most]
        # Hardly anyone starts a date with a two-digit year.
        return [name for name in best if name != "ymd"] or best


def choose_parsers(
    columns: dict[str, Evidence], options: ReadOptions, separator: str
) -> tuple[dict[str, Parser], list[str]]:
    """A parser for each column that has a convention, and what to tell the user."""
    columns = {name: evidence for name, evidence in columns.items() if not _CODE_NAME.search(fold(name))}
    proven = {best[0] for evidence in columns.values() if len(best := evidence.best()) == 1}
    if any(evidence.has_dotted_dates() for evidence in columns.values()):
        proven.add("dotted")
    parsers: dict[str, Parser] = {}
    notes = []
    for name, evidence in columns.items():
        family = evidence.family()
        flag, asked = (
            ("--decimal", options.decimal) if family == DECIMALS else ("--date-order", options.date_order)
        )
        best = evidence.best()
        # A flag settles doubt. It does not overrule a column that proves another convention.
        if asked in best or (asked and evidence.is_mixed()):
            chosen: str | None = asked
        else:
            chosen = _settle(best, evidence, proven, separator) if best else None
        if chosen:
            parsers[name] = partial(_parsed, chosen)
            note = _report(chosen, evidence, flag)
        elif best:
            choices = " or ".join(f"{flag} {choice}" for choice in best)
            note = f"kept as text, since {evidence.telling} can be read two ways. Pass {choices}."
        else:
            note = _why_text(evidence, flag)
        if note:
            notes.append(f'Column "{name}": {note}')
    return parsers, notes


def _why_text(evidence: Evidence, flag: str) -> str:
    """Only of a column that is mostly numbers or dates, which a user would expect to filter as such."""
    if evidence.is_mixed():
        return f"kept as text, since it mixes conventions. {flag} chooses one."
    if evidence.has_code or evidence.numbers * 2 <= evidence.cells:
        return ""
    if len(units := sorted(evidence.units - {""})) > 1:
        return f"kept as text, since it mixes the units {listed(units)}."
    others = f"{evidence.cells - evidence.numbers:,} of {evidence.cells:,} values"
    example = f", such as {listed([evidence.misfit])}" if evidence.misfit else ""
    return f"kept as text, since {others} are not numbers{example}."


def _parsed(convention: str, text: str) -> Any:
    return _readings(text).get(convention) if len(text) <= 60 else None


def _settle(best: list[str], evidence: Evidence, proven: set[str], separator: str) -> str | None:
    """By the column itself, then the table's other columns, then what the separator suggests."""
    if len(best) == 1 or not evidence.telling:
        return best[0]
    if evidence.has_dotted_dates() and "dmy" in best:
        return "dmy"
    if len(shared := proven.intersection(best)) == 1:
        return shared.pop()
    if best[0] in DECIMALS:
        # Excel separates by semicolons where the comma is the decimal mark.
        if separator == ";":
            return "comma" if "," in evidence.telling or "dotted" in proven else None
        return "point" if "dotted" not in proven else None
    return "dmy" if "comma" in proven and "dmy" in best else None


def _report(chosen: str, evidence: Evidence, flag: str) -> str:
    parts = []
    example = evidence.telling
    value = _parsed(chosen, example)
    # A plain 12.5 needs no remark.
    if value is not None and (chosen != "point" or len(evidence.best()) > 1):
        parts.append(f"read as {_WORDS[chosen]}, so {example} is {value} ({flag} changes this).")
    if unit := max(evidence.units, default=""):
        parts.append("Percentages became fractions." if unit == "%" else f"The unit {unit} was dropped.")
    if misfits := evidence.cells - evidence.fits[chosen]:
        parts.append(f"{misfits:,} of {evidence.cells:,} values do not fit the column and are kept as text.")
    return " ".join(parts)
