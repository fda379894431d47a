"""Checking a library, and repairing all that can be derived from its documents."""

from pathlib import Path

from safetensors import SafetensorError

from retrieval import kernel
from retrieval.base.progress import Progress, Step
from retrieval.documents import Json
from retrieval.errors import NotFound
from retrieval.search.view import Index
from retrieval.spaces.model import Model
from retrieval.store import collections, integrity, models
from retrieval.store.sql.database import Database
from retrieval.store.sql.sqlite import damaged

_MOST_NAMED = 10


def verify(database: Database, cache: Path, name: str | None, progress: Progress) -> Json:
    kernel.library()
    with database.reading() as connection:
        states = collections.every(connection) if name is None else [collections.get(connection, name)]
        progress(Step("Checking the database", 0, 0))
        if faults := integrity.damage(connection):
            raise damaged(faults[0])
    found = [_Check(database, cache, state.name, progress).run() for state in states]
    return {"ok": not any(one["problems"] for one in found), "collections": found}


class _Check:
    def __init__(self, database: Database, cache: Path, name: str, progress: Progress) -> None:
        self._database, self._name, self._progress = database, name, progress
        # Its own, so that it reads the files and not what this process remembers of them.
        self._index = Index(database, cache, name)
        self._repaired: list[str] = []
        self._problems: list[str] = []

    def run(self) -> Json:
        self._progress(Step(f"Checking {self._name}", 0, 0))
        faults = self._check_store()
        # Codes that differ from a garbled text are the only part that is right.
        if not self._problems and not faults:
            self._repaired, faults = self._index.engine.audit(self._progress)
        if faults:
            self._index.engine.rebuild(f"verify found a fault ({faults[0]})", self._progress)
            self._repaired += faults
            self._problems += [
                f"Even after a rebuild: {one}" for one in self._index.engine.audit(self._progress)[1]
            ]
        size = self._index.state().size
        return {"name": self._name, "documents": size, "repaired": self._repaired, "problems": self._problems}

    def _check_store(self) -> list[str]:
        with self._database.snapshot() as connection:
            state = collections.get(connection, self._name)
            garbled, miscount = (
                integrity.garbled(connection, state.key),
                integrity.miscount(connection, state),
            )
            originals = integrity.garbled_originals(connection, state.key)
        if originals:
            self._problems.append(
                f"{len(originals):,} of the originals are damaged: {originals[:_MOST_NAMED]}. "
                "Delete their documents and add them again, or restore a backup."
            )
        if garbled:
            self._problems.append(
                f"The stored text of {len(garbled):,} of the documents is damaged: {garbled[:_MOST_NAMED]}. "
                "Delete them and add them again, or restore a backup."
            )
        if state.model is not None:
            try:
                with self._database.reading() as connection:
                    Model.from_bytes(models.data(connection, state.key, state.model))
            except (NotFound, SafetensorError, ValueError, KeyError):
                self._problems.append(f"Model {state.model} cannot be read. Restore a backup.")
                return []
        if miscount is None:
            return []
        with self._database.writing() as connection:
            integrity.recount(connection, collections.get(connection, self._name, lock=True))
        if lost := len(miscount.vanished):
            self._problems.append(
                f"{lost:,} of the documents went from the database without being deleted through nearfold. "
                "They now count as deleted: add them again, or restore a backup."
            )
        return [f"The count of documents and deletions was wrong: there are {miscount.size:,} documents."]
