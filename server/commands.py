"""The commands that need the server. They join the command line through an entry point."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click

from indexer.cli import output
from indexer.cli.main import checked_scheduler, command, location, open_library, options, scheduler_option
from retrieval.base.executor import usable_cores

_serving_options = options(
    click.option("--host", default="127.0.0.1", show_default=True, help="Anything but loopback needs a key."),
    click.option(
        "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes any free one."
    ),
    click.option(
        "--workers", type=click.IntRange(1), help="Processes that answer. [default: one a core, up to 8]"
    ),
)


def _announce(path: Path, url: str) -> None:
    click.echo(f"Serving {path} at {url}", err=True)


def _serve(
    host: str, port: int, workers: int | None, tasks: bool = True, origins: Sequence[str] = ()
) -> None:
    from indexer.tasks.worker import work
    from server.workers import run_server

    cores = usable_cores()
    library = open_library()
    run_server(
        library,
        host,
        port,
        workers or min(cores, 8),
        partial(_announce, library.path),
        partial(work, scheduler=checked_scheduler()) if tasks else None,
        origins,
    )


@command()
@_serving_options
@click.option("--no-tasks", is_flag=True, help="Leave tasks to `nearfold worker` and other servers.")
@click.option(
    "--allow-origin",
    "origins",
    metavar="ORIGIN",
    multiple=True,
    envvar="NEARFOLD_ALLOW_ORIGIN",
    help="Let this site's pages call the API with a key. Repeat it for more. [NEARFOLD_ALLOW_ORIGIN]",
)
@scheduler_option
def serve(host: str, port: int, workers: int | None, no_tasks: bool, origins: tuple[str, ...]) -> None:
    """Serve the API and the web app, and run their tasks."""
    _serve(host, port, workers, not no_tasks, origins)


@command()
@_serving_options
@click.option("--no-serve", is_flag=True, help="Stop after the report.")
def demo(host: str, port: int, workers: int | None, no_serve: bool) -> None:
    """Build a collection of Python's own docstrings, evaluate it and serve it."""
    from indexer.cli.models import print_model, run_training
    from indexer.cli.reports import report_by_task
    from indexer.demo import docstrings

    collection = open_library().collection("demo")
    with output.progress_shown() as progress:
        collection.add(docstrings(), progress=progress)
    state = collection.index.state()
    output.warn(f"The demo collection holds {output.counted(state.size, 'docstring')}.")
    if state.model is None:
        print_model(run_training(collection, {"holdout": 0.2}))
    if not collection.reports():
        report_by_task(collection, "evaluate", {}, None)
    output.warn('Try: nearfold search demo "are two samples from the same distribution"')
    if not no_serve:
        _serve(host, port, workers)


@command()
@click.option("--url", help="A running server, in place of the library.")
@click.option("--key", envvar="NEARFOLD_KEY", help="A key or a token, whose limits then hold. [NEARFOLD_KEY]")
@click.option("--allow-labels", is_flag=True, help="Let it label documents, under its own name.")
def mcp(url: str | None, key: str | None, allow_labels: bool) -> None:
    """Offer search to an AI assistant, by MCP on standard input and output."""
    from server import callers
    from server.mcp import assistant_server

    path, database = location()
    if url is None and database is None and not Path(path).expanduser().is_dir():
        # An assistant starts this in a folder of its own choosing, where a new library would seem empty.
        raise click.ClickException(
            f"There is no library at {Path(path).absolute()}. Name its folder with --data."
        )
    role = "write" if allow_labels else "read"
    call = callers.local(open_library(), key, role) if url is None else callers.remote(url, key)
    assistant_server(call, allow_labels).run()
