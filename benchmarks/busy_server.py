"""Eight clients search for a minute, and until a retraining has ended, while a writer adds and deletes."""

import argparse
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import requests

from benchmarks import made_up
from indexer.training.collection import train
from retrieval.library import Library

CLIENTS = 8
DOCUMENTS = 2000
MODES = ("hybrid", "hybrid", "keyword", "topic", "detail", "lsa")
Query = Callable[[random.Random], str]


@dataclass
class Tally:
    seconds: list[float] = field(default_factory=list)
    models: list[int | None] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def _search_until(url: str, query: Query, seed: int, stop: threading.Event, tally: Tally) -> None:
    """A hit is wrong if its text is not the one that was stored under its id."""
    rng, session = random.Random(seed), requests.Session()
    while not stop.is_set():
        body = {"q": query(rng), "mode": rng.choice(MODES), "fields": ["snippet", "text"]}
        started = time.perf_counter()
        try:
            reply = session.post(f"{url}/search", json=body, timeout=120)
            reply.raise_for_status()
        except requests.RequestException as error:
            tally.failures.append(f"{error} {getattr(error.response, 'text', '')}")
            continue
        tally.seconds.append(time.perf_counter() - started)
        found = reply.json()
        tally.models.append(found["model"])
        wrong = [hit for hit in found["hits"] if not hit["text"].startswith(made_up.mark(int(hit["id"])))]
        if wrong or (body["mode"] == "hybrid" and not found["hits"]):
            tally.failures.append(f"Wrong hits for {body}")


@contextmanager
def searching(url: str, query: Query) -> Iterator[Tally]:
    """Clients search the collection at `url` for as long as the block lasts. Its ids are serial numbers."""
    stop, tally = threading.Event(), Tally()
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(_search_until, url, query, seed, stop, tally) for seed in range(CLIENTS)]
        try:
            yield tally
        finally:
            stop.set()
    for client in clients:
        client.result()


def _write_until(url: str, is_done: Callable[[], bool], tally: Tally) -> int:
    """Adds ten, deletes five, and looks for both at once. Gives the number of rounds."""

    def post(route: str, body: Any) -> Any:
        reply = requests.post(f"{url}/{route}", json=body, timeout=120)
        reply.raise_for_status()
        return reply.json()

    def is_found(serial: int) -> bool:
        return bool(post("search", {"q": made_up.mark(serial), "mode": "keyword"})["hits"])

    rounds = 0
    while not is_done():
        first, rounds = DOCUMENTS + 10 * rounds, rounds + 1
        post("documents", [made_up.document(str(serial), serial) for serial in range(first, first + 10)])
        post("deletions", {"ids": list(range(first, first + 5))})
        if is_found(first) or not is_found(first + 9):
            tally.failures.append(f"The writes from {first} on were not seen by the next search.")
        time.sleep(0.2)
    return rounds


@contextmanager
def _serving(folder: Path) -> Iterator[str]:
    log = folder / "log"
    command = [
        sys.executable,
        "-m",
        "indexer.cli",
        "serve",
        "--data",
        str(folder),
        "--port",
        "0",
        "--workers",
        "2",
    ]
    with log.open("w") as stream, subprocess.Popen(command, stderr=stream) as server:
        try:
            while server.poll() is None:
                time.sleep(0.2)
                if (found := re.search(r"http://\S+", log.read_text())) and _is_up(found[0]):
                    yield found[0]
                    return
            raise SystemExit(log.read_text())
        finally:
            server.terminate()


def _is_up(root: str) -> bool:
    try:
        return requests.get(f"{root}/health", timeout=60).ok
    except requests.ConnectionError:
        return False


def _load(root: str, seconds: float) -> list[str]:
    url, started = f"{root}/v1/collections/busy", time.monotonic()

    def status() -> str:
        return str(requests.get(f"{root}/v1/tasks/{task['id']}", timeout=120).json()["status"])

    def is_done() -> bool:
        elapsed = time.monotonic() - started
        return elapsed > 10 * seconds or (elapsed > seconds and status() not in ("enqueued", "processing"))

    with searching(url, made_up.query) as tally:
        task = requests.post(f"{url}/train", json={"seed": 1}, timeout=120).json()
        rounds = _write_until(url, is_done, tally)
    median, slow, slowest = 1000 * np.percentile(tally.seconds, [50, 99, 100])
    print(
        f"{len(tally.seconds):,} searches in {time.monotonic() - started:.0f} s, {len(tally.failures)} failed"
    )
    print(f"{median:.0f} ms at the median, {slow:.0f} ms at the 99th percentile, {slowest:.0f} ms at most")
    print(f"{10 * rounds:,} documents added and {5 * rounds:,} deleted; the retraining {status()}")
    print(f"Searches by model: {dict(Counter(tally.models))}")
    return tally.failures + ([] if status() == "succeeded" else ["The retraining did not succeed."])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory(prefix="nearfold-busy-") as folder:
        with Library(folder) as library:
            collection = library.collection("busy")
            collection.add(made_up.document(str(serial), serial) for serial in range(DOCUMENTS))
            train(collection)
        with _serving(Path(folder)) as root:
            failures = _load(root, seconds)
    if failures:
        raise SystemExit("\n".join(failures[:20]))


if __name__ == "__main__":
    main()
