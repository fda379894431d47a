"""Meilisearch on loopback, with its default ranking, searching titles and texts."""

import json
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from benchmarks import corpora
from benchmarks.speed.processes import Cost, Memory, free_port, serving

# About as many words as one of our snippets, and the same fields in a hit.
_SNIPPETS = {
    "limit": 10,
    "attributesToRetrieve": "id,title,labels",
    "attributesToCrop": "text",
    "cropLength": 35,
    "attributesToHighlight": "title,text",
}


def _call(method: str, url: str, body: bytes | None = None, kind: str = "application/json") -> Any:
    with urllib.request.urlopen(
        urllib.request.Request(url, body, {"Content-Type": kind}, method=method)
    ) as reply:
        return json.load(reply)


def _wait(url: str, task: Any) -> None:
    while (found := _call("GET", f"{url}/tasks/{task['taskUid']}"))["status"] in ("enqueued", "processing"):
        time.sleep(0.25)
    if found["status"] != "succeeded":
        raise SystemExit(f"Meilisearch failed: {found['error']}")


def paths(queries: list[str], **parameters: str) -> list[str]:
    return [
        f"/indexes/arxiv/search?{urlencode({'q': query, **_SNIPPETS, **parameters})}" for query in queries
    ]


def filtered_paths(queries: list[str]) -> list[str]:
    return [
        paths([query], filter=f"shelf = {number % 10}", facets="labels,year")[0]
        for number, query in enumerate(queries)
    ]


def allow_filters(url: str) -> None:
    """This indexes everything again, so it is kept out of the timed indexing."""
    settings = json.dumps(
        {"filterableAttributes": ["shelf", "labels", "year"], "sortableAttributes": ["year"]}
    ).encode()
    _wait(url, _call("PATCH", f"{url}/indexes/arxiv/settings", settings))


def first_ten(url: str, query: str) -> list[int]:
    """Return the rows in the corpus of a query's hits."""
    parameters = urlencode({"q": query, "limit": 10, "attributesToRetrieve": "id"})
    return [hit["id"] for hit in _call("GET", f"{url}/indexes/arxiv/search?{parameters}")["hits"]]


@contextmanager
def indexed(program: str, corpus: Path, folder: Path) -> Iterator[tuple[str, Cost]]:
    """The URL of a server that holds the corpus, and what indexing it cost."""
    address = f"127.0.0.1:{free_port()}"
    url, index = f"http://{address}", f"http://{address}/indexes/arxiv"
    # Its ids may not hold a dot.
    body = "\n".join(
        json.dumps(record | {"id": row}) for row, record in enumerate(corpora.records(corpus))
    ).encode()
    command = [program, "--no-analytics", "--http-addr", address, "--http-payload-size-limit", "1Gb"]
    with serving(command, url, folder) as pid:
        print("Meilisearch", _call("GET", f"{url}/version")["pkgVersion"])
        _wait(url, _call("PATCH", f"{index}/settings", b'{"searchableAttributes": ["title", "text"]}'))
        memory, started = Memory(pid), time.perf_counter()
        _wait(url, _call("POST", f"{index}/documents?primaryKey=id", body, "application/x-ndjson"))
        yield url, Cost(time.perf_counter() - started, memory.peak())
