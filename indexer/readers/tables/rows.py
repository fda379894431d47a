"""Turns one row of a table into a document's fields."""

from dataclasses import dataclass
from typing import Any

from indexer.readers.tables.cells import (
    METADATA_PREFIX,
    RESERVED,
    cell_labels,
    cell_value,
    json_value,
    unprotect,
)
from indexer.readers.tables.citations import described, equalised
from indexer.readers.tables.columns import Roles
from indexer.readers.tables.conventions import Parser
from indexer.readers.tables.dates import parse_day_number
from indexer.readers.tables.names import citation_columns, fold
from retrieval.documents.checks import FIELDS
from retrieval.documents.records import PAGE_END


@dataclass
class RowReader:
    names: list[str]
    roles: Roles
    parsers: dict[str, Parser]
    exact: bool
    """An export, whose cells need neither tidying nor guessing."""

    def __post_init__(self) -> None:
        # A "category" or a "subject" can still be filtered on by that name.
        used = {
            name
            for role, names in self.roles.items()
            for name in names
            if role in ("id", "text") or fold(name) in ("title", "label", "labels")
        }
        self._cited = {} if self.exact else citation_columns(self.names)
        self._reserved = [name for name in self.names if name in RESERVED]
        self._others = [name for name in self.names if name not in used and name not in RESERVED]
        self._commas = any(
            fold(name).endswith("s") and fold(name) != "class" for name in self.roles.get("labels", ())
        )

    def fields(self, cells: list[Any]) -> dict[str, Any]:
        row = {
            name: cell
            for name, cell in zip(self.names, cells, strict=False)
            if cell is not None and cell != ""
        }
        fields: dict[str, Any] = {}
        for role in ("id", "title", "text"):
            if names := self.roles.get(role):
                text = "\n\n".join(filter(None, (self._text(row[name]) for name in names if name in row)))
                if text or role != "id":
                    fields[role] = text
        for name in self.roles.get("labels", ()):
            fields["labels"] = self._labels(row.get(name, ""))
        metadata = self._metadata(row)
        if "text" not in fields and "title" not in fields and FIELDS.isdisjoint(metadata):
            # A table that only annotates documents sets its own keys and leaves their other metadata.
            fields |= metadata
        elif self._others or self.exact:
            fields["metadata"] = metadata
        if self._cited and "metadata" in fields:
            cited = {key: [self._text(row[name])] for key, name in self._cited.items() if name in row}
            fields["metadata"] = described(cited) | metadata
            equalised(fields)
        for name in self._reserved:
            if name in row:
                fields[name] = cell_value(row[name]) if isinstance(row[name], str) else row[name]
        return fields

    def _text(self, cell: Any) -> str:
        if not isinstance(cell, str):
            return str(
                int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell
            )
        if self.exact:
            return unprotect(cell)
        if not cell.endswith(PAGE_END):
            cell = cell.replace(PAGE_END, "\n").strip()
        return unprotect(cell.replace("\r\n", "\n").replace("\r", "\n"))

    def _labels(self, cell: Any) -> list[str]:
        if isinstance(cell, list):
            return [self._text(label) for label in cell if label is not None]
        return cell_labels(cell, self._commas) if isinstance(cell, str) else [self._text(cell)]

    def _metadata(self, row: dict[str, Any]) -> dict[str, Any]:
        metadata: dict[str, Any] = {}
        for name in self._others:
            if name not in row or ((value := self._value(name, row[name])) == "" and not self.exact):
                continue
            if name == "metadata" and isinstance(value, dict):
                metadata |= value
            else:
                metadata[name.removeprefix(METADATA_PREFIX)] = value
        return metadata

    def _value(self, name: str, cell: Any) -> Any:
        if not isinstance(cell, str):
            return parse_day_number(str(cell)) if self.parsers.get(name) is parse_day_number else cell
        if self.exact:
            return cell_value(cell)
        text = self._text(cell)
        if name in self.parsers and (value := self.parsers[name](text)) is not None:
            return value
        if text.startswith(("[", "{")):
            return json_value(text)
        # '007 and ="007" are how spreadsheets are told to keep digits as text.
        digits = text[2:-1] if text.startswith('="') and text.endswith('"') else text.removeprefix("'")
        return digits if digits.isdigit() else text
