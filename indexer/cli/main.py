"""The `nearfold` command, the options that its commands share, and the library that those name.

Modules here import the library only once a command runs, so `--help` is instant.
"""

import atexit
import gc
import io
import json
import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

import click

from retrieval.errors import NearfoldError

if TYPE_CHECKING:
    from retrieval.collection import Collection
    from retrieval.library import Library

SKIPPED_INPUT = 3
F = TypeVar("F", bound=Callable[..., Any])
# The commonest commands come first, since the modules are imported only until the command is found.
_MODULES = (
    "imports", "searches", "models", "spaces", "terms", "topics", "labels", "reviews", "classifiers", "productions",
    "reports", "collections", "saved_searches", "import_log", "tasks", "keys", "maintenance",
)  # fmt: skip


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


class _Commands(click.Group):
    """Other packages add commands through the `nearfold.commands` entry point."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        from importlib.metadata import entry_points

        self._load_until(None)
        return sorted({*self.commands, *entry_points(group="nearfold.commands").names})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        self._load_until(cmd_name)
        if cmd_name not in self.commands:
            from importlib.metadata import entry_points

            for entry in entry_points(group="nearfold.commands", name=cmd_name):
                self.add_command(entry.load(), entry.name)
        return self.commands.get(cmd_name)

    def _load_until(self, wanted: str | None) -> None:
        for module in _MODULES:
            if wanted not in self.commands:
                for command in import_module(f"indexer.cli.{module}").COMMANDS:
                    self.add_command(command)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except NearfoldError as error:
            if ctx.meta.get("json"):
                import json

                click.echo(json.dumps(error.to_json()), err=True)
                ctx.exit(1)
            raise click.ClickException(error.message) from error
        except BrokenPipeError:
            # The reader has seen enough, as with `| head`. Python would complain again when flushing at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(0)
        except OSError as error:
            raise click.ClickException(
                ": ".join(map(str, filter(None, (error.filename, error.strerror or error))))
            ) from error


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="nearfold")
@library_options
@scheduler_option
def main() -> None:
    """Concept search that learns from your own documents.

    Start with `nearfold index NAME PATH`, or try `nearfold demo`.
    """
    # On Windows, redirected output has a legacy encoding that lacks most characters.
    if sys.platform == "win32" and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    # Pydantic would read the metadata of every installed package, to look for plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # Imports and batches make many objects and few cycles; at Python's default, collecting takes a tenth of the time.
    gc.set_threshold(50_000)
    # Nor need it walk them all several times while the process ends.
    atexit.register(gc.freeze)
