"""Connecting to PostgreSQL, and what its errors mean for a user."""

import selectors
from functools import partial
from typing import Any

import sqlalchemy as sa

from retrieval.errors import Conflict, InvalidInput, NearfoldError, TooLarge, Unavailable
from retrieval.settings import lock_seconds

# Advisory locks are named by a number; any constant does.
_UPGRADE_LOCK = 0x6E656172
# Either side gives up on a machine that has gone silent after about 20 s, which also frees its locks.
_KEEPALIVES = {"keepalives_idle": "5", "keepalives_interval": "5", "keepalives_count": "3"}
_DEFAULTS = {
    "application_name": "nearfold",
    "connect_timeout": "5",
    "tcp_user_timeout": "60000",
    **_KEEPALIVES,
}


def engine(url: sa.URL, **options: Any) -> sa.Engine:
    query = {**_DEFAULTS, **url.query, "client_encoding": "utf8"}
    try:
        made = sa.create_engine(url.set(drivername="postgresql+psycopg", query=query), **options)
    except ImportError as error:
        message = 'PostgreSQL needs an extra. In a clone of nearfold, run: pip install ".[postgres]"'
        raise InvalidInput(message, "missing_extra") from error
    sa.event.listen(made, "connect", partial(_configure, lock_seconds()))
    sa.event.listen(made, "checkout", _refuse_if_closed)
    return made


def _configure(patience: float, connection: Any, _record: object) -> None:
    # SQL_ASCII stores whatever bytes it is given.
    if (encoding := connection.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
        raise InvalidInput(
            f"The database's encoding is {encoding}, which cannot hold every text. "
            "Make one with: createdb --encoding UTF8 --template template0 NAME"
        )
    settings = {
        "lock_timeout": max(1, round(1000 * patience)),
        # A writer that has waited for its collection's lock must see what the one before it wrote.
        "default_transaction_isolation": "'read committed'",
        # At the default, which is for spinning disks, 500 ids are found by reading 40,000 rows.
        "random_page_cost": 1.1,
        **{f"tcp_{name}": value for name, value in _KEEPALIVES.items()},
    }
    connection.execute(
        "".join(f"SET {name} = {value};" for name, value in settings.items())
        # An acknowledged write is durable. Stricter settings, which wait for a standby, are left alone.
        + "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
    )


def _refuse_if_closed(connection: Any, _record: object, _proxy: object) -> None:
    """The pool then opens another. An idle connection has nothing to read but a farewell, so no ping is needed."""
    with selectors.DefaultSelector() as waiting:
        waiting.register(connection.fileno(), selectors.EVENT_READ)
        if waiting.select(0):
            raise sa.exc.DisconnectionError


def lock_for_upgrade(connection: sa.Connection) -> None:
    """Until the transaction ends, so that of the processes that start together only one migrates."""
    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_UPGRADE_LOCK)))


def analyze(connection: sa.Connection) -> None:
    """The planner takes a collection that it has not sampled for tiny, and reads all of it to find one id."""
    connection.exec_driver_sql(
        "ANALYZE (SKIP_LOCKED) documents (collection, key, id, sequence, digest), texts (collection, key)"
    )


def within_bytes(query: Any, most: int) -> Any:
    """The first rows by `key`, with `text` up to about so many bytes. The driver fetches all that it is sent."""
    size = sa.func.octet_length(query.selected_columns.text)
    before = sa.func.sum(size).over(order_by=query.selected_columns.key) - size
    rows = query.add_columns(before.label("before")).subquery()
    return sa.select(*list(rows.c)[:-1]).where(rows.c.before <= most).order_by(rows.c.key)


def explain(error: sa.exc.DBAPIError) -> NearfoldError | None:
    """By SQLSTATE, since the server may word its messages in any language."""
    # Later lines can quote a row.
    cause = " ".join(str(error.orig).strip().partition("\n")[0].split())
    match getattr(error.orig, "sqlstate", None):
        case "53100":
            message = (
                "The database's disk is full. Nothing stored earlier is lost: free some space and try again."
            )
            return Unavailable(message, "disk_full")
        case "55P03" | "40P01":
            message = "Another program holds this part of the database locked. Nothing is lost: try again."
            return Unavailable(message, "database_locked")
        case "23503" | "23505":
            return Conflict("Another process made or dropped the same thing just now. Nothing was changed.")
        case "54000":
            return TooLarge(
                f"PostgreSQL cannot store this ({cause}). An id or a key's name may take 2,600 bytes."
            )
        case "42501" | "3F000":
            return InvalidInput(f"The database refused ({cause}). Connect as the user who owns it.")
        case "42P07":
            return Conflict(f"The database has another program's tables ({cause}). Give nearfold its own.")
        case "25006":
            return Unavailable("The database is read-only. Connect to the primary.", "database_unavailable")
    if isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError):
        return Unavailable(f"The database cannot be used: {cause}", "database_unavailable")
    if error.statement is None:
        return InvalidInput(f"The database URL cannot be used: {cause}")
    return None
