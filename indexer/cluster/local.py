"""This machine's cores as a small cluster. Analysis is Python, which threads would not speed up."""

import logging
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext, suppress
from itertools import chain, cycle, islice
from typing import IO, Any, cast

from retrieval.base.cores import usable_cores
from retrieval.base.executor import is_spread, spread_by

logger = logging.getLogger("nearfold")
# Starting a process takes about as long as two batches.
_WORTHWHILE_BATCHES = 8
# Each holds a model, and past this many the parent cannot read and write fast enough.
_MOST_PROCESSES = 6
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")


def on_all_cores() -> AbstractContextManager[None]:
    """Unless a real cluster is in use."""
    cores = usable_cores()
    if is_spread() or cores == 1:
        return nullcontext()
    return spread_by(
        lambda function, batches: map_in_processes(function, batches, min(cores, _MOST_PROCESSES))
    )


def map_in_processes(function: Callable[[Any], Any], batches: Iterable[Any], count: int) -> Iterator[Any]:
    rest = iter(batches)
    first = list(islice(rest, _WORTHWHILE_BATCHES))
    if len(first) < _WORTHWHILE_BATCHES:
        yield from map(function, first)
        return
    with ExitStack() as stack:
        processes = [stack.enter_context(closing(_Process(function))) for _ in range(count)]
        for process in processes:
            process.send(function)
        busy: deque[tuple[_Process, Any]] = deque()
        for process, batch in zip(cycle(processes), chain(first, rest)):
            done = [process.result(busy.popleft()[1])] if len(busy) == count else []
            process.send(batch)
            busy.append((process, batch))
            yield from done
        for process, batch in busy:
            yield process.result(batch)


class _Process:
    """It ends with its input, and so with its parent. If it fails, the parent does its work and meets any error."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function, self._is_reported = function, False
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ONE_THREAD,
        )
        self._input, self._output = cast(IO[bytes], self._child.stdin), cast(IO[bytes], self._child.stdout)

    def send(self, value: object) -> None:
        with suppress(OSError):
            pickle.dump(value, self._input)
            self._input.flush()

    def result(self, batch: object) -> Any:
        try:
            return pickle.load(self._output)
        except (EOFError, pickle.UnpicklingError):
            if not self._is_reported:
                self._is_reported = True
                self._child.kill()
                logger.warning(
                    "An encoder process died with status %d. Its work is done here.",
                    self._child.wait(),
                )
            return self._function(batch)

    def close(self) -> None:
        self._child.kill()
        with suppress(OSError), self._child:
            pass


def main() -> None:
    function = pickle.load(sys.stdin.buffer)
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        pickle.dump(function(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
