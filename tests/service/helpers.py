import resource
import sqlite3
import sys
from contextlib import closing, contextmanager
from unittest import mock

MODES = ("keyword", "hybrid", "topic", "detail", "hash", "lsa")


def answers(collection):
    """What a user sees in every mode, to compare before and after."""
    replies = {mode: collection.search("honey queen swarm", mode=mode, limit=15) for mode in MODES}
    return {mode: [(hit["id"], round(hit["score"], 4)) for hit in r["hits"]] for mode, r in replies.items()}


def run_sql(file, *statements):
    with closing(sqlite3.connect(file)) as connection, connection:
        return [connection.execute(statement).fetchall() for statement in statements][-1]


def command(library, *arguments):
    where = ["--data", str(library.path), "--database", library.url or ""]
    return [sys.executable, "-m", "indexer.cli", *where, *map(str, arguments)]


def limit_files(size):
    """Writing past `size` in any file then fails as on a full disk, for this process and those it starts."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))


@contextmanager
def disk_space(size=None):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
    limit_files(usual if size is None else size)
    try:
        # Python would keep half a .pyc file, and fail on it at every later import.
        with mock.patch.object(sys, "dont_write_bytecode", True):
            yield
    finally:
        limit_files(usual)


def files_holding(folder, text):
    return [path.name for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]
