"""An ordered map over a Dask cluster, with a bounded amount of work in flight."""

import logging
import pickle
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any

import distributed

from indexer.cluster import remote
from retrieval.errors import Conflict, InvalidInput, NearfoldError, Unavailable
from retrieval.settings import cluster_seconds

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.5
# A batch holds about 4 MB of text, and this process keeps each result until its turn.
_MOST_IN_FLIGHT = 64


@contextmanager
def connected(address: str) -> Iterator["Cluster"]:
    # Dask would log a traceback for each failure that is reported here in a sentence.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL + 1)
    logging.getLogger("asyncio").addFilter(_is_not_dasks)
    warnings.filterwarnings("ignore", "Sending large graph|Mismatched versions")
    try:
        client = distributed.Client(
            address, timeout=min(_CONNECT_SECONDS, cluster_seconds()), set_as_default=False, name="nearfold"
        )
    except (ValueError, TypeError) as error:
        raise InvalidInput(f"{address!r} cannot be used as a scheduler's address ({error}).") from None
    except (OSError, RuntimeError):
        message = f"No Dask scheduler answers at {address}. It looks like tcp://HOST:8786."
        raise Unavailable(message, "cluster_unavailable") from None
    try:
        yield Cluster(client, address)
    finally:
        with suppress(OSError):
            client.close()


def _is_not_dasks(record: logging.LogRecord) -> bool:
    """A fetch that outlives its worker ends in an exception that Dask never collects."""
    return not (record.exc_info and isinstance(record.exc_info[1], distributed.client.AllExit))


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._turns = count()
        with self._explained():
            client.run_on_scheduler(remote.check, remote.environment())
            # A worker that is dying cannot answer, and that is no reason to refuse the others.
            for found in client.run(remote.check, remote.environment(), on_error="return").values():
                if isinstance(found, NearfoldError | ImportError):
                    raise found

    def map(self, function: Callable[[Any], Any], batches: Iterable[Any]) -> Iterator[Any]:
        pending: deque[Any] = deque()
        shared = None
        for batch in batches:
            with self._explained():
                threads = self._threads()
                # A task and not scattered data, so that the scheduler can make it again if its workers die.
                shared = shared or self._client.submit(bytes, remote.packed(function), pure=False)
                pending.append(self._submit(shared, batch, threads))
            while len(pending) >= min(2 * len(threads), _MOST_IN_FLIGHT):
                yield self._result(pending.popleft())
        while pending:
            yield self._result(pending.popleft())

    def _submit(self, shared: Any, batch: Any, threads: list[str]) -> Any:
        # Left to itself, Dask would send every batch to the one worker that holds the function.
        place = {"workers": [threads[next(self._turns) % len(threads)]], "allow_other_workers": True}
        return self._client.submit(remote.run, shared, pickle.dumps(batch), pure=False, **place)

    def _result(self, future: Any) -> Any:
        with self._explained():
            while True:
                with suppress(TimeoutError):
                    future.exception(_POLL_SECONDS)
                    # Fetching needs a limit too, since the worker can die with the result.
                    return pickle.loads(future.result(cluster_seconds()))
                self._threads()

    def _threads(self) -> list[str]:
        """A worker's address for each of its threads. Dask would wait for ever for a first worker."""
        deadline = time.monotonic() + cluster_seconds()
        while not (workers := self._client.nthreads()):
            if time.monotonic() > deadline:
                raise self._stopped(f"has had no worker for {cluster_seconds():g} s")
            time.sleep(_POLL_SECONDS)
        most = max(workers.values())
        return [address for turn in range(most) for address in sorted(workers) if turn < workers[address]]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except NearfoldError:
            raise
        except ImportError as error:
            message = f"A machine of the cluster lacks a package ({error}). Install nearfold on them all."
            raise Conflict(message, "cluster_differs") from None
        except distributed.KilledWorker:
            raise self._stopped("lost each worker that took one batch, perhaps for want of memory") from None
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, OSError | CancelledError):
                raise
            raise self._stopped("has stopped answering") from None

    def _stopped(self, cause: str) -> Unavailable:
        return Unavailable(
            f"The cluster at {self._address} {cause}. Nothing stored is lost: "
            "run this again, with or without --scheduler.",
            "cluster_unavailable",
        )
