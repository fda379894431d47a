"""The numbers of clauses and list items. A file stores only the rule for them, so they are counted here."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, fromstring

if TYPE_CHECKING:
    from indexer.readers.office.package import Package

_ROMAN = dict(
    zip(
        (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1),
        ("m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"),
        strict=True,
    )
)
# Word's names for formats, by the first number in each, which is how OpenDocument names them.
_FORMATS = {
    "lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I", "decimalZero": "01",
    "ordinal": "1st", "bullet": "", "none": "", "chineseCounting": "一", "chineseCountingThousand": "一",
    "japaneseCounting": "一", "taiwaneseCountingThousand": "一", "russianLower": "а", "russianUpper": "А",
}  # fmt: skip
_ALPHABETS = {"a": "abcdefghijklmnopqrstuvwxyz", "а": "абвгдежзиклмнопрстуфхцчшщыэюя"}


def numeral(number: int, format: str) -> str:
    """Write a number as the list whose first number is `format` does. An unknown format gives digits."""
    if not format:
        return ""
    if format.isupper():
        return numeral(number, format.lower()).upper()
    if format in _ALPHABETS and 0 < number < 1000:
        rounds, place = divmod(number - 1, len(_ALPHABETS[format]))
        return _ALPHABETS[format][place] * (rounds + 1)
    if format == "i" and 0 < number < 4000:
        value = next(value for value in _ROMAN if value <= number)
        return _ROMAN[value] + (numeral(number - value, "i") if number > value else "")
    if format == "一" and 0 < number < 100:
        digits, (tens, ones) = ["", *"一二三四五六七八九"], divmod(number, 10)
        return (digits[tens] if tens > 1 else "") + ("十" if tens else "") + digits[ones]
    if format == "1st":
        ending = {1: "st", 2: "nd", 3: "rd"}.get(number % 10) if number % 100 not in (11, 12, 13) else None
        return f"{number}{ending or 'th'}"
    return f"{number:02}" if format == "01" else str(number)


def attribute(element: Element | None, name: str, default: str = "") -> str:
    """Return an attribute by its name without a namespace."""
    pairs = () if element is None else element.items()
    return next((value for key, value in pairs if key.rpartition("}")[2] == name), default)


def integer(text: str, default: int) -> int:
    return int(text) if text.isdecimal() and len(text) < 10 else default


def _value(element: Element | None, path: str, default: str = "") -> str:
    return default if element is None else attribute(element.find(path), "val", default)


@dataclass(frozen=True)
class _Level:
    start: int
    format: str
    pattern: str
    """As `%1.%2`, where each number stands for that level's count."""
    is_legal: bool
    """Whether all its counts are written as digits."""
    restarts_after: int
    """An item of a level above this one starts the count again."""
    style: str

    @classmethod
    def of(cls, level: Element) -> "_Level":
        return cls(
            integer(_value(level, "{*}start"), 0),
            _FORMATS.get(_value(level, ".//{*}numFmt"), "1"),
            "" if _value(level, ".//{*}numFmt") == "bullet" else _value(level, "{*}lvlText"),
            level.find("{*}isLgl") is not None,
            integer(_value(level, "{*}lvlRestart"), integer(attribute(level, "ilvl"), 0)),
            _value(level, "{*}pStyle"),
        )


@dataclass(frozen=True)
class _List:
    counter: str
    """Lists that share a definition go on with each other's counts."""
    levels: dict[int, _Level]
    restarts: dict[int, int]


class WordNumbers:
    """Counts the numbered paragraphs of a Word document, which must be given in their order."""

    def __init__(self, package: "Package") -> None:
        self._package = package
        self._counts: dict[str, dict[int, int]] = {}
        self._started: set[tuple[str, int]] = set()

    @cached_property
    def _lists(self) -> dict[str, _List]:
        return _lists(self._package.optional("word/numbering.xml"))

    @cached_property
    def _styles(self) -> dict[str, tuple[str, str]]:
        return _numbered_styles(self._package.optional("word/styles.xml")) if self._lists else {}

    def label(self, settings: Element) -> str:
        """Return the number of the paragraph that has these settings, if it has one."""
        own = {child.tag.rpartition("}")[2]: child for child in settings}
        if "listPr" in own:
            # Word 2003 writes the number out.
            return _value(own["listPr"], "{*}t")
        style, direct = attribute(own.get("pStyle"), "val"), own.get("numPr")
        name, stated = self._styles.get(style, ("", "")) if style else ("", "")
        name = _value(direct, "{*}numId", name)
        if not name or not (numbered := self._lists.get(name)):
            return ""
        linked = next((at for at, level in numbered.levels.items() if style and level.style == style), 0)
        depth = integer(_value(direct, "{*}ilvl", stated), linked)
        return self._counted(name, numbered, depth) if depth in numbered.levels else ""

    def _counted(self, name: str, numbered: _List, depth: int) -> str:
        levels, counts = numbered.levels, self._counts.setdefault(numbered.counter, {})
        if depth in numbered.restarts and (name, depth) not in self._started:
            counts[depth] = numbered.restarts[depth] - 1
        self._started.add((name, depth))
        counts[depth] = counts.get(depth, levels[depth].start - 1) + 1
        for at, level in levels.items():
            if at < depth:
                counts.setdefault(at, level.start)
            elif at > depth and depth < level.restarts_after:
                counts.pop(at, None)

        def shown(place: re.Match[str]) -> str:
            if (level := levels.get(at := int(place[1]) - 1)) is None:
                return ""
            return numeral(counts.get(at, level.start), "1" if levels[depth].is_legal else level.format)

        return re.sub(r"%(\d)", shown, levels[depth].pattern)


# Documents from one template have the same bytes here, and parsing them can cost more than the text does.
@lru_cache(maxsize=4)
def _lists(data: bytes) -> dict[str, _List]:
    root = fromstring(data or "<none/>")
    rules = {attribute(rule, "abstractNumId"): rule for rule in root.iterfind("{*}abstractNum")}
    by_style = {style: name for name, rule in rules.items() if (style := _value(rule, "{*}styleLink"))}
    found = {}
    for one in root.iterfind("{*}num"):
        name = _value(one, "{*}abstractNumId")
        name = by_style.get(_value(rules.get(name), "{*}numStyleLink"), name)
        given = [*rules.get(name, one).iterfind("{*}lvl"), *one.iterfind("{*}lvlOverride/{*}lvl")]
        levels = {integer(attribute(level, "ilvl"), 0): _Level.of(level) for level in given}
        restarts = {
            integer(attribute(override, "ilvl"), 0): integer(start, 1)
            for override in one.iterfind("{*}lvlOverride")
            if (start := _value(override, "{*}startOverride"))
        }
        found[attribute(one, "numId")] = _List(name, levels, restarts)
    return found


@lru_cache(maxsize=4)
def _numbered_styles(data: bytes) -> dict[str, tuple[str, str]]:
    """Map each style that numbers its paragraphs, itself or by a style that it is based on, to its list and level."""
    if b"numPr" not in data:
        return {}
    styles = {attribute(style, "styleId"): style for style in fromstring(data).iterfind("{*}style")}
    found = {}
    for name, style in styles.items():
        chain = [style]
        while (base := styles.get(_value(chain[-1], "{*}basedOn"))) is not None and base not in chain:
            chain.append(base)
        if given := [own for one in chain if (own := one.find("{*}pPr/{*}numPr")) is not None]:
            number, depth = (
                next(filter(None, (_value(own, path) for own in given)), "")
                for path in ("{*}numId", "{*}ilvl")
            )
            found[name] = number, depth
    return found
