"""Keeping a collection in step with folders."""

import logging
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from indexer.ingest import read_paths, split_options
from indexer.readers.containers.folders import hidden_part
from indexer.tasks.lease import run_here
from indexer.training.fit import FEWEST_PASSAGES
from retrieval.collection import Collection
from retrieval.documents import Json
from retrieval.errors import Conflict, Dropped, NotFound, Unavailable

_QUIET_MILLISECONDS = 400
# A network disk may report no changes, and a folder that was removed and made again reports none.
_RESCAN_MILLISECONDS = 60_000


def watch(
    collection: Collection,
    paths: str | Path | Sequence[str | Path],
    *,
    train: bool = True,
    stop: threading.Event | None = None,
    **options: Any,
) -> Iterator[Json]:
    """Import some paths, and again whenever they change. Yield each account that has news, with any new `model`.

    Documents whose files have gone are pruned. Those that a user labelled stay, unless `force` is given.
    """
    from watchfiles import watch as changes

    logging.getLogger("watchfiles").setLevel(logging.ERROR)
    roots = [
        Path(path).expanduser().absolute() for path in ([paths] if isinstance(paths, str | Path) else paths)
    ]
    read_paths(roots, split_options(options)[0])
    step = _Step(collection, roots, options, train)
    # The watch begins before the first import, which its first short timeout starts, so that no change falls between.
    watched = {root if root.is_dir() else root.parent for root in roots}
    waited = _RESCAN_MILLISECONDS
    for changed in changes(
        *watched,
        watch_filter=_filter(roots, collection),
        step=_QUIET_MILLISECONDS,
        debounce=10_000,
        rust_timeout=1,
        yield_on_timeout=True,
        stop_event=stop,
        ignore_permission_denied=True,
    ):
        waited += _QUIET_MILLISECONDS
        if changed or waited >= _RESCAN_MILLISECONDS or step.has_failed:
            waited = 0
            yield from step.run()


def _filter(roots: list[Path], collection: Collection) -> Callable[[object, str], bool]:
    """A library inside a watched folder must not wake the watch with its own writes."""
    database = collection.database.file

    def is_wanted(_change: object, name: str) -> bool:
        path = Path(name)
        if database and path.is_relative_to(database.parent):
            top = path.relative_to(database.parent).parts[:1]
            if top and (top[0] == "cache" or top[0].startswith(database.name)):
                return False
        within = [path.relative_to(root).parts for root in roots if path.is_relative_to(root)]
        return any(not hidden_part("/".join(parts)) for parts in within)

    return is_wanted


class _Step:
    def __init__(
        self, collection: Collection, roots: list[Path], options: Mapping[str, Any], trains: bool
    ) -> None:
        self._collection, self._roots, self._trains = collection, roots, trains
        self._reading, self._rules = split_options(options)
        self._told: object = None
        self._key: int | None = None
        self.has_failed = False

    def run(self) -> Iterator[Json]:
        collection = self._collection
        if self._key is not None and not (
            collection.index.exists() and collection.index.state().key == self._key
        ):
            raise Dropped.of(collection.name)
        present = [root for root in self._roots if root.exists()]
        try:
            summary = collection.add(
                read_paths(present, self._reading), **self._rules, prune=True, unattended=True
            )
        except (Unavailable, NotFound) as error:
            if not self.has_failed:
                logging.getLogger("nearfold").warning("The watch is waiting: %s", error)
            self.has_failed = True
            return
        self.has_failed, self._key = False, collection.index.state().key
        summary["notices"] += [
            f"{root} is gone. Its documents stay." for root in self._roots if root not in present
        ]
        told = summary["notices"], summary["skipped"]
        if summary["number"] or told != self._told:
            self._told = told
            yield summary | {"model": None}
            if self._trains and (model := self._train()):
                yield summary | {"model": model}

    def _train(self) -> Json | None:
        """Train a first model as soon as there is enough text, and another when `status` would advise it."""
        status = self._collection.status()
        if status["drift"] is not None and not status["drift"]["retrain"]:
            return None
        active = next((model for model in self._collection.models() if model["active"]), {})
        options = {name: active[name] for name in ("preset", "bits") if active.get(name)}
        try:
            return (
                run_here(self._collection, "train", options)
                if status["documents"] >= FEWEST_PASSAGES
                else None
            )
        except Conflict as error:
            if error.code not in ("too_little_text", "task_canceled"):
                raise
            return None
