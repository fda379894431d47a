"""The command that lists, saves and deletes searches."""

import json
from typing import Any

import click

from indexer.cli import output
from indexer.cli.main import command, filter_option, open_collection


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


COMMANDS = (searches,)
