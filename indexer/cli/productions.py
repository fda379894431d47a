"""Commands that make productions, list them and write them again."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from indexer.cli import output
from indexer.cli.main import command, filter_option, open_collection
from indexer.export.files import written

if TYPE_CHECKING:
    from retrieval.productions.volume import Volume

_FILE = click.Path(dir_okay=False, path_type=Path)
_out_option = click.option("--out", type=_FILE, help="The zip file to write.")
_log_option = click.option("--log", type=_FILE, help="Write the privilege log to this CSV file.")
withhold_option = click.option(
    "--withhold",
    metavar="LABEL",
    multiple=True,
    help="Put a slip sheet in place of these documents; repeatable.",
)


@command()
@click.argument("name")
@filter_option
@click.option("--prefix", default="DOC", show_default=True, help="Starts each control number.")
@click.option("--start", type=click.IntRange(1), help="The first number, in place of the next free one.")
@withhold_option
@click.option("--families/--no-families", default=True, help="Whether messages and attachments come along.")
@click.option("--distinct", is_flag=True, help="Take one document of each group of certain copies.")
@click.option("--sort", metavar="FIELD", multiple=True, help="Number the families in this order; repeatable.")
@click.option("--dry-run", is_flag=True, help="List what would be withheld, and write and record nothing.")
@click.option(
    "--checked-at", type=int, metavar="SEQUENCE", help="Refuse if anything changed since that dry run."
)
@_out_option
@_log_option
def produce(name: str, out: Path | None, log: Path | None, **given: Any) -> None:
    """Check, number, record and write a production."""
    if not given["filter"] or not (out or given["dry_run"]):
        raise click.UsageError("Give --filter, and --out or --dry-run.")
    collection = open_collection(name)
    given |= {key: list(given[key]) for key in ("withhold", "sort")}
    with ExitStack() as stack:
        streams = _opened(stack, (None, None) if given["dry_run"] else (out, log))
        made = collection.produce(**given)
        for warning in made["warnings"]:
            output.warn(warning)
        if not made["dry_run"]:
            _write(collection.volume(made["number"]), *streams)
    output.show(made, _print_production)


@command()
@click.argument("name")
@click.argument("number", type=int, required=False)
@_out_option
@_log_option
def productions(name: str, number: int | None, out: Path | None, log: Path | None) -> None:
    """List the productions, show one, or write one again exactly as it was."""
    collection = open_collection(name)
    if number is None:
        if out or log:
            raise click.UsageError("Give the NUMBER of the production to write.")
        output.show({"productions": collection.productions()}, _print_productions)
        return
    with ExitStack() as stack:
        _write(collection.volume(number), *_opened(stack, (out, log)))
    output.show(collection.production(number), _print_production)


def _opened(stack: ExitStack, paths: tuple[Path | None, Path | None]) -> list[BinaryIO | None]:
    if "-" in map(str, paths) or (paths[0] and paths[1] and paths[0].resolve() == paths[1].resolve()):
        raise click.UsageError("--out and --log each need a file of their own.")
    return [stack.enter_context(written(path)) if path else None for path in paths]


def _write(volume: "Volume", out: BinaryIO | None, log: BinaryIO | None) -> None:
    from indexer.export.production import log_lines, volume_bytes

    for stream, lines in ((out, volume_bytes), (log, log_lines)):
        if stream:
            stream.writelines(lines(volume))


def described(counts: dict[str, Any]) -> str:
    """Say in a few lines what a volume holds and what it does not."""
    lines = {
        "Documents produced": counts["documents"],
        "Slip sheets in place of withheld documents": counts["slip_sheets"],
        "Withheld and not in the volume": counts["left_out"],
        "Natives written": counts["natives"],
        "Natives not written, as they hold something withheld or edited": counts["natives_withheld"],
        "Documents with no original, or whose original held something deleted": counts["natives_not_kept"],
    }
    return "\n".join(f"{what}: {count:,}" for what, count in lines.items())


def _print_production(made: dict[str, Any]) -> None:
    name = "Dry run" if made["number"] is None else f"Production {made['number']}"
    click.echo(f"{name}: {made['first']} to {made['last']}\n{described(made)}")
    if remarked := [item for item in made.get("items", ()) if item["reason"]]:
        shown = {"produced": "text only", "slip_sheet": "slip sheet", "logged": "left out"}
        rows = ([item["number"], shown[item["status"]], item["id"], item["reason"]] for item in remarked)
        output.table(("Number", "Becomes", "Document", "Why"), rows, "")


def _print_productions(found: dict[str, Any]) -> None:
    rows = (
        [
            one["number"],
            one["created_at"][:10],
            one["first"],
            one["last"],
            one["documents"],
            one["slip_sheets"],
        ]
        for one in found["productions"]
    )
    output.table(
        ("Number", "Made", "First", "Last", "Documents", "Slip sheets"), rows, "There are no productions."
    )


COMMANDS = (produce, productions)
