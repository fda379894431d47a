"""Telling whether a request's client is still waiting, so that a long export or report can stop when it has gone.

WSGI has no signal for that, and granian does not say which connection a request came on. So Linux is asked whether
any connection from the client's address can still be that one. In doubt, and on other systems, the work goes on.
"""

import socket
import struct
import sys
import time
from contextlib import suppress
from pathlib import Path
from wsgiref.types import WSGIEnvironment

_LOOK_SECONDS = 1
_SLACK_MILLISECONDS = 500
# Of `struct tcp_info`: the state, and the milliseconds since data was last sent and last received.
_TCP_INFO = struct.Struct("B43xI4xI")
_ESTABLISHED = 1


class Client:
    def __init__(self, environ: WSGIEnvironment) -> None:
        self._environ = environ
        self._started = self._looked = time.monotonic()

    def is_waiting(self) -> bool:
        if (now := time.monotonic()) < self._looked + _LOOK_SECONDS:
            return True
        self._looked, environ = now, self._environ
        if (
            sys.platform != "linux"
            or environ.get("SERVER_SOFTWARE") != "Granian"
            or "/1" not in environ["SERVER_PROTOCOL"]
        ):
            return True
        return any(self._may_be_on(int(path.name)) for path in Path("/proc/self/fd").iterdir())

    def _may_be_on(self, descriptor: int) -> bool:
        """Its connection has been sent nothing since the request began, and is owed a reply."""
        if sys.platform == "linux":
            with (
                suppress(OSError),
                socket.fromfd(descriptor, socket.AF_INET6, socket.SOCK_STREAM) as connection,
            ):
                state, sent, received = _TCP_INFO.unpack(
                    connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
                )
                before = sent - 1000 * (time.monotonic() - self._started)
                # A request that was sent ahead of its turn begins just after the reply to the one before it.
                is_owed = sent >= received or before < _SLACK_MILLISECONDS
                is_served = state == _ESTABLISHED and connection.getsockname()[1] == int(
                    self._environ["SERVER_PORT"]
                )
                return bool(is_served and before > -_SLACK_MILLISECONDS and is_owed)
        return False
