"""Two replicas and two workers on PostgreSQL, under load. One of each is killed, and the database crashes."""

import argparse
import json
import random
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import requests

from benchmarks import corpora
from benchmarks.scaling import postgresql
from benchmarks.scaling.fleet import Fleet, Process
from benchmarks.scaling.traffic import Traffic
from benchmarks.scaling.waits import wait_for
from benchmarks.speed.processes import free_port
from indexer.training.collection import train
from retrieval.library import Library

NAME = "notes"
EXACT_MODES = ("topic", "detail", "hash", "lsa")
QUERIES = 50
# Replicas encode in batches of different sizes, which changes the last digit of a code.
ROUNDING = 1e-5


class Trial:
    def __init__(self, fleet: Fleet, database: postgresql.Server, texts: Sequence[str], writes: int) -> None:
        """`writes` are acknowledged before and after each failure."""
        self._fleet, self._database, self._writes = fleet, database, writes
        self._workers = [fleet.start("indexer.cli", "worker") for _ in range(2)]
        self._replicas = dict(self._start_replica() for _ in range(2))
        for url in self._replicas:
            self._wait_until_ready(url)
        self.traffic = Traffic(list(self._replicas), texts)
        self.seconds: dict[str, float] = {}
        self.rankings: Counter[str] = Counter()
        self.task: dict[str, Any] = {}

    def _start_replica(self) -> tuple[str, Process]:
        port = free_port()
        process = self._fleet.start("indexer.cli", "serve", "--port", port, "--workers", 1, "--no-tasks")
        return f"http://127.0.0.1:{port}/v1/collections/{NAME}", process

    def _wait_until_ready(self, url: str) -> None:
        self._fleet.wait_until(self._replicas[url], lambda: _get(url, "/health")[0] == 200)

    def run(self, task_route: str) -> list[str]:
        """The faults that were found."""
        lasting, doomed = self._replicas
        with self.traffic.running():
            self._carry_on()
            self.task = requests.post(f"{lasting}/{task_route}", json=_TASKS[task_route], timeout=300).json()
            self._kill_the_busy_worker()
            self._replace(doomed)
            self._crash_the_database()
            wait_for(lambda: self._look_at_task()["finished_at"])
            self._carry_on()
        if self.task["status"] != "succeeded" or self.task["attempts"] < 2:
            self.traffic.faults.append(f"The task was not taken over and finished: {self.task}")
        return [*self.traffic.faults, *self._document_faults(), *self._ranking_faults()]

    def _carry_on(self) -> None:
        counts = self.traffic.counts
        enough = counts["acknowledged writes"] + self._writes
        wait_for(lambda: counts["acknowledged writes"] >= enough or self.traffic.faults)

    def _look_at_task(self) -> dict[str, Any]:
        status, task = _get(self.traffic.replicas[0], f"/v1/tasks/{self.task['id']}")
        self.task = task if status == 200 else self.task
        return self.task

    def _kill_the_busy_worker(self) -> None:
        busy = wait_for(lambda: [one for one in self._workers if psutil.Process(one.pid).children()])
        self.traffic.faults += ["Both workers took the one task."] * (len(busy) - 1)
        busy[0].kill()
        started = time.monotonic()
        wait_for(lambda: self._look_at_task()["attempts"] > 1 or self.task["finished_at"])
        self.seconds["until the task was taken over"] = time.monotonic() - started

    def _replace(self, url: str) -> None:
        """The new replica starts with an empty folder."""
        self.traffic.killed.add(url)
        self._replicas.pop(url).kill()
        self.traffic.replicas = list(self._replicas)
        started = time.monotonic()
        url, self._replicas[url] = self._start_replica()
        self._wait_until_ready(url)
        self.seconds["until a new replica was ready"] = time.monotonic() - started
        self.traffic.replicas = list(self._replicas)
        self._carry_on()

    def _crash_the_database(self) -> None:
        self._database.crash()
        statuses = [_get(url, "/health")[0] for url in self._replicas]
        self.traffic.faults += [f"/health gave {one} without a database." for one in statuses if one != 503]
        wait_for(lambda: self.traffic.counts["503s"] >= 10 or self.traffic.faults)
        self._database.start()
        started = time.monotonic()
        for url in self._replicas:
            self._wait_until_ready(url)
        self.seconds["until both replicas had the database back"] = time.monotonic() - started
        self._carry_on()

    def _document_faults(self) -> Iterator[str]:
        first, second = (requests.post(f"{url}/export", json={}, timeout=300).text for url in self._replicas)
        if first != second:
            yield "The replicas hold different documents."
        held = {found["id"]: found["text"] for found in map(json.loads, first.split("\n")[:-1])}
        for id, possible in self.traffic.possible.items():
            if held.get(id) not in possible:
                yield f"{id} is not as it was last acknowledged."

    def _ranking_faults(self) -> Iterator[str]:
        def search(url: str, query: str, mode: str) -> Any:
            asked: dict[str, Any] = {"q": query, "mode": mode, "limit": 20, "fields": []}
            return requests.post(f"{url}/search", json=asked, timeout=300).json()

        active = requests.get(self.traffic.replicas[0], timeout=300).json()["model"]
        wait_for(lambda: all(search(url, "a", "topic")["model"] == active for url in self._replicas))
        rng = random.Random(0)
        for query, mode in ((self.traffic.query(rng), mode) for mode in EXACT_MODES for _ in range(QUERIES)):
            verdict = compared(*(search(url, query, mode) for url in self._replicas))
            self.rankings[verdict] += 1
            if verdict == "different":
                yield f"The replicas rank differently in {mode} for {query!r}."


