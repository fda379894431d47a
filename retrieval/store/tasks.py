"""Long work, and who holds it. A lease that is not renewed runs out, and the task is taken over."""

import secrets
from typing import Any, NamedTuple

import sqlalchemy as sa

from retrieval.errors import NotFound
from retrieval.settings import lease_seconds
from retrieval.store.collections import as_json, numbered
from retrieval.store.schema import collections, dropped_tasks, tasks
from retrieval.store.sql.clock import Now

ATTEMPTS = 3
_ONLY_ATTEMPT = ATTEMPTS + 1
"""Stored for a task that its caller runs, which has had one attempt and gets no other."""
OPEN = ("enqueued", "processing")

_ABANDONED = (tasks.c.status == "processing") & (tasks.c.leased_until < Now())
_FREE = (tasks.c.status == "enqueued") | _ABANDONED
_SHOWN = sa.select(
    tasks.c.id,
    collections.c.name.label("collection"),
    *(tasks.c[name] for name in ("kind", "status", "progress", "result", "error", "attempts")),
    *(tasks.c[name] for name in ("created_at", "finished_at")),
    _ABANDONED.label("abandoned"),
).join_from(tasks, collections)


class Lease(NamedTuple):
    task: int
    token: str


def _new_lease() -> dict[str, Any]:
    return {"status": "processing", "lease": secrets.token_hex(8), "leased_until": Now() + lease_seconds()}


def enqueue(connection: sa.Connection, collection: int, kind: str, options: dict[str, Any]) -> int:
    row = {"kind": kind, "options": options, "status": "enqueued", "attempts": 0}
    query = tasks.insert().values(created_at=Now()).returning(tasks.c.id)
    return int(connection.execute(query, {"collection": collection, **row}).scalar_one())


def begin(connection: sa.Connection, collection: int, kind: str) -> Lease:
    """A task that its caller runs at once. If the caller dies it fails: no worker takes it over."""
    id, lease = enqueue(connection, collection, kind, {}), _new_lease()
    connection.execute(tasks.update().where(tasks.c.id == id).values(**lease, attempts=_ONLY_ATTEMPT))
    return Lease(id, lease["lease"])


def next_free(connection: sa.Connection) -> int | None:
    id: int | None = connection.scalar(sa.select(sa.func.min(tasks.c.id)).where(_FREE))
    return id


def claim(connection: sa.Connection, id: int) -> Lease | None:
    """None if another worker was faster, or the task has died too often and now fails."""
    free = tasks.update().where(tasks.c.id == id, _FREE)
    connection.execute(_ended(free.where(tasks.c.attempts >= ATTEMPTS), "failed", error=_interrupted()))
    lease = _new_lease()
    claimed = connection.execute(free.values(**lease, attempts=tasks.c.attempts + 1)).rowcount
    return Lease(id, lease["lease"]) if claimed else None


def work(connection: sa.Connection, id: int) -> tuple[str, str, dict[str, Any]]:
    """The collection's name, the kind of task and its options."""
    query = sa.select(collections.c.name, tasks.c.kind, tasks.c.options).join_from(tasks, collections)
    name, kind, options = connection.execute(query.where(tasks.c.id == id)).one()
    return name, kind, options


def _held(lease: Lease) -> sa.Update:
    return tasks.update().where(tasks.c.id == lease.task, tasks.c.lease == lease.token)


def is_held(connection: sa.Connection, lease: Lease) -> bool:
    return bool(connection.scalar(sa.select(tasks.c.lease).where(tasks.c.id == lease.task)) == lease.token)


def renew(connection: sa.Connection, lease: Lease, progress: dict[str, Any] | None) -> bool:
    """False once the task was canceled, taken over or dropped."""
    renewed = _held(lease).values(leased_until=Now() + lease_seconds(), progress=progress)
    return bool(connection.execute(renewed).rowcount)


def release(connection: sa.Connection, lease: Lease, blameless: bool) -> None:
    """Lets another worker have it now. A `blameless` attempt, cut short by a shutdown, does not count."""
    attempts = tasks.c.attempts - int(blameless)
    connection.execute(_held(lease).values(status="enqueued", lease=None, progress=None, attempts=attempts))


def has_attempts_left(connection: sa.Connection, lease: Lease) -> bool:
    return bool(connection.scalar(sa.select(tasks.c.attempts < ATTEMPTS).where(tasks.c.id == lease.task)))


def finish(connection: sa.Connection, lease: Lease, status: str, **outcome: Any) -> None:
    connection.execute(_ended(_held(lease), status, **outcome))


def cancel(connection: sa.Connection, id: int) -> None:
    connection.execute(
        _ended(tasks.update().where(numbered(tasks.c.id, id), tasks.c.status.in_(OPEN)), "canceled")
    )


def outlive(connection: sa.Connection, collection: int, error: dict[str, object]) -> None:
    """End a collection's unfinished tasks with an error, and keep what they show for when it is dropped."""
    own = (tasks.c.collection == collection) & tasks.c.status.in_(OPEN)
    for id in connection.scalars(sa.select(tasks.c.id).where(own)).all():
        connection.execute(
            _ended(tasks.update().where(tasks.c.id == id), "failed", error=error, progress=None)
        )
        connection.execute(dropped_tasks.delete().where(dropped_tasks.c.id == id))
        connection.execute(dropped_tasks.insert(), {"id": id, "shown": get(connection, id)})


def fail_unfinished(connection: sa.Connection) -> None:
    """After a restore. Running them now could replace the very model that was restored."""
    message = "This task had not finished when the backup was made. Start it again."
    error = {"code": "task_interrupted", "message": message}
    connection.execute(_ended(tasks.update().where(tasks.c.status.in_(OPEN)), "failed", error=error))


def _ended(which: sa.Update, status: str, **outcome: Any) -> sa.Update:
    # Options can hold a whole test set, which has served its purpose.
    return which.values(status=status, lease=None, finished_at=Now(), options={}, **outcome)


def _interrupted() -> dict[str, str]:
    message = "The process running this task was killed, perhaps for want of memory. Start the task again."
    return {"code": "task_interrupted", "message": message}


def _shown(row: Any) -> dict[str, Any]:
    """An abandoned task shows as what it will become, even where no worker runs to notice."""
    task = as_json(row)
    if task.pop("abandoned"):
        given_up = {"status": "failed", "error": _interrupted()}
        task |= given_up if task["attempts"] >= ATTEMPTS else {"status": "enqueued"}
    return task | ({"attempts": 1} if task["attempts"] == _ONLY_ATTEMPT else {})


def get(connection: sa.Connection, id: int) -> dict[str, Any]:
    if row := connection.execute(_SHOWN.where(numbered(tasks.c.id, id))).first():
        return _shown(row)
    if shown := connection.scalar(sa.select(dropped_tasks.c.shown).where(numbered(dropped_tasks.c.id, id))):
        return dict(shown)
    raise NotFound(f"There is no task {id}. List the tasks to see their ids.", "task_not_found")


def recent(connection: sa.Connection, collection: str | None, limit: int) -> list[dict[str, Any]]:
    query = _SHOWN if collection is None else _SHOWN.where(collections.c.name == collection)
    return [_shown(row) for row in connection.execute(query.order_by(tasks.c.id.desc()).limit(limit))]


def unfinished(connection: sa.Connection, collection: int, kind: str, options: dict[str, Any]) -> list[int]:
    own = (tasks.c.collection == collection) & (tasks.c.kind == kind) & tasks.c.status.in_(OPEN)
    found = connection.execute(sa.select(tasks.c.id, tasks.c.options).where(own))
    return [id for id, stored in found if stored == options]
