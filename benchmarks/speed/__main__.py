"""Speed and memory on arXiv, with the peers run beside us. It needs an idle machine, wrk and Meilisearch.

python -m benchmarks.speed --data DIR [--meilisearch PROGRAM]
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import corpora
from benchmarks.speed import chart, meilisearch, ours, peers
from benchmarks.speed.load import Load, as_typed, queries, run_wrk
from benchmarks.speed.processes import NEARFOLD, cost, nearfold_server
from benchmarks.speed.writes import adding
from retrieval import Library

_CONNECTIONS = 8
_ROUNDS = 7
_LOAD_SECONDS = 2
_WARM_UP_SECONDS = 8
# Enough queries that no round has to repeat one.
_DRAWS = 16
say = partial(print, flush=True)


class Contestant(NamedTuple):
    name: str
    url: str
    paths: Callable[[list[str]], list[str]]
    meanwhile: Callable[[], AbstractContextManager[object]] = nullcontext

    def load(self, asked: list[str], seconds: int) -> Load:
        with self.meanwhile():
            return run_wrk(self.url, self.paths(asked), _CONNECTIONS, seconds)


def take_turns(title: str, asked: list[str], *pair: Contestant) -> None:
    """A shared machine's speed swings within seconds, so turns are short and many, and medians count."""
    warming, *rounds = (asked[turn :: _ROUNDS + 1] for turn in range(_ROUNDS + 1))
    for one in pair:
        one.load(warming, _WARM_UP_SECONDS)
    loads = [[one.load(fresh, _LOAD_SECONDS) for one in pair] for fresh in rounds]
    ratios = [first.per_second / second.per_second for first, second in loads]
    say(f"{title}: ratio {median(ratios):.2f}; by round {', '.join(f'{ratio:.2f}' for ratio in ratios)}")
    for one, each in zip(pair, zip(*loads, strict=True), strict=True):
        usual = Load(*map(median, zip(*each, strict=True)))
        say(f"  {one.name}: {usual._replace(failed=sum(load.failed for load in each))}")


def under_load(data: Path, url: str, pid: int, their_url: str) -> None:
    asked = queries(data, _DRAWS)
    us, them = (
        Contestant("nearfold", url, ours.paths),
        Contestant("Meilisearch", their_url, meilisearch.paths),
    )
    take_turns("hybrid", asked[::4], us, them)
    say(f"nearfold serving: {ours.megabytes_under_load(url, pid, asked, _CONNECTIONS):.0f} MB")
    forgiving = us._replace(paths=partial(ours.paths, typos="true", prefix="true"))
    take_turns("With typos and prefixes", asked[1::4], forgiving, them)
    take_turns("The same, on misspelt and unfinished queries", as_typed(asked[3::4]), forgiving, them)
    take_turns("Filtered, with two facets", asked[2::4], *filtering(us, them))
    ordered = us._replace(paths=partial(ours.paths, sort="-year"))
    take_turns(
        "Sorted by a field",
        asked[2::4],
        ordered,
        them._replace(paths=partial(meilisearch.paths, sort="year:desc")),
    )
    writing = us._replace(
        name="while adding", meanwhile=partial(adding, url, corpora.records(data / "arxiv" / "test.jsonl.gz"))
    )
    take_turns(
        "While 200 documents a second are added",
        queries(data, _DRAWS + 4)[len(asked) :],
        writing,
        us._replace(name="at rest"),
    )


def filtering(us: Contestant, them: Contestant) -> tuple[Contestant, Contestant]:
    meilisearch.allow_filters(them.url)
    return us._replace(paths=ours.filtered_paths), them._replace(paths=meilisearch.filtered_paths)


def against_meilisearch(data: Path, corpus: Path, program: str, folder: Path) -> None:
    """Leaves our library in `folder`."""
    indexing = cost([NEARFOLD, "index", ours.NAME, corpus, "--data", folder / "ours"])
    say(f"nearfold index: {indexing}")
    text = sum(len(own.encode()) for own in corpora.read_corpus(corpus).texts) / 1e6
    database, cache = ours.megabytes_stored(folder / "ours")
    say(f"Database {database:.0f} MB, cache {cache:.0f} MB: {(database + cache) / text:.2f} times the text")
    with meilisearch.indexed(program, corpus, folder) as (their_url, theirs):
        say(f"Meilisearch indexing: {theirs}; ours takes {indexing.seconds / theirs.seconds:.2f} of that")
        with nearfold_server(folder / "ours") as (url, pid):
            under_load(data, url, pid, their_url)


def against_libraries(data: Path, folder: Path) -> None:
    corpus, asked = data / "arxiv" / "train.jsonl.gz", queries(data)[:3000]
    added = cost([NEARFOLD, "add", ours.NAME, corpus, "--data", folder / "added"])
    texts = corpora.read_corpus(corpus).texts
    alone, by_tantivy = peers.tantivy_alone(texts, folder / "tantivy")
    say(f"nearfold add: {added}; tantivy alone {alone:.1f} s; ratio {added.seconds / alone:.1f}")
    alone, by_bm25s = peers.bm25s_alone(texts)
    say(f"bm25s: {alone:.1f} s")
    with Library(folder / "added") as library:
        search = partial(library.collection(ours.NAME).search, mode="keyword", fields=[])
        times = peers.in_turns({"nearfold": search, "tantivy": by_tantivy, "bm25s": by_bm25s}, asked)
    say("The top ten by keywords: " + ", ".join(f"{name} {1e6 * own:.0f} µs" for name, own in times.items()))
    subprocess.run([sys.executable, "-m", "benchmarks.rbm_speed", "--data", str(data)], check=True)


def alone(data: Path, folder: Path) -> None:
    library = folder / "ours"
    say(f"--help: {ours.command_seconds('--help'):.2f} s")
    cold = ours.command_seconds("search", ours.NAME, "graph neural networks", "--data", library)
    say(f"A cold search: {cold:.2f} s")
    say(f"The map: {chart.map_times(library)}")
    with Library(library) as opened:
        collection = opened.collection(ours.NAME)
        say(f"Recall@10 of approximate search: {ours.recall(collection, queries(data)[:1000]):.4f}")
        say(f"A lone write made searchable: {1000 * ours.lone_write(collection):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--meilisearch", default="meilisearch")
    arguments = parser.parse_args()
    if sys.platform != "linux":
        raise SystemExit("Memory is measured as PSS, which only Linux has.")
    with tempfile.TemporaryDirectory() as name:
        corpus = ours.with_shelves(arguments.data, Path(name, "corpus.jsonl"))
        against_meilisearch(arguments.data, corpus, arguments.meilisearch, Path(name))
        alone(arguments.data, Path(name))
        against_libraries(arguments.data, Path(name))


if __name__ == "__main__":
    main()
