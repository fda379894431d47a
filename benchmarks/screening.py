"""Simulated systematic reviews beside ASReview: the share read to find 95%, and where the test for stopping stops."""

import argparse
import gzip
import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import indexer
from benchmarks.review import RECALL, reading_needed
from retrieval import Collection, Library
from retrieval.base.arrays import Mask
from retrieval.documents import Json
from retrieval.review.settings import MOST_BIAS

BATCH = 10
BIAS = MOST_BIAS
_COLUMNS = (
    "Records",
    "Included",
    "ASReview",
    "nearfold",
    "Stops at",
    "Least recall",
    "Missed",
    "With bias",
    "Missed",
)


class Run(NamedTuple):
    needed: float
    """The share read by the time that the target was reached, or all if the review stopped short of it."""
    stopped: float
    recall: float
    biased: float
    biased_recall: float
    """The last two are where the test with `BIAS` stops, and the recall there."""


def load(path: Path) -> tuple[list[Json], Mask]:
    with gzip.open(path, "rt") as lines:
        records = list(map(json.loads, lines))
    return records, np.array([bool(record.pop("included")) for record in records])


def starting_pair(included: Mask, seed: int) -> list[int]:
    rng = np.random.default_rng(seed)
    return [int(rng.choice(np.flatnonzero(mask))) for mask in (included, ~included)]


def by_queue(collection: Collection, label: str, ids: list[str], included: Mask, start: list[int]) -> Run:
    """Judge in the order offered, and go on past the stop if the target is not reached by then."""
    rows, order, batch = {id: row for row, id in enumerate(ids)}, list[int](), start
    stops: dict[float, int] = {}
    while True:
        # Neighbours with the same answer share a call, which keeps their order and saves most of the commits.
        for same in np.split(batch, np.flatnonzero(np.diff(included[batch])) + 1):
            verdict: Any = {"add" if included[same[0]] else "reject": [label]}
            collection.label([ids[row] for row in same], **verdict)
        order += batch
        # A bias only ever brings the stop forward.
        for bias in (BIAS, 1):
            if bias not in stops:
                if not collection.stopping(label, recall=RECALL, confidence=0.95, bias=bias)["can_stop"]:
                    break
                stops[bias] = len(order)
        if 1 in stops and (needed := reading_needed(order, included)):
            ends = [
                (stops[bias] / len(ids), included[order[: stops[bias]]].sum() / included.sum())
                for bias in (1, BIAS)
            ]
            return Run(needed / len(ids), *ends[0], *ends[1])
        batch = [rows[document["id"]] for document in collection.review(label, limit=BATCH)["documents"]]


def by_asreview(
    python: str, records: list[Json], included: Mask, starts: list[list[int]]
) -> tuple[str, float]:
    task = {
        "titles": [record.get("title") or "" for record in records],
        "texts": [record.get("text") or "" for record in records],
        "included": included.tolist(),
        "starts": starts,
        "batch": BATCH,
        "wanted": math.ceil(RECALL * included.sum()),
    }
    # Isolated, or this folder's modules would hide the standard library's.
    command = [python, "-I", str(Path(__file__).with_name("asreview_peer.py"))]
    reply = json.loads(subprocess.check_output(command, input=json.dumps(task).encode()))
    return reply["name"], float(
        np.mean([reading_needed(one, included) or 0 for one in reply["orders"]])
    ) / len(records)


def simulate(library: Library, path: Path, arguments: argparse.Namespace) -> tuple[str, float, list[Run]]:
    (records, included), name = load(path), path.name.split(".")[0]
    collection, ids = library.collection(name), [str(record["id"]) for record in records]
    collection.add(records)
    if not arguments.no_model and not collection.models():
        indexer.train(collection)
    starts, runs = [starting_pair(included, seed) for seed in range(arguments.seeds)], []
    for start in starts:
        label = f"run {len(collection.labellings(10**9))}"
        runs.append(by_queue(collection, label, ids, included, start))
        collection.add(({"id": id, "labels": []} for id in ids), overwrite_labels=True)
    peer, share = by_asreview(arguments.asreview, records, included, starts)
    print(_row(name, f"{len(ids):,}", str(included.sum()), share, runs), flush=True)
    return peer, share, runs


def _row(name: str, records: str, included: str, peer: float, runs: list[Run]) -> str:
    needed, stopped, _, biased, _ = np.mean(runs, axis=0)
    shares = (f"{share:.1%}" for share in (peer, needed, stopped, min(run.recall for run in runs)))
    missed = f"{sum(run.recall < RECALL for run in runs)} of {len(runs)}"
    with_bias = f"{biased:.1%}", f"{sum(run.biased_recall < RECALL for run in runs)} of {len(runs)}"
    return f"{name:<22}" + "".join(f"{cell:>13}" for cell in (records, included, *shares, missed, *with_bias))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds `screening`")
    parser.add_argument("--asreview", default=sys.executable, help="a Python that has ASReview installed")
    parser.add_argument("--seeds", type=int, default=10, help="starting pairs for each review")
    parser.add_argument("--sets", nargs="+", help="only these reviews")
    parser.add_argument(
        "--no-model", action="store_true", help="train none, so that the queue has only words"
    )
    parser.add_argument("--library", type=Path, help="keep the trained collections here for later runs")
    arguments = parser.parse_args()
    paths = sorted((arguments.data / "screening").glob("*.jsonl.gz"))
    paths = [path for path in paths if not arguments.sets or path.name.split(".")[0] in arguments.sets]
    print(f"{'Review':<22}" + "".join(f"{name:>13}" for name in _COLUMNS))
    with tempfile.TemporaryDirectory() as folder, Library(arguments.library or folder) as library:
        peers, shares, runs = zip(*(simulate(library, path, arguments) for path in paths), strict=True)
    print(_row("Mean", "", "", float(np.mean(shares)), [run for own in runs for run in own]))
    print(f"The peer is {peers[0]}.")


if __name__ == "__main__":
    main()
