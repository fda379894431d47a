"""nearfold on OpenSearch: the rate of indexing, the time of a search, memory, and the quality of the ranking.

python -m benchmarks.scaling.engine --data DIR [--sizes 100000 1000000] [--keep DIR] [--library DIR] [sizes] [quality]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil
import requests

from benchmarks import corpora
from benchmarks.runs import ndcg, opener, our_run
from benchmarks.scaling import opensearch
from benchmarks.speed import million, ours
from benchmarks.speed.load import queries, run_wrk
from benchmarks.speed.processes import Memory, nearfold_server
from retrieval import Library

_HEAP = "2g"
_SECONDS = 45


def sizes(arguments: argparse.Namespace) -> None:
    """The libraries are those of `benchmarks.speed.million`. Each is indexed anew, on a node of its own."""
    for size in arguments.sizes:
        with tempfile.TemporaryDirectory() as name:
            folder = (arguments.keep or Path(name)).absolute() / str(size)
            if not folder.exists():
                million.index(arguments.data, size, folder)
            with (
                opensearch.running(heap=_HEAP) as [node],
                patch.dict(os.environ, NEARFOLD_ENGINE_URL=node.url),
            ):
                _index(folder, size, node)
                _search(folder, queries(arguments.data), node)


def _index(folder: Path, size: int, node: opensearch.Node) -> None:
    theirs, started, own = _process(node), time.perf_counter(), time.process_time()
    before = sum(theirs.cpu_times()[:2])
    with Library(folder) as library:
        library.collection(ours.NAME).index.view()
    rate, own = size / (time.perf_counter() - started), time.process_time() - own
    costs = (f"{1000 * seconds / size:.2f} ms" for seconds in (own, sum(theirs.cpu_times()[:2]) - before))
    print(
        f"{size:,} documents: {rate:,.0f} indexed a second. CPU for each, ours and theirs:",
        *costs,
        flush=True,
    )
    # A merge that is still running would slow the searches, and hold its segments twice.
    while (stats := _primaries(node))["merges"]["current"]:
        time.sleep(1)
    print(f"  {stats['store']['size_in_bytes'] / 1e6:,.0f} MB of disk", flush=True)


def _search(folder: Path, asked: list[str], node: opensearch.Node) -> None:
    with nearfold_server(folder) as (url, pid):
        while not requests.get(f"{url}/health", timeout=60).ok:
            time.sleep(0.5)
        memory, paths = Memory(pid), ours.paths(asked)
        run_wrk(url, paths[::-1], connections=4, seconds=_SECONDS)
        megabytes = memory.peak()
        searching = run_wrk(url, paths, connections=1, seconds=_SECONDS)
    theirs = _process(node).memory_full_info().pss / 1e6
    print(
        f"  hybrid on one connection: {searching}; nearfold {megabytes:.0f} MB, OpenSearch {theirs:,.0f} MB",
        flush=True,
    )


def _process(node: opensearch.Node) -> psutil.Process:
    return psutil.Process(node.process.pid if node.process else 0)


def _primaries(node: opensearch.Node) -> Any:
    return requests.get(f"{node.url}/_stats/store,merge", timeout=60).json()["_all"]["primaries"]


def quality(arguments: argparse.Namespace) -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        Library(arguments.library or scratch) as library,
        opensearch.running(heap=_HEAP) as [node],
    ):
        for name in arguments.collections:
            judged = corpora.judged(arguments.data, name)
            local = ndcg(
                our_run(opener(library, None)(name, arguments.data / name / "corpus.jsonl.gz"), judged),
                judged,
            )
            with patch.dict(os.environ, NEARFOLD_ENGINE_URL=node.url), Library(library.path) as remote:
                theirs = ndcg(our_run(remote.collection(name), judged), judged)
            print(f"{name}: nDCG@10 {local:.4f} on the local engine, {theirs:.4f} on OpenSearch", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (sizes, quality)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--collections", nargs="+", default=corpora.JUDGED)
    parser.add_argument("--library", type=Path, help="keeps the trained collections for another run")
    parser.add_argument(
        "--keep", type=Path, help="keeps the libraries of `sizes`, as `benchmarks.speed.million` does"
    )
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments)


if __name__ == "__main__":
    main()
