"""Clients that write to and search several replicas, and remember what was acknowledged."""

import random
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import requests

from benchmarks.made_up import mark

WRITERS = 2
SEARCHERS = 2
_IDS = 300


class Traffic:
    def __init__(self, replicas: list[str], texts: Sequence[str]) -> None:
        self.replicas, self._texts = replicas, texts
        """The collection's URL on each replica that is in service."""
        self.killed: set[str] = set()
        self.possible: dict[str, set[str | None]] = {}
        """Each id's text, or None once deleted. A write that got no answer may or may not have been stored."""
        self.counts: Counter[str] = Counter()
        self.faults: list[str] = []
        self._stop, self._counting = threading.Event(), threading.Lock()

    @contextmanager
    def running(self) -> Iterator[None]:
        with ThreadPoolExecutor(WRITERS + SEARCHERS) as pool:
            clients = [pool.submit(self._write, number) for number in range(WRITERS)]
            clients += [pool.submit(self._search, number) for number in range(SEARCHERS)]
            try:
                yield
            finally:
                self._stop.set()
        for client in clients:
            client.result()

    def query(self, rng: random.Random) -> str:
        return " ".join(rng.choice(self._texts).split()[:12])

    def _count(self, what: str) -> None:
        with self._counting:
            self.counts[what] += 1

    def _post(self, replica: str, route: str, body: Any) -> Any:
        """None if it was not acknowledged."""
        try:
            reply = requests.post(f"{replica}/{route}", json=body, timeout=300)
        except requests.RequestException as error:
            self._count("broken connections")
            self.faults += [] if replica in self.killed else [f"A living replica did not answer: {error}"]
            return None
        if reply.status_code == 503 and reply.json()["code"] == "database_unavailable":
            self._count("503s")
        elif not reply.ok:
            self.faults.append(f"{route} gave {reply.status_code}: {reply.text}")
        return reply.json() if reply.ok else None

    def _write(self, number: int) -> None:
        """Adds, rewrites and deletes ids of its own, and looks for each write on another replica at once."""
        rng, serial = random.Random(number), number
        while not self._stop.wait(0.02):
            id, serial = f"writer{number}/{rng.randrange(_IDS)}", serial + WRITERS
            before = self.possible.setdefault(id, {None})
            deleting = before != {None} and rng.random() < 0.4
            text = None if deleting else " ".join([mark(serial), *rng.sample(self._texts, 2)])
            replicas = list(self.replicas)
            rng.shuffle(replicas)
            request = ("deletions", {"ids": [id]}) if deleting else ("documents", [{"id": id, "text": text}])
            before.add(text)
            if self._post(replicas[0], *request) is not None:
                self.possible[id] = {text}
                self._count("acknowledged writes")
                self._look_for(replicas[-1], id, text, rng.choice(["keyword", "detail"]))

    def _look_for(self, replica: str, id: str, text: str | None, mode: str) -> None:
        asked = {"q": text or self._texts[0], "mode": mode, "filter": {"id": id}, "fields": ["text"]}
        if (found := self._post(replica, "search", asked)) is not None:
            self._count("writes read back")
            if [hit["text"] for hit in found["hits"]] != ([text] if text else []):
                self.faults.append(f"The last write of {id} was not seen by the next {mode} search.")

    def _search(self, number: int) -> None:
        rng = random.Random(number)
        while not self._stop.wait(0.02):
            asked = {"q": self.query(rng), "mode": rng.choice(["hybrid", "keyword", "topic"])}
            if self._post(rng.choice(self.replicas), "search", asked) is not None:
                self._count("searches")
