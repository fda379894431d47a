"""Kill a process at random moments of importing, training and compacting, and check the library after each.

The victim says what it is about to write and then that it is done. A write that it called done must be there.
Of one that it had only announced, each document may be old or new. Nothing is repaired between kills.
"""

import argparse
import multiprocessing
import os
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from benchmarks import made_up
from indexer.tasks.lease import run_here
from retrieval.base.progress import Step
from retrieval.collection import Collection
from retrieval.library import Library

NAME = "victim"
SHARES = {"importing": 0.44, "training": 0.16, "compacting": 0.4}
_IDS = [f"d{number}" for number in range(900)]
_LEASE_SECONDS = 2
Writes = dict[str, int | None]
"""The serial number of each id's text, or None for a deletion."""


class Victim:
    """Runs in the process that is killed. Between `begin` and `end` it does the work that the kill is aimed at."""

    def __init__(self, collection: Collection, pipe: Connection, seed: int) -> None:
        self._collection, self._tell, self._rng = collection, pipe.send, random.Random(seed)
        self._serials = count(seed * 100_000)

    def _add(self, size: int, **options: Any) -> None:
        writes = {id: next(self._serials) for id in self._rng.sample(_IDS, size)}
        self._tell(("writing", writes))
        self._collection.add([made_up.document(*write) for write in writes.items()], **options)
        self._tell(("written", None))

    def _delete(self, size: int) -> None:
        writes = dict.fromkeys(self._rng.sample(_IDS, size))
        self._tell(("writing", writes))
        self._collection.delete(list(writes))
        self._tell(("written", None))

    def importing(self) -> None:
        self._tell(("begin", "importing"))
        self._add(120)
        self._delete(20)
        self._add(5)
        self._tell(("end", "importing"))

    def compacting(self) -> None:
        """So much is replaced that the keyword index and the codes merge their segments once it is stored."""

        def stored(step: Step) -> None:
            if step.stage == "Importing":
                self._tell(("written", None))
                self._tell(("begin", "compacting"))

        self._delete(250)
        self._add(350, progress=stored)
        self._tell(("end", "compacting"))

    def training(self) -> None:
        """Storing, encoding and activating are brief beside the learning, so they can be aimed at alone."""

        def watch(step: Step) -> None:
            if step.stage == "Storing the model":
                self._tell(("begin", "activating"))

        self._tell(("begin", "training"))
        model = run_here(self._collection, "train", {}, watch)
        self._tell(("activated", model["version"]))
        self._tell(("end", "activating"))
        self._tell(("end", "training"))


def _work(path: Path, phase: str, seed: int, pipe: Connection) -> None:
    os.environ["NEARFOLD_LEASE_SECONDS"] = str(_LEASE_SECONDS)
    collection = Library(path).collection(NAME)
    collection.create("en")
    collection.index.view()
    victim = Victim(collection, pipe, seed)
    while True:
        getattr(victim, phase)()


