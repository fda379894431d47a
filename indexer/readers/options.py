"""How to read input. Most fields are command-line flags, with dashes for underscores."""

import codecs
import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, Self

from pydantic import Field, TypeAdapter, ValidationError

from retrieval.errors import InvalidInput

FORMATS = (
    "bibtex", "csl", "csv", "dat", "doc", "docx", "eml", "emlx", "endnote", "epub", "html", "ics", "ipynb", "json",
    "jsonl", "markdown", "mbox", "messenger", "msg", "nbib", "odp", "ods", "odt", "parquet", "pdf", "picture", "ppt",
    "pptx", "pst", "ris", "rtf", "slack", "subtitles", "telegram", "text", "tsv", "vcf", "whatsapp", "xls", "xlsb",
    "xlsx", "xml",
)  # fmt: skip
DATE_ORDERS = ("dmy", "mdy", "ymd")
DECIMALS = ("point", "comma")
OCR_MODES = ("auto", "always", "never")
_Role = Literal["id_column", "title_column", "text_column", "label_column"]


@dataclass(frozen=True)
class ReadOptions:
    """A column of None is found by its usual names; an empty name says that there is no such column."""

    id_column: str | None = None
    title_column: str | None = None
    text_columns: tuple[str, ...] = ()
    label_column: str | None = None
    tables: str | None = None
    """JSON with choices of columns for each `header_name`, for a workbook or an archive that holds several tables."""
    sheet: str | None = None
    """A sheet's name, or its number from 1. Without it every visible sheet is read."""
    folder_labels: bool = False
    """Label a document with the name of the subfolder that holds its file."""
    custodian: str | None = None
    """Whose files these are."""
    custodian_folders: bool | None = None
    """Take each file's custodian from the name of the first subfolder on its path."""
    encoding: str | None = None
    format: str | None = None
    """Overrides what a file's name and content suggest. Archives and compressed files are still opened."""
    date_order: str | None = None
    decimal: str | None = None
    separator: str | None = None
    header_row: int | None = None
    """The line of a table's header, from 1; 0 when it has none, and columns are then named 1, 2, 3."""
    id_prefix: str | None = None
    """Starts the ids of file documents, in place of the name of the folder."""
    ocr: str = "auto"
    ocr_language: str = "eng"
    """Tesseract's names, such as `deu` or `deu+eng`."""
    originals: bool = False
    """Attach to each record the bytes that it was read from. An import does, unless told not to."""
    preview_rows: int = field(default=0, repr=False)
    """Give so many first rows of each table, in place of its documents."""
    remembered: frozenset[str] = frozenset()
    """Fields that come from an earlier import. A file that lacks what they name is read without them."""

    def __post_init__(self) -> None:
        columns = self.text_columns or ()
        object.__setattr__(self, "text_columns", (columns,) if isinstance(columns, str) else tuple(columns))
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        _check_choice("--format", self.format, FORMATS)
        _check_choice("--date-order", self.date_order, DATE_ORDERS)
        _check_choice("--decimal", self.decimal, DECIMALS)
        _check_choice("--ocr", self.ocr, OCR_MODES)
        if not re.fullmatch(r"\w[\w/-]*(\+\w[\w/-]*)*", self.ocr_language, re.ASCII):
            raise InvalidInput(
                f"--ocr-language takes names such as deu or deu+eng, not {self.ocr_language!r}."
            )
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise InvalidInput(f"--separator must be one character or 'tab', not {self.separator!r}.")
        if self.header_row is not None and self.header_row < 0:
            raise InvalidInput("--header-row must be a line number, or 0 for a table with no header.")
        if self.custodian and self.custodian_folders:
            raise InvalidInput("Give either --custodian or --custodian-folders.")
        if self.encoding is not None:
            _check_encoding(self.encoding)
        if self.tables is not None:
            _choices_by_header(self.tables)

    def for_header(self, names: Sequence[str]) -> Self:
        own = _choices_by_header(self.tables).get(header_name(names)) if self.tables else None
        return replace(self, **own, remembered=self.remembered - own.keys()) if own else self

    def columns(self) -> dict[str, tuple[str, ...]]:
        """The columns that the user named, by the field that they fill."""
        single = {"id": self.id_column, "title": self.title_column, "labels": self.label_column}
        named = {role: (name,) for role, name in single.items() if name is not None}
        named_text = {"text": self.text_columns} if self.text_columns else {}
        return {role: tuple(filter(None, names)) for role, names in (named | named_text).items()}


def header_name(names: Sequence[str]) -> str:
    """Return a short name for a table's columns, which stays the same when its sheet or file is renamed."""
    return hashlib.sha256(json.dumps(list(names)).encode()).hexdigest()[:16]


def _choices_by_header(text: str) -> dict[str, dict[str, Any]]:
    try:
        given = TypeAdapter(dict[str, dict[_Role, Annotated[list[str], Field(min_length=1)]]]).validate_json(
            text
        )
    except ValidationError:
        example = '{"HEADER": {"text_column": ["body"]}}'
        raise InvalidInput(f"tables takes JSON such as {example}, with a preview's `header`.") from None
    return {
        header: dict(
            ("text_columns", names) if role == "text_column" else (role, names[0])
            for role, names in own.items()
        )
        for header, own in given.items()
    }


def _check_choice(flag: str, value: str | None, choices: tuple[str, ...]) -> None:
    if value is not None and value not in choices:
        raise InvalidInput(f"{flag} must be one of {', '.join(choices)}, not {value!r}.")


def _check_encoding(name: str) -> None:
    try:
        # Encoding refuses the codecs that are not character sets, such as base64.
        "".encode(codecs.lookup(name).name)
    except (LookupError, ValueError):
        raise InvalidInput(f"--encoding {name!r} is not known. Try utf-8, cp1252 or shift_jis.") from None
