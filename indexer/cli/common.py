"""What every command shares: finding the library, and options that recur."""

import gc
import json
import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from retrieval.collection import Collection
    from retrieval.library import Library

SKIPPED_INPUT = 3
F = TypeVar("F", bound=Callable[..., Any])


def options(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def _shared(name: str, **attributes: Any) -> Callable[[Any], Any]:
    """An option that may stand before the command or after it."""

    def keep(context: click.Context, _parameter: click.Parameter, value: object) -> None:
        if value:
            context.meta[name] = value

    return click.option(f"--{name}", expose_value=False, callback=keep, **attributes)


library_options = options(
    _shared("data", metavar="DIR", help="The library's folder. [NEARFOLD_DATA; default: ./nearfold-data]"),
    _shared(
        "database", metavar="URL", help="A database in place of the SQLite file. [NEARFOLD_DATABASE_URL]"
    ),
    _shared("json", is_flag=True, help="Print the objects that the API gives."),
)
scheduler_option = _shared(
    "scheduler", metavar="ADDRESS", help="Extract, analyse and encode on a Dask cluster. [NEARFOLD_SCHEDULER]"
)


def command(name: str | None = None, **settings: Any) -> Callable[[Callable[..., None]], click.Command]:
    return lambda function: library_options(click.command(name, context_settings=settings)(function))


def location() -> tuple[str, str | None]:
    """The library's folder and its database URL, if it has one."""
    given = click.get_current_context().meta
    path = given.get("data") or os.environ.get("NEARFOLD_DATA") or "nearfold-data"
    return path, given.get("database") or os.environ.get("NEARFOLD_DATABASE_URL") or None


def scheduler() -> str | None:
    return click.get_current_context().meta.get("scheduler") or os.environ.get("NEARFOLD_SCHEDULER") or None


def use_scheduler() -> None:
    """For the rest of the command, if it was given one."""
    if address := scheduler():
        from indexer.cluster.scheduler import spread_over

        click.get_current_context().with_resource(spread_over(address))


def checked_scheduler() -> str | None:
    """For commands whose tasks connect later, so that a wrong address is named now."""
    from indexer.cluster.scheduler import spread_over

    with spread_over(scheduler()):
        return scheduler()


def open_library() -> "Library":
    if "retrieval.library" not in sys.modules:
        # What is imported lasts until the process ends, so the collector need never look at it.
        gc.disable()
        import_module("retrieval.library")
        gc.freeze()
        gc.enable()
    from retrieval.library import Library

    return click.get_current_context().with_resource(Library(*location()))


def open_collection(name: str) -> "Collection":
    return open_library().collection(name)


def json_object(_context: click.Context, parameter: click.Parameter, value: str | None) -> Any:
    try:
        return None if value is None else json.loads(value)
    except (ValueError, RecursionError) as error:
        example = '{"labels": "crude"}' if parameter.name == "filter" else '{"image": [0.1, 0.2]}'
        raise click.BadParameter(f"not JSON ({error}). Try --{parameter.name} '{example}'.") from None


filter_option = click.option(
    "--filter", metavar="JSON", callback=json_object, help='Such as \'{"year": {"$gte": 2020}}\'.'
)
