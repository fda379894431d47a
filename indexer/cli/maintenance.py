"""Commands that keep a library safe."""

from pathlib import Path
from typing import Any

import click

from indexer.cli import output
from indexer.cli.keys import warn_if_closed
from indexer.cli.main import (
    command,
    location,
    open_collection,
    open_library,
    scheduler_option,
    use_scheduler,
)
from retrieval.base.progress import Progress
from retrieval.errors import NearfoldError

_file = click.argument("file", type=click.Path(path_type=Path))


def _contents(summary: dict[str, Any]) -> str:
    documents = sum(collection["documents"] for collection in summary["collections"])
    counts = {"collection": len(summary["collections"]), "document": documents, "key": len(summary["keys"])}
    return ", ".join(output.counted(count, noun) for noun, count in counts.items())


@command()
@_file
def backup(file: Path) -> None:
    """Write the whole library to one file. A server can keep running."""
    with output.progress_shown() as progress:
        summary = open_library().backup(file, progress)
    output.show(summary, lambda _: output.say(f"Backed up {_contents(summary)} to {file}."))


@command()
@_file
@click.option("--force", is_flag=True, help="Replace the collections and keys that the library holds.")
@scheduler_option
def restore(file: Path, force: bool) -> None:
    """Make the library what it was at a backup. A server can keep running."""
    use_scheduler()
    with output.progress_shown() as progress:
        try:
            summary = _restore(file, force, progress)
        except NearfoldError as error:
            if error.code != "database_damaged" or location()[1]:
                raise
            _set_aside(file, force)
            summary = _restore(file, force, progress)
            # Nobody can tell whether the damaged database had keys.
            open_library().keys.close()
    summary["closed"] = warn_if_closed()
    if summary["keys"]:
        output.warn(f"These keys now work: {', '.join(summary['keys'])}")
    output.show(summary, lambda _: output.say(f"Restored {_contents(summary)} from {file}."))


def _restore(file: Path, force: bool, progress: Progress) -> dict[str, Any]:
    from retrieval.library import Library

    # Closed at once, in case its file has to be moved.
    with Library(*location()) as library:
        return library.restore(file, force=force, progress=progress)


def _set_aside(file: Path, force: bool) -> None:
    from retrieval.store import backups
    from retrieval.store.sql.database import FILE_NAME

    if not force:
        message = "The library's database is damaged. Add --force to set it aside and restore in its place."
        raise NearfoldError(message, "database_damaged")
    folder = Path(location()[0]).expanduser()
    with backups.checked(file.expanduser().resolve(), folder.resolve()):
        aside = backups.set_aside(folder / FILE_NAME)
    output.warn(f"The damaged database is kept as {aside}. Restart any server or worker that had it open.")


@command()
@click.argument("name", required=False)
@scheduler_option
def verify(name: str | None) -> None:
    """Check the database and compare every document with the indexes, repairing what can be."""
    use_scheduler()
    with output.progress_shown() as progress:
        found = open_library().verify(name, progress)
    output.show(found, _print_findings)
    click.get_current_context().exit(0 if found["ok"] else 1)


def _print_findings(found: dict[str, Any]) -> None:
    output.say("The database's structure is sound.")
    for one in found["collections"]:
        verdict = "damaged" if one["problems"] else "repaired" if one["repaired"] else "all in order"
        output.say(f"{one['name']}: {output.counted(one['documents'], 'document')}, {verdict}.")
        for heading, key in (("Repaired", "repaired"), ("Not repaired", "problems")):
            for finding in one[key]:
                output.say(f"  {heading}: {finding}")


@command()
@click.argument("name")
def purge(name: str) -> None:
    """Remove every trace of deleted documents, and all earlier versions. No import can be undone after that."""
    with output.progress_shown() as progress:
        reply = open_collection(name).purge(progress)
    output.show(reply, _print_purged)


def _print_purged(reply: dict[str, Any]) -> None:
    models = output.counted(len(reply["deleted_models"]), "old model")
    output.say(
        f"Purged the database and the indexes, {output.counted(reply['versions'], 'version')} and {models}."
    )
    for line in filter(None, [*reply["retrain"], reply["advice"]]):
        output.say(line)


COMMANDS = (backup, restore, verify, purge)
