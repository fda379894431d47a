"""A throwaway PostgreSQL server on loopback, for benchmarks and tests."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import psycopg

from benchmarks.speed.processes import free_port

MISSING = "There is no PostgreSQL server to start. On Debian: apt-get install postgresql"


def programs() -> Path | None:
    """The folder of `initdb` and `postgres`. Debian keeps them off the PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    found = debian[-1] if debian else shutil.which("initdb")
    return Path(found).resolve().parent if found else None


class Server:
    def __init__(self, folder: Path, durable: bool) -> None:
        self._programs = programs() or Path()
        self._folder, self._durable, self._names = folder, durable, count()
        self.port, self.password = free_port(), secrets.token_hex(12)
        self.process: subprocess.Popen[bytes] | None = None
        self._as_owner: dict[str, Any] = {"cwd": folder}
        (folder / "password").write_text(self.password)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self._as_owner |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (folder, folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        # SCRAM is slow on purpose, and tests connect thousands of times.
        flags = "--pgdata data --username nearfold --pwfile password --auth md5 --encoding UTF8 --no-locale --no-sync"
        subprocess.run(
            [self._programs / "initdb", *flags.split()],
            check=True,
            stdout=subprocess.DEVNULL,
            **self._as_owner,
        )

    def url(self, database: str) -> str:
        return f"postgresql://nearfold:{self.password}@127.0.0.1:{self.port}/{database}"

    def run(self, statement: str) -> None:
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def create(self, options: str = "") -> str:
        """The URL of a new database."""
        name = f"library{next(self._names)}"
        self.run(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def start(self) -> None:
        settings = [f"port={self.port}", "listen_addresses=127.0.0.1", "unix_socket_directories="]
        settings += [] if self._durable else ["fsync=off", "full_page_writes=off", "shared_buffers=32MB"]
        with (self._folder / "log").open("ab") as log:
            command = [str(self._programs / "postgres"), "-D", "data", *(f"--{one}" for one in settings)]
            self.process = subprocess.Popen(command, stderr=log, **self._as_owner)
        while self.process.poll() is None:
            with suppress(psycopg.OperationalError):
                return self.run("SELECT 1")
            time.sleep(0.05)
        raise RuntimeError((self._folder / "log").read_text()[-2000:])

    def crash(self) -> None:
        """With no checkpoint, so that the next start has to recover from the log."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()


@contextmanager
def running(durable: bool = False) -> Iterator[Server]:
    """Unless `durable`, it survives its own crash but not the machine's."""
    if programs() is None:
        raise SystemExit(MISSING)
    with tempfile.TemporaryDirectory(prefix="nearfold-postgresql-") as folder:
        server = Server(Path(folder), durable)
        try:
            server.start()
            yield server
        finally:
            server.crash()
