"""Measuring a library that is already built."""

import json
import subprocess
from functools import partial
from pathlib import Path
from statistics import mean, median
from urllib.parse import urlencode

import orjson

from benchmarks import corpora
from benchmarks.speed.load import load
from benchmarks.speed.peers import timed
from benchmarks.speed.processes import NEARFOLD, Memory
from retrieval import Collection
from retrieval.base.arrays import Floats, unit
from retrieval.engine.protocol import Nearest, Query
from retrieval.search.ranker.modes import BY_VECTOR

NAME = "arxiv"


def with_shelves(data: Path, path: Path) -> Path:
    """Write arXiv's `train` with a `shelf` from 0 to 9 and a `year`, to filter and count by."""
    with path.open("wb") as stream:
        for row, record in enumerate(corpora.records(data / "arxiv" / "train.jsonl.gz")):
            stream.write(orjson.dumps(record | {"shelf": row % 10, "year": 2000 + row % 23}) + b"\n")
    return path


def paths(queries: list[str], **parameters: str) -> list[str]:
    return [f"/v1/collections/{NAME}/search?{urlencode({'q': query, **parameters})}" for query in queries]


def filtered_paths(queries: list[str]) -> list[str]:
    return [
        paths([query], filter=json.dumps({"shelf": number % 10}), facets="labels,year")[0]
        for number, query in enumerate(queries)
    ]


def megabytes_under_load(url: str, pid: int, queries: list[str], connections: int) -> float:
    """Apart from the timed load, since reading a process's memory slows it."""
    memory = Memory(pid)
    load(url, paths(queries), connections, 1)
    return memory.peak()


def megabytes_stored(library: Path) -> tuple[float, float]:
    """Return those of the database and of the cache."""
    database, cache = (
        sum(path.stat().st_size for path in library.glob(own)) for own in ("nearfold.db*", "cache/*/*/*")
    )
    return database / 1e6, cache / 1e6


def recall(collection: Collection, queries: list[str]) -> float:
    """Of the exact ten nearest `detail` codes, the share among the candidates that `hybrid` scores."""
    searcher = collection.index.view().searcher

    def nearest(vector: Floats, count: int, is_exact: bool) -> set[int]:
        return set(
            searcher.search(Query(order=Nearest("detail", vector, True, is_exact), count=count)).hits.docs
        )

    vectors = [vector for vector in unit(collection.encode(queries, "detail")) if vector.any()]
    return mean(len(nearest(vector, 10, True) & nearest(vector, BY_VECTOR, False)) / 10 for vector in vectors)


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
