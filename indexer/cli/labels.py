"""Commands that record what users say of documents."""

from typing import Any

import click

from indexer.cli import output
from indexer.cli.main import command, filter_option, open_collection


@command()
@click.argument("name")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@filter_option
@click.option("--add", metavar="LABEL", multiple=True, help="Give this label; repeatable.")
@click.option("--remove", metavar="LABEL", multiple=True, help="Take this label away; repeatable.")
@click.option(
    "--reject", metavar="LABEL", multiple=True, help='Say "reviewed, not this"; it trains as a negative.'
)
@click.option("--log", is_flag=True, help="List the latest labellings.")
@click.option(
    "--undo",
    type=int,
    is_flag=False,
    flag_value=0,
    metavar="[NUMBER]",
    help="Take back a labelling; by default the last.",
)
@click.option("--reviewer", help="Who judges or undoes. Without it the last call wins.")
@click.option("--note")
@click.option("--reason", help="Why the documents are excluded.")
@click.option("--resolve", is_flag=True, help="Decide a conflict.")
@click.option("--copies/--no-copies", default=None, help="Judge the documents' copies too.")
@click.option("--token", help="Any unique text, which makes the call safe to repeat.")
def label(name: str, ids: tuple[str, ...], filter: Any, log: bool, undo: int | None, **given: Any) -> None:
    """Label documents by id or by filter. No import overrides these labels."""
    wishes = [log, undo is not None, any(given[verdict] for verdict in ("add", "remove", "reject"))]
    if sum(wishes) != 1 or wishes[2] != (bool(ids) != (filter is not None)):
        raise click.UsageError(
            "Give IDs or --filter with --add, --remove or --reject; or only --log; or only --undo."
        )
    collection = open_collection(name)
    if log:
        output.show({"labellings": collection.labellings()}, _print_log)
    elif undo is not None:
        output.show(collection.undo(undo or None, reviewer=given["reviewer"]), _print_undone)
    else:
        output.show(collection.label(ids or None, filter=filter, **given), _print_labelled)


@command("rename-label")
@click.argument("name")
@click.argument("label")
@click.argument("to")
def rename_label(name: str, label: str, to: str) -> None:
    """Rename LABEL, or merge it into TO if that exists. Its judgements and its review go with it."""
    output.show(open_collection(name).rename_label(label, to), _print_renamed)


def _print_renamed(result: dict[str, Any]) -> None:
    for warning in result["warnings"]:
        output.warn(warning)
    done = "Merged into" if result["merged"] else "Renamed to"
    output.say(f"{done} {result['label']} on {output.counted(result['changed'], 'document')}.")
    if result["conflicts"]:
        output.warn(
            f"Reviewers disagree on {len(result['conflicts']):,} of them. `nearfold conflicts` lists those."
        )


def _print_labelled(result: dict[str, Any]) -> None:
    for warning in result["warnings"]:
        output.warn(warning)
    undo = f" --undo {result['number']} takes it back." if result["number"] else ""
    output.say(f"Changed {result['changed']:,} of {output.counted(result['matched'], 'document')}.{undo}")


def _print_undone(result: dict[str, Any]) -> None:
    output.say(f"Took back labelling {result['number']} on {output.counted(result['changed'], 'document')}.")


def _print_log(found: dict[str, Any]) -> None:
    def row(one: dict[str, Any]) -> tuple[object, ...]:
        said = ", ".join(f"{verdict} {label}" for label, verdict in one["verdicts"].items())
        return (
            one["number"],
            one["created_at"],
            one["reviewer"],
            one["changed"],
            said + (" (undone)" if one["undone"] else ""),
        )

    output.table(
        ("Number", "When", "Reviewer", "Documents", "Change"),
        map(row, found["labellings"]),
        "Nothing was labelled yet.",
    )


COMMANDS = (label, rename_label)
