"""Speed and memory on arXiv, with the peers run beside us. It needs an idle machine, wrk and Meilisearch.

python -m benchmarks.speed --data DIR [--meilisearch PROGRAM]
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import corpora
from benchmarks.speed import drawing, meilisearch, ours, peers
from benchmarks.speed.load import Load, queries, run_wrk
from benchmarks.speed.processes import NEARFOLD, cost, nearfold_server
from retrieval import Library

_CONNECTIONS = 8
_ROUNDS = 15
_LOAD_SECONDS = 3
_WARM_UP_SECONDS = 10
# Enough queries that no round has to repeat one.
_DRAWS = 6
say = partial(print, flush=True)


def take_turns(url: str, their_url: str, asked: list[str]) -> None:
    """A shared machine's speed swings within seconds, so turns are short and many, and medians count."""
    servers = {"nearfold hybrid": (url, ours.paths), "Meilisearch": (their_url, meilisearch.paths)}
    warming, *rounds = (asked[turn :: _ROUNDS + 1] for turn in range(_ROUNDS + 1))
    for address, paths in servers.values():
        run_wrk(address, paths(warming), _CONNECTIONS, _WARM_UP_SECONDS)
    loads = [
        [run_wrk(address, paths(fresh), _CONNECTIONS, _LOAD_SECONDS) for address, paths in servers.values()]
        for fresh in rounds
    ]
    for name, each in zip(servers, zip(*loads, strict=True), strict=True):
        usual = Load(*map(median, zip(*each, strict=True)))
        say(f"{name}: {usual._replace(failed=sum(one.failed for one in each))}")
    ratios = [own.per_second / theirs.per_second for own, theirs in loads]
    say(f"Ratio {median(ratios):.2f}; by round {', '.join(f'{ratio:.2f}' for ratio in ratios)}")


def against_meilisearch(data: Path, program: str, folder: Path) -> float:
    """Leaves our library in `folder`, and returns the seconds that it took to index."""
    corpus, asked = data / "arxiv" / "train.jsonl.gz", queries(data, _DRAWS)
    indexing = cost([NEARFOLD, "index", ours.NAME, corpus, "--data", folder / "ours"])
    say(f"nearfold index: {indexing}")
    with meilisearch.indexed(program, corpus, folder) as (their_url, theirs):
        say(f"Meilisearch indexing: {theirs}; ours takes {indexing.seconds / theirs.seconds:.2f} of that")
        with nearfold_server(folder / "ours") as (url, pid):
            take_turns(url, their_url, asked)
            say(f"nearfold serving: {ours.megabytes_under_load(url, pid, asked, _CONNECTIONS):.0f} MB")
    return indexing.seconds


def against_libraries(data: Path, folder: Path, indexing_seconds: float) -> None:
    corpus = data / "arxiv" / "train.jsonl.gz"
    adding = cost([NEARFOLD, "add", ours.NAME, corpus, "--data", folder / "added"])
    texts = corpora.read_corpus(corpus).texts
    alone = peers.tantivy_alone(texts, folder / "tantivy")
    say(f"nearfold add: {adding}; tantivy alone {alone:.1f} s; ratio {adding.seconds / alone:.1f}")
    say(f"bm25s: {peers.bm25s_alone(texts):.1f} s")
    embedding = peers.minilm(texts)
    say(f"MiniLM: {embedding:.0f} s; nearfold index takes {indexing_seconds / embedding:.3f} of that")
    subprocess.run([sys.executable, "-m", "benchmarks.rbm_speed", "--data", str(data)], check=True)


def alone(data: Path, folder: Path) -> None:
    library = folder / "ours"
    say(f"--help: {ours.command_seconds('--help'):.2f} s")
    say(
        f"A cold search: {ours.command_seconds('search', ours.NAME, 'graph neural networks', '--data', library):.2f} s"
    )
    say(f"The map: {drawing.map_times(library)}")
    with Library(library) as opened:
        collection = opened.collection(ours.NAME)
        say(f"Recall@10 of approximate search: {ours.recall(collection, queries(data)[:1000]):.4f}")
        say(f"A lone write made searchable: {1000 * ours.lone_write(collection):.0f} ms")
    news = cost(
        [NEARFOLD, "index", "news", data / "20newsgroups" / "train.jsonl.gz", "--data", folder / "news"]
    )
    say(f"nearfold index on 20 Newsgroups: {news}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--meilisearch", default="meilisearch")
    arguments = parser.parse_args()
    if sys.platform != "linux":
        raise SystemExit("Memory is measured as PSS, which only Linux has.")
    with tempfile.TemporaryDirectory() as name:
        seconds = against_meilisearch(arguments.data, arguments.meilisearch, Path(name))
        alone(arguments.data, Path(name))
        against_libraries(arguments.data, Path(name), seconds)


if __name__ == "__main__":
    main()
