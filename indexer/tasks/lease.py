"""Doing a task's work while holding its lease."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from indexer.tasks.kinds import job
from retrieval.base.progress import Progress, Step, silent
from retrieval.collection import Collection
from retrieval.documents import Json
from retrieval.errors import Conflict, NearfoldError, Unavailable, is_disk_full
from retrieval.settings import lease_seconds
from retrieval.store import collections, tasks
from retrieval.store.collections import noticing_drop
from retrieval.store.sql.database import Database

_BEAT_SECONDS = 0.5
_CURVE_POINTS = 60


def run_here(collection: Collection, kind: str, options: dict[str, Any], progress: Progress = silent) -> Json:
    """Runs in this process, and is listed and can be canceled like any other task."""
    with collection.database.writing() as connection:
        lease = tasks.begin(connection, collections.get(connection, collection.name, lock=True).key, kind)
    with noticing_drop(collection.database, collection.name):
        return run(
            collection.database,
            lease,
            lambda report: job(kind)(collection, progress=report, **options),
            progress,
        )


def run(
    database: Database, lease: tasks.Lease, work: Callable[[Progress], Json], watcher: Progress = silent
) -> Json:
    """Records how the work ended, and passes on its result or its error."""
    heartbeat = _Heartbeat(database, lease, watcher)
    heartbeat.start()
    try:
        result = work(heartbeat.report)
    except (KeyboardInterrupt, SystemExit):
        heartbeat.end("canceled")
        raise
    except BaseException as error:  # A panic in a Rust library is no Exception.
        known = _explained(error)
        with suppress(Unavailable):  # The lease then runs out, which also shows.
            heartbeat.fail(known)
        raise
    heartbeat.end("succeeded", patience=lease_seconds(), result=result)
    return result


def _explained(error: BaseException) -> NearfoldError:
    if isinstance(error, NearfoldError):
        return error
    if is_disk_full(error):
        return Unavailable(
            "The disk is full. Nothing is lost: free some space and start the task again.", "disk_full"
        )
    return NearfoldError(f"{type(error).__name__}: {error}")


class _Heartbeat(threading.Thread):
    """Renews the lease and stores the latest progress, however long a step takes."""

    def __init__(self, database: Database, lease: tasks.Lease, watcher: Progress) -> None:
        super().__init__(daemon=True)
        self._database, self._lease, self._watcher = database, lease, watcher
        self._ended, self._lost = threading.Event(), threading.Event()
        self._step: Step | None = None
        self._losses: dict[str, list[tuple[int, float]]] = {}

    def report(self, step: Step) -> None:
        # What lasts, such as storing or activating a model, comes at a stage's edge. Do not wait for a beat there.
        if self._step is None or step.stage != self._step.stage or step.done == step.total:
            with suppress(Unavailable), self._database.reading() as connection:
                if not tasks.is_held(connection, self._lease):
                    self._lost.set()
        if self._lost.is_set():
            raise Conflict(f"Task {self._lease.task} was canceled.", "task_canceled")
        self._step = step
        if step.loss is not None and math.isfinite(step.loss):  # JSON has no NaN.
            curve = self._losses.get(step.stage, [])
            thinned = curve[::2] if len(curve) >= _CURVE_POINTS else curve
            self._losses = self._losses | {step.stage: [*thinned, (step.done, round(step.loss, 5))]}
        self._watcher(step)

    def run(self) -> None:
        while not self._ended.wait(_BEAT_SECONDS):
            with suppress(NearfoldError), self._database.writing() as connection:
                if not tasks.renew(connection, self._lease, self._progress()):
                    self._lost.set()

    def _progress(self) -> Json | None:
        step = self._step
        return step and {"stage": step.stage, "done": step.done, "total": step.total, "losses": self._losses}

    def fail(self, error: NearfoldError) -> None:
        """A restart of the database is no fault of the task's, so it goes back to the queue."""
        if error.code == "database_unavailable":
            self._ended.set()
            with self._database.writing() as connection:
                if tasks.has_attempts_left(connection, self._lease):
                    return tasks.release(connection, self._lease, blameless=False)
        return self.end("failed", error={"code": error.code, "message": error.message})

    def end(self, status: str, patience: float = 0, **outcome: Any) -> None:
        """Waits `patience` seconds for a database that is away, since work that is not recorded is done again."""
        self._ended.set()
        self.join()
        deadline = time.monotonic() + patience
        while True:
            try:
                with self._database.writing() as connection:
                    return tasks.finish(connection, self._lease, status, progress=self._progress(), **outcome)
            except Unavailable:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(_BEAT_SECONDS)
