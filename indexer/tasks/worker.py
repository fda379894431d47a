"""Takes tasks one at a time. Each runs in a process of its own, whose memory goes when it ends."""

import logging
import subprocess
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path

from indexer.cluster.scheduler import spread_over
from indexer.processes import Child
from indexer.tasks.kinds import job
from indexer.tasks.lease import run
from retrieval.base.progress import Progress
from retrieval.documents import Json
from retrieval.errors import NearfoldError, Unavailable
from retrieval.library import Library
from retrieval.settings import lease_seconds
from retrieval.store import tasks

logger = logging.getLogger("nearfold")
_POLL_SECONDS = 0.2
_SWEEP_SECONDS = 10
# A task that has lost its lease stops by itself at its next step, and tidies up. It gets this long to do so.
_GRACE_SECONDS = 3


def work(
    library: Library, stop: threading.Event, until_idle: bool = False, scheduler: str | None = None
) -> None:
    """A task that `stop` cuts short goes back to the queue. Tasks use the cluster of `scheduler`, if given."""
    swept = -float("inf")
    while not stop.is_set():
        try:
            if time.monotonic() - swept > _SWEEP_SECONDS:
                # A fault in these must not keep the tasks waiting.
                swept = time.monotonic()
                library.sweep()
                library.tidy()
            if _take_one(library, stop, scheduler):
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


def _take_one(library: Library, stop: threading.Event, scheduler: str | None) -> bool:
    with library.database.reading() as connection:
        id = tasks.next_free(connection)
    if id is None:
        return False
    with library.database.writing() as connection:
        lease = tasks.claim(connection, id)
    if lease:
        _supervise(library, lease, stop, scheduler)
    return True


def _is_held(library: Library, lease: tasks.Lease) -> bool | None:
    """None while the database is away."""
    with suppress(Unavailable), library.database.reading() as connection:
        return tasks.is_held(connection, lease)
    return None


def _supervise(library: Library, lease: tasks.Lease, stop: threading.Event, scheduler: str | None) -> None:
    with Child("task", log=None) as child:
        child.send(_run_task, library.path, library.url, lease, scheduler, last=True)
        process, heard = child.process, time.monotonic()
        while process.poll() is None and not stop.wait(0.1):
            held = _is_held(library, lease)
            if held:
                heard = time.monotonic()
            elif held is False:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_GRACE_SECONDS)
                break
            elif time.monotonic() - heard > lease_seconds():
                break  # Others may still reach the database, and one of them now takes the task over.
    # This changes nothing if the task ended, because that gave up the lease.
    with library.database.writing() as connection:
        tasks.release(connection, lease, blameless=stop.is_set())


def _run_task(path: Path, database: str | None, lease: tasks.Lease, scheduler: str | None) -> None:
    """Runs in the child."""
    try:
        with Library(path, database) as library:
            with library.database.reading() as connection:
                name, kind, options = tasks.work(connection, lease.task)

            def work(report: Progress) -> Json:
                with spread_over(scheduler):
                    return job(kind)(library.collection(name), progress=report, **options)

            run(library.database, lease, work)
    except NearfoldError as error:
        print(f"Task {lease.task} ended with {error.code}.", file=sys.stderr)
    except Exception as error:
        # The message is recorded with the task. It may quote a document, so it stays out of the log.
        print(f"{type(error).__name__} in task {lease.task}:", file=sys.stderr)
        traceback.print_tb(error.__traceback__)
