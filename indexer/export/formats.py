"""Documents and the record of a review, as files. `add` reads JSON Lines and CSV back to the same documents."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from indexer.export import ris
from indexer.export.files import written
from indexer.readers.tables.cells import (
    EXPORT_HEADER,
    METADATA_PREFIX,
    RESERVED,
    json_bytes,
    labels_cell,
    protect,
    value_cell,
)
from retrieval.errors import InvalidInput

if TYPE_CHECKING:
    from retrieval.productions.volume import Volume
    from retrieval.review.record import Decisions
    from retrieval.search.export import Export

MEDIA_TYPES = {
    "jsonl": "application/x-ndjson",
    "csv": "text/csv",
    "ris": "application/x-research-info-systems",
    "zip": "application/zip",
}
_EVENT_COLUMNS = (
    "event", "created_at", "kind", "id", "label", "decision", "reviewer", "named", "key", "reason", "note", "number",
    "how", "hidden",
)  # fmt: skip
MOST_COLUMNS = 500
_CITED = ("authors", "year", "journal", "doi")
_OWN_COLUMNS = frozenset({"id", "title", "text", "labels", "metadata", *RESERVED})


def jsonl_lines(documents: Iterable[Mapping[str, Any]]) -> Iterator[bytes]:
    for document in documents:
        yield json_bytes(document) + b"\n"


def csv_lines(
    documents: Iterable[Mapping[str, Any]], metadata_keys: list[str], extra_columns: list[str]
) -> Iterator[bytes]:
    """Starts with a byte-order mark, without which Excel takes UTF-8 for a legacy encoding.

    An extra column `metadata` holds, as JSON, the keys that have no column of their own.
    """
    own = frozenset(metadata_keys)
    names = [protect(_column_name(key)) for key in metadata_keys] + extra_columns
    yield _line([f"\ufeff{EXPORT_HEADER}", *map(_quoted, names)])
    for document in documents:
        cells = [protect(document.get(field) or "") for field in ("id", "title", "text")]
        cells.append(labels_cell(list(document.get("labels") or ())))
        metadata = document.get("metadata") or {}
        extras = {name: document[name] for name in extra_columns if name in document and name != "metadata"}
        if rare := {key: value for key, value in metadata.items() if key not in own}:
            extras["metadata"] = rare
        cells += _cells(metadata, metadata_keys) + _cells(extras, extra_columns)
        yield _line(map(_quoted, cells))


def _column_name(key: str) -> str:
    clashes = key.lower() in _OWN_COLUMNS or key.startswith(METADATA_PREFIX) or not key
    return METADATA_PREFIX + key if clashes else key


def _cells(values: Mapping[str, Any], keys: list[str]) -> list[str]:
    return [value_cell(values[key]) if key in values else "" for key in keys]


def _quoted(cell: str) -> str:
    """Always, or a spreadsheet that splits at semicolons would find a formula in the middle of a cell."""
    return '"' + cell.replace('"', '""') + '"' if cell else ""


def csv_line(cells: Iterable[str]) -> bytes:
    """Return a row that no spreadsheet takes for formulas."""
    return _line(cell if cell.isdecimal() else _quoted(protect(cell)) for cell in cells)


def _line(cells: Iterable[str]) -> bytes:
    return (",".join(cells) + "\r\n").encode()


def _keys_with_columns(counts: Counter[str]) -> list[str]:
    """A column for every key would make the time and the file grow as the square of the documents."""
    if len(counts) <= MOST_COLUMNS:
        return list(counts)
    common = {key for key, count in counts.most_common(MOST_COLUMNS) if count > 1}
    return [key for key in counts if key in common]


def export_lines(export: "Export", format: str) -> Iterator[bytes]:
    if format == "csv":
        keys = _keys_with_columns(export.metadata_counts)
        return csv_lines(
            iter(export), keys, ["metadata"] * (len(keys) < len(export.metadata_keys)) + export.extra_fields
        )
    if format == "zip":
        from indexer.export.production import volume_bytes  # It writes its load file with `csv_line`.
        from retrieval.productions.register import unrecorded

        return volume_bytes(unrecorded(export))
    return map(ris.record, export) if format == "ris" else jsonl_lines(iter(export))


def event_lines(events: Iterable[Mapping[str, Any]], format: str) -> Iterator[bytes]:
    if format == "jsonl":
        return jsonl_lines(events)
    return _table(_EVENT_COLUMNS, ([event.get(name) for name in _EVENT_COLUMNS] for event in events))


def decision_lines(decisions: "Decisions", format: str) -> Iterator[bytes]:
    if format == "jsonl":
        return jsonl_lines(decisions)
    if format == "ris":
        return (ris.record(one, _decision_notes(one, decisions.label)) for one in decisions)
    first = ("id", "decision", "reason", "copy_of")
    return _table(
        (*first, "judged_at", "judgements", "title", *_CITED),
        (
            [
                *(one[name] for name in first),
                max((judgement["created_at"] or "" for judgement in one["judgements"]), default=None),
                list(map(_said, one["judgements"])),
                one["title"] or one["text"][:200],
                *map({key.lower(): value for key, value in one["metadata"].items()}.get, _CITED),
            ]
            for one in decisions
        ),
    )


def _said(judgement: Mapping[str, Any]) -> str:
    who = (judgement["reviewer"] or "not named") + (
        ", resolving" if judgement["kind"] == "resolution" else ""
    )
    remarks = " - ".join(filter(None, (judgement["reason"], judgement["note"])))
    return f"{who}: {judgement['decision'] or 'hidden'}" + (f" ({remarks})" if remarks else "")


def _decision_notes(document: Mapping[str, Any], label: str) -> list[str]:
    named = {
        f"Decision on {label}": document["decision"],
        "Reason": document["reason"],
        "Copy of": document["copy_of"],
    }
    return [
        *(f"{name}: {value}" for name, value in named.items() if value),
        *map(_said, document["judgements"]),
    ]


def _table(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> Iterator[bytes]:
    yield _line(["\ufeff" + ",".join(header)])
    for row in rows:
        yield csv_line(
            "; ".join(map(str, one)) if isinstance(one, list) else "" if one is None else str(one)
            for one in row
        )


def write(found: "Export | Decisions | Volume", path: str | Path, format: str | None = None) -> None:
    """Write what a collection's `export`, `decisions` or `volume` gave. The format is by default the path's suffix."""
    from indexer.export.production import log_lines, volume_bytes
    from retrieval.productions.volume import Volume
    from retrieval.search.export import Export

    format = format or Path(path).suffix.removeprefix(".").lower()
    formats = [one for one in MEDIA_TYPES if one != "zip" or isinstance(found, Export)]
    formats = ["zip", "csv"] if isinstance(found, Volume) else formats
    if format not in formats:
        raise InvalidInput(f"Unknown format {format!r}. Use one of: {', '.join(formats)}.")
    with written(Path(path)) as stream:
        if isinstance(found, Volume):
            stream.writelines(volume_bytes(found) if format == "zip" else log_lines(found))
        else:
            stream.writelines(
                export_lines(found, format) if isinstance(found, Export) else decision_lines(found, format)
            )
