"""Measuring a library that is already built."""

import subprocess
from functools import partial
from pathlib import Path
from statistics import mean, median
from urllib.parse import urlencode

from benchmarks.speed.load import Load, load
from benchmarks.speed.peers import timed
from benchmarks.speed.processes import NEARFOLD, Memory, nearfold_server
from retrieval import Collection
from retrieval.codes.encoder import unit
from retrieval.index.encoding import PASSAGES

NAME = "arxiv"


def served(library: Path, queries: list[str], connections: int, seconds: int) -> tuple[Load, float]:
    """`hybrid` with `serve`'s defaults, and the peak megabytes of all its processes."""
    with nearfold_server(library) as (url, pid):
        paths = [f"/v1/collections/{NAME}/search?{urlencode({'q': query})}" for query in queries]
        timed_load = load(url, paths, connections, seconds)
        # Reading a process's memory slows it, and Meilisearch is not watched under load either.
        memory = Memory(pid)
        load(url, paths, connections, 1)
        return timed_load, memory.peak()


def recall(collection: Collection, queries: list[str]) -> float:
    """Of the exact ten nearest `detail` codes, the share in the approximate ten."""
    codes = collection.indexes.view().trained("Measuring recall")
    shares = []
    for query in unit(collection.encode(queries, "detail")):
        if query.any():
            exact, rough = (
                set(codes.top(["detail", PASSAGES], query, 10, None, e).keys) for e in (True, False)
            )
            shares.append(len(exact & rough) / len(exact))
    return mean(shares)


def command_seconds(*arguments: object) -> float:
    command = [NEARFOLD, *map(str, arguments)]
    return median(timed(lambda: subprocess.run(command, check=True, capture_output=True)) for _ in range(7))


def lone_write(collection: Collection) -> float:
    """Median seconds from the call of `add` to a `hybrid` search that has the document first."""

    def write_and_find(word: str) -> None:
        collection.add({"id": word, "text": f"A note on {word} and graph neural networks."})
        if collection.search(word)["hits"][0]["id"] != word:
            raise SystemExit(f"The document {word} was not found after it was added.")

    words = [f"glimmerite{number}" for number in range(51)]
    seconds = median(timed(partial(write_and_find, word)) for word in words)
    collection.delete(words)
    return seconds
