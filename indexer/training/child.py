"""Running a function in another process, so that torch and faiss never share one.

The child is `python -m indexer.training.child MODULE:FUNCTION FOLDER`. Arrays and JSON cross as files
in FOLDER, and progress comes back as lines of JSON. The child lives only while its input is open, so
it ends with its parent however that dies.
"""

import json
import os
import pkgutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeAlias

from indexer.processes.parent import APART, exit_with_parent
from retrieval import errors
from retrieval.base.arrays import Array
from retrieval.base.progress import Progress, Step, silent
from retrieval.base.tensor_file import pack, unpack
from retrieval.errors import NearfoldError

Packet: TypeAlias = tuple[dict[str, Any], dict[str, Array]]
"""JSON and arrays. The function is called as `function(header, arrays, progress)` and returns one."""
Call: TypeAlias = Callable[[Mapping[str, Any], Mapping[str, Array]], Packet]

REPORT_EVERY = 0.1
"""Seconds. A stage's first and last steps are always sent."""


def run_child(
    function: str,
    header: Mapping[str, Any],
    arrays: Mapping[str, Array],
    scratch: Path,
    progress: Progress = silent,
) -> Packet:
    """Call `function`, named as "module:name". Its `NearfoldError` is raised again here."""
    with start_child(function, scratch, progress) as call:
        return call(header, arrays)


@contextmanager
def start_child(function: str, scratch: Path, progress: Progress = silent) -> Iterator[Call]:
    """`run_child` in two halves: the child does its slow imports while the caller prepares its one call."""
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="child-", dir=scratch) as name:
        folder = Path(name).resolve()
        process = _spawn(function, folder)

        def call(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> Packet:
            (folder / "request").write_bytes(pack(header, arrays))
            _follow(process, folder, progress)
            return unpack((folder / "reply").read_bytes())

        try:
            yield call
        finally:
            process.kill()
            process.communicate()


def _spawn(function: str, folder: Path) -> "subprocess.Popen[bytes]":
    # -P and the parent's path: the child finds what the parent finds, and no stray file shadows a module.
    command = [sys.executable, "-P", "-m", __name__, function, str(folder)]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(str(Path(entry).resolve()) for entry in sys.path)
    }
    with (folder / "log").open("wb") as log:
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=environment,
            **APART,
        )


def _follow(process: "subprocess.Popen[bytes]", folder: Path, progress: Progress) -> None:
    if process.stdin is not None:
        with suppress(BrokenPipeError):  # It died while importing, and its log says why.
            os.write(process.stdin.fileno(), b"\n")
    for line in process.stdout or ():
        kind, content = json.loads(line)
        if kind == "done":
            return
        if kind == "error":
            name, message, code = content
            raise getattr(errors, name, NearfoldError)(message, code)
        progress(Step(*content))
    raise _crash(process.wait(), (folder / "log").read_text(encoding="utf-8", errors="replace"))


def _crash(status: int, log: str) -> NearfoldError:
    if status == -9:
        cause = "its process was killed, which usually means that the machine ran out of memory"
    else:
        cause = log.strip().rpartition("\n")[2] or f"its process ended with status {status}"
    error = NearfoldError(f"Training failed: {cause}. Nothing was changed.", "training_failed")
    error.add_note(log[-4000:])
    return error


def _serve(function: str, folder: Path) -> None:
    channel = os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8")
    os.dup2(2, 1)  # What a library prints must not be taken for a message.
    ready = threading.Event()
    exit_with_parent(ready.set)
    work = pkgutil.resolve_name(function)
    ready.wait()
    try:
        reply = work(*unpack((folder / "request").read_bytes()), _reporter(channel))
    except NearfoldError as error:
        print(json.dumps(["error", [type(error).__name__, error.message, error.code]]), file=channel)
    else:
        (folder / "reply").write_bytes(pack(*reply))
        print(json.dumps(["done", None]), file=channel)


def _reporter(channel: IO[str]) -> Progress:
    last: dict[str, float] = {}
    lock = threading.Lock()

    def report(step: Step) -> None:
        now = time.monotonic()
        with lock:
            if step.stage not in last or step.done == step.total or now - last[step.stage] >= REPORT_EVERY:
                last[step.stage] = now
                print(json.dumps(["step", step]), file=channel)

    return report


if __name__ == "__main__":
    _serve(sys.argv[1], Path(sys.argv[2]))
