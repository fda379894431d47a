"""Commands that show and remove what a library holds."""

import sys
from typing import Any

import click

from indexer.cli import output
from indexer.cli.imports import place_of
from indexer.cli.main import SKIPPED_INPUT, command, filter_option, open_collection, open_library

_MOST_LABELS = 20


@command("list")
def list_collections() -> None:
    """List the collections."""
    output.show({"collections": open_library().collections()}, _print_collections)


def _print_collections(found: dict[str, Any]) -> None:
    header = ("Name", "Documents", "Language", "Model", "Classifier")
    rows = ([one[column.lower()] for column in header] for one in found["collections"])
    output.table(header, rows, "There are no collections yet. Make one with `nearfold index NAME PATH`.")


@command()
@click.argument("name", required=False)
@click.option("--skipped", is_flag=True, help="List the files, rows and pages that gave no document.")
def status(name: str | None, skipped: bool) -> None:
    """Show where a collection stands, and whether to retrain. Without NAME, every collection."""
    library = open_library()
    names = [name] if name is not None else [found["name"] for found in library.collections()]
    if skipped:
        skips = [skip | {"collection": one} for one in names for skip in library.collection(one).skipped()]
        output.show({"skipped": skips}, _print_skips)
    else:
        found = [library.collection(one).status() for one in names]
        output.show(
            found[0] if name is not None else {"collections": found}, lambda _: _print_statuses(found)
        )


def _print_statuses(statuses: list[dict[str, Any]]) -> None:
    if not statuses:
        output.warn("There are no collections yet.")
    for found in statuses:
        labels = [f"{label} ({count:,})" for label, count in list(found["labels"].items())[:_MOST_LABELS]]
        lines = {
            "Collection": found["name"],
            "Documents": f"{found['documents']:,}, of which {found['labelled']:,} labelled",
            "Language": found["language"],
            "Time zone": found["time_zone"],
            "Model": found["model"] and f"{found['model']} ({', '.join(found['spaces'])})",
            "Classifier": found["classifier"],
            "Labels": ", ".join(labels + ["..."] * (len(found["labels"]) > _MOST_LABELS)),
            "Skipped": found["skipped"] and f"{found['skipped']:,}; --skipped lists them",
            "Drift" if found["drift"] else "Next": found["advice"],
        }
        for heading, value in lines.items():
            if value:
                output.say(f"{heading:<12}{value}")


def _print_skips(found: dict[str, Any]) -> None:
    if not found["skipped"]:
        output.warn("Nothing was skipped.")
    for skip in found["skipped"]:
        output.say(f"{place_of(skip)}: {skip['reason']}")


@command()
@click.argument("name")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@filter_option
@click.option("--yes", "-y", "sure", is_flag=True, help="Drop the whole collection without asking.")
@click.option("--attachments", is_flag=True, help="Delete the documents' attachments too.")
def delete(name: str, ids: tuple[str, ...], filter: Any, sure: bool, attachments: bool) -> None:
    """Delete documents by id or by filter. With neither, drop the collection."""
    collection = open_collection(name)
    if ids or filter is not None:
        result = collection.delete(ids or None, filter=filter, attachments=attachments)
        for warning in [
            *result["warnings"],
            *(f"There is no document {id!r}." for id in result["missing"][:100]),
        ]:
            output.warn(warning)
        output.show(result, lambda _: output.say(f"Deleted {output.counted(result['deleted'], 'document')}."))
        click.get_current_context().exit(SKIPPED_INPUT if result["missing"] else 0)
    size = output.counted(collection.index.state().size, "document")
    if not sure:
        # A script whose list of ids came out empty must not lose the collection.
        if not sys.stdin.isatty():
            raise click.UsageError(
                f"This would drop {name!r} and its {size}. Add --yes to do so, or name documents."
            )
        click.confirm(f"Drop {name!r} with its {size}, labels and models?", abort=True, err=True)
    collection.drop()
    output.show({"dropped": name}, lambda _: output.say(f"Dropped {name}."))


@command("time-zone")
@click.argument("name")
@click.argument("zone", required=False)
def time_zone(name: str, zone: str | None) -> None:
    """Show or set the zone of dates that have no offset, such as America/Chicago."""
    collection = open_collection(name)
    if collection.index.state().time_zone != zone and zone is not None:
        collection.create(time_zone=zone)
    output.show(
        {"time_zone": collection.index.state().time_zone}, lambda found: output.say(found["time_zone"])
    )


COMMANDS = (list_collections, status, time_zone, delete)
