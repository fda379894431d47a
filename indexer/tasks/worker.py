"""Takes tasks one at a time. Each runs in a process of its own, whose memory goes when it ends."""

import json
import logging
import subprocess
import sys
import threading
import time
from contextlib import suppress

from retrieval.errors import NearfoldError, Unavailable
from retrieval.library import Library
from retrieval.store import tasks

logger = logging.getLogger("nearfold")
_POLL_SECONDS = 0.2
_SWEEP_SECONDS = 30
# A task that has lost its lease stops by itself at its next step, and tidies up. It gets this long to do so.
_GRACE_SECONDS = 3


def work(library: Library, stop: threading.Event, until_idle: bool = False) -> None:
    """A task that `stop` cuts short goes back to the queue."""
    swept = -float("inf")
    while not stop.is_set():
        try:
            if time.monotonic() - swept > _SWEEP_SECONDS:
                library.sweep()
                swept = time.monotonic()
            if _take_one(library, stop):
                continue
            if until_idle:
                return
        except (NearfoldError, OSError) as error:
            # A server whose worker had given up would accept tasks and never run them.
            if until_idle:
                raise
            logger.warning("The worker is waiting: %s", error)
            stop.wait(2)
        stop.wait(_POLL_SECONDS)


def _take_one(library: Library, stop: threading.Event) -> bool:
    with library.database.reading() as connection:
        id = tasks.next_free(connection)
    if id is None:
        return False
    with library.database.writing() as connection:
        lease = tasks.claim(connection, id)
    if lease:
        _supervise(library, lease, stop)
    return True


def _may_be_held(library: Library, lease: tasks.Lease) -> bool:
    with suppress(Unavailable), library.database.reading() as connection:
        return tasks.is_held(connection, lease)
    return True


def _supervise(library: Library, lease: tasks.Lease, stop: threading.Event) -> None:
    command = [sys.executable, "-P", "-m", "indexer.tasks.process"]
    # On standard input, since a URL can hold a password and command lines are public.
    order = json.dumps({"path": str(library.path), "database": library.url, "lease": lease})
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True) as process:
        if process.stdin:
            with suppress(BrokenPipeError):  # It died at once, which counts as an attempt.
                process.stdin.write(f"{order}\n".encode())
        while process.poll() is None and not stop.wait(0.1):
            if not _may_be_held(library, lease):
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_GRACE_SECONDS)
                break
        process.kill()
    # This changes nothing if the task ended, because that gave up the lease.
    with library.database.writing() as connection:
        tasks.release(connection, lease, blameless=stop.is_set())
