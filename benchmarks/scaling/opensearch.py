"""A throwaway OpenSearch cluster on loopback, for benchmarks and tests. It uses conda-forge's build."""

import os
import pwd
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import requests

from benchmarks.speed.processes import free_port

PREFIX = Path(os.environ.get("OPENSEARCH_PREFIX") or "/opt/nearfold-opensearch")
MISSING = f"There is no OpenSearch to start. Install it with: micromamba create -p {PREFIX} -c conda-forge opensearch"


def is_installed() -> bool:
    return (PREFIX / "libexec" / "opensearch" / "bin" / "opensearch").is_file()


class Node:
    def __init__(self, home: Path, heap: str) -> None:
        """Its home links to the installed one, which it then never writes to."""
        self.home, self.port, self.transport, self._heap = home, free_port(), free_port(), heap
        self.url, installed = f"http://127.0.0.1:{self.port}", PREFIX / "libexec" / "opensearch"
        self.process: subprocess.Popen[bytes] | None = None
        for name in ("bin", "config"):
            shutil.copytree(installed / name, home / name)
        for name in ("lib", "modules", "agent"):
            (home / name).symlink_to(installed / name)
        for name in ("plugins", "extensions", "logs", "tmp"):
            (home / name).mkdir()
        self._as_owner: dict[str, Any] = {"cwd": home}
        if os.geteuid() == 0:  # OpenSearch refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self._as_owner |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (home, *home.glob("*"), *home.glob("config/*")):
                os.chown(path, nobody.pw_uid, nobody.pw_gid, follow_symlinks=False)

    def start(self, settings: dict[str, object]) -> None:
        settings = settings | {
            "node.name": self.home.name,
            "http.port": self.port,
            "transport.port": self.transport,
        }
        environment = {
            "PATH": os.defpath,
            "OPENSEARCH_JAVA_HOME": str(PREFIX / "lib" / "jvm"),
            "OPENSEARCH_JAVA_OPTS": f"-Xms{self._heap} -Xmx{self._heap}",
            "OPENSEARCH_TMPDIR": str(self.home / "tmp"),
        }
        with (self.home / "logs" / "output").open("ab") as log:
            command = [
                str(self.home / "bin" / "opensearch"),
                *(f"-E{name}={value}" for name, value in settings.items()),
            ]
            self.process = subprocess.Popen(
                command, env=environment, stdout=log, stderr=log, **self._as_owner
            )

    def wait_for(self, nodes: int) -> None:
        while self.process and self.process.poll() is None:
            with suppress(requests.ConnectionError):
                if requests.get(
                    f"{self.url}/_cluster/health?wait_for_nodes={nodes}&timeout=5s", timeout=60
                ).ok:
                    return
            time.sleep(0.2)
        raise RuntimeError((self.home / "logs" / "output").read_text()[-2000:])

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()


@contextmanager
def running(count: int = 1, heap: str = "768m") -> Iterator[list[Node]]:
    """The first node manages the cluster, which therefore outlives any other."""
    if not is_installed():
        raise SystemExit(MISSING)
    with tempfile.TemporaryDirectory(prefix="nearfold-opensearch-") as folder:
        Path(folder).chmod(0o755)
        nodes = [Node(Path(folder, f"node{number}"), heap) for number in range(count)]
        shared = {
            "cluster.name": Path(folder).name,
            "network.host": "127.0.0.1",
            "discovery.seed_hosts": f"127.0.0.1:{nodes[0].transport}",
            "cluster.initial_cluster_manager_nodes": "node0",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        try:
            for node in nodes:
                node.start(shared | ({} if node is nodes[0] else {"node.roles": "data"}))
            for node in nodes:
                node.wait_for(count)
            yield nodes
        finally:
            for node in nodes:
                node.kill()
