"""The command that lists a collection's spaces and looks after the stored ones."""

from typing import TYPE_CHECKING, Any

import click

from indexer.cli import output
from indexer.cli.common import command, open_collection, scheduler_option, use_scheduler

if TYPE_CHECKING:
    from retrieval.collection import Collection


def run_encoding(collection: "Collection", model: str | None) -> None:
    from indexer.tasks.lease import run_here

    with output.progress_shown() as progress:
        run_here(collection, "pretrained", {"model": model}, progress)


@command()
@click.argument("name")
@click.option("--pretrained", metavar="NAME_OR_FOLDER", help="Encode with this model, and train nothing.")
@click.option("--encode", is_flag=True, help="Go on with the documents that have no pretrained vector yet.")
@click.option("--delete", metavar="SPACE", help="Remove the pretrained space, or one of your own vectors.")
@scheduler_option
def spaces(name: str, pretrained: str | None, encode: bool, delete: str | None) -> None:
    """List a collection's spaces, or add, fill or delete a stored one."""
    collection = open_collection(name)
    if delete is not None:
        collection.delete_space(delete)
    if pretrained is not None or encode:
        use_scheduler()
        run_encoding(collection, pretrained)
    output.show({"spaces": collection.spaces()}, _print_spaces)


def _print_spaces(found: dict[str, Any]) -> None:
    rows = (
        (one["name"], one.get("model", one["kind"]), one["dimensions"], one["documents"])
        for one in found["spaces"]
    )
    output.table(("Space", "From", "Numbers", "Documents"), rows, "There is no space yet. Train a model.")


COMMANDS = (spaces,)
