"""Processes that stand for machines: each has a folder of its own, and listens on loopback alone."""

import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self

from benchmarks.scaling.waits import wait_for
from benchmarks.speed.processes import free_port

Process = subprocess.Popen[bytes]


class Fleet:
    def __init__(self, folder: Path, env: Mapping[str, str] | None = None) -> None:
        self._folder, self._env = folder, {**os.environ, "OMP_NUM_THREADS": "1", **(env or {})}
        self._logs: dict[Process, Path] = {}

    def start(self, module: str, *arguments: object, **env: str) -> Process:
        home = self._folder / f"machine{len(self._logs)}"
        home.mkdir(parents=True)
        command = [sys.executable, "-m", module, *map(str, arguments)]
        with (home / "log").open("wb") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, cwd=home, env=self._env | env)
        self._logs[process] = home / "log"
        return process

    def log(self, process: Process) -> str:
        return self._logs[process].read_text()

    def wait_until(self, process: Process, is_ready: Callable[[], bool]) -> None:
        wait_for(lambda: is_ready() or process.poll() is not None)
        if process.poll() is not None:
            raise RuntimeError(self.log(process))

    def wait_until_logged(self, process: Process, words: str) -> None:
        self.wait_until(process, lambda: words in self.log(process))

    def scheduler(self) -> tuple[str, Process]:
        """A Dask scheduler and its address."""
        port = free_port()
        process = self.start("distributed.cli.dask_scheduler", *_DASK, "--port", port)
        self.wait_until_logged(process, "Scheduler at")
        return f"tcp://127.0.0.1:{port}", process

    def dask_workers(self, address: str, count: int, **env: str) -> list[Process]:
        """Without a nanny, which would start a killed one again."""
        flags = (*_DASK, "--nthreads", 1, "--no-nanny", "--local-directory", ".")
        workers = [self.start("distributed.cli.dask_worker", address, *flags, **env) for _ in range(count)]
        for worker in workers:
            self.wait_until_logged(worker, "Registered to")
        return workers

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for process in reversed(self._logs):
            process.kill()
            process.wait()


_DASK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
