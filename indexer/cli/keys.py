"""Commands for the keys to the HTTP API."""

import json
from typing import Any

import click

from indexer.cli import output
from indexer.cli.main import command, json_object, library_options, open_library


@click.group(invoke_without_command=True)
@library_options
def keys() -> None:
    """Create, list and revoke keys to the HTTP API. Once there is one, every request needs a key."""
    context = click.get_current_context()
    if context.invoked_subcommand is None:
        context.invoke(list_keys)


@command("list")
def list_keys() -> None:
    """List the keys, without their secrets."""
    own = open_library().keys
    output.show({"keys": own.described(), "closed": own.guard().is_closed}, _print_keys)


def _print_keys(found: dict[str, Any]) -> None:
    rows = (
        (
            key["name"],
            key["role"],
            key["collection"] or "all",
            json.dumps(key["filter"], ensure_ascii=False) if key["filter"] else "",
            key["created_at"],
            key["expires_at"] or "",
        )
        for key in found["keys"]
    )
    output.table(
        ("Name", "Role", "Collection", "Filter", "Created", "Expires"),
        rows,
        "" if warn_if_closed() else "There are no keys, so `serve` is for this machine only.",
    )


def _filter(context: click.Context, parameter: click.Parameter, value: str | None) -> Any:
    """A script whose filter came out as `null` must not get a key to everything."""
    return None if value is None else json_object(context, parameter, value) or {}


@command()
@click.argument("name", required=False)
@click.option(
    "--role", type=click.Choice(["search", "read", "write", "admin"]), default="read", show_default=True
)
@click.option("--collection", help="Hold the key to this collection.")
@click.option("--filter", metavar="JSON", callback=_filter, help="Hold it to the documents that pass this.")
@click.option("--expires", metavar="WHEN", help="A span such as 12h or 30d, or a time in ISO 8601.")
def create(name: str | None, role: str, collection: str | None, filter: Any, expires: str | None) -> None:
    """Make a key and print it, this once."""
    made = open_library().keys.create(role, collection, name, filter=filter, expires=expires)
    output.warn(f"Made the {role} key {made['name']!r}. Keep it now: only its hash is stored.")
    output.show(made, lambda _: output.say(made["key"]))


@command()
@click.argument("name")
def revoke(name: str) -> None:
    """Refuse a key from the next request on."""
    open_library().keys.revoke(name)
    output.show({"revoked": name, "closed": warn_if_closed()}, lambda _: output.say(f"Revoked {name}."))


def warn_if_closed() -> bool:
    from retrieval.admin.keys import CLOSED

    if is_closed := open_library().keys.guard().is_closed:
        output.warn(CLOSED)
    return is_closed


@command("open")
def open_up() -> None:
    """Let this machine use a library without a key again, after its last one is gone."""
    open_library().keys.open()
    output.show(
        {"closed": False}, lambda _: output.say("Anyone on this machine can now use `serve` without a key.")
    )


for _command in (list_keys, create, revoke, open_up):
    keys.add_command(_command)

COMMANDS = (keys,)
