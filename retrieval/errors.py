"""Failures a user can act on. The CLI prints them and the server sends them as JSON."""

import errno
from typing import ClassVar


class NearfoldError(Exception):
    """`code` is a stable name for programs; the message says what to do next."""

    status: ClassVar[int] = 500
    code = "failed"

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.code

    def to_json(self) -> dict[str, object]:
        return {"code": self.code, "message": self.message}


class InvalidInput(NearfoldError, ValueError):
    status = 400
    code = "invalid_input"


class BadQuery(InvalidInput):
    code = "bad_query"

    def __init__(self, cure: str, position: int) -> None:
        """`position` counts code points from zero."""
        super().__init__(f"At character {position + 1:,} of the query: {cure}")
        self.cure, self.position = cure, position

    def to_json(self) -> dict[str, object]:
        return super().to_json() | {"position": self.position}

    def __reduce__(self) -> tuple[type, tuple[str, int]]:
        return BadQuery, (self.cure, self.position)


class Forbidden(NearfoldError):
    status = 403
    code = "forbidden"


class NotFound(NearfoldError, LookupError):
    status = 404
    code = "not_found"


class Dropped(NotFound):
    code = "collection_dropped"

    @classmethod
    def of(cls, name: str) -> "Dropped":
        return cls(f"The collection {name!r} was dropped while this ran, and all that it held went with it.")


class Conflict(NearfoldError):
    """The request is well formed, but the library is not in a state to grant it."""

    status = 409
    code = "conflict"


class TooLarge(InvalidInput):
    status = 413
    code = "too_large"


class TooCostly(InvalidInput):
    """The query is well formed, but would take more time or memory than one may."""

    code = "query_too_costly"


class Unavailable(NearfoldError):
    """Nothing was lost, and the same request may work later."""

    status = 503
    code = "unavailable"


def is_disk_full(error: BaseException) -> bool:
    return getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
