"""Commands about imports, past and planned: their accounts, their sources and previews."""

from typing import IO, Any

import click

from indexer.cli import output
from indexer.cli.imports import place_of, reading_options
from indexer.cli.main import SKIPPED_INPUT, command, open_collection


@command()
@click.argument("name")
@click.argument("number", type=int, required=False)
@click.option("--limit", type=click.IntRange(1, 1000), default=20, show_default=True)
@click.option("--offset", type=click.IntRange(0), default=0, help="Imports to pass over.")
@click.option("--undo", is_flag=True, help="Take this import back.")
@click.option("--force", is_flag=True, help="With --undo: also documents that were changed or judged since.")
@click.option("--dry-run", is_flag=True, help="With --undo: say what would change, and change nothing.")
def imports(name: str, number: int | None, limit: int, offset: int, undo: bool, **how: Any) -> None:
    """List the latest imports, give the whole account of one, or undo one."""
    if (undo and number is None) or (any(how.values()) and not undo):
        raise click.UsageError("To take an import back, give its NUMBER and --undo.")
    collection = open_collection(name)
    if undo and number is not None:
        reply = collection.undo_import(number, **how)
        output.show(reply, _print_undone)
        if reply["kept"]:
            click.get_current_context().exit(SKIPPED_INPUT)
    elif number is None:
        output.show(
            {"imports": collection.imports(limit, offset)}, lambda one: _print_imports(one["imports"])
        )
    else:
        output.show(collection.import_account(number), _print_account)


def _print_undone(reply: dict[str, Any]) -> None:
    for one in reply["kept"]:
        output.warn(f"Left {one['id']} as it is. {one['reason']}")
    for one in reply["overwritten"]:
        output.warn(f"Took back later work on {one['id']}. {one['reason']}")
    if reply["kept"]:
        output.warn("--force takes those back too, and keeps their present texts as versions.")
    told = f"Import {reply['number']}: {reply['removed']:,} removed, {reply['restored']:,} restored."
    output.say(told + (" This was a dry run." if reply["dry_run"] else ""))


@command()
@click.argument("name")
@click.argument("id")
def versions(name: str, id: str) -> None:
    """Show what a document was before imports changed or pruned it, newest first."""
    output.show({"versions": open_collection(name).versions(id)}, _print_versions)


def _print_versions(found: dict[str, Any]) -> None:
    for one in found["versions"]:
        by = f" by import {one['import']}" if one["import"] else ""
        output.say(
            f"{one['cause'].capitalize()}{by} at {one['replaced_at']}, and kept until {one['kept_until']}:"
        )
        for line in [*filter(None, [one["title"]]), *one["text"].splitlines()]:
            output.say(f"  {line}")
    if not found["versions"]:
        output.say("No earlier version is kept.")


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
            *(
                one["number"],
                one["created_at"],
                "undone" if one["undo"] == "done" else "yes" if one["finished"] else "no",
            ),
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
        *(f"Kept both {one['id']} and {one['kept_as']}" for one in account["clashes"] if one["kept_as"]),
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


COMMANDS = (imports, versions, sources, prune, preview)
