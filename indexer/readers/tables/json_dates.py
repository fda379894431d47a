"""Dates that were typed into JSON as `14/03/2025`, read by the one convention that fits their key, as in a table."""

import pickle
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any

from indexer.readers.entry import Entry, Read
from indexer.readers.tables.cells import Evidence, choose_parsers, parse_date
from retrieval.documents.checks import FIELDS
from retrieval.documents.records import Notice, Record

_MAY_BE_TYPED = re.compile(r"(?!\d{4}-\d\d-\d\d)(?=.{0,30}\d[-./ 年,])(?=.{6,40}\Z)")
_NESTED = "metadata."
_UNDATED = FIELDS - {"metadata"}


def with_dates(entry: Entry, items: Iterator[Read]) -> Iterator[Read]:
    """Records stream through until one holds such a date. From there they wait, since a later one may settle it."""
    for item in items:
        if (
            isinstance(item, Record)
            and not item.keys() <= _UNDATED
            and any(_is_typed(text) for _, text in _strings(item))
        ):
            yield from _settled(entry, chain([item], items))
        else:
            yield item


def _strings(record: Record) -> Iterator[tuple[str, str]]:
    yield from ((key, value) for key, value in record.items() if type(value) is str and key not in FIELDS)
    if isinstance(nested := record.get("metadata"), dict):
        yield from ((_NESTED + key, value) for key, value in nested.items() if type(value) is str)


def _is_typed(text: str) -> bool:
    return bool(
        len(text) <= 40 and _MAY_BE_TYPED.match(text) and (parse_date(text, "dmy") or parse_date(text, "mdy"))
    )


def _settled(entry: Entry, items: Iterator[Read]) -> Iterator[Read]:
    columns: defaultdict[str, Evidence] = defaultdict(Evidence)
    typed: dict[str, str] = {}
    with tempfile.SpooledTemporaryFile(1 << 24) as spool:
        count = 0
        for count, item in enumerate(items, 1):  # noqa: B007
            if not isinstance(item, Record):
                pickle.dump(item, spool)
                continue
            pickle.dump((dict(item), item.origin, item.text_guess, item.row), spool)
            for key, text in _strings(item):
                if key in typed or (_is_typed(text) and typed.setdefault(key, text)):
                    columns[key].add(text.strip())
        parsers, notes = _parsers(entry, columns, typed)
        yield from (Notice(entry.origin, note) for note in notes)
        spool.seek(0)
        for saved in (pickle.load(spool) for _ in range(count)):
            yield _converted(Record(*saved), parsers) if isinstance(saved, tuple) else saved


def _parsers(
    entry: Entry, columns: dict[str, Evidence], typed: dict[str, str]
) -> tuple[dict[str, Any], list[str]]:
    """What stands under `metadata` is exactly what a program or an export wrote, so only an option converts it."""
    dated = {key: evidence for key, evidence in columns.items() if evidence.dates * 2 > evidence.cells}
    exact = [key for key in dated if key.startswith(_NESTED) and not entry.options.date_order]
    parsers, notes = choose_parsers(
        {key: own for key, own in dated.items() if key not in exact}, entry.options, ""
    )
    notes += [f'"{key}" is kept as text. Pass --date-order to read {typed[key]} as a date.' for key in exact]
    return parsers, notes


def _converted(record: Record, parsers: dict[str, Any]) -> Record:
    for key, text in list(_strings(record)):
        if key in parsers and _is_typed(text):
            holder = record if key in record else record["metadata"]
            holder[key if key in record else key.removeprefix(_NESTED)] = parsers[key](text.strip()) or text
    return record
