"""The command that lists a collection's spaces and looks after the stored ones."""

from typing import TYPE_CHECKING, Any

import click

from indexer.cli import output
from indexer.cli.main import command, open_collection, scheduler_option, use_scheduler

if TYPE_CHECKING:
    from retrieval.collection import Collection


def run_encoding(collection: "Collection", model: str | None, **choices: Any) -> None:
    from indexer.tasks.lease import run_here

    with output.progress_shown() as progress:
        run_here(collection, "pretrained", {"model": model, **choices}, progress)


@command()
@click.argument("name")
@click.option("--pretrained", metavar="NAME_OR_FOLDER", help="Encode with this model, and train nothing.")
@click.option(
    "--pooling", type=click.Choice(["mean", "first", "max", "last"]), help="If the model's files do not say."
)
@click.option("--query-prefix", metavar="TEXT", help="What the model expects before a query.")
@click.option("--passage-prefix", metavar="TEXT", help="What the model expects before a passage.")
@click.option("--encode", is_flag=True, help="Go on with the documents that have no pretrained vector yet.")
@click.option("--delete", metavar="SPACE", help="Remove the pretrained space, or one of your own vectors.")
@scheduler_option
def spaces(name: str, pretrained: str | None, encode: bool, delete: str | None, **choices: Any) -> None:
    """List a collection's spaces, or add, fill or delete a stored one."""
    collection = open_collection(name)
    if delete is not None:
        collection.delete_space(delete)
    if pretrained is not None or encode or any(one is not None for one in choices.values()):
        use_scheduler()
        run_encoding(collection, pretrained, **choices)
    output.show({"spaces": collection.spaces()}, _print_spaces)


def _print_spaces(found: dict[str, Any]) -> None:
    rows = (
        (one["name"], one.get("model", one["kind"]), one["dimensions"], one["documents"])
        for one in found["spaces"]
    )
    output.table(("Space", "From", "Numbers", "Documents"), rows, "There is no space yet. Train a model.")
    for one in found["spaces"]:
        if one["kind"] == "pretrained":
            prefixes = f"{one['query_prefix']!r} for queries and {one['passage_prefix']!r} for passages"
            output.say(f"The pretrained model's pooling is {one['pooling']}. Its prefixes are {prefixes}.")


COMMANDS = (spaces,)
