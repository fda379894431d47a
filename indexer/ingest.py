"""The one way in for files, whether they come by the command line, by HTTP or from Python."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from indexer.known import Known
from indexer.readers.backlog import finished
from indexer.readers.entry import Read
from indexer.readers.options import ReadOptions
from indexer.readers.sources import Source, at_path, check_exists, read_file, read_path
from indexer.remembered import read_options, remember
from retrieval.base.progress import Progress, silent
from retrieval.collection import Collection
from retrieval.documents import Json
from retrieval.documents.records import FileStart, Record, Scope, Skip
from retrieval.errors import InvalidInput, NearfoldError
from retrieval.writes import import_log

RULES = ("language", "overwrite_labels", "prune", "force", "dry_run", "replace")
"""The options that `Collection.add` takes. The others say how to read."""


def ingest(
    collection: Collection,
    find: Callable[[ReadOptions], Iterable[Source]],
    given: Mapping[str, Any],
    progress: Progress = silent,
    *,
    needs_document: bool = False,
    part_of: int | None = None,
    uploaded: Sequence[str] = (),
    **more: Any,
) -> Json:
    """Import the sources that `find` lists, with the options given and those that the collection remembers.

    With `needs_document`, input that gives nothing but skips is an error, and creates no collection.
    `part_of` is the number of an announced import, and `uploaded` has the names that the files were sent under.
    """
    rules = {name: given[name] for name in RULES if name in given}
    reading = {name: value for name, value in given.items() if name not in (*RULES, "no_originals")}
    options = replace(read_options(collection, reading), originals=not given.get("no_originals"))
    known = Known(collection, options, rereads=bool(rules.get("replace") or rules.get("overwrite_labels")))
    sources = list(find(options))
    items = finished(_items(sources, known, options), progress)
    items = _or_refused(items) if needs_document else items
    number = (
        None if rules.get("dry_run") else _account_for(collection, sources, part_of, rules.get("language"))
    )
    try:
        summary = collection.add(items, **rules, **more, progress=progress)
    except NearfoldError as error:
        if number:
            with suppress(NearfoldError):
                import_log.record_failure(collection.database, collection.name, number, error.message)
        raise
    if number:
        import_log.record(collection.database, collection.name, number, summary, uploaded)
    remember(collection, reading, summary)
    return summary


def _account_for(
    collection: Collection, sources: list[Source], part_of: int | None, language: str | None
) -> int | None:
    """Return the number of the import's account. A body with no name, as programs send all day, gets none."""
    if part_of is not None:
        return int(collection.import_account(part_of)["number"])
    if not (names := [source.scope.source for source in sources if source.scope.source]):
        return None
    if not collection.index.exists():
        collection.create(language)
    return import_log.begin(collection.database, collection.name, names)


def _items(sources: list[Source], known: Known, options: ReadOptions) -> Iterator[Any]:
    for source in sources:
        known.locate(source)
        yield source.scope
        if source.is_folder and source.scope.under and not source.files[0].path:
            # Each file of an uploaded folder used to be a source of its own.
            yield Scope(f"{source.scope.source}/{source.scope.under}")
        for file in source.files:
            start, remarks = known.start(file)
            yield start
            yield from read_file(file, options) if remarks is None else remarks
        yield from source.notices


def _or_refused(items: Iterator[Any]) -> Iterator[Any]:
    early = []
    for item in items:
        early.append(item)
        if isinstance(item, Record) or (isinstance(item, FileStart) and item.unchanged):
            return chain(early, items)
    for skip in (item for item in early if isinstance(item, Skip)):
        line = f"Line {skip.origin.line}: " if skip.origin.line else ""
        raise InvalidInput(f"No document could be read from the body. {line}{skip.reason}", "unreadable_body")
    return iter(early)


class Reading:
    """Iterating gives the documents and warns of skips; `items` gives skips and notices too."""

    def __init__(self, path: str | Path, given: Mapping[str, Any]) -> None:
        check_exists(path)
        self.path, self._given = path, given
        self.options = ReadOptions(**{name: given[name] for name in given if name != "no_originals"})

    def items(self) -> Iterator[Read]:
        return read_path(self.path, self.options)

    def import_into(self, collection: Collection, progress: Progress = silent, **rules: Any) -> Json:
        """Do what `collection.add(self)` does."""
        without = rules.pop("no_originals", False) or self._given.get("no_originals")
        given = {**self._given, **rules, "no_originals": without or self._given.get("originals") is False}
        sources = given.pop("sources", ())
        return ingest(
            collection, lambda options: [at_path(self.path, options)], given, progress, sources=sources
        )

    def __iter__(self) -> Iterator[Record]:
        for item in self.items():
            if isinstance(item, Record):
                yield item
            elif isinstance(item, Skip):
                warnings.warn(f"Skipped {item.origin}: {item.reason}", stacklevel=2)


def read(path: str | Path, **options: Any) -> Reading:
    """Open the documents of a file, folder or archive. `options` are the fields of `ReadOptions`."""
    return Reading(path, options)
