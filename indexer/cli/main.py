"""The `nearfold` command. Modules here import the library only once a command runs, so `--help` is instant."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from indexer.cli.common import library_options, scheduler_option
from retrieval.errors import NearfoldError

# The commonest commands come first, since the modules are imported only until the command is found.
_MODULES = (
    "imports", "searches", "models", "spaces", "terms", "topics", "labels", "reviews", "classifiers", "productions",
    "reports", "collections", "saved_searches", "import_log", "tasks", "keys", "maintenance",
)  # fmt: skip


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
    # Imports and batches make many objects and few cycles; at Python's default, collecting takes a tenth of the time.
    gc.set_threshold(50_000)
    # Nor need it walk them all several times while the process ends.
    atexit.register(gc.freeze)
