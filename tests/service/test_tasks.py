"""Leases, cancelling and failing, with work that takes no time. `test_server_tasks` has real trainings."""

import subprocess
import threading
from unittest import mock

import pytest

from benchmarks.scaling.waits import wait_for
from indexer.tasks import worker
from indexer.tasks.kinds import enqueue
from indexer.tasks.lease import run
from retrieval.base.progress import Step
from retrieval.errors import Conflict, InvalidInput, Unavailable
from retrieval.store import tasks
from tests.helpers import claim
from tests.service.helpers import command


@pytest.fixture
def task(collection):
    collection.create()
    return enqueue(collection, "train", {})["id"]


def expire(library):
    with library.database.writing() as connection:
        connection.exec_driver_sql("UPDATE tasks SET leased_until = 1")


def test_progress_and_result_are_recorded(library, task):
    def work(report):
        report(Step("Learning", 2, 10, float("nan")))
        report(Step("Learning", 3, 10, 0.5))
        shown = wait_for(lambda: library.task(task), lambda found: (found["progress"] or {}).get("done") == 3)
        assert shown["status"] == "processing"
        assert shown["progress"] == {
            "stage": "Learning",
            "done": 3,
            "total": 10,
            "losses": {"Learning": [[3, 0.5]]},
        }
        return {"answer": 42}

    assert library.task(task)["status"] == "enqueued"
    run(library.database, claim(library, task), work)
    found = library.task(task)
    assert (found["status"], found["result"], found["attempts"]) == ("succeeded", {"answer": 42}, 1)
    assert library.cancel(task) == found


class Panic(BaseException):
    pass


@pytest.mark.parametrize(
    ("error", "status", "code"),
    [
        (InvalidInput("No.", "refused"), "failed", "refused"),
        (MemoryError(), "failed", "failed"),
        (Panic(), "failed", "failed"),
        (KeyboardInterrupt(), "canceled", None),
    ],
)
def test_any_ending_is_recorded(library, task, error, status, code):
    def work(_report):
        raise error

    with pytest.raises(type(error)):
        run(library.database, claim(library, task), work)
    found = library.task(task)
    assert (found["status"], (found["error"] or {}).get("code")) == (status, code)


def test_a_canceled_task_does_not_begin_its_next_stage(library, task):
    def work(report):
        report(Step("Learning", 1, 10))
        library.cancel(task)
        report(Step("Storing the model", 0, 0))
        pytest.fail("It carried on.")

    with pytest.raises(Conflict, match="canceled"):
        run(library.database, claim(library, task), work)
    assert library.task(task)["status"] == "canceled"


def test_a_canceled_task_is_never_started(library, task, cli):
    assert cli("tasks", "--cancel", task, "--json").json()["status"] == "canceled"
    assert claim(library, task) is None


def test_a_silent_step_keeps_its_lease(library, task):
    def work(_report):
        expire(library)
        wait_for(lambda: library.task(task)["status"] == "processing")
        assert claim(library, task) is None
        return {}

    run(library.database, claim(library, task), work)


def test_one_of_many_workers_gets_a_task(library, task):
    leases = []
    threads = [threading.Thread(target=lambda: leases.append(claim(library, task))) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(leases) == 8 and sum(lease is not None for lease in leases) == 1


def test_a_lease_that_ran_out_is_void(library, task):
    first = claim(library, task)
    expire(library)
    assert library.task(task)["status"] == "enqueued"
    second = claim(library, task)
    run(library.database, first, lambda _: {"by": "first"})
    assert library.task(task)["status"] == "processing"
    run(library.database, second, lambda _: {"by": "second"})
    assert library.task(task)["result"] == {"by": "second"}


def test_a_task_that_keeps_dying_fails_visibly(library, task, monkeypatch):
    real = subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda _command, **options: real(["false"], **options))
    worker.work(library, threading.Event(), until_idle=True)
    found = library.task(task)
    assert (found["status"], found["attempts"], found["error"]["code"]) == ("failed", 3, "task_interrupted")


def test_a_killed_command_shows_as_failed_and_is_not_taken_over(library, collection):
    collection.create()
    with library.database.writing() as connection:
        lease = tasks.begin(connection, collection.index.state().key, "train")
    expire(library)
    assert library.task(lease.task)["error"]["code"] == "task_interrupted"
    assert claim(library, lease.task) is None
    assert library.task(lease.task)["attempts"] == 1


def test_a_canceled_task_that_is_stuck_is_killed(library, task, monkeypatch):
    real, started = subprocess.Popen, []

    def stuck(_command, **options):
        started.append(real(["sleep", "600"], **options))
        library.cancel(task)
        return started[0]

    monkeypatch.setattr(subprocess, "Popen", stuck)
    monkeypatch.setattr(worker, "_GRACE_SECONDS", 0.01)
    worker.work(library, threading.Event(), until_idle=True)
    assert started[0].returncode == -9 and library.task(task)["status"] == "canceled"


def test_a_worker_cut_off_from_the_database_stops_its_task(library, task, monkeypatch):
    real, started = subprocess.Popen, []

    def stuck(_command, **options):
        started.append(real(["sleep", "600"], **options))
        monkeypatch.setattr(library.database, "reading", mock.Mock(side_effect=Unavailable("No route.")))
        return started[0]

    monkeypatch.setattr(subprocess, "Popen", stuck)
    monkeypatch.setenv("NEARFOLD_LEASE_SECONDS", "0.2")
    with pytest.raises(Unavailable):
        worker.work(library, threading.Event(), until_idle=True)
    assert started[0].returncode == -9


@pytest.mark.sqlite
def test_the_worker_outlasts_an_error(library, monkeypatch, caplog):
    stop, calls = threading.Event(), []

    def fail_once(*given):
        calls.append(given)
        if len(calls) == 1:
            raise OSError("Too many open files")
        stop.set()

    monkeypatch.setattr(worker, "_take_one", fail_once)
    worker.work(library, stop)
    assert len(calls) == 2 and "Too many open files" in caplog.text


def test_the_worker_command_records_a_refusal(library, collection, task):
    collection.add([{"text": "pump"}])
    subprocess.run(command(library, "worker", "--until-idle"), check=True)
    assert library.task(task)["error"]["code"] == "too_little_text"
