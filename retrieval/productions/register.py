"""Making a production and recording it, so that numbers run on and a volume can be written again."""

from dataclasses import asdict
from typing import Any

from pydantic import Field

from retrieval.base.requests import Request
from retrieval.documents import Json
from retrieval.errors import Conflict, InvalidInput
from retrieval.productions.checks import checked
from retrieval.productions.volume import DIGITS, Item, Native, Status, Volume
from retrieval.search.export import Export, ExportRequest
from retrieval.search.requests import Names
from retrieval.search.view import Index
from retrieval.store import collections, documents, productions
from retrieval.store.changes import Change, changing
from retrieval.store.sql.database import Database

_ATTEMPTS = 3


class ProductionRequest(Request):
    filter: dict[str, Any] = Field(min_length=1)
    prefix: str = Field("DOC", pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,29}$")
    """Starts each control number."""
    start: int | None = Field(None, ge=1, lt=10**12)
    """The first number. By default, the one after the last that was used with this prefix."""
    withhold: list[str] = Field(default_factory=list)
    """Labels whose documents become slip sheets."""
    families: bool = True
    distinct: bool = False
    sort: Names = Field(default_factory=list)
    dry_run: bool = False
    """Check and list, but record nothing."""
    checked_at: int | None = None
    """The `sequence` of a dry run. The production is refused if the collection has changed since."""


def produce(index: Index, request: ProductionRequest, key_name: str | None) -> Json:
    """The check takes no lock, so its result is recorded only if nothing was written in the meantime."""
    selection = ExportRequest(
        **request.model_dump(include={"filter", "withhold", "families", "distinct", "sort"})
    )
    for _ in range(_ATTEMPTS):
        view = index.view()
        database, state, export = view.database, view.state, Export(index, selection, view)
        if request.checked_at not in (None, state.sequence):
            raise Conflict(
                "The collection has changed since it was checked. Check it again.", "production_changed"
            )
        volume = Volume(database, state.name, checked(view, export), state.time_zone)
        if not volume.numbered:
            raise InvalidInput(
                "No document passes the filter, so there is nothing to produce.", "nothing_to_produce"
            )
        with database.reading() as connection:
            earlier = productions.every(connection, state.key)
        start = _first_number(earlier, request, len(volume.numbered))
        volume.number(request.prefix, start)
        summary = _summary(volume, request, start) | {"key": key_name}
        shown = {"warnings": export.warnings, "sequence": state.sequence, "dry_run": request.dry_run}
        if request.dry_run:
            return summary | shown | {"number": None, "items": [item.to_json() for item in volume.items]}
        with changing(database, state.name) as change:
            if (change.state.key, change.state.sequence) == (state.key, state.sequence) and len(
                productions.every(change.connection, state.key)
            ) == len(earlier):
                return productions.get(change.connection, state.key, _record(change, volume, summary)) | shown
    raise Conflict(
        "The collection kept changing while the production was checked. Try again.", "production_changed"
    )


def _first_number(earlier: list[Json], request: ProductionRequest, count: int) -> int:
    own = [one for one in earlier if one["prefix"].casefold() == request.prefix.casefold()]
    start = request.start or max((one["end"] for one in own), default=0) + 1
    for one in (one for one in own if one["start"] < start + count and start <= one["end"]):
        raise Conflict(
            f"Production {one['number']} has the numbers {one['first']} to {one['last']}, which these would repeat. "
            "Leave out the start, or choose another.",
            "numbers_taken",
        )
    return start


def _summary(volume: Volume, request: ProductionRequest, start: int) -> Json:
    end = start + len(volume.numbered) - 1
    return {
        **request.model_dump(include={"prefix", "filter", "withhold"}),
        **{
            "start": start,
            "end": end,
            "first": volume.numbered[0].number,
            "last": f"{request.prefix}{end:0{DIGITS}}",
        },
        "time_zone": volume.time_zone,
        **volume.counts(),
    }


def _record(change: Change, volume: Volume, summary: Json) -> int:
    numbers = {item.id: item.number for item in volume.items if item.status is Status.PRODUCED}
    for ids in documents.chunks(list(numbers), 5000):
        entries = documents.entries(change.connection, change.state.key, "id", ids)
        for entry in entries:
            entry.produced = " ".join([*entry.control_numbers, numbers[entry.id]])
        change.update(entries)
    bodies = ((body.pop("id"), body) for body in map(asdict, volume.items))
    return productions.add(change.connection, change.state.key, summary, bodies)


def every(database: Database, name: str) -> list[Json]:
    with database.reading() as connection:
        return productions.every(connection, collections.get(connection, name).key)


def stored(database: Database, name: str, number: int) -> Volume:
    with database.reading() as connection:
        key = collections.get(connection, name).key
        summary, rows = productions.get(connection, key, number), productions.items(connection, key, number)
    items = [
        Item(id, Status(body.pop("status")), native=Native(body.pop("native")), **body) for id, body in rows
    ]
    return Volume(database, name, items, summary["time_zone"], summary)


def described(volume: Volume) -> Json:
    return volume.summary | {"items": [item.to_json() for item in volume.items]}


def unrecorded(export: Export) -> Volume:
    """Return an export as a volume. It is checked like any other, but its numbers always start at DOC0000001."""
    view = export.index.view()
    again = export if view.state == export.state else Export(export.index, export.request, view)
    volume = Volume(view.database, view.state.name, checked(view, again), view.state.time_zone)
    volume.number("DOC", 1)
    return volume
