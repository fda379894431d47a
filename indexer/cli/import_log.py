"""Commands about imports, past and planned: their accounts, their sources and previews."""

from typing import IO, Any

import click

from indexer.cli import output
from indexer.cli.common import command, open_collection
from indexer.cli.imports import place_of, reading_options


@command()
@click.argument("name")
@click.argument("number", type=int, required=False)
@click.option("--limit", type=click.IntRange(1, 1000), default=20, show_default=True)
@click.option("--offset", type=click.IntRange(0), default=0, help="Imports to pass over.")
def imports(name: str, number: int | None, limit: int, offset: int) -> None:
    """List the latest imports, or give the whole account of one."""
    collection = open_collection(name)
    if number is None:
        output.show(
            {"imports": collection.imports(limit, offset)}, lambda one: _print_imports(one["imports"])
        )
    else:
        output.show(collection.import_account(number), _print_account)


def _print_imports(found: list[dict[str, Any]]) -> None:
    header = (
        "Import",
        "Began",
        "Finished",
        "Added",
        "Updated",
        "Unchanged",
        "Skipped",
        "Not sent",
        "Sources",
    )
    rows = (
        (
            *(one["number"], one["created_at"], "yes" if one["finished"] else "no"),
            *(
                one["added"],
                one["updated"],
                one["unchanged"],
                one["counts"]["skipped"],
                one["counts"]["unsent"],
            ),
            ", ".join(one["sources"] + ["..."] * bool(one["more_sources"])),
        )
        for one in found
    )
    output.table(header, rows, "No files have been imported.")


def _print_account(account: dict[str, Any]) -> None:
    _print_imports([account])
    for line in [
        *([f"It failed: {account['error']}"] if account["error"] else []),
        *account["notices"],
        *(f"Skipped {place_of(skip)}: {skip['reason']}" for skip in account["skipped"]),
        *(f"Not sent: {path}" for path in account["unsent"]),
        *(f"Came more than once: {id}" for id in account["repeated"]),
        *(f"Pruned {id}" for id in account["pruned"]),
    ]:
        output.say(line)


@command()
@click.argument("name")
def sources(name: str) -> None:
    """List the folders and files that the documents came from."""
    found = open_collection(name).sources()
    rows = ((one["source"], one["documents"]) for one in found)
    output.show({"sources": found}, lambda _: output.table(("Source", "Documents"), rows, "There are none."))


@command()
@click.argument("name")
@click.argument("source")
@click.option(
    "--keep", type=click.File(encoding="utf-8"), help="The paths within SOURCE that stay, one a line."
)
@click.option("--force", is_flag=True, help="Remove even labelled documents, or more than a fifth.")
@click.option("--dry-run", is_flag=True, help="Say what would go, and change nothing.")
def prune(name: str, source: str, keep: IO[str] | None, force: bool, dry_run: bool) -> None:
    """Remove the documents of a source, without reading it again."""
    result = open_collection(name).prune(source, keep.read().splitlines() if keep else (), force, dry_run)
    output.show(result, _print_pruned)


def _print_pruned(result: dict[str, Any]) -> None:
    for id in result["pruned"] if result["dry_run"] else ():
        output.say(f"Would prune {id}")
    gone = output.counted(len(result["pruned"]), "document")
    output.say(f"This dry run would prune {gone}." if result["dry_run"] else f"Pruned {gone}.")


@command()
@click.argument("name")
@click.argument("path")
@reading_options
def preview(name: str, path: str, **given: Any) -> None:
    """Show the first rows of each table at PATH, and the columns that `add` would choose."""
    from indexer.previews import preview

    output.show(preview(open_collection(name), path, **given), _print_previews)


def _print_previews(found: dict[str, Any]) -> None:
    from indexer.readers.tables.columns import describe

    for table in found["tables"]:
        output.say(f"{table['file'] or table['source']}: {table['problem'] or describe(table['chosen'])}")
        output.table(table["columns"], ([cell[:40] for cell in row] for row in table["rows"]))
    for skip in found["skipped"]:
        output.warn(f"Would skip {place_of(skip)}: {skip['reason']}")
    if not found["tables"]:
        output.warn("No table was found.")


COMMANDS = (imports, sources, prune, preview)
