"""nearfold on OpenSearch: the rate of indexing, the time of a search, memory, and the quality of the ranking.

python -m benchmarks.scaling.engine --data DIR [--sizes 100000 1000000] [--library DIR] [sizes] [quality]
"""

import argparse
import os
import tempfile
import time
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
import requests

import indexer
from benchmarks import corpora
from benchmarks.runs import ndcg, opener, our_run
from benchmarks.scaling import opensearch
from benchmarks.speed.load import queries
from benchmarks.speed.processes import Memory, nearfold_server
from retrieval import Library

_QUERIES = 200


def _titles(data: Path, size: int) -> list[dict[str, object]]:
    """Each document is two of arXiv's titles, so that a million are all different and made of real words."""
    titles, rng = (
        [one["title"] for one in corpora.records(data / "arxiv" / "train.jsonl.gz")],
        np.random.default_rng(0),
    )
    pairs = rng.integers(len(titles), size=(size, 2)).tolist()
    return [
        {"id": number, "title": titles[one], "text": titles[other]}
        for number, (one, other) in enumerate(pairs)
    ]


def sizes(arguments: argparse.Namespace, node: opensearch.Node) -> None:
    records, asked, done = (
        iter(_titles(arguments.data, max(arguments.sizes))),
        queries(arguments.data)[:_QUERIES],
        0,
    )
    with tempfile.TemporaryDirectory() as folder, Library(folder) as library:
        collection = library.collection("notes")
        for size in sorted(arguments.sizes):
            # The local engine is the quicker way to a first model, and the timed build is then of the whole index.
            if not done:
                collection.add(islice(records, size), language="en")
                indexer.train(collection)
            with patch.dict(os.environ, NEARFOLD_ENGINE_URL=node.url), Library(folder) as remote:
                started = time.perf_counter()
                remote.collection("notes").add(islice(records, (size - done) * bool(done)))
                rate, done = (size - done) / (time.perf_counter() - started), size
                with nearfold_server(Path(folder)) as (url, pid):
                    memory, seconds = Memory(pid), []
                    for query in asked:
                        started = time.perf_counter()
                        requests.get(
                            f"{url}/v1/collections/notes/search", {"q": query}, timeout=60
                        ).raise_for_status()
                        seconds.append(time.perf_counter() - started)
            theirs = psutil.Process(node.process.pid if node.process else 0).memory_full_info().pss / 1e6
            stored = requests.get(f"{node.url}/_stats/store", timeout=60).json()["_all"]["primaries"][
                "store"
            ]["size_in_bytes"]
            median, worst = 1000 * np.percentile(seconds[_QUERIES // 10 :], [50, 99])
            print(
                f"{size:,} documents: {rate:,.0f} indexed a second; median {median:.0f} ms, p99 {worst:.0f} ms; "
                f"nearfold {memory.peak():.0f} MB, OpenSearch {theirs:,.0f} MB and {stored / 1e6:,.0f} MB of disk",
                flush=True,
            )


def quality(arguments: argparse.Namespace, node: opensearch.Node) -> None:
    with tempfile.TemporaryDirectory() as scratch, Library(arguments.library or scratch) as library:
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
    arguments = parser.parse_args()
    with opensearch.running(heap="2g") as [node]:
        for part in arguments.parts:
            parts[part](arguments, node)


if __name__ == "__main__":
    main()
