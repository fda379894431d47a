"""Commands that keep a collection in order: saved searches, the accounts of imports, sources and previews."""

import json
from typing import IO, Any

import click

from indexer.cli import output
from indexer.cli.common import command, filter_option, open_collection
from indexer.cli.imports import place_of, reading_options


@command()
@click.argument("name")
@click.option("--save", metavar="TITLE", help="Save the search that the other options give.")
@click.option("--query", help="With --save.")
@click.option("--boolean", is_flag=True, help="With --save: the query is a Boolean one.")
@click.option("--mode", help="With --save. [default: hybrid]")
@filter_option
@click.option("--sort", metavar="A,-B", help="With --save.")
@click.option("--group-by", metavar="FIELD", help="With --save.")
@click.option("--delete", metavar="TITLE", help="Remove this saved search.")
def searches(name: str, save: str | None, delete: str | None, boolean: bool, **given: Any) -> None:
    """List the saved searches, or save or delete one."""
    if (save is None and (boolean or any(given.values()))) or None not in (save, delete):
        raise click.UsageError("Give --save with a search, or --delete, or neither.")
    collection = open_collection(name)
    if save is not None:
        saved = collection.save_search(
            save, q=given.pop("query"), syntax="boolean" if boolean else None, **given
        )
        output.show(saved, lambda _: output.say(f"Saved {saved['name']}."))
    elif delete is not None:
        output.show(collection.delete_search(delete), lambda _: output.say(f"Deleted {delete}."))
    else:
        found = collection.saved_searches()
        rows = (
            (one["name"], one["saved_at"], json.dumps(one["parameters"], ensure_ascii=False)) for one in found
        )
        header = ("Name", "Saved", "Parameters")
        output.show({"searches": found}, lambda _: output.table(header, rows, "No search is saved."))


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
    from indexer.preview import preview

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


COMMANDS = (searches, imports, sources, prune, preview)
