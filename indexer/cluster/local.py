"""This machine's cores as a small cluster. Analysis is Python, which threads would not speed up."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from itertools import chain, cycle, islice, starmap
from typing import Any

from indexer.processes import Child, Crashed
from retrieval.base.executor import is_spread, spread_by, usable_cores

logger = logging.getLogger("nearfold")
# Starting a process takes about as long as two batches.
_WORTHWHILE_BATCHES = 8
# Each holds a model, and past this many the parent cannot read and write fast enough.
_MOST_PROCESSES = 6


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
        children = [stack.enter_context(Child("encoder", one_thread=True)) for _ in range(count)]
        for child in children:
            child.send(_keep, function)
        unready, dead = set(children), set()

        def result(child: Child, batch: Any) -> Any:
            """The work of a child that has died is done here."""
            try:
                if child in unready:
                    unready.remove(child)
                    child.result()
                if child not in dead:
                    return child.result()
            except Crashed:
                dead.add(child)
                status = child.process.returncode
                logger.warning("An encoder process died with status %d. Its work is done here.", status)
            return function(batch)

        busy: deque[tuple[Child, Any]] = deque()
        for child, batch in zip(cycle(children), chain(first, rest)):
            done = [result(*busy.popleft())] if len(busy) == count else []
            if child not in dead:
                child.send(_apply, batch)
            busy.append((child, batch))
            yield from done
        yield from starmap(result, busy)


_kept: list[Callable[[Any], Any]] = []
"""In a child, the function that it applies. It is sent once, since it can hold a model."""


def _keep(function: Callable[[Any], Any]) -> None:
    _kept.append(function)


def _apply(batch: Any) -> Any:
    return _kept[0](batch)
