"""The commands that the Dockerfile and the compose file run. No image is built."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from benchmarks.scaling.waits import wait_for
from tests.serving import Server

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "Dockerfile").read_text()
SERVICES = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]


def here(command):
    return [word.replace("/opt/nearfold", str(ROOT / "docker")) for word in command]


def test_the_image_copies_what_is_sent_and_does_not_run_as_root():
    sent = set(re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    copied = [
        path
        for line in re.findall(r"^COPY (?!--)(.+)", DOCKERFILE, re.MULTILINE)
        for path in line.split()[:-1]
    ]
    assert {path.split("/")[0] for path in copied} == sent and all((ROOT / path).exists() for path in copied)
    assert (
        re.findall(r"^USER (.+)", DOCKERFILE, re.MULTILINE) == re.findall(r"--uid (\d+)", DOCKERFILE) != ["0"]
    )


@pytest.mark.postgresql
def test_the_server_gets_one_first_key_and_the_worker_runs_its_tasks(library, tmp_path):
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "NEARFOLD_DATA": str(library.path),
        "NEARFOLD_DATABASE_URL": library.url,
        "NEARFOLD_ALLOW_ORIGIN": "",
    }
    serve = [*here(SERVICES["server"]["command"]), "--host", "127.0.0.1", "--port", "0", "--workers", "1"]
    health = here(json.loads(re.search(r"^HEALTHCHECK .* CMD (.+)", DOCKERFILE, re.MULTILINE)[1]))[:-1]
    log, first = tmp_path / "log", tmp_path / "first-key"

    @contextmanager
    def running(command):
        with (
            log.open("a") as stream,
            subprocess.Popen(command, cwd=tmp_path, env=env, stderr=stream) as process,
        ):
            try:
                yield process
            finally:
                process.terminate()

    def address(starts):
        return wait_for(lambda: re.findall(r"http://\S+", log.read_text())[starts - 1 :])[0]

    def is_healthy(url):
        return subprocess.run([*health, url.rpartition(":")[2]], env=env, capture_output=True).returncode == 0

    with running(serve) as process, running(SERVICES["worker"]["command"]):
        server = Server(address(1), process, log)
        # The address is printed only once the server listens, so the first request needs no second try.
        assert server.call("GET", "/health/live").ok
        wait_for(lambda: is_healthy(server.url))
        key = first.read_text().strip()
        assert first.stat().st_mode & 0o077 == 0 and key not in log.read_text()
        headers = {"Authorization": f"Bearer {key}"}
        server.call("POST", "/v1/collections/notes/documents", json=[{"text": "pump"}], headers=headers)
        task = server.call("POST", "/v1/collections/notes/train", headers=headers).json()
        assert server.finished(task, headers=headers)["attempts"] == 1
    assert process.returncode == 0
    first.unlink()
    library.keys.revoke("first")
    with running(serve):
        address(2)
    assert library.keys.described() == [] and not first.exists()
