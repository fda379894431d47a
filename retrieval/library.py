"""A database and a cache folder, holding collections."""

import glob
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self
from weakref import WeakValueDictionary

from retrieval.base.progress import Progress, silent
from retrieval.collection import Collection
from retrieval.documents import Json
from retrieval.documents.checks import checked_name
from retrieval.engine import follower
from retrieval.errors import InvalidInput, NotFound, Unavailable
from retrieval.search.view import Index
from retrieval.settings import limits
from retrieval.store import collections, tasks
from retrieval.store.sql.database import FILE_NAME, Database

if TYPE_CHECKING:
    from retrieval.admin.keys import AccessKeys


class Library:
    """Thread-safe, and any number of processes may have the same one open."""

    def __init__(self, path: str | Path = "nearfold-data", database: str | None = None) -> None:
        """`database` is a URL that replaces the SQLite file in `path`."""
        self.path = Path(path).expanduser().absolute()
        self.cache = self.path / "cache"
        self.url = database
        try:
            self.path.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InvalidInput(f"{self.path} cannot be the library's folder: {error.strerror}.") from error
        self.database = Database(database or self.path / FILE_NAME)
        if self.database.is_upgraded:
            self._make_private()
        self.serving = threading.Event()
        """A server sets it. Its searches never wait past their deadline, not even for a first build."""
        self._open: WeakValueDictionary[str, Collection] = WeakValueDictionary()
        self._recent: dict[str, Collection] = {}
        self._lock = threading.Lock()

    @cached_property
    def keys(self) -> "AccessKeys":
        from retrieval.admin.keys import AccessKeys

        return AccessKeys(self.database, self._indexes)

    def _make_private(self) -> None:
        """This happens when a library is made or upgraded. A folder that also holds other things keeps its mode."""
        file = self.database.file
        with suppress(OSError):
            self.cache.mkdir(0o700, exist_ok=True)
            is_ours = all(one == self.cache or one.name.startswith(FILE_NAME) for one in self.path.iterdir())
            own = [
                self.cache,
                *[self.path] * is_ours,
                *(file.parent.glob(f"{glob.escape(file.name)}*") if file else ()),
            ]
            for path in own:
                path.chmod(path.stat().st_mode & 0o700)

    def collection(self, name: str) -> Collection:
        """It need not exist yet: `add` creates it."""
        with self._lock:
            found = self._open.get(checked_name(name))
            if found is None:
                index = Index(
                    self.database, self.cache, name, self.serving.is_set, partial(self._note_use, name)
                )
                found = self._open[name] = Collection(name, self.database, index)
            return found

    def _indexes(self, name: str | None) -> Iterator[Index]:
        return (
            self.collection(one["name"]).index for one in self.collections() if name in (None, one["name"])
        )

    def _note_use(self, name: str) -> None:
        """Keeps a collection loaded, and closes the one that has been idle longest if too many are."""
        with self._lock:
            if found := self._recent.pop(name, None) or self._open.get(name):
                self._recent[name] = found
            idle = (
                self._recent.pop(next(iter(self._recent)))
                if len(self._recent) > limits().open_collections
                else None
            )
        if idle:
            idle.close()

    def collections(self) -> list[Json]:
        with self.database.reading() as connection:
            return [state.to_json() for state in collections.every(connection)]

    def tasks(self, collection: str | None = None, limit: int = 50) -> list[Json]:
        """The newest first."""
        with self.database.reading() as connection:
            return tasks.recent(connection, collection, limit)

    def task(self, id: int) -> Json:
        with self.database.reading() as connection:
            return tasks.get(connection, id)

    def cancel(self, id: int) -> Json:
        """A task that has ended stays as it is."""
        with self.database.writing() as connection:
            tasks.cancel(connection, id)
            return tasks.get(connection, id)

    def backup(self, file: str | Path, progress: Progress = silent) -> Json:
        """Writes all that cannot be rebuilt to one file, as it stood at one moment."""
        from retrieval.store import backups

        return backups.write(self.database, Path(file).expanduser().resolve(), progress)

    def restore(self, file: str | Path, *, force: bool = False, progress: Progress = silent) -> Json:
        """Replaces every collection and key with a backup's, which takes `force` unless there are none."""
        from retrieval.store import backups

        summary = backups.restore(
            self.database, Path(file).expanduser().resolve(), self.path, force, progress
        )
        self.sweep()
        try:
            for restored in summary["collections"]:
                Index(self.database, self.cache, restored["name"]).view(progress)
        except Unavailable as error:
            raise Unavailable(f"The backup is restored, but not indexed yet. {error}", error.code) from error
        return summary

    def verify(self, name: str | None = None, progress: Progress = silent) -> Json:
        """For each collection, what was `repaired` and what `problems` remain. `ok` if none do."""
        from retrieval.admin.verify import verify

        return verify(self.database, self.cache, None if name is None else checked_name(name), progress)

    def sweep(self) -> None:
        """Removes from the cache what belongs to collections that were dropped or rebuilt elsewhere."""
        follower.sweep(self.database, self.cache)

    def tidy(self) -> None:
        """Drops expired versions, and rewrites the indexes that still hold the words of deleted documents."""
        from retrieval.admin import purges

        for one in self.collections():
            with suppress(NotFound):
                purges.tidy(self.database, one["name"], Index(self.database, self.cache, one["name"]))

    def close(self) -> None:
        for collection in list(self._open.values()):
            collection.close()
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
