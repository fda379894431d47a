"""Child processes: the one way in which parsers, training, tasks and spare cores are run apart from this process.

A child calls the functions that it is sent, one at a time. It lives only while its input is open, so it ends with
its parent however that dies. It never imports the parent's main script, or a file of the working folder.
"""

import atexit
import faulthandler
import os
import pickle
import pkgutil
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from typing import IO, Any, Self, TypeVar, cast

from retrieval.errors import Unavailable
from retrieval.settings import Limits, limits

T = TypeVar("T")
Function = str | Callable[..., Any]
"""A name of the form `module:function` spares the parent the module's imports."""

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
# An idle thread spins for work. On a busy machine it then takes the core from the thread that it is waiting for.
_BRIEF_WAITS = {"GOMP_SPINCOUNT": "3000", "OPENBLAS_THREAD_TIMEOUT": "18"}
# Ctrl-C reaches only the parent, which then ends the child.
_APART: dict[str, Any] = {"start_new_session": True}
if sys.platform == "win32":
    _APART = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
_KEPT_PARSERS = 8
_idle: list["Child"] = []


class Crashed(Exception):
    """The child ended without an answer."""


class TimedOut(Exception):
    """The child took too long, and was ended."""


class Child:
    def __init__(
        self, purpose: str, *, one_thread: bool = False, log: IO[bytes] | int | None = subprocess.DEVNULL
    ) -> None:
        """The `purpose` shows in the list of processes. With a `log` of None, the child shares the parent's."""
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as child; child.serve()", f"nearfold-{purpose}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=_BRIEF_WAITS | os.environ | {"PYTHONPATH": path} | (_ONE_THREAD if one_thread else {}),
            **_APART,
        )
        self.parent = os.getpid()
        self._requests = cast(IO[bytes], self.process.stdin)
        self._replies = cast(IO[bytes], self.process.stdout)

    def send(self, function: Function, *arguments: Any, last: bool = False) -> None:
        """Ask for a call, and do not wait for it. The child exits after the `last` one."""
        # If the child has died, waiting for its answer says so.
        with suppress(OSError):
            pickle.dump(pickle.dumps((function, arguments, last)), self._requests)
            self._requests.flush()

    def reports(self, seconds: float | None = None) -> Generator[Any, None, Any]:
        """Yield what the oldest call reports, and return its result or raise its error. Each may take `seconds`."""
        while (reply := self._receive(seconds))[0] == "report":
            yield reply[1]
        if reply[0] == "error":
            raise reply[1]
        return reply[1]

    def result(self, on_report: Callable[[Any], object] = bool, seconds: float | None = None) -> Any:
        reports = self.reports(seconds)
        try:
            while True:
                on_report(next(reports))
        except StopIteration as end:
            return end.value

    def _receive(self, seconds: float | None) -> tuple[str, Any]:
        started, timer = time.monotonic(), threading.Timer(seconds or 0, self.process.kill)
        timer.daemon = True
        if seconds:
            timer.start()
        try:
            return cast(tuple[str, Any], pickle.load(self._replies))
        except (OSError, EOFError, pickle.UnpicklingError):
            self.close()
            raise (TimedOut if seconds and time.monotonic() - started >= seconds else Crashed) from None
        finally:
            timer.cancel()

    def close(self) -> None:
        """Kill the child, which the store and the indexes are built to survive."""
        self.process.kill()
        self.process.wait()
        self._replies.close()
        with suppress(OSError):
            self._requests.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


# Parsers. A file that hangs or crashes one costs that file alone. Each serves one thread at a time, as PDFium needs.


def isolated(function: Callable[..., T], *arguments: Any, seconds: float | None = None) -> T:
    """Return `function(*arguments)` from a child, or raise what it raised. Everything must pickle."""
    [result] = _parsed(_once, (function, *arguments), seconds or limits().extract_seconds)
    return cast(T, result)


def streamed(function: Callable[..., Iterator[T]], *arguments: Any) -> Generator[T, None, None]:
    """Yield what a generator yields in a child. The limit on time holds for each item."""
    return _parsed(function, arguments, limits().extract_seconds)


def _parsed(function: Function, arguments: tuple[Any, ...], seconds: float) -> Generator[Any, None, None]:
    child = _parser()
    try:
        child.send(_parse, function, arguments, seconds, limits())
        error = yield from child.reports(seconds)
    except BaseException:
        child.close()
        raise
    if len(_idle) < _KEPT_PARSERS:
        _idle.append(child)
    else:
        child.close()
    if error:
        raise error


def _parser() -> Child:
    with suppress(IndexError):
        while child := _idle.pop():
            # After a fork, the pipes still belong to the process that opened them.
            if child.parent == os.getpid():
                if child.process.poll() is None:
                    return child
                child.close()
    child = Child("parser", one_thread=True)
    child.send(_limit_memory)
    try:
        child.result()
    except Crashed:
        message = 'The process that reads files did not start. Try `python -c "import indexer.processes"`.'
        raise Unavailable(message) from None
    return child


@atexit.register
def _close_idle() -> None:
    for child in _idle:
        if child.parent == os.getpid():
            child.close()


# What follows runs in the child.

_channel: IO[bytes]
_channel_lock = threading.Lock()


def serve() -> None:
    global _channel
    # The pipes move to other descriptors. What a library prints must not land among the replies, and on Windows a
    # library that loads while a thread waits on descriptor 0 hangs.
    pipe, _channel = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(pipe, requests), daemon=True).start()
    last = False
    while not last:
        try:
            function, arguments, last = pickle.loads(requests.get())
            _reply("result", resolved(function)(*arguments))
        except Exception as error:
            _reply("error", _portable(error))
    sys.stderr.flush()
    os._exit(0)


def resolved(function: Function) -> Callable[..., Any]:
    return cast(Callable[..., Any], pkgutil.resolve_name(function)) if isinstance(function, str) else function


def report(value: object) -> None:
    """Hand a value to the parent before the call ends."""
    _reply("report", value)


def _listen(pipe: IO[bytes], requests: "queue.SimpleQueue[bytes]") -> None:
    try:
        while True:
            requests.put(pickle.load(pipe))
    finally:
        os._exit(1)


def _reply(kind: str, value: object) -> None:
    data = pickle.dumps((kind, value))
    with _channel_lock:
        _channel.write(data)
        _channel.flush()


def _portable(error: Exception) -> Exception:
    """A library's own exception may not unpickle, and would make the parent import that library."""
    is_known = type(error).__module__.partition(".")[0] in ("builtins", "indexer", "retrieval")
    return error if is_known else ValueError(str(error) or type(error).__name__)


def _limit_memory() -> None:
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (limits().extract_bytes,) * 2)


def _once(function: Callable[..., T], *arguments: Any) -> Iterator[T]:
    yield function(*arguments)


def _parse(
    function: Callable[..., Iterator[Any]], arguments: tuple[Any, ...], seconds: float, settings: Limits
) -> Exception | None:
    """Report a generator's items, and return its error if it has one."""
    # The parent's limits may have changed since this child was started.
    os.environ.update({f"NEARFOLD_MAX_{name.upper()}": str(value) for name, value in vars(settings).items()})
    limits.cache_clear()
    try:
        # This ends a hang in native code even if the parent was killed. Waiting for the parent to read is no hang.
        faulthandler.dump_traceback_later(seconds + 5, exit=True)
        for item in function(*arguments):
            faulthandler.cancel_dump_traceback_later()
            report(item)
            faulthandler.dump_traceback_later(seconds + 5, exit=True)
    except Exception as error:
        return _portable(error)
    finally:
        faulthandler.cancel_dump_traceback_later()
    return None
