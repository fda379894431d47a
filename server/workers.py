"""Running the application on granian, with a task worker beside it."""

import atexit
import ctypes
import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from retrieval.errors import InvalidInput
from retrieval.library import Library
from retrieval.settings import lease_seconds, limits
from server import readiness
from server.hosts import is_loopback
from server.origins import checked_origin

# A worker takes this many connections, and each may have a thread. So no client that reads or sends slowly, and no
# search that waits for an index, can keep another request from one. Threads start on demand and end when idle.
_CONNECTIONS = 512
_M_ARENA_MAX = -8
_DRAIN_SECONDS = 20
_RESPAWN_SECONDS = 1
_LISTEN_SECONDS = 0.02
_LOG_FORMAT = "%(asctime)s %(levelname)s %(message)s"
Tasks = Callable[[Library, threading.Event], None]


def run_server(
    library: Library,
    host: str,
    port: int,
    workers: int,
    announce: Callable[[str], None],
    run_tasks: Tasks | None,
    origins: Sequence[str] = (),
) -> None:
    """Until SIGINT or SIGTERM. Requests in flight are answered, and a running task goes back to the queue."""
    from granian import Granian
    from granian.constants import Interfaces
    from granian.log import LogLevels

    public = not is_loopback(host)
    if public and not library.keys.grants():
        raise InvalidInput(
            f"Serving on {host} would open every document to the network. "
            "Make a key first: nearfold keys create --role admin"
        )
    if (origins := list(map(checked_origin, origins))) and not library.keys.grants():
        raise InvalidInput(
            "Without keys, --allow-origin would let another site's pages read and change every document. "
            "Make a key first: nearfold keys create --role search"
        )
    # A slip in the environment is named now, and not by workers that crash one after another.
    limits(), lease_seconds(), _log_level()
    address, port = _free_address(host, port)
    logging.basicConfig(format=_LOG_FORMAT)
    # Forked workers share the memory of what is imported, which is half of theirs. But a process that is forked after
    # threads have run can hang, and an open database must not cross a fork.
    can_fork = sys.platform == "linux" and threading.active_count() == 1 and "faiss" not in sys.modules
    multiprocessing.set_start_method("fork" if can_fork else "spawn", force=True)
    library.close()
    server = Granian(
        "nearfold",
        address=address,
        port=port,
        interface=Interfaces.WSGI,
        workers=workers,
        backpressure=_CONNECTIONS,
        blocking_threads=_CONNECTIONS,
        respawn_failed_workers=True,
        workers_kill_timeout=_DRAIN_SECONDS,
        log_level=LogLevels.error,
    )
    place = str(library.path), library.url
    with tempfile.TemporaryDirectory(prefix="nearfold-metrics-") as counters:
        # prometheus_client reads this when it is imported.
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = counters
        if can_fork:
            _share_one_heap()
            import_module("server.app")
            gc.freeze()
        with _beside(run_tasks, place):
            url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
            ready = partial(
                _once_listening, address, port, Path(counters, "announced"), partial(announce, url)
            )
            server.serve(target_loader=partial(_load, *place, public, origins, ready), wrap_loader=False)


def _share_one_heap() -> None:
    """glibc gives each thread a heap of its own, though Python's threads seldom allocate at the same time."""
    if tune := getattr(ctypes.CDLL(None), "mallopt", None):
        tune(_M_ARENA_MAX, 1)


def _once_listening(address: str, port: int, mark: Path, announce: Callable[[], None]) -> None:
    """Each worker opens the port for itself, after it has loaded. The first to find it open says so."""
    local = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    while not mark.exists():
        with suppress(OSError):
            socket.create_connection((local, port), timeout=1).close()
            mark.touch(exist_ok=False)
            announce()
        time.sleep(_LISTEN_SECONDS)


@contextmanager
def _beside(run_tasks: Tasks | None, place: tuple[str, str | None]) -> Iterator[None]:
    """Run the tasks in a process of their own while the block runs."""
    if run_tasks is None:
        yield
        return
    # A process that is killed while it waits on a shared event would block whoever sets it, so this is a pipe.
    stopping, stop = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.Process(target=_keep_working, args=(run_tasks, place, stopping))
    process.start()
    try:
        yield
    finally:
        stop.send(None)
        process.join()


def _keep_working(run_tasks: Tasks, place: tuple[str, str | None], stopping: Any) -> None:
    """Replace a task worker that dies, or the server would accept tasks and never run them."""
    _leave_signals_to_the_server()
    server: Any = multiprocessing.parent_process()
    while True:
        worker = multiprocessing.Process(target=_work, args=(run_tasks, place, stopping))
        worker.start()
        if server.sentinel in wait([server.sentinel, worker.sentinel]):
            os._exit(1)
        worker.join()
        if stopping.poll(_RESPAWN_SECONDS):
            return
        logging.getLogger("nearfold").error(
            "The task worker ended with %s, and is replaced.", worker.exitcode
        )


def _work(run_tasks: Tasks, place: tuple[str, str | None], stopping: Any) -> None:
    _leave_signals_to_the_server()
    stop = threading.Event()

    def pass_on() -> None:
        stopping.poll(None)
        stop.set()

    for watch in (_exit_with_parent, pass_on):
        threading.Thread(target=watch, daemon=True).start()
    with readiness.reached(*place) as library:
        run_tasks(library, stop)


def _leave_signals_to_the_server() -> None:
    """The server says when to stop, even if a signal reaches its whole group."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    logging.basicConfig(format=_LOG_FORMAT)


def _log_level() -> str:
    level = os.environ.get("NEARFOLD_LOG_LEVEL") or "info"
    if level.upper() not in logging.getLevelNamesMapping():
        raise InvalidInput(f"NEARFOLD_LOG_LEVEL must be info, warning or error, not {level!r}.")
    return level.upper()


def _free_address(host: str, port: int) -> tuple[str, int]:
    """granian would share a port with another server in silence, so try it alone first."""
    try:
        family, kind, _, _, address = socket.getaddrinfo(
            "127.0.0.1" if host == "localhost" else host, port, type=socket.SOCK_STREAM
        )[0]
        with socket.socket(family, kind) as probe:
            # On Windows this option would let the probe share a port that is in use.
            if sys.platform != "win32":
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind(address)
            return str(address[0]), probe.getsockname()[1]
    except OSError as error:
        raise InvalidInput(
            f"Cannot serve on {host}:{port}: {error.strerror}. Try another --host or --port."
        ) from None


def _load(
    path: str, database: str | None, public: bool, origins: Sequence[str], ready: Callable[[], None]
) -> Any:
    """Runs in each worker process."""
    from threadpoolctl import threadpool_limits

    from server.app import create_app

    # There is a worker for each core, so more threads would only fight.
    threadpool_limits(1)
    logging.basicConfig(format=_LOG_FORMAT)
    # Every request makes a record, and the format shows none of these.
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    logging._srcfile = None
    logging.getLogger("nearfold").setLevel(_log_level())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    library = readiness.opened(path, database)
    app = create_app(library, public, origins)
    threading.Thread(target=ready, daemon=True).start()
    atexit.register(_exit_at_once, library)
    # Without this, each full collection walks every imported module, and some request waits for it.
    gc.freeze()
    return app


def _exit_at_once(library: Library) -> None:
    """granian does not wait for a request whose client hung up. Finalising Python under it aborts the process."""
    try:
        library.database.close()
    finally:
        os._exit(0)


def _exit_with_parent() -> None:
    """Or a killed server's workers would hold its port."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
