"""How cost grows, on synthetic documents made by recombining arXiv's sentences within a category.

python -m benchmarks.speed.million --data DIR [--sizes 100000 1000000] [--keep DIR]
"""

import argparse
import random
import re
import tempfile
from collections import defaultdict
from pathlib import Path

import orjson

from benchmarks import corpora
from benchmarks.speed import ours
from benchmarks.speed.load import load, queries
from benchmarks.speed.processes import NEARFOLD, cost, nearfold_server
from retrieval import Library


def write_synthetic(data: Path, size: int, path: Path) -> None:
    """Each takes a real document's title, labels and number of sentences, so sizes and categories stay true."""
    sentences: dict[str, list[str]] = defaultdict(list)
    moulds = []
    for record in corpora.records(data / "arxiv" / "train.jsonl.gz"):
        own = re.split(r"(?<=[.?!]) +", record["text"])
        sentences[record["labels"][0]] += own
        moulds.append((record["title"], record["labels"], len(own)))
    rng = random.Random(0)
    with path.open("wb") as stream:
        for number, (title, labels, length) in enumerate(rng.choices(moulds, k=size)):
            text = " ".join(rng.choices(sentences[labels[0]], k=length))
            stream.write(orjson.dumps({"id": number, "title": title, "text": text, "labels": labels}) + b"\n")


def index(data: Path, size: int, folder: Path) -> None:
    folder.mkdir(parents=True)
    write_synthetic(data, size, folder / "corpus.jsonl")
    indexing = cost([NEARFOLD, "index", ours.NAME, folder / "corpus.jsonl", "--data", folder])
    print(f"{size:,} documents: index {indexing}, {1e6 * indexing.seconds / size:.0f} µs each", flush=True)


def search(data: Path, folder: Path) -> None:
    asked = queries(data)
    with nearfold_server(folder) as (url, pid):
        searching = load(url, ours.paths(asked), connections=1, seconds=10)
        megabytes = ours.megabytes_under_load(url, pid, asked, connections=1)
    print(f"  hybrid on one connection: {searching}, {megabytes:.0f} MB", flush=True)
    with Library(folder) as library:
        print(
            f"  recall@10 of approximate search: {ours.recall(library.collection(ours.NAME), asked[:1000]):.4f}"
        )
    print("  database {:,.0f} MB, cache {:,.0f} MB".format(*ours.megabytes_stored(folder)), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--keep", type=Path, help="for the libraries; one that is there is only searched")
    arguments = parser.parse_args()
    for size in arguments.sizes:
        with tempfile.TemporaryDirectory() as name:
            folder = (arguments.keep or Path(name)).absolute() / str(size)
            if not folder.exists():
                index(arguments.data, size, folder)
            search(arguments.data, folder)


if __name__ == "__main__":
    main()
