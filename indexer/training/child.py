"""Training in another process, so that torch and faiss never share one."""

import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any, TypeAlias

from indexer.processes import Child, Crashed, report, resolved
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
    function: str, header: Mapping[str, Any], arrays: Mapping[str, Array], progress: Progress = silent
) -> Packet:
    """Call `function`, named as "module:name". Its `NearfoldError` is raised again here."""
    with start_child(function, progress) as call:
        return call(header, arrays)


@contextmanager
def start_child(function: str, progress: Progress = silent) -> Iterator[Call]:
    """`run_child` in two halves: the child does its slow imports while the caller prepares its one call."""
    with tempfile.TemporaryFile() as log, Child("training", log=log) as child:
        child.send(_load, function)

        def call(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> Packet:
            child.send(_train, function, pack(header, arrays))
            try:
                child.result()
                return unpack(child.result(progress))
            except Crashed:
                raise _crash(child.process.returncode, log) from None

        yield call


def _crash(status: int, log: IO[bytes]) -> NearfoldError:
    log.seek(0)
    printed = log.read().decode(errors="replace").strip()
    if status == -9:
        return _failure("its process was killed, which usually means that the machine ran out of memory")
    return _failure(printed.rpartition("\n")[2] or f"its process ended with status {status}")


def _failure(cause: str) -> NearfoldError:
    return NearfoldError(f"Training failed: {cause}. Nothing was changed.", "training_failed")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except NearfoldError:
        raise
    except Exception as error:
        raise _failure(f"{type(error).__name__}: {error}") from None


def _load(function: str) -> None:
    with _explained():
        resolved(function)


def _train(function: str, request: bytes) -> bytes:
    last: dict[str, float] = {}

    def progress(step: Step) -> None:
        now = time.monotonic()
        if step.stage not in last or step.done == step.total or now - last[step.stage] >= REPORT_EVERY:
            last[step.stage] = now
            report(step)

    with _explained():
        return pack(*resolved(function)(*unpack(request), progress))
