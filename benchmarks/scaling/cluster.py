"""The same import twice: in one process, and on a Dask scheduler with two workers, one of them killed midway."""

import argparse
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.scaling.fleet import Fleet, Process
from indexer.cluster.scheduler import spread_over
from indexer.ingest import read
from indexer.training.collection import train
from retrieval.base.progress import Progress, Step, silent
from retrieval.collection import Collection
from retrieval.engine.tree import HasVector
from retrieval.library import Library

NAME = "notes"


def compare(trained: Path, paths: Sequence[Path], address: str, doomed: Process) -> tuple[int, list[str]]:
    """Adds `paths` to two copies of a library. Gives the number of codes compared, and what differed."""

    def kill_midway(step: Step) -> None:
        if step.stage == "Encoding" and step.total <= 3 * step.done < 3 * step.total:
            doomed.kill()

    with tempfile.TemporaryDirectory() as folder:
        copies = (shutil.copytree(trained, Path(folder) / name) for name in ("local", "spread"))
        with Library(next(copies)) as one, Library(next(copies)) as other:
            local, spread = one.collection(NAME), other.collection(NAME)
            expected = _add(local, paths, silent)
            with spread_over(address):
                summary = _add(spread, paths, kill_midway)
            faults = [] if summary == expected else ["The imports' summaries differ."]
            faults += [] if doomed.poll() is not None else ["The encoding ended before a worker was killed."]
            codes = sum(len(keys) for _, keys, _ in _codes(local))
            return codes, [*faults, *_differences(local, spread)]


def _add(collection: Collection, paths: Sequence[Path], progress: Progress) -> dict[str, Any]:
    return collection.add(chain.from_iterable(read(path).items() for path in paths), progress=progress)


def _codes(collection: Collection) -> Iterator[tuple[str, Any, Any]]:
    view = collection.index.view()
    held = {name: view.docs(HasVector(name)) for name in view.trained("Comparing").encoders}
    return ((name, docs, view.vectors(name, docs)) for name, docs in held.items())


def _differences(local: Collection, spread: Collection) -> Iterator[str]:
    documents = list(local.export())
    if documents != list(spread.export()):
        yield "The documents differ."
    for (name, *ours), (_, *theirs) in zip(_codes(local), _codes(spread), strict=True):
        if not all(map(np.array_equal, ours, theirs)):
            yield f"The {name} codes differ."
    for document in documents[:: len(documents) // 100 + 1]:
        replies = [one.search(document["text"][:300], mode="keyword", fields=[]) for one in (local, spread)]
        totals = [reply["total"] for reply in replies]
        scores = [[hit["score"] for hit in reply["hits"]] for reply in replies]
        if totals[0] != totals[1] or scores[0] != scores[1]:
            yield f"Keyword search differs for the start of {document['id']}: {totals}, {scores}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the corpora")
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as name, Fleet(folder := Path(name)) as fleet:
        shutil.unpack_archive(data / "20newsgroups" / "raw-test.tar.gz", folder / "news", filter="data")
        with Library(folder / "trained") as library:
            library.collection(NAME).add(read(data / "med" / "corpus.jsonl.gz"))
            train(library.collection(NAME), bits=64)
        address, _ = fleet.scheduler()
        paths = [folder / "news", data / "arxiv" / "test.jsonl.gz"]
        codes, faults = compare(folder / "trained", paths, address, fleet.dask_workers(address, 2)[0])
    if faults:
        raise SystemExit("\n".join(faults[:20]))
    print(f"The documents, their keyword matches and all {codes:,} codes are those of the local run.")


if __name__ == "__main__":
    main()