class Trial:
    def __init__(self, path: Path, seed: int) -> None:
        self._path, self._rng, self._seeds = path, random.Random(seed), count(1)
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(["indexer.tasks.lease", "retrieval.library"])
        self._expected: Writes = {}
        self._doubtful: Writes = {}
        self._model = 0
        self._began: dict[str, float] = {}
        self._seconds: dict[str, float] = {}
        self.acknowledged = 0

    def kill(self, phase: str, aim: str) -> bool:
        """Whether the victim died inside the work that was aimed at. That work is timed first, once."""
        ours, theirs = self._context.Pipe(duplex=False)
        process = self._context.Process(target=_work, args=(self._path, phase, next(self._seeds), theirs))
        process.start()
        theirs.close()
        self._began.clear()
        try:
            while aim not in self._began or aim not in self._seconds:
                self._hear(*ours.recv())
            moment = self._began[aim] + self._rng.uniform(0, self._seconds[aim])
            while (left := moment - time.monotonic()) > 0 and ours.poll(left):
                self._hear(*ours.recv())
        finally:
            process.kill()
            process.join()
        for message in _last_words(ours):
            self._hear(*message)
        return aim in self._began

    def _hear(self, kind: str, content: Any) -> None:
        if kind == "writing":
            self._doubtful = content
        elif kind == "written":
            self.acknowledged += len(self._doubtful)
            self._expected, self._doubtful = self._expected | self._doubtful, {}
        elif kind == "activated":
            self._model = content
        elif kind == "begin":
            self._began[content] = time.monotonic()
        else:
            self._seconds[content] = time.monotonic() - self._began.pop(content)

    def faults(self) -> Iterator[str]:
        """As a new process finds the library. `verify` comes last, and must have nothing to repair."""
        with Library(self._path) as library:
            collection = library.collection(NAME)
            yield from self._lost(collection)
            yield from self._misnamed(collection)
            if (collection.index.view().version or 0) < self._model:
                yield f"Model {self._model} was activated, and no longer serves."
            for found in library.verify()["collections"]:
                yield from found["repaired"] + found["problems"]

    def _lost(self, collection: Collection) -> Iterator[str]:
        stored = {document["id"]: document["text"] for document in collection.export()}
        for id in stored.keys() | self._expected.keys() | self._doubtful.keys():
            known = self._expected.get(id)
            allowed = {
                None if s is None else made_up.text(s): s for s in (known, self._doubtful.get(id, known))
            }
            if stored.get(id) in allowed:
                self._expected[id] = allowed[stored.get(id)]
            else:
                yield f"{id} is not as it was last acknowledged."
        self._doubtful = {}

    def _misnamed(self, collection: Collection) -> Iterator[str]:
        living = [(id, serial) for id, serial in sorted(self._expected.items()) if serial is not None]
        for id, serial in self._rng.sample(living, min(len(living), 20)):
            if [hit["id"] for hit in collection.search(made_up.mark(serial), mode="keyword")["hits"]] != [id]:
                yield f"Keywords do not find {id}, or not it alone."
            if self._model:
                hits = collection.similar({"text": made_up.text(serial)}, mode="lsa", fields=[])["hits"]
                if id not in [hit["id"] for hit in hits]:
                    yield f"Its own text does not find {id} by codes."

    def unfinished_tasks(self) -> Iterator[str]:
        time.sleep(_LEASE_SECONDS)
        with Library(self._path) as library:
            for task in library.tasks(limit=10_000):
                if task["status"] != "succeeded" and (task["error"] or {}).get("code") != "task_interrupted":
                    yield f"Task {task['id']} is {task['status']}: {task['error']}"


def _last_words(pipe: Connection) -> Iterator[tuple[str, Any]]:
    with pipe:
        try:
            while True:
                yield pipe.recv()
        except (EOFError, OSError):  # The second when it died in mid-message.
            return


def run(path: Path, phases: Sequence[str], seed: int = 0) -> tuple[list[str], Counter[str], int]:
    """The faults, the kills by what they interrupted, and the number of documents written or deleted."""
    trial, faults, landed = Trial(path, seed), [], Counter[str]()
    for number, phase in enumerate(phases, 1):
        late = phase == "training" and landed["activating"] < landed["training"]
        aim = "activating" if late else phase
        while True:
            hit = trial.kill(phase, aim)
            faults += [f"Kill {number} ({aim}): {fault}" for fault in trial.faults()]
            landed[aim if hit else "elsewhere, so repeated"] += 1
            print(f"Kill {number} of {len(phases)} ({aim}): {len(faults)} faults so far", file=sys.stderr)
            if hit:
                break
    return [*faults, *trial.unfinished_tasks()], landed, trial.acknowledged


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    phases = [phase for phase, share in SHARES.items() for _ in range(max(1, round(share * options.kills)))]
    # Documents and then a model come first, so that every later kill has codes to damage.
    rest = phases[1:]
    rest.remove("training")
    random.Random(options.seed).shuffle(rest)
    path = Path(tempfile.mkdtemp(prefix="nearfold-kills-"))
    faults, landed, acknowledged = run(path, ["importing", "training", *rest], options.seed)
    print(f"{landed.total()} kills: " + ", ".join(f"{number} {aim}" for aim, number in landed.items()))
    print(f"{acknowledged:,} acknowledged writes of a document, {len(faults)} faults", *faults, sep="\n")
    if faults:
        raise SystemExit(f"The library is kept in {path}.")
    shutil.rmtree(path)


if __name__ == "__main__":
    main()
