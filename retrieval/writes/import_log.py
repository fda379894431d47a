"""Keeping each import's account. It is opened first, so that an import which is cut off leaves one too."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import sqlalchemy as sa
from pydantic import Field

from retrieval.base.requests import Request
from retrieval.documents import Json
from retrieval.documents.checks import storable_ids
from retrieval.errors import Conflict, NearfoldError
from retrieval.settings import limits
from retrieval.store import collections, documents, files, imports, skips, versions
from retrieval.store.rows import LARGEST_NUMBER
from retrieval.store.sql.database import Database
from retrieval.writes.account import printable

# What a form adds to a file: its boundary and headers, with a long name.
_FORM_BYTES = 5000
_SOURCES_NAMED = 20
_OUTCOMES = ("added", "updated", "unchanged")
# Browsers escape these in a form's file names, each in its own way.
_ESCAPED = re.compile(r'%22|%0D|%0A|["\\\r\n]')
# Such a file's ids start with its name. Any other may hold rows with ids of their own.
_ONE_DOCUMENT = re.compile(
    r"\.(pdf|docx?|pptx?|od[tp]|rtf|md|html?|eml|msg|mbox|pst|png|jpe?g|tiff?)\Z", re.IGNORECASE
)


class AnnouncedFile(Request):
    path: str = Field(min_length=1, max_length=4096)
    """The name that it will have in the form."""
    size: int = Field(0, ge=0)


class Announcement(Request):
    files: list[AnnouncedFile] = Field(min_length=1)


class ImportsPage(Request):
    limit: int = Field(20, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=LARGEST_NUMBER)


@contextmanager
def _locked(database: Database, name: str) -> Iterator[tuple[sa.Connection, int]]:
    with database.writing() as connection:
        yield connection, collections.get(connection, name, lock=True).key


def blank(sources: Sequence[str]) -> Json:
    named = list(dict.fromkeys(map(printable, sources)))
    return {
        "finished": False,
        "sources": named[:_SOURCES_NAMED],
        "more_sources": len(named[_SOURCES_NAMED:]),
        **dict.fromkeys((*_OUTCOMES, "sent_later"), 0),
        "files": dict.fromkeys(("seen", "read", "unchanged", "left_out", "skipped"), 0),
        "error": None,
        **{name: [] for name in imports.LISTS},
    }


def announce(database: Database, name: str, request: Announcement) -> Json:
    """Open the account of an upload in several requests. A file that no request could hold is a skip at once."""
    most = limits().request_bytes - _FORM_BYTES
    reason = (
        f"It is larger than the {limits().request_bytes:,} bytes that an upload may have. Whoever runs the "
        "server can add it there, or raise NEARFOLD_MAX_REQUEST_BYTES."
    )
    account = blank([file.path.partition("/")[0] for file in request.files])
    for file in request.files:
        path = printable(file.path)
        if file.size <= most:
            account["unsent"].append(path)
            continue
        top, _, rest = unicodedata.normalize("NFC", path).partition("/")
        account["skipped"].append({"source": top, "file": rest or top, "line": None, "reason": reason})
    account["announced"] = list(account["unsent"])
    account["files"] |= dict.fromkeys(("seen", "skipped"), len(account["skipped"]))
    account["finished"] = not account["unsent"]
    with database.writing() as connection:
        collections.create(connection, name)
    with _locked(database, name) as (connection, key):
        known = skips.every(connection, key) if account["skipped"] else []
        skips.add(connection, key, [skip for skip in account["skipped"] if skip not in known])
        return _shown(imports.get(connection, key, imports.add(connection, key, account))) | {
            "request_bytes": most
        }


def record(
    database: Database,
    name: str,
    number: int,
    summary: Json,
    uploaded: Sequence[str],
    choices: Mapping[str, Any],
) -> None:
    """Add one request's outcome. The `uploaded` files are no longer awaited, here or by an earlier import."""
    with _locked(database, name) as (connection, key):
        # A mistyped column gives no document, and must not stick.
        if choices and any(summary[outcome] for outcome in _OUTCOMES):
            collections.update(
                connection, key, read_options=collections.read_options(connection, key) | dict(choices)
            )
        if not number:
            return
        account = imports.get(connection, key, number)
        for outcome in _OUTCOMES:
            account[outcome] += summary[outcome]
        for outcome, count in summary["files"].items():
            account["files"][outcome] += count
        for listed in ("skipped", "repeated", "pruned", "clashes"):
            account[listed] += summary[listed]
        account["notices"] = list(dict.fromkeys(account["notices"] + summary["notices"]))
        _strike(account, uploaded)
        imports.update(connection, key, account | {"error": None})
        for other in imports.unfinished(connection, key) if uploaded else ():
            if other["number"] != number and other["counts"]["unsent"]:
                earlier = imports.get(connection, key, other["number"])
                if arrived := _strike(earlier, uploaded):
                    imports.update(connection, key, earlier | {"sent_later": earlier["sent_later"] + arrived})


def announced(database: Database, name: str, number: int) -> list[str]:
    """Return the paths of all files of an upload in several requests."""
    with database.reading() as connection:
        account = imports.get(connection, collections.get(connection, name).key, number)
    if account["undo"] in ("done", "partial"):
        raise Conflict(f"Import {number} was undone. Announce the files again.", "not_undoable")
    return list(account.get("announced", ()))


def doubtful(database: Database, name: str, request: Announcement) -> Json:
    """Name the files of a planned upload that could clash, so that only those need a dry run."""
    paths = [file.path for file in request.files]
    with database.reading() as connection:
        if (state := collections.find(connection, name)) is None or not state.size:
            return {"paths": []}
        known = {one.name for one in files.named(connection, state.key, [_normal(path) for path in paths])}
        known |= {
            files.name_of(one.id)
            for one in documents.entries(connection, state.key, "id", storable_ids(map(_normal, paths)))
        }
    return {
        "paths": [
            path for path in paths if files.name_of(_normal(path)) in known or not _ONE_DOCUMENT.search(path)
        ]
    }


def _normal(path: str) -> str:
    return unicodedata.normalize("NFC", printable(path))


def discard(database: Database, name: str, number: int) -> None:
    with _locked(database, name) as (connection, key):
        versions.remove_steps(connection, key, number)
        imports.remove(connection, key, number)


@contextmanager
def noting_failure(database: Database, name: str, number: int) -> Iterator[None]:
    try:
        yield
    except NearfoldError as error:
        if number:
            with suppress(NearfoldError), _locked(database, name) as (connection, key):
                imports.update(
                    connection,
                    key,
                    imports.get(connection, key, number) | {"error": printable(error.message)},
                )
        raise


def _strike(account: Json, uploaded: Sequence[str]) -> int:
    """Take files off the account's `unsent`, and return how many."""
    arrived, left = Counter(_ESCAPED.sub("", printable(path)) for path in uploaded), []
    for path in account["unsent"]:
        arrived[plain := _ESCAPED.sub("", path)] -= 1
        if arrived[plain] < 0:
            left.append(path)
    struck = len(account["unsent"]) - len(left)
    account.update(unsent=left, finished=not left)
    return struck


def recent(database: Database, name: str, page: ImportsPage) -> list[Json]:
    with database.reading() as connection:
        return imports.recent(connection, collections.get(connection, name).key, **dict(page))


def get(database: Database, name: str, number: int) -> Json:
    with database.reading() as connection:
        return _shown(imports.get(connection, collections.get(connection, name).key, number))


def _shown(account: Json) -> Json:
    return {name: value for name, value in account.items() if name != "announced"}
