"""A real server on loopback, for tests."""

import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import requests

from benchmarks.scaling.waits import wait_for


@dataclass
class Server:
    url: str
    process: subprocess.Popen
    log: Path

    def call(self, method, path, **arguments):
        return requests.request(method, self.url + path, timeout=120, **arguments)

    def finished(self, task, **arguments):
        return wait_for(
            lambda: self.call("GET", f"/v1/tasks/{task['id']}", **arguments).json(),
            lambda found: found["status"] not in ("enqueued", "processing"),
        )


def command_of(process):
    """Empty once it has ended, which it can do at any moment."""
    with suppress(psutil.Error):
        return process.cmdline()
    return []


def _answers(url):
    try:
        return requests.get(f"{url}/health", timeout=30).ok
    except (requests.ConnectionError, requests.Timeout):
        return False


@contextmanager
def running_server(data, *arguments, workers=1, env=None):
    command = [sys.executable, "-m", "indexer.cli", "serve", "--data", str(data), "--port", "0"]
    with tempfile.NamedTemporaryFile() as stream:
        log = Path(stream.name)
        process = subprocess.Popen([*command, "--workers", str(workers), *arguments], stderr=stream, env=env)
        try:
            wait_for(lambda: "http://" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            url = "http://127.0.0.1:" + re.search(r"http://\S+:(\d+)", log.read_text())[1]
            wait_for(lambda: _answers(url) or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            yield Server(url, process, log)
        finally:
            process.terminate()
            process.wait(60)
