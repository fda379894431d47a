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
from retrieval.base.norms import unit
from retrieval.search.ranker.planner import QUESTION
from retrieval.spaces.space import PASSAGES

NAME = "arxiv"
_TABLES = ["detail", PASSAGES]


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


def recall(collection: Collection, queries: list[str]) -> float:
    """Of the exact ten nearest `detail` codes, the share among the candidates that `hybrid` scores."""
    codes = collection.index.snapshot().trained("Measuring recall")
    shares = []
    for query in unit(collection.encode(queries, "detail")):
        if query.any():
            exact = set(codes.top(_TABLES, query, 10, None).keys)
            shares.append(
                len(exact & set(codes.candidates(_TABLES, query, QUESTION.pool, None))) / len(exact)
            )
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
