"""Timing whole processes, and the memory of them with their children."""

import socket
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

NEARFOLD = str(Path(sys.executable).with_name("nearfold"))


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:,.0f} MB"


class Memory(threading.Thread):
    """The peak of the summed proportional set sizes, which counts shared pages once. Linux only."""

    def __init__(self, pid: int) -> None:
        super().__init__(daemon=True)
        self._process, self._done, self._peak = psutil.Process(pid), threading.Event(), 0
        self.start()

    def run(self) -> None:
        while not self._done.wait(0.5):
            with suppress(psutil.Error):
                family = [self._process, *self._process.children(recursive=True)]
                self._peak = max(self._peak, sum(process.memory_full_info().pss for process in family))

    def peak(self) -> float:
        self._done.set()
        return self._peak / 1e6


def cost(command: Sequence[object]) -> Cost:
    started = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        memory = Memory(process.pid)
    if process.returncode:
        raise SystemExit(f"{command} failed with status {process.returncode}.")
    return Cost(time.perf_counter() - started, memory.peak())


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def serving(command: Sequence[object], url: str, folder: Path) -> Iterator[int]:
    """The process's id, once `url` answers /health. Its log goes to a file, as it would in production."""
    with (folder / "server.log").open("ab") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, cwd=folder)
    try:
        for _ in range(600):
            with suppress(OSError), urllib.request.urlopen(f"{url}/health"):
                break
            time.sleep(0.1)
        yield process.pid
    finally:
        process.terminate()
        process.wait()


@contextmanager
def nearfold_server(library: Path) -> Iterator[tuple[str, int]]:
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with serving([NEARFOLD, "serve", "--data", library, "--port", port], url, library) as pid:
        yield url, pid
