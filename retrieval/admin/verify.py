"""Checking a library, and repairing all that can be derived from its documents."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from retrieval.admin import index_audit
from retrieval.base.progress import Progress, Step
from retrieval.documents import Json
from retrieval.errors import NotFound
from retrieval.index.chain import PUBLISH_AT, Chain
from retrieval.index.index import Index
from retrieval.index.writer import IndexWriter
from retrieval.spaces.model import Model
from retrieval.store import collections, integrity, models
from retrieval.store.sql.database import Database
from retrieval.store.sql.sqlite import damaged

_MOST_NAMED = 10


def verify(database: Database, cache: Path, name: str | None, progress: Progress) -> Json:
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
        if not self._problems:
            faults = faults or list(self._file_faults()) or list(self._index_faults())
        if faults:
            self._index.rebuild(f"verify found a fault ({faults[0]})", self._progress)
            self._repaired += faults
            self._problems += [f"Even after a rebuild: {fault}" for fault in self._index_faults()]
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

    def _file_faults(self) -> Iterator[str]:
        """Looked for first, because opening the indexes mends most of them without a word."""
        state = self._index.state()
        folder = self._index.folder(state)
        if not folder.exists():
            self._repaired += ["The indexes were missing."] if state.size >= PUBLISH_AT else []
            return
        writer = IndexWriter(self._database, folder, state)
        chains: dict[str, Chain[Any]] = {"keyword index": writer.terms, "index of fields": writer.fields}
        if state.model is not None:
            chains[f"codes of model {state.model}"] = writer.open_vectors(state.model, list)
        writer.open_stored(state)
        chains |= {f"vectors of {name!r}": chain for name, chain in writer.stored.items()}
        for name, chain in chains.items():
            if broken := list(chain.damaged_files()):
                yield f"Files of the {name} were damaged: {', '.join(broken)}."

    def _index_faults(self) -> Iterator[str]:
        return index_audit.faults(self._index.snapshot(self._progress))
