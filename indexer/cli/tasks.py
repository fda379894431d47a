"""Commands for long work."""

import signal
import threading
from typing import Any

import click

from indexer.cli import output
from indexer.cli.main import checked_scheduler, command, open_library, scheduler_option


@command()
@click.argument("name", required=False)
@click.option("--cancel", type=int, metavar="ID", help="Stop this task.")
@click.option("--limit", type=click.IntRange(1, 10_000), default=20, show_default=True)
def tasks(name: str | None, cancel: int | None, limit: int) -> None:
    """List the latest tasks, of one collection or all, or cancel one."""
    library = open_library()
    if cancel is not None:
        output.show(library.cancel(cancel), lambda task: _print_tasks({"tasks": [task]}))
        return
    if name is not None:
        library.collection(name).index.state()
    output.show({"tasks": library.tasks(name, limit)}, _print_tasks)


def _print_tasks(found: dict[str, Any]) -> None:
    rows = (
        (t["id"], t["collection"], t["kind"], t["status"], t["created_at"], _note(t)) for t in found["tasks"]
    )
    output.table(("Task", "Collection", "Kind", "Status", "Created", ""), rows, "There have been no tasks.")


def _note(task: dict[str, Any]) -> str:
    if task["status"] == "processing" and (step := task["progress"]):
        return f"{step['stage']} {step['done'] / step['total']:.0%}" if step["total"] else str(step["stage"])
    return str(task["error"]["message"]) if task["error"] else ""


@command()
@click.option("--until-idle", is_flag=True, help="Stop when no task is waiting.")
@scheduler_option
def worker(until_idle: bool) -> None:
    """Run the tasks that the API enqueues. `serve` has one worker built in."""
    from indexer.tasks.worker import work

    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    work(open_library(), stop, until_idle, checked_scheduler())


COMMANDS = (tasks, worker)
