import os
import subprocess
import sys

import numpy as np
import psutil
import pytest

from benchmarks.scaling.waits import wait_for
from indexer.training.child import run_child
from retrieval.base.progress import Step
from retrieval.errors import InvalidInput, NearfoldError

JOBS = """
import os, time
from retrieval.errors import InvalidInput
from retrieval.base.progress import Step

def scale(header, arrays, progress):
    print("chatter from a library")
    for done in range(1, 1001):
        progress(Step("scaling", done, 1000, 0.5))
    return {"pid": os.getpid()}, {"y": (arrays["x"] * header["by"]).T}

def refuse(header, arrays, progress):
    raise InvalidInput("No such device.", "bad_device")

def crash(header, arrays, progress):
    raise MemoryError("cannot allocate 3 TB")

def wait(header, arrays, progress):
    progress(Step("pid", os.getpid(), 0))
    time.sleep(600)
"""


@pytest.fixture(autouse=True)
def jobs(tmp_path, monkeypatch):
    (tmp_path / "jobs.py").write_text(JOBS)
    monkeypatch.syspath_prepend(tmp_path)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_arrays_json_and_progress_cross():
    steps, x = [], np.arange(6).reshape(2, 3)
    header, arrays = run_child("jobs:scale", {"by": 2}, {"x": x}, steps.append)
    assert header["pid"] != os.getpid()
    np.testing.assert_array_equal(arrays["y"], 2 * x.T)
    assert (steps[0], steps[-1]) == (Step("scaling", 1, 1000, 0.5), Step("scaling", 1000, 1000, 0.5))
    assert len(steps) < 500


def test_a_refusal_keeps_its_class_and_code():
    with pytest.raises(InvalidInput, match="No such device") as caught:
        run_child("jobs:refuse", {}, {})
    assert caught.value.code == "bad_device"


@pytest.mark.parametrize(("function", "cause"), [("jobs:crash", "3 TB"), ("absent:f", "No module named")])
def test_a_crash_names_its_cause(function, cause):
    with pytest.raises(NearfoldError, match=cause) as caught:
        run_child(function, {}, {})
    assert caught.value.code == "training_failed"


def test_a_killed_child_is_reported():
    with pytest.raises(NearfoldError, match="killed"):
        run_child("jobs:wait", {}, {}, lambda step: psutil.Process(step.done).kill())


def test_raising_from_progress_ends_the_child():
    def cancel(step):
        raise InterruptedError(step.done)

    with pytest.raises(InterruptedError) as caught:
        run_child("jobs:wait", {}, {}, cancel)
    assert not is_running(caught.value.args[0])


def test_the_child_ends_with_its_parent():
    script = (
        "from indexer.training.child import run_child;"
        "run_child('jobs:wait', {}, {}, lambda step: print(step.done, flush=True))"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, env=environment) as parent:
        child = int(parent.stdout.readline())
        parent.kill()
    assert wait_for(lambda: not is_running(child))


def test_a_child_imports_no_file_of_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "dump").mkdir()
    for name in ("pickle", "selectors", "queue", "json"):
        (tmp_path / "dump" / f"{name}.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path / "dump")
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if os.path.isabs(entry)])  # noqa: PTH117
    assert run_child("jobs:scale", {"by": 2}, {"x": np.ones(1)})[1]["y"] == [2]