_TASKS: dict[str, dict[str, int]] = {"train": {"seed": 1, "bits": 64}, "evaluations": {}}


def compared(first: Any, second: Any) -> str:
    one, other = ({hit["id"]: hit["score"] for hit in reply["hits"]} for reply in (first, second))
    if first["total"] != second["total"] or len(one) != len(other) or not one:
        return "different"
    # A hit that only one of them has must tie with the other's last.
    gaps = [one.get(id, min(one.values())) - other.get(id, min(other.values())) for id in one | other]
    if np.abs(gaps).max() > ROUNDING:
        return "different"
    return "in the same order" if list(one) == list(other) else "alike but for ties"


def _get(url: str, path: str) -> tuple[int, Any]:
    """`path` is from the root of the server that has `url`. The status is 0 if nothing listens yet."""
    with suppress(requests.ConnectionError):
        reply = requests.get(url.partition("/v1/")[0] + path, timeout=300)
        return reply.status_code, reply.json()
    return 0, None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the corpora")
    parser.add_argument("--documents", type=int, default=2000)
    parser.add_argument("--writes", type=int, default=200, help="before and after each failure")
    given = parser.parse_args()
    texts = corpora.labelled(given.data, "arxiv", "test").shuffled().texts[: given.documents]
    with tempfile.TemporaryDirectory() as folder, postgresql.running(durable=True) as database:
        url = database.create()
        with Library(folder, url) as library:
            library.collection(NAME).add({"text": text} for text in texts)
            train(library.collection(NAME), bits=64)
        with Fleet(Path(folder), {"NEARFOLD_DATABASE_URL": url}) as fleet:
            trial = Trial(fleet, database, texts, given.writes)
            faults = trial.run("train")
    print(", ".join(f"{count:,} {what}" for what, count in trial.traffic.counts.items()))
    print("\n".join(f"{seconds:.1f} s {what}" for what, seconds in trial.seconds.items()))
    print(f"The retraining {trial.task['status']} at attempt {trial.task['attempts']}.")
    print(f"Rankings: {dict(trial.rankings)}. {len(faults)} faults.")
    if faults:
        raise SystemExit("\n".join(faults[:20]))


if __name__ == "__main__":
    main()
