"""The one way in for files, whether they come by the command line, by HTTP or from Python.

This reads, and `Collection.add` writes what it is handed.
"""

import fnmatch
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from indexer.known import COLUMNS, EVERY_SHEET, Known, Located, identify
from indexer.readers.entry import Read, ReadOptions
from indexer.readers.sources import File, Source, at_path, check_exists, finished, read_file, read_sources
from retrieval.collection import Collection
from retrieval.documents.records import FileStart, Notice, Origin, Record, Skip, Target
from retrieval.errors import InvalidInput
from retrieval.store import collections

RULES = ("language", "overwrite_labels", "prune", "force", "dry_run", "replace", "keep_both", "no_originals")
"""The options that `Collection.add` takes. The others say how to read."""
_REMEMBERED = (*COLUMNS, "sheet", "ocr_language")


def split_options(given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the options of reading, and those of `Collection.add`."""
    rules = {name: given[name] for name in RULES if name in given}
    return {name: value for name, value in given.items() if name not in rules}, rules


def last_options(collection: Collection, given: Mapping[str, Any]) -> ReadOptions:
    """For files that are not imported, such as test sets: what is given, and else what the last import was given."""
    with collection.database.reading() as connection:
        state = collections.find(connection, collection.name)
        earlier = collections.read_options(connection, state.key) if state else {}
    chosen = _chosen(given)
    return ReadOptions(**(earlier | chosen), remembered=frozenset(earlier.keys() - chosen.keys()))


def _chosen(given: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if value not in (None, (), [])}


class Reading:
    """Iterating gives the documents and warns of skips; `items` gives skips and notices too."""

    def __init__(
        self,
        find: Callable[[ReadOptions], Iterable[Source]],
        given: Mapping[str, Any],
        uploaded: Sequence[str] = (),
        needs_document: bool = False,
        **traits: bool,
    ) -> None:
        """`find` lists the sources. The `traits` are fields of `FileStart` that hold for every file.

        With `needs_document`, input that gives nothing but skips is an error, and creates no collection.
        """
        self._needs_document = needs_document
        self._find, self._traits, self.uploaded, self._given = find, traits, uploaded, _chosen(given)
        self._include, self._exclude = (
            _patterns(self._given.pop(name, ())) for name in ("include", "exclude")
        )
        self._originals = not self._given.pop("no_originals", False) and self._given.get("originals", True)
        is_every = self._given.get("sheet") == EVERY_SHEET
        self.options = replace(
            ReadOptions(**self._given), sheet=None if is_every else self._given.get("sheet")
        )
        self.choices = {name: getattr(self.options, name) for name in _REMEMBERED if name in self._given}
        self._given |= {name: value for name, value in self.choices.items() if name != "sheet"}

    def _sources(self) -> list[Source]:
        sources = list(self._find(self.options))
        for file in (file for source in sources if source.is_folder for file in source.files):
            if not isinstance(file.refusal, Notice) and not self.is_wanted(file.name):
                file.refusal = Notice(Origin(file.source, file.name), "Left out by --include or --exclude.")
        return sources

    def is_wanted(self, name: str) -> bool:
        return (not self._include or _matches(name, self._include)) and not _matches(name, self._exclude)

    @cached_property
    def _listed(self) -> list[Source]:
        """The sources of the next import."""
        return self._sources()

    def names(self) -> list[str]:
        self.__dict__.pop("_listed", None)
        return [source.scope.source for source in self._listed if source.scope.source]

    def items(self) -> Iterator[Read]:
        items = read_sources(self._sources(), self.options)
        return map(self._prefixed, items) if self.options.id_prefix else items

    def _prefixed(self, item: Read) -> Read:
        """An import gives rows their prefix itself. The ids of files' documents have it already."""
        prefix = f"{str(self.options.id_prefix).rstrip('/')}/"
        if isinstance(item, Record) and item.get("id") is not None and not str(item["id"]).startswith(prefix):
            item["id"] = item["id"] if item.origin.checksum else f"{prefix}{item['id']}"
        return item

    def items_for(self, target: Target) -> Iterator[Any]:
        known = Known(target._replace(originals=target.originals and self._originals), self._given)
        items = finished(self._items(known), target.progress)
        return _or_refused(items) if self._needs_document else items

    def located(self, target: Target) -> list[Located]:
        known = Known(target, self._given)
        return [one for source in self._sources() for one in known.locate(source)]

    def _items(self, known: Known) -> Iterator[Any]:
        known.expect(self._listed)
        for source in self._listed:
            found = known.locate(source)
            if not found or found[0].file.path or not found[0].file.name:
                yield source.scope
            for one in found:
                for name, value in self._traits.items():
                    setattr(one.start, name, value)
                if one.file.name and not (one.file.refusal or one.start.checksum):
                    identify(one)
                yield one.start
                yield from one.notices
                yield from read_located(one) if one.remarks is None else one.remarks
            yield from source.notices

    def __iter__(self) -> Iterator[Record]:
        for item in self.items():
            if isinstance(item, Record):
                yield item
            elif isinstance(item, Skip):
                warnings.warn(f"Skipped {item.origin}: {item.reason}", stacklevel=2)


def read_located(one: Located) -> Iterator[Any]:
    """Read each sheet that has choices of its own with those, and then the rest."""
    if len(one.passes) == 1:
        yield from read_file(one.file, one.passes[0])
        return
    done: set[str] = set()
    named = tuple(f'Sheet "{options.sheet}"'.casefold() for options in one.passes)
    for options in one.passes:
        _rewind(one.file)
        read = set()
        for item in read_file(one.file, options):
            origin = getattr(item, "origin", None) or item.entry.origin
            if isinstance(item, Skip) and origin.file == one.file.name:
                yield from (
                    [] if options.sheet is None and item.reason.casefold().startswith(named) else [item]
                )
            elif origin.file not in done and not getattr(item, "message", "").startswith("Sheets not read"):
                read |= set() if isinstance(item, Notice | Skip) else {origin.file}
                yield item
        done |= read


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


def _rewind(file: File) -> None:
    if not isinstance(file.content, str):
        file.content.seek(0)


def _patterns(given: str | Iterable[str]) -> list[str]:
    patterns = [given] if isinstance(given, str) else given
    return [pattern.replace("\\", "/").removeprefix("./").rstrip("/").casefold() for pattern in patterns]


def _matches(name: str, patterns: list[str]) -> bool:
    """A pattern with a slash is of a path from the folder's top, and one without is of any name in the path."""
    if not patterns:
        return False
    parts = name.casefold().split("/")
    paths = ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]
    return any(
        fnmatch.filter(paths if "/" in pattern else parts, form.lstrip("/"))
        for pattern in patterns
        for form in (pattern, pattern.replace("**/", ""))
    )


def read(path: str | Path, **options: Any) -> Reading:
    """Open the documents of a file, folder or archive. `options` are `include`, `exclude` and `ReadOptions`."""
    return read_paths([path], options)


def read_paths(paths: Sequence[str | Path], options: Mapping[str, Any]) -> Reading:
    for path in paths:
        check_exists(path)
    return Reading(lambda reading: [at_path(path, reading) for path in paths], options)
