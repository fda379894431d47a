"""The three ways to import files, behind one call."""

import io
import json

from click.testing import CliRunner

import indexer
from indexer.cli.main import main
from server.app import create_app

DOORS = ("cli", "http", "python")
_RULES = ("prune", "force", "replace", "keep_both", "dry_run", "overwrite_labels")


def add_by(door, library, path, name="notes", **options):
    """Import a file or a folder. An upload has only the last part of its path, as in a browser."""
    if door == "python":
        rules = {key: options.pop(key) for key in _RULES if key in options}
        if "text_column" in options:
            options["text_columns"] = [options.pop("text_column")]
        return library.collection(name).add(indexer.read(path, **options), **rules)
    if door == "cli":
        flags = [
            f"--{key.replace('_', '-')}" + ("" if value is True else f"={value}")
            for key, value in options.items()
        ]
        words = ["--data", str(library.path), "add", name, str(path), "--json", *flags]
        env = {"NEARFOLD_DATABASE_URL": library.url} if library.url else {}
        return json.loads(CliRunner().invoke(main, words, env=env, catch_exceptions=False).stdout)
    paths = sorted(one for one in path.rglob("*") if one.is_file()) if path.is_dir() else [path]
    files = [(io.BytesIO(one.read_bytes()), str(one.relative_to(path.parent))) for one in paths]
    reply = client_of(library).post(
        f"/v1/collections/{name}/documents", data={"file": files}, query_string=options
    )
    assert reply.status_code == 200, reply.json
    return reply.json


def client_of(library):
    if not hasattr(library, "test_client"):
        library.test_client = create_app(library).test_client()
    return library.test_client
