"""The database's own clock. Leases go by it, since the clocks of the machines that hold them can differ."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles


class Now(sa.FunctionElement[float]):
    """Seconds since 1970."""

    type = sa.Float()
    inherit_cache = True


@compiles(Now)
def _on_sqlite(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"


@compiles(Now, "postgresql")
def _on_postgresql(*_: Any, **__: Any) -> str:
    return "date_part('epoch', clock_timestamp())"
