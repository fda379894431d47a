"""Which columns of a table hold its id, title, text and labels, and the fields that a row then gives."""

import re
from dataclasses import dataclass, field
from typing import Any

from indexer.readers.entry import NoTable, ReadOptions, Unreadable
from indexer.readers.tables.cells import (
    METADATA_PREFIX,
    RESERVED,
    Evidence,
    Parser,
    cell_labels,
    cell_value,
    json_value,
    parse_day_number,
    unprotect,
)
from indexer.readers.tables.citations import described, equalised
from indexer.readers.tables.header import (
    FLAGS,
    OPTIONS,
    VAGUE,
    citation_columns,
    find_name,
    fold,
    listed,
    usual_matches,
)
from retrieval.documents.checks import FIELDS
from retrieval.documents.records import PAGE_END

Roles = dict[str, list[str]]
_SAMPLE = 100_000
_KEY_NAME = re.compile(r"(.* )?(id|key|number|nr|nummer|ref|reference)|.+ no|ticket|sku|url|filename")
_DATE_NAME = re.compile(
    r"(\bdate|datum|\bfecha|^(created|modified|updated|opened|closed)( at| on)|^created)$"
)
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{2}")


@dataclass
class Column:
    """What one pass over a column showed."""

    name: str
    cells: int = 0
    words: int = 0
    evidence: Evidence | None = field(default_factory=Evidence)
    """None where the cells stay text whatever they hold."""
    distinct: set[int] | None = None
    day_numbers: int = 0

    def __post_init__(self) -> None:
        self._dated = bool(_DATE_NAME.search(fold(self.name)))
        if _KEY_NAME.fullmatch(fold(self.name)):
            self.distinct = set()

    def add(self, cell: Any) -> None:
        self.cells += 1
        if self.distinct is not None and self.cells <= _SAMPLE:
            self.distinct.add(hash(str(cell)))
        if self._dated and self.evidence and parse_day_number(str(cell).strip()):
            self.day_numbers += 1
        if isinstance(cell, str):
            if self.cells <= 1000:
                self.words += len(cell[:500].split()) + len(_UNSPACED.findall(cell[:100]))
            if self.evidence:
                self.evidence.add(cell.strip())

    def mean_words(self) -> float:
        """0 for numbers and dates."""
        typed = self.evidence and self.evidence.best()
        return 0 if typed else self.words / min(max(self.cells, 1), 1000)

    def is_key(self) -> bool:
        return self.distinct is not None and len(self.distinct) == min(self.cells, _SAMPLE) > 0


def roles_by_name(names: list[str], options: ReadOptions) -> Roles:
    """By flags, then by usual names."""
    roles: Roles = {}
    for role, wanted in options.columns().items():
        found = [match for name in wanted if (match := find_name(name, names))]
        if len(found) == len(wanted):
            roles[role] = found
        elif OPTIONS[role] not in options.remembered:
            missing = [name for name in wanted if not find_name(name, names)]
            raise Unreadable(
                f"There is no column {listed(missing)} for {FLAGS[role]}. The columns are {listed(names)}."
            )
    if cited := citation_columns(names):
        for role in {"title", "text"} - roles.keys():
            roles[role] = [name for name in _free(names, roles) if name == cited.get(role)]
        # Web of Science calls a column of keywords "ID".
        if "id" not in roles and cited["title"] == "TI":
            roles["id"] = []
    for role in ("id", "text", "title", "labels"):
        matches = usual_matches(role, _free(names, roles)) if role not in roles else []
        if role == "text" and len(matches) == 1 and f"{matches[0]} (2)" in names:
            matches.append(f"{matches[0]} (2)")
        if len(matches) > 1 and role != "title":
            raise _ambiguous(role, matches)
        if matches:
            roles[role] = matches[:1]
    return roles


def complete_roles(roles: Roles, columns: list[Column]) -> Roles:
    """Where names did not tell, by what the columns hold."""
    roles = dict(roles)
    names = [column.name for column in columns]
    # Only the first column: further right, a unique "customer id" is likely to be so by chance.
    first = next((column for column in columns if column.cells), columns[0])
    if "id" not in roles and first.name in _free(names, roles) and first.is_key():
        roles["id"] = [first.name]
    if "text" not in roles:
        free = _free(names, roles)
        roles["text"] = _text_by_content(
            [c for c in columns if c.name in free and c.mean_words()], roles, names
        )
    if not roles["text"] and any(fold(name) == "summary" for name in roles.get("title", ())):
        roles["text"] = roles.pop("title")
    return roles


def unread_prose(roles: Roles, columns: list[Column], options: ReadOptions) -> list[str]:
    """Columns of prose that become metadata. Beside them, a name as vague as "notes" settles nothing."""
    free = _free([column.name for column in columns], roles)
    prose = [column.name for column in columns if column.name in free and column.mean_words() >= 4]
    if prose and not options.text_columns and any(fold(name) in VAGUE for name in roles["text"]):
        raise _ambiguous("text", roles["text"] + prose)
    return prose


def _text_by_content(strings: list[Column], roles: Roles, names: list[str]) -> list[str]:
    prose = [column.name for column in strings if column.mean_words() >= 4]
    phrases = [column.name for column in strings if column.mean_words() >= 1.5]
    identified = roles.get("id") or roles.get("title")
    if len(prose) == 1:
        return prose
    if len(strings) == 1 and not identified:
        return [strings[0].name]
    if prose or (phrases and not roles.get("title")):
        raise _ambiguous("text", prose or phrases, ' If none does, pass --text-column "".')
    if not identified:
        raise NoTable(f"No column seems to hold text. Name one of {listed(names)} with --text-column.")
    return []


def _free(names: list[str], roles: Roles) -> list[str]:
    taken = {*RESERVED, *(name for chosen in roles.values() for name in chosen)}
    return [name for name in names if name not in taken and not name.startswith(METADATA_PREFIX)]


def _ambiguous(role: str, names: list[str], more: str = "") -> Unreadable:
    repeat = ", which can be repeated" if role == "text" else ""
    question = f"It is not clear which column holds the {role}: {listed(names)}."
    return Unreadable(f"{question} Choose with {FLAGS[role]}{repeat}.{more}")


def describe(roles: Roles) -> str:
    parts = [f"{role} from {listed(roles[role])}" if roles.get(role) else f"no {role}" for role in FLAGS]
    return f"Columns: {'; '.join(parts)}."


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
