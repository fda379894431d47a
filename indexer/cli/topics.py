"""The command that lists and renames topics."""

from typing import Any

import click

from indexer.cli import output
from indexer.cli.main import command, open_collection


@command()
@click.argument("name")
@click.option("--open", "opened", type=int, metavar="TOPIC", help="List this topic's subtopics.")
@click.option(
    "--rename", type=(int, str), metavar="NUMBER NAME", help="Name a topic, or with --open a subtopic."
)
def topics(name: str, opened: int | None, rename: tuple[int, str] | None) -> None:
    """List the topics that training found. Filter on one with {"topic": NUMBER} or {"_subtopic": NUMBER}."""
    collection = open_collection(name)
    found = collection.rename_topic(*rename, subtopic=opened is not None) if rename else collection.topics()
    if opened is None:
        output.show({"topics": found}, _print_topics)
    else:
        output.show({"topics": [one for one in found if one["topic"] == opened]}, _print_subtopics)


def _print_topics(found: dict[str, Any]) -> None:
    rows = ((one["topic"], one["documents"], one["name"], " ".join(one["words"])) for one in found["topics"])
    output.table(("Topic", "Documents", "Name", "Words"), rows)


def _print_subtopics(found: dict[str, Any]) -> None:
    rows = (
        (one["subtopic"], one["documents"], one["name"])
        for own in found["topics"]
        for one in own["subtopics"]
    )
    output.table(("Subtopic", "Documents", "Name"), rows, "No topic of that number is large enough to open.")


COMMANDS = (topics,)
