"""Failures a user can act on. The CLI prints them and the server sends them as JSON."""

from typing import ClassVar


class NearfoldError(Exception):
    """`code` is a stable name for programs; the message says what to do next."""

    status: ClassVar[int] = 500
    code = "failed"

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.code


class InvalidInput(NearfoldError, ValueError):
    status = 400
    code = "invalid_input"


class NotFound(NearfoldError, LookupError):
    status = 404
    code = "not_found"


class Conflict(NearfoldError):
    """The request is well formed, but the library is not in a state to grant it."""

    status = 409
    code = "conflict"


class TooLarge(InvalidInput):
    status = 413
    code = "too_large"


class Unavailable(NearfoldError):
    """Nothing was lost, and the same request may work later."""

    status = 503
    code = "unavailable"
