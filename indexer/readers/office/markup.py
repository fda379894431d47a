"""The text in any part of an Office Open XML file.

All text counts unless its element is known to be a setting, so a part that no reader has heard of is still read.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from xml.etree.ElementTree import Element

from indexer.readers.office.fields import field_parts
from indexer.readers.office.numbers import attribute, integer, numeral
from indexer.readers.streams import tidy

_BREAKS = {"br": "\n", "cr": "\n", "tab": "\t", "ptab": "\t", "noBreakHyphen": "-"}
# Formatting, positions and formulas; the second copy of a text box; and what is read as a picture or a property.
_SETTINGS = frozenset(
    """rPr pPr tblGrid trPr tcPr endParaRPr bodyPr lstStyle spPr grpSpPr xfrm txStyles timing clrMap style styles
    positionH positionV sizeRelH sizeRelV tableStyleId formatCode separator f fldData sqref formula formula1 formula2
    definedName calculatedColumnFormula totalsRowFormula ClientData FieldCodes LinkType LockedField Fallback binData
    fonts lists DocumentProperties CustomDocumentProperties docOleData docSuppData Guid SourceType
    contentTypeSchema FormTemplates""".split()  # noqa: SIM905
)
_LABELS = frozenset(
    {"descr", "title", "alt", "tooltip", "string", "prompt", "promptTitle", "error", "errorTitle"}
)
_LABELLED = frozenset(
    {"docPr", "cNvPr", "shape", "textpath", "imagedata", "hyperlink", "hlinkClick", "dataValidation"}
)
_VALUED = frozenset({"tblCaption", "tblDescription", "listEntry"})
_PEOPLE = {"comment": "author", "cmAuthor": "name", "author": "name", "person": "displayName"}
_SLIDE_FORMATS = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}
_EMPTY_LINES = re.compile(r"\n{3,}")
_LETTER = re.compile(r"[^\W\d_]")


@lru_cache(maxsize=4096)
def local(name: str) -> str:
    """Return a tag or an attribute's name without its namespace."""
    return name.rpartition("}")[2]


@dataclass
class Markup:
    """Walks parts, and keeps what does not stand in the flow of their text."""

    label: Callable[[Element], str] | None = None
    """Gives the number of a Word paragraph from its settings."""
    is_template: bool = False
    """In a slide's master, placeholders only hold prompts such as "Click to add a title"."""
    asides: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    commenters: list[str] = field(default_factory=list)
    editors: list[str] = field(default_factory=list)
    _codes: list[str] = field(default_factory=list)
    _counts: dict[int, int] = field(default_factory=dict)

    def text(self, root: Element) -> str:
        parts: list[str] = []
        self._walk(root, parts)
        return _EMPTY_LINES.sub("\n\n", tidy("".join(parts)).strip())

    def _walk(self, element: Element, parts: list[str]) -> None:
        for child in element:
            tag = local(child.tag)
            if tag in _SETTINGS:
                continue
            if tag == "t" and not len(child):
                parts.append(child.text or "")
            elif tag == "r":
                self._walk(child, parts)
            elif tag == "p":
                parts.append(self._number(child))
                self._walk(child, parts)
                parts.append("\n")
            elif tag in _BREAKS:
                parts.append(_BREAKS[tag])
            else:
                self._other(tag, child, parts)

    def _other(self, tag: str, element: Element, parts: list[str]) -> None:
        if element.attrib:
            self._attributes(tag, element)
        if tag in ("del", "moveFrom") or (
            tag == "annotation" and attribute(element, "type") == "Word.Deletion"
        ):
            self.deleted.append(self.text(element))
        elif tag in ("rt", "txbxContent"):
            # A reading or a text box in the middle of a sentence would break its phrases.
            self.asides.append(self.text(element))
        elif tag in ("fldChar", "instrText", "fldSimple"):
            self._field(tag, element, parts)
        elif tag in ("strCache", "numCache", "multiLvlStrCache", "lvl"):
            values = (value.text or "" for value in element.iter() if local(value.tag) in ("v", "pt"))
            parts.append(" ".join(filter(str.strip, values)) + "\n")
        elif tag == "delText":
            parts.append(element.text or "")
        elif not self._is_prompt(tag, element):
            if tag == "txBody":
                self._counts.clear()
            if element.text and (tag == "text" or _LETTER.search(element.text)):
                parts.append(f"{element.text.strip()}\n")
            self._walk(element, parts)

    def _attributes(self, tag: str, element: Element) -> None:
        if tag in _LABELLED:
            self.asides += [value for key, value in element.items() if local(key) in _LABELS]
        if tag in _VALUED:
            self.asides.append(attribute(element, "val"))
        elif tag == "hlink":
            self.asides.append(attribute(element, "dest"))
        elif tag in _PEOPLE or (tag == "annotation" and attribute(element, "type") == "Word.Comment"):
            self.commenters.append(attribute(element, _PEOPLE.get(tag, "author")))
        elif tag in ("ins", "del", "moveFrom", "moveTo", "annotation"):
            self.editors.append(attribute(element, "author"))

    def _field(self, tag: str, element: Element, parts: list[str]) -> None:
        """A field's code is spread over the runs between its first two marks."""
        mark, code = attribute(element, "fldCharType"), attribute(element, "instr")
        if mark == "begin":
            self._codes.append("")
        elif tag == "instrText" and self._codes:
            self._codes[-1] += element.text or ""
        elif mark == "end" and self._codes:
            code = self._codes.pop()
        shown, aside = field_parts(code)
        parts.append(shown)
        self.asides.append(aside)
        self._walk(element, parts)

    def _is_prompt(self, tag: str, element: Element) -> bool:
        if tag == "docPart":
            return attribute(element.find("{*}docPartPr/{*}category/{*}gallery"), "val") == "placeholder"
        if (
            tag == "sp"
            and self.is_template
            and (holder := element.find("{*}nvSpPr/{*}nvPr/{*}ph")) is not None
        ):
            return holder.get("type") not in ("ftr", "hdr")
        return False

    def _number(self, paragraph: Element) -> str:
        if not len(paragraph) or local((settings := paragraph[0]).tag) != "pPr":
            self._counts.clear()
            return ""
        number = (self.label(settings) if self.label else "") or self._slide_number(paragraph)
        return f"{number} " if any(map(str.isalnum, number)) else ""

    def _slide_number(self, paragraph: Element) -> str:
        rule = next((child for child in paragraph[0] if local(child.tag) == "buAutoNum"), None)
        depth = integer(paragraph[0].get("lvl", ""), 0)
        self._counts = {at: count for at, count in self._counts.items() if at < depth + (rule is not None)}
        if rule is None or paragraph.find("{*}r") is None:
            return ""
        self._counts[depth] = self._counts.get(depth, integer(rule.get("startAt", ""), 1) - 1) + 1
        return numeral(self._counts[depth], _SLIDE_FORMATS.get(rule.get("type", "")[:7], "1")) + "."
